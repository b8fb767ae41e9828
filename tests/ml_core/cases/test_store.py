"""Cases are found by content, kept in private, and survive kills and other windows."""

import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from ml_core import cache
from ml_core.cases.recalling import (
    cases_in,
    reopened,
    t1_of,
    usable_inputs,
    with_decisions,
    with_digests,
)
from ml_core.cases.rows import identity_of
from ml_core.cases.store import CaseStore
from ml_core.findings import InputError, MachineError
from ml_core.pacs.inbox import inbox_folder
from ml_core.report import Addressee, Report, Text
from ml_core.values import Identity, Inputs
from ml_core.workflow.demo import network_signals
from ml_core.workflow.opening import open_subject
from tests.ml_core.anatomy import phantom
from tests.ml_core.io.dicom.phantoms import write_run, write_t1
from tests.ml_core.io.test_echoes import put


@pytest.fixture
def store():
    return CaseStore()


def decide(store, given, **options):
    """Opens the input and corrects it, as the window does."""
    [case] = cases_in(store, given)
    store.create(case)
    subject = open_subject(inputs := replace(case.inputs, **options))
    return store.update(
        case.key, lambda stored: with_decisions(stored, {"inputs": inputs}, subject)
    )


@pytest.fixture
def disc(tmp_path):
    (folder := tmp_path / "disc").mkdir()
    np.save(folder / "rest.npy", network_signals(np.random.default_rng(0), 120))
    phantom.save(folder / "t1.nii", phantom.brain()[0])
    return folder


def test_every_echo_of_a_run_opens_the_same_case(store, tmp_path):
    echoes = put(tmp_path)
    case = decide(store, Inputs(echoes[1]), age=40)
    for echo in echoes:
        [found] = cases_in(store, Inputs(echo))
        assert (found.key, found.inputs.age) == (case.key, 40)
    assert reopened(store, case.key).key == case.key


def test_scans_that_are_only_named_like_echoes_are_separate_cases(store, tmp_path):
    first, second, _ = put(tmp_path, "exam_e{}")
    second.with_suffix(".json").unlink()
    decide(store, Inputs(first), age=40)
    assert cases_in(store, Inputs(second))[0].inputs.age is None


def test_a_case_follows_its_disc_to_another_mount_point(store, disc, tmp_path):
    decide(store, Inputs(disc / "rest.npy"), tr=2, mmse=18, t1=disc / "t1.nii")
    moved = shutil.copytree(disc, tmp_path / "elsewhere")
    shutil.rmtree(disc)
    [case] = cases_in(store, Inputs(moved / "rest.npy", age=76))
    expected = Inputs(moved / "rest.npy", tr=2, age=76, mmse=18, t1=moved / "t1.nii")
    assert usable_inputs(case) == (expected, [])


def test_another_scan_at_the_same_path_is_another_case(store, disc):
    first = decide(store, Inputs(disc / "rest.npy"), tr=2, mmse=18)
    np.save(disc / "rest.npy", network_signals(np.random.default_rng(1), 120))
    [second] = cases_in(store, Inputs(disc / "rest.npy"))
    assert second.key != first.key and second.inputs.mmse is None
    with pytest.raises(MachineError, match="no longer where it was"):
        reopened(store, first.key)


def test_a_copy_that_differs_in_one_voxel_is_another_case(store, disc):
    first = decide(store, Inputs(disc / "t1.nii"), mmse=18)
    with (disc / "t1.nii").open("r+b") as file:
        file.seek(50_000)  # between the first two samples
        file.write(b"\x07")
    assert cases_in(store, Inputs(disc / "t1.nii"))[0].key != first.key


def test_an_attached_t1_that_was_replaced_is_left_out_and_said(store, disc):
    case = decide(store, Inputs(disc / "rest.npy"), tr=2, t1=disc / "t1.nii")
    phantom.save(disc / "t1.nii", phantom.brain(left_hippocampus=0.7)[0])
    inputs, [finding] = usable_inputs(reopened(store, case.key))
    assert inputs.t1 is None and finding.code == "attachment_missing"
    assert store.read(case.key).inputs.t1 == disc / "t1.nii"  # for when it is back
    with pytest.raises(InputError, match="has changed"):
        t1_of(case)


@pytest.fixture
def clinic(tmp_path):
    folder = tmp_path / "clinic"
    write_run(folder / "a", 4, volumes=40)
    write_t1(folder / "a", 2, "MPRAGE")
    other = {"PatientName": "Roe^Sam", "PatientID": "5120", "StudyInstanceUID": "2.25.2"}
    for file in write_t1(folder / "b", 2, "MPRAGE", **other):
        file.rename(file.with_name(f"Roe_Sam_{file.name}"))
    return folder


