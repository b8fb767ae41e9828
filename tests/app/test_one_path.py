"""The window, `classify`, `report` and `batch` give the same answer, also when things go wrong."""

import csv
import json
import shutil

import nibabel as nib
import numpy as np
import pytest

from app.dialogs.details import DetailsDialog
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.worker import Task, process_run, request_for
from ml_core.findings import Topic
from ml_core.io.companions.readers import Reading
from ml_core.io.companions.table import COMPANIONS, Companion
from ml_core.values import Inputs
from ml_core.workflow import analysis, attaching
from tests.app.report.test_report import text_of

MODEL = "connectome"


@pytest.fixture
def drive(files, tmp_path):
    folder = tmp_path / "drive"
    folder.mkdir()
    shutil.copy(files.confounds, folder)
    return folder / shutil.copy(files.mni, folder)


def in_the_window(user, path):
    user.open(path, age=12)
    user.session.run_models([MODEL])
    user.settle()
    return user.session.results.by_model.get(MODEL)


@pytest.mark.parametrize("is_sound", [True, False])
def test_all_four_agree(user, boldscope, drive, tmp_path, monkeypatch, is_sound):
    if not is_sound:  # the head never rests
        confounds = next(drive.parent.glob("*.tsv"))
        names = confounds.read_text().splitlines()[0]
        motion = np.random.default_rng(0).normal(0, 0.02, (nib.load(drive).shape[3], 6))
        np.savetxt(confounds, motion, delimiter="\t", header=names, comments="")
    shown = in_the_window(user, drive)
    assert shown.status == ("ok" if is_sound else "abstained")

    options = ("--age", 12, "--model", MODEL)
    [printed] = json.loads(boldscope("classify", drive, *options, "--json").out)["results"]
    assert (printed["status"], printed["reason"] or "") == (shown.status, shown.reason)
    assert (printed["probabilities"] or {}) == pytest.approx(shown.probabilities)

    reported, classify = [], analysis.classify
    with monkeypatch.context() as patch:
        patch.setattr(
            analysis, "classify", lambda *a, **k: reported.extend(r := classify(*a, **k)) or r
        )
        assert boldscope("report", drive, *options, "-o", tmp_path / "report.pdf").status == 0
    assert [(each.status, each.probabilities) for each in reported] == [
        (shown.status, pytest.approx(shown.probabilities))
    ]
    assert is_sound or shown.reason[:40] in text_of(tmp_path / "report.pdf")

    (table := drive.with_name("cohort.csv")).write_text(f"subject,path,age\na,{drive.name},12\n")
    boldscope("batch", table, "--model", MODEL, "--workers", 1, "-o", tmp_path / "batch")
    [row] = csv.DictReader((tmp_path / "batch" / "results.csv").read_text("utf-8-sig").splitlines())
    assert (row["status"], row["reason"]) == (shown.status, shown.reason)
    listed = {name: float(row[f"p_{name}"]) for name in shown.probabilities}
    assert listed == pytest.approx(shown.probabilities, abs=1e-3)


@pytest.fixture(params=["until the end", "for a moment"])
def unmounting(request, drive, monkeypatch):
    """The drive goes away between the reading of the run and of its confounds."""
    folder, away = drive.parent, drive.parent.with_name("away")
    with_companion = attaching._with_companion

    def without_the_drive(subject, companion, label):
        if folder.exists():
            folder.rename(away)
        try:
            return with_companion(subject, companion, label)
        finally:
            if request.param == "for a moment":
                away.rename(folder)

    def mount():
        if away.exists():
            away.rename(folder)

    monkeypatch.setattr(attaching, "_with_companion", without_the_drive)
    mount.for_good = lambda: (monkeypatch.undo(), mount())
    return mount


def test_none_of_them_answers_when_the_drive_goes_away(
    user, boldscope, drive, unmounting, tmp_path
):
    assert in_the_window(user, drive) is None
    assert "cannot be read now" in user.window.notices.problem.label.text()
    for command in (["classify"], ["report", "-o", tmp_path / "report.pdf"]):
        unmounting()
        ended = boldscope(*command, drive, "--model", MODEL)
        assert ended.status == 2 and "cannot be read now" in ended.err
    unmounting()
    inputs, request = Inputs(drive, age=12), request_for([MODEL])
    failed, _ = process_run(Task(inputs, request, Outcome()))
    assert failed.answers[MODEL].status == "failed" and "cannot be read now" in failed.failure
    unmounting.for_good()
    redone, is_reused = process_run(Task(inputs, request, failed))
    assert (redone.answers[MODEL].status, is_reused) == ("ok", False)


def test_a_new_companion_gets_a_field_in_the_details(user, drive, monkeypatch):
    row = Companion("pulse", "pulse trace", "Pulse", "", Topic.RUN, lambda *_: Reading("beats"))
    monkeypatch.setitem(COMPANIONS, "pulse", row)
    (pulse := drive.with_name("pulse.txt")).write_text("60")
    user.open(drive)
    user.window.ask_details()
    dialog = user.dialog(DetailsDialog)
    user.type(dialog.companions["pulse"].line, str(pulse))
    user.confirm(dialog)
    assert user.session.subject.sources["pulse"].content == "beats"
    assert user.session.decisions.value.inputs == Inputs(drive, companions={"pulse": pulse})
