"""Inputs are held to what was opened, slow steps are shared, and a companion is one row."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ml_core.anatomy import mindsnap, segmentation
from ml_core.anatomy.calibration import shipped_lines
from ml_core.cohort.fingerprint import fingerprint
from ml_core.findings import MachineError, Topic
from ml_core.io.cohort.table import inputs_of, read_cohort
from ml_core.io.companions.readers import Reading
from ml_core.io.companions.table import COMPANIONS, Companion
from ml_core.progress import Cancelled, Progress
from ml_core.subject import Need
from ml_core.values import Inputs
from ml_core.workflow.analysis import analyse
from ml_core.workflow.anatomy import measure_volumes
from ml_core.workflow.demo import network_signals
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import prepare
from ml_core.workflow.questions import open_questions
from tests.ml_core.anatomy import phantom


@pytest.fixture
def network(monkeypatch):
    """Counts the segmentations. Each waits for `gate`."""

    def predict(cube, box, progress):
        predict.count += 1
        predict.started.set()
        while not predict.gate.wait(0.01):
            progress(0.5, "Segmenting")
        return phantom.predict(cube, box, progress)

    predict.count, predict.started, predict.gate = 0, threading.Event(), threading.Event()
    predict.gate.set()
    monkeypatch.setattr(mindsnap, "predict", predict)
    lines = {name: shipped_lines()[name] for name in ("etiv", "hippocampus", "lateral-ventricle")}
    monkeypatch.setattr(segmentation, "shipped_lines", lambda: lines)
    return predict


@pytest.fixture
def disc(tmp_path):
    folder = tmp_path / "disc"
    folder.mkdir()
    np.save(folder / "rest.npy", network_signals(np.random.default_rng(0), 120))
    phantom.save(folder / "t1.nii", phantom.brain()[0], "RAS")
    return Inputs(folder / "rest.npy", tr=2, age=70, t1=folder / "t1.nii")


def test_the_t1_of_another_disc_is_never_measured(disc, network):
    subject = open_subject(disc)
    phantom.save(disc.t1, phantom.brain(left_hippocampus=0.7)[0], "RAS")
    with pytest.raises(MachineError, match=r"t1\.nii has changed since it was opened"):
        measure_volumes(subject)
    prepared, results = analyse(subject, ["severity"])
    assert (results["severity"].status, prepared.anatomy, network.count) == ("failed", None, 0)


def test_a_t1_that_comes_back_is_measured_on_the_next_try(disc, network, tmp_path):
    subject = open_subject(disc)
    shutil.move(disc.t1, tmp_path / "away.nii")
    stopped = prepare(subject, needs=[Need.VOLUMES])
    assert stopped.failures and stopped.findings == subject.findings
    shutil.copy(tmp_path / "away.nii", disc.t1)  # another inode, as after mounting again
    done = prepare(stopped, needs=[Need.VOLUMES])
    assert done.anatomy is not None and not done.failures


def test_the_digest_is_of_what_was_read(disc):
    expected = hashlib.sha256(disc.path.read_bytes()).hexdigest()
    subject = open_subject(disc)
    disc.path.write_bytes(b"another file")
    assert subject.source.sha256 == expected


def test_two_requests_share_one_segmentation_that_outlives_the_first(disc, network):
    network.gate.clear()
    is_cancelled, has_heard = threading.Event(), threading.Event()
    first = Progress(is_cancelled=is_cancelled.is_set)
    second = Progress(lambda fraction, message: message == "Segmenting" and has_heard.set())
    with ThreadPoolExecutor(2) as pool:
        early = pool.submit(measure_volumes, open_subject(disc), first)
        assert network.started.wait(60)
        late = pool.submit(measure_volumes, open_subject(disc), second)
        assert has_heard.wait(60)
        is_cancelled.set()
        network.gate.set()
        assert late.result().anatomy is not None
        with pytest.raises(Cancelled):
            early.result()
    assert network.count == 1


@pytest.fixture
def pulse(monkeypatch, disc):
    """A made-up companion: a file beside the run whose first word says whose it is."""

    def read(path, owner):
        whose, *beats = path.read_text().split()
        return Reading(beats, other_person=None if whose == "mine" else f"it is {whose}")

    def find(path):
        return list(path.parent.glob("*.pulse"))

    row = Companion("pulse", "pulse trace", "Pulse", "heart beats", Topic.RUN, read, find)
    monkeypatch.setitem(COMPANIONS, "pulse", row)
    path = disc.path.with_suffix(".pulse")
    path.write_text("mine 60 61")
    return path


def test_a_new_companion_is_found_read_doubted_and_fingerprinted(pulse, disc):
    assert open_subject(disc).sources["pulse"].content == ["60", "61"]
    before = fingerprint(disc)
    pulse.write_text("theirs 70")
    assert fingerprint(disc) != before
    [question] = open_questions(open_subject(disc))
    without, same = question.answers
    assert without.option == "--without pulse"
    assert "pulse" not in open_subject(without.inputs).sources
    assert open_subject(same.inputs).sources["pulse"].content == ["70"]


def test_a_new_companion_gets_an_option_a_keyword_and_a_column(pulse, disc, boldscope):
    named = disc.path.with_name("named.txt")
    named.write_text("theirs 70")
    said = json.loads(boldscope("info", disc.path, "--pulse", named, "--json").out)
    assert "pulse_other_person" in [finding["code"] for finding in said["findings"]]
    assert open_subject(disc, pulse=named).withheld == {"pulse": named}
    table = disc.path.with_name("cohort.csv")
    table.write_text("subject,path,Pulse\na,rest.npy,named.txt\n")
    assert inputs_of(read_cohort(table).iloc[0].to_dict()).attached == {"pulse": named}