def test_a_folder_of_two_people_is_two_cases_that_name_nobody_in_the_store(store, clinic, posix):
    cases = cases_in(store, Inputs(clinic, age=50))
    for case in cases:
        store.create(case)
    rows = {identity_of(case).name: (case.contents, case.inputs.age) for case in cases}
    assert rows == {"PRÜFUNG, Test": ("fMRI, T1", None), "ROE, Sam": ("T1", None)}
    typed = replace(identity_of(cases[0]), id="typed-id")  # the dialog returns every field
    decide(store, cases[0].inputs, identity=typed)
    assert store.read(cases[0].key).inputs.identity == Identity(id="typed-id")
    files = list(store.folder.glob("*.json"))
    text = "".join(file.read_text() for file in files).lower()
    assert not [
        word
        for word in ("fung", "roe_", "_sam_", " sam", '"00417', "1955-", "195503")
        if word in text
    ]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (*files, store.folder)}
    assert modes == {0o600, 0o700}


def test_a_row_never_shows_the_name_on_another_disc(store, clinic):
    [case] = cases_in(store, Inputs(clinic / "a"))
    shutil.rmtree(clinic / "a")
    write_run(clinic / "a", 4, volumes=40, PatientName="Poe^Alex")
    assert identity_of(case) is None


def test_two_writers_lose_none_of_each_others_changes(store, disc):
    key = decide(store, Inputs(disc / "rest.npy"), tr=2).key

    def add_prior(number):
        def change(case):
            return with_decisions(
                case, {"priors": {**case.decisions.priors, f"{number}": 0.1}}, None
            )

        CaseStore().update(key, change)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_prior, range(12)))
    assert len(store.read(key).decisions.priors) == 12


WRITER = """
import sys
from ml_core.cases.recalling import with_decisions
from ml_core.cases.store import CaseStore
from ml_core.report import Report
for number in range(100_000):
    changes = {"report": Report().edited(indication=str(number)), "seed": (number, 0, 0)}
    CaseStore().update(sys.argv[1], lambda case: with_decisions(case, changes, None))
    print(number, flush=True)
"""


def test_a_kill_leaves_a_whole_case_that_can_be_written_again(store, disc):
    key = decide(store, Inputs(disc / "rest.npy"), tr=2).key
    with subprocess.Popen([sys.executable, "-c", WRITER, key], stdout=subprocess.PIPE) as writer:
        for _ in range(20):
            assert writer.stdout.readline()
        writer.kill()
    decisions = store.read(key).decisions
    assert decisions.seed[0] == int(decisions.report.draft.indication) >= 19
    store.update(key, lambda case: with_decisions(case, {"report": Report()}, None))
    assert len([file for file in store.folder.rglob("*") if file.is_file()]) == 2


def test_a_later_releases_case_is_never_replaced(store, disc):
    key = decide(store, Inputs(disc / "rest.npy"), tr=2).key
    (file := store.folder / f"{key}.json").write_text(later := '{"format_version": 99}')
    with pytest.raises(InputError, match="newer"):
        cases_in(store, Inputs(disc / "rest.npy"))
    assert "newer" in store.read_changed({})[2][0] and file.read_text() == later


def test_forgetting_removes_the_case_and_its_cache_alone(store, disc):
    [case] = cases_in(store, Inputs(disc / "rest.npy"))
    subject = open_subject(case.inputs)
    store.create(with_digests(case, subject))
    with cache.used_for(subject.sha256):
        own = cache.new_entry("anatomy", "own")
    other = cache.new_entry("anatomy", "other")
    store.forget(case.key)
    assert (own.exists(), other.exists(), store.versions()) == (False, True, {})
    assert (disc / "rest.npy").exists()


def fetched(store, name, **tags):
    write_t1(folder := inbox_folder() / name, 2, "MPRAGE", **tags)
    [case] = cases_in(store, Inputs(folder))
    store.create(case)
    return case


def test_a_study_stays_in_the_inbox_until_its_signed_report_is_sent(store):
    case = fetched(store, "study")
    os.utime(case.inputs.path, (0, 0))
    signed = Report().with_signature("A. Reader", Text("Report", "", "", ""), Addressee())
    for report, stays in ((signed, True), (signed.with_sent(signed.signed.uid), False)):
        store.update(case.key, lambda c, report=report: with_decisions(c, {"report": report}, None))
        store.expire_inbox(30)
        assert case.inputs.path.exists() == stays
    with pytest.raises(MachineError, match="fetch it from the PACS again"):
        reopened(store, case.key)


def test_forgetting_spares_a_fetched_study_that_another_case_uses(store):
    case, other = fetched(store, "study/a"), fetched(store, "study/b", StudyInstanceUID="2.25.2")
    store.forget(case.key, other.decisions.paths)
    assert reopened(store, other.key)
    store.forget(other.key)
    assert not (inbox_folder() / "study").exists()
