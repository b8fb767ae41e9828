"""The Subjects panel in the real window, by keys and clicks."""

import csv
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from app.panels.subjects import columns, commands
from app.panels.subjects.limits import LimitsDialog
from app.panels.subjects.panel import SubjectsPanel
from app.state import tasks
from app.state.study.answers import LINGER_MS
from app.views.plots.qc_fc import QcFcView
from ml_core.cohort import memory
from ml_core.cohort.limits import read_limits, write_limits
from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.cohort.storage import StudyFile
from ml_core.cohort.study import read_study
from ml_core.models.result import Status
from ml_core.models.summary import STATUS_TITLES
from ml_core.quality.verdict import Limits
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject
from tests.app.driver import Driver

Role = Qt.ItemDataRole
STORED = Path(__file__).parents[2] / "stored" / "0.1.0"
NAMES = ["s10", "s2", "=1+1", "<b>x</b>", "../x", "受试者"]
MOTION = [0.12, 0.08, 0.9, 0.1, "", 0.11]


class Reviewer(Driver):
    """Waits for whatever each key or click starts."""

    def __init__(self, window, qtbot):
        super().__init__(window, qtbot)
        self.panel = window.findChild(SubjectsPanel)
        self.state, self.model = self.panel.state, self.panel.list.runs

    def press(self, *keys, wait=True):
        for key in keys:
            super().press(key)
            if wait:
                self.settle()

    def write(self, text):
        QTest.keyClicks(QApplication.focusWidget(), text)

    def click(self, widget, point=None):
        super().click(widget, point)
        self.settle()

    def click_heading(self, title):
        header = self.panel.list.horizontalHeader()
        x = header.sectionViewportPosition(self.titles.index(title)) + 12
        self.click(header.viewport(), QPoint(x, 5))

    def column(self, title, role=Role.DisplayRole):
        section = self.titles.index(title)
        return [self.model.index(row, section).data(role) for row in range(self.model.rowCount())]

    @property
    def titles(self):
        return [column.title for column in self.model.columns]

    @property
    def shown(self):
        return self.session.subject.name

    @property
    def highlighted(self):
        return [index.data() for index in self.panel.list.selectionModel().selectedRows()]


def write_cohort(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["subject", "path", "tr", "mean_fd", "diagnosis"], *rows])
    return path


@pytest.fixture
def cohort(planted_cohort, tmp_path):
    for number in range(len(NAMES)):
        shutil.copy(planted_cohort.with_name(f"{number}.npy"), tmp_path)
    rows = [
        [name, f"{number}.npy", 2, motion, ("control", "asd")[number % 2]]
        for number, (name, motion) in enumerate(zip(NAMES, MOTION, strict=True))
    ]
    return write_cohort(tmp_path / "cohort.csv", rows)


@pytest.fixture
def reviewer(window, qtbot, cohort):
    reviewer = Reviewer(window, qtbot)
    reviewer.open(cohort)
    return reviewer


def saved(cohort):
    ratings = Ratings(cohort)
    return {run.name: ratings.of(run.identity) for run in read_study(cohort).runs}


def test_keys_move_rate_and_note(reviewer, cohort):
    assert reviewer.shown == "s10"
    reviewer.press(*"1n2n3t")
    reviewer.write("np 13")
    reviewer.press("Return", *"pupp")
    assert [reviewer.shown] == reviewer.highlighted == ["s10"]
    assert list(saved(cohort).values())[:4] == [
        Rating(Grade.PASS),
        Rating(),
        Rating(Grade.FAIL, "np 13"),
        Rating(),
    ]
    assert reviewer.panel.count.text().startswith("6 runs, 2 rated")


def test_a_half_typed_note_stays_with_its_run(reviewer, cohort):
    reviewer.press("t")
    reviewer.write("spike")
    reviewer.state.cursor.step(1)
    reviewer.settle()
    assert reviewer.panel.rating.note.text() == ""
    reviewer.write("drift")
    reviewer.window.close()
    assert [rating.note for rating in saved(cohort).values()][:3] == ["spike", "drift", ""]


def test_the_next_run_is_read_ahead(reviewer, cohort):
    cohort.with_name("1.npy").unlink()
    reviewer.press("n", wait=False)
    assert reviewer.shown == "s2"


def test_a_run_that_is_not_on_screen_yet_cannot_be_rated(reviewer, cohort, monkeypatch):
    gate, read = threading.Event(), tasks.read
    monkeypatch.setattr(tasks, "read", lambda *a, **k: gate.wait() and read(*a, **k))
    try:
        reviewer.press("n", "n", "1", "3", wait=False)
        assert (reviewer.shown, reviewer.highlighted) == ("s2", ["=1+1"])
    finally:
        gate.set()
    reviewer.settle()
    assert reviewer.shown == "=1+1"
    assert set(saved(cohort).values()) == {Rating()}


def test_an_unreadable_run_takes_no_rating_and_next_gets_past_it(reviewer, cohort):
    problems = []
    reviewer.session.messages.problem.connect(problems.append)
    cohort.with_name("2.npy").write_bytes(b"")
    reviewer.press("n", "n", "1", "3")
    assert (reviewer.shown, problems) == ("s2", ["2.npy is empty."])
    assert set(saved(cohort).values()) == {Rating()}
    assert "not on screen" in reviewer.panel.rating.notice.text()
    reviewer.press("n")
    assert reviewer.shown == "<b>x</b>"


def test_typing_adds_to_a_note(reviewer, cohort):
    for words in ("ghost", ", drift"):
        reviewer.press("t")
        reviewer.write(words)
        reviewer.press("Return")
    assert saved(cohort)["s10"].note == "ghost, drift"


def test_the_rating_of_a_replaced_file_is_marked_and_not_counted(reviewer, cohort):
    reviewer.press("1", "n")
    shutil.copy(cohort.with_name("5.npy"), cohort.with_name("1.npy"))  # while it is on screen
    reviewer.press("1", "n", "1")
    shutil.copy(cohort.with_name("5.npy"), cohort.with_name("0.npy"))
    reviewer.open(cohort)
    assert reviewer.column("You")[:3] == ["(✓)", "(✓)", "✓"]
    assert reviewer.panel.count.text() == "6 runs, 1 rated"
    reviewer.press("p")
    assert "of another file" in reviewer.panel.rating.notice.text()
    assert not reviewer.panel.rating.buttons[Grade.PASS].isChecked()
    reviewer.press("3")
    assert reviewer.column("You")[:3] == ["(✓)", "✕", "✓"]


def test_a_correction_outlasts_next_and_previous(reviewer):
    reviewer.session.revise(replace(reviewer.session.subject.inputs, age=33.0))
    reviewer.settle()
    for keys in ("np", "nnpp"):  # opened anew, and then read ahead
        reviewer.press(*keys)
        assert (reviewer.shown, reviewer.session.subject.age) == ("s10", 33)


def test_a_run_that_does_not_fit_is_not_read_ahead_but_opens(reviewer, cohort, monkeypatch):
    read, paths = tasks.read, []
    monkeypatch.setattr(memory, "can_read_ahead", lambda *_: False)
    monkeypatch.setattr(tasks, "read", lambda i, *a: paths.append(i.path.name) or read(i, *a))
    reviewer.press("n", "n")
    assert (reviewer.shown, paths) == ("=1+1", ["2.npy"])


def test_another_subject_is_not_rated_as_one_of_the_study(reviewer, cohort, planted_cohort):
    stranger = replace(reviewer.state.runs[0].inputs, path=planted_cohort.with_name("9.npy"))
    reviewer.session.open(stranger)
    reviewer.settle()
    reviewer.press("1", "3")
    assert reviewer.highlighted == []
    assert set(saved(cohort).values()) == {Rating()}


def test_sorting_sets_the_order_of_next(reviewer):
    reviewer.click_heading("Run")
    assert [name for name in reviewer.column("Run") if name[0] == "s"] == ["s2", "s10"]
    reviewer.click_heading("FD")
    reviewer.click_heading("FD")
    assert reviewer.column("FD") == ["1.57", "0.21", "0.19", "0.18", "0.14", "–"]
    assert reviewer.highlighted == ["s10"]
    reviewer.press("n")
    assert reviewer.shown == "受试者"
    reviewer.click_heading("FD")
    assert reviewer.column("Run") == NAMES


def test_filter_and_list_work_by_keyboard(reviewer):
    reviewer.press("Ctrl+F")
    reviewer.write("asd")
    reviewer.press("Return")
    assert (reviewer.column("Run"), reviewer.shown) == (NAMES[1::2], "s2")
    reviewer.press("Down")
    assert reviewer.shown == "<b>x</b>"
    reviewer.press("End")
    assert reviewer.shown == "受试者"


def test_rating_the_unrated_skips_none(reviewer, cohort, qtbot):
    reviewer.press("1", "n")
    qtbot.keyClick(reviewer.panel.subset, Qt.Key.Key_Down)
    assert reviewer.column("Run") == NAMES[1:]
    reviewer.press(*"2n2n2n2n2")
    assert [rating.grade for rating in saved(cohort).values()] == ["pass", *["unsure"] * 5]


def test_blind_rating_hides_results_and_diagnoses_from_filter_and_order_too(reviewer):
    reviewer.session.run_models(["connectome"])
    reviewer.settle()
    assert {"Connectome", "Group"} < set(reviewer.titles)
    reviewer.model.sort_by(reviewer.titles.index("Group"))
    assert reviewer.column("Run") != NAMES
    reviewer.press("Ctrl+B")
    assert not {"Connectome", "Group"} & set(reviewer.titles)
    assert reviewer.column("Run") == NAMES
    assert reviewer.panel.blind.isChecked()
    reviewer.model.filter("asd", "All")
    assert reviewer.column("Run") == []


def test_a_click_on_an_outlier_opens_it(reviewer):
    reviewer.panel.tabs.setCurrentIndex(1)
    reviewer.settle()
    strip = reviewer.panel.outliers.strips()[0]
    assert strip.spread.outliers.tolist() == [name == "=1+1" for name in NAMES]
    reviewer.click(reviewer.panel.outliers, QPoint(*strip.places()[2].astype(int).tolist()))
    assert reviewer.shown == "=1+1"


def test_another_windows_ratings_show_and_are_kept(reviewer, cohort, qtbot):
    first, second = (run.identity for run in reviewer.state.runs[:2])
    Ratings(cohort).set_note(first, "from the other window")
    qtbot.waitUntil(lambda: reviewer.panel.rating.note.text() == "from the other window")
    Ratings(cohort).set_grade(second, Grade.FAIL)
    reviewer.press("1")
    assert reviewer.column("You")[:3] == ["✓✎", "✕", ""]
    assert saved(cohort)["s10"] == Rating(Grade.PASS, "from the other window")


def test_rating_goes_on_while_the_share_hangs(reviewer, cohort, monkeypatch, qtbot):
    gate, threads = threading.Event(), set()

    def hanging(work):
        return lambda *a, **k: (
            (threads.add(threading.current_thread()), gate.wait(30)) and work(*a, **k)
        )

    for owner, name in ((Ratings, "_read_changed"), (StudyFile, "find")):
        monkeypatch.setattr(owner, name, hanging(getattr(owner, name)))
    try:
        qtbot.waitUntil(lambda: bool(threads), timeout=60_000)  # the look for others' ratings
        reviewer.press("3", "n", "1", wait=False)
        reviewer.state.set_limits({"fd_mean": Limits(0.01, 0.02)})
        assert reviewer.column("You")[:2] == ["✕", "✓"]
        assert threading.main_thread() not in threads
    finally:
        gate.set()
    reviewer.window.close()
    assert [rating.grade for rating in saved(cohort).values()][:2] == ["fail", "pass"]
    assert read_limits(cohort) == {"fd_mean": Limits(0.01, 0.02)}


def test_a_study_that_is_renamed_while_open_loses_no_rating_and_keeps_its_limits(reviewer, cohort):
    reviewer.state.set_limits(limits := {"fd_mean": Limits(0.01, 0.02)})
    reviewer.settle()
    moved = cohort.parent.rename(f"{cohort.parent}-renamed") / cohort.name
    reviewer.press("3")
    reviewer.state._look_for_changes()
    reviewer.settle()
    assert "cannot be reached" in reviewer.panel.rating.notice.text()
    assert (reviewer.state.limits, cohort.parent.exists()) == (limits, False)
    reviewer.open(moved)
    assert (reviewer.column("You")[0], saved(moved)["s10"].grade) == ("✕", Grade.FAIL)


def test_names_and_notes_stay_text(reviewer, monkeypatch, tmp_path):
    for index, name in enumerate(NAMES):
        reviewer.state.ratings.set_note(index, name)
    assert reviewer.column("Run") == NAMES
    for name, tip in zip(NAMES, reviewer.column("You", Role.ToolTipRole), strict=True):
        document = QTextDocument()
        document.setHtml(tip)
        assert document.toPlainText() == f"Not rated. {name}"

    reviewer.press("1")
    monkeypatch.setattr(commands, "ask_where", lambda *_: tmp_path / "ratings.tsv")
    reviewer.choose("Study", "Save a list of", "Ratings")
    reviewer.settle()
    with (tmp_path / "ratings.tsv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    guarded = [name.replace("=", "'=") for name in NAMES]
    assert [row["subject"] for row in rows] == [row["note"] for row in rows] == guarded
    assert [row["rating"] for row in rows[:2]] == ["pass", "n/a"]


def test_ten_thousand_rows_make_only_the_cells_on_screen(reviewer, cohort, monkeypatch):
    rows = [[f"p{n}", f"{n % 6}.npy", 2, (n * 7919 % 10_000) / 10_000, ""] for n in range(10_000)]
    asked, verdict = set(), columns._verdict
    monkeypatch.setattr(columns, "_verdict", lambda s, i: asked.add(i) or verdict(s, i))
    reviewer.open(write_cohort(cohort.with_name("large.csv"), rows))
    reviewer.click_heading("FD")
    reviewer.panel.list.setFocus()
    reviewer.press("End", "3")
    reviewer.panel.list.grab()
    assert reviewer.shown == max(rows, key=lambda row: row[3])[0]
    assert reviewer.state.cursor.current in asked
    assert len(asked) < 200


def test_run_on_all_fills_the_list_and_is_remembered(reviewer, cohort, monkeypatch):
    monkeypatch.setattr(type(reviewer.session), "model_names", ("connectome",))
    cohort.with_name("5.npy").unlink()
    reviewer.choose("Study", "Run the models on all")
    reviewer.settle()
    cells = reviewer.column("Connectome")
    assert cells[5] == STATUS_TITLES[Status.FAILED]
    for run, outcome in zip(reviewer.state.runs[:5], reviewer.state.outcomes, strict=False):
        subject = open_subject(run.inputs)
        (result,) = classify(subject, ["connectome"])
        assert outcome.answers["connectome"].status is result.status
        assert outcome.answers["connectome"].probabilities == pytest.approx(result.probabilities)
        assert outcome.measures.verdict == subject.quality.verdict

    shutil.copy(cohort.with_name("0.npy"), cohort.with_name("4.npy"))
    reviewer.open(cohort)
    assert reviewer.column("Connectome") == [*cells[:4], "", ""]


def test_a_listed_answer_comes_to_the_panel_unless_blind(reviewer, qtbot):
    reviewer.session.run_models(["connectome"])
    reviewer.settle()
    results = reviewer.session.results
    first = results.by_model["connectome"].probabilities
    for keys in (["n"], ["Ctrl+B", "p"]):  # a run with no answer, then one that hides it
        reviewer.press(*keys)
        qtbot.wait(2 * LINGER_MS)
        reviewer.settle()
        assert not reviewer.session.results.by_model
    reviewer.press("Ctrl+B")
    qtbot.waitUntil(lambda: bool(results.by_model), timeout=60_000)
    reviewer.press("n", "p")
    qtbot.waitUntil(lambda: bool(results.by_model), timeout=60_000)
    assert {name: each.probabilities for name, each in results.by_model.items()} == {
        "connectome": first
    }


def test_returning_to_a_row_brings_severity_back(reviewer, cohort, qtbot):
    shutil.copy(STORED / "volumes.csv", cohort.parent)
    reviewer.state.open(cohort.with_name("volumes.csv"))
    reviewer.settle()
    reviewer.session.run_models(["severity"])
    reviewer.settle()
    first = reviewer.session.results.by_model["severity"].mmse
    reviewer.press("n", "p")
    qtbot.waitUntil(lambda: "severity" in reviewer.session.results.by_model, timeout=60_000)
    assert first and reviewer.session.results.by_model["severity"].mmse == first


def test_a_measured_mmse_gives_the_grade_in_the_list_and_the_results(
    reviewer, cohort, monkeypatch, tmp_path
):
    volumes = tmp_path / "volumes.csv"  # the first person's brain is healthy
    volumes.write_text((STORED / "volumes.csv").read_text().replace(",F,30,", ",F,12,", 1))
    reviewer.state.open(volumes)
    reviewer.settle()
    reviewer.session.run_models(["severity"])
    reviewer.settle()
    assert reviewer.column("Dementia severity")[0] == "Moderate or worse, measured"
    monkeypatch.setattr(commands, "ask_where", lambda *_: tmp_path / "results.csv")
    reviewer.choose("Study", "Save a list of", "Models’ results")
    reviewer.settle()
    [row] = csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines())
    assert row["reading"] == "low"
    assert list(row.items())[-1] == ("grade", reviewer.session.results.by_model["severity"].grade)
    assert row["grade"].startswith("moderate")


def test_a_run_that_came_in_mni_space_shows_its_tsnr_after_processing(reviewer, mni_run, tmp_path):
    reviewer.open(write_cohort(tmp_path / "mni.csv", [["a", mni_run], ["b", "0.npy", 2]]))
    assert reviewer.titles[5] == "Proc. tSNR"
    assert reviewer.column("Proc. tSNR")[0] == f"{reviewer.session.subject.quality.median_tsnr:.0f}"


def test_a_coin_toss_is_listed_as_inconclusive(reviewer):
    reviewer.session.run_models(["connectome"])
    reviewer.settle()
    result = reviewer.session.results.by_model["connectome"]
    for share, cell in ((0.52, "Inconclusive"), (0.9, "Autism 90%")):
        shares = {"control": 1 - share, "asd": share}
        reviewer.session.results.add("connectome", replace(result, probabilities=shares))
        assert reviewer.column("Connectome")[0] == cell


def test_a_correction_takes_the_old_answer_off_the_list(reviewer):
    reviewer.session.run_models(["connectome"])
    reviewer.settle()
    reviewer.session.preferences.blind.set(True)  # so that the model is not run again
    reviewer.press("n", "p")
    reviewer.session.revise(replace(reviewer.session.subject.inputs, age=3.0))
    reviewer.settle()
    assert not reviewer.state.outcomes[0].answers


def test_a_labs_limits_judge_the_list_and_the_open_run_and_are_kept(reviewer, cohort, qtbot):
    def verdicts():
        return reviewer.column("QC")[0], reviewer.session.subject.quality.verdict

    assert verdicts() == ("✓", "pass")
    reviewer.click(reviewer.panel.limits)
    dialog = reviewer.panel.findChild(LimitsDialog)
    dialog.fields["fd_mean"][0].setText("1,7")
    dialog.accept()
    assert "cannot be over" in dialog.problem.text()
    dialog.fields["fd_mean"][0].setText("0,1")
    dialog.accept()
    assert verdicts() == ("⚠", "caution")
    reviewer.choose("Study", "Close the study")
    assert reviewer.session.subject.quality.verdict == "pass"
    reviewer.open(cohort)
    assert verdicts() == ("⚠", "caution")
    assert read_limits(cohort) == {"fd_mean": Limits(0.1, 0.95)}
    write_limits(cohort, {})  # in another window
    qtbot.waitUntil(lambda: verdicts() == ("✓", "pass"), timeout=60_000)


def test_every_check_that_was_made_is_a_column_that_sorting_brings_into_view(reviewer):
    made = [each for each in reviewer.session.subject.quality.checks if each.value is not None]
    assert {check.id for check in made} <= {column.id for column in reviewer.model.columns}
    reviewer.panel.list.fill_sort_menu(menu := QMenu())
    next(each for each in menu.actions() if each.text().startswith("Minutes kept")).trigger()
    assert reviewer.titles[5] == "Min"
    assert reviewer.column("Min")[:2] == ["4.0", "–"]


def test_hidden_identifiers_are_hidden_in_the_list(reviewer):
    reviewer.session.preferences.hide_identity.set(True)
    assert reviewer.column("Run") == [f"Run {number}" for number in range(1, 7)]


def test_an_earlier_versions_batch_is_shown_as_such(reviewer, tmp_path):
    stored = shutil.copytree(STORED, tmp_path / "stored", ignore=shutil.ignore_patterns("models"))
    reviewer.open(stored / "study" / "cohort.csv")
    reviewer.state.recall(stored / "batch")
    reviewer.settle()
    assert reviewer.column("Connectome")[:2] == ["(Comparison 62%)", "(Autism 63%)"]
    assert reviewer.column("You") == ["✓", "✕✎", "✎", ""]
    assert "earlier boldscope" in reviewer.panel.notice.text()


def test_check_all_gives_qc_fc_and_leaves_no_name_in_the_cache(
    reviewer, planted_cohort, cohort, home
):
    rows = [
        [f"Placeholder{n}", planted_cohort.with_name(f"{n}.npy"), 2, (0.05 + n / 100) / 1.75, ""]
        for n in range(12)
    ]
    reviewer.open(write_cohort(cohort, rows))
    reviewer.click(reviewer.panel.check_all)
    assert reviewer.column("QC") == ["✓"] * 12
    assert not any(outcome.answers for outcome in reviewer.state.outcomes)
    assert reviewer.state.qc_fc.people == 12
    reviewer.click(reviewer.panel.groups)
    view = reviewer.panel.findChild(QcFcView)
    assert len(view.numbers()["r_cleaned"]) == 116 * 115 // 2
    view.grab()
    reviewer.state.set_limits({"fd_mean": Limits(0.1, 0.155)})
    reviewer.settle()
    assert reviewer.state.qc_fc.people == 11
    cached = [file.read_bytes() for file in (home / "cache").rglob("*") if file.is_file()]
    assert cached and not any(b"Placeholder" in content for content in cached)


def test_an_export_says_where_it_went_and_spares_the_study(reviewer, cohort, monkeypatch):
    before, status = cohort.read_bytes(), reviewer.window.status
    for target in (cohort, cohort.with_name("out.tsv")):
        assert not status.saved.isVisible()
        monkeypatch.setattr(commands, "ask_where", lambda *_, path=target: path)
        reviewer.choose("Study", "Save a list of", "Ratings")
        reviewer.settle()
    assert cohort.read_bytes() == before
    assert "is an input" in reviewer.window.notices.problem.label.text()
    assert status.saved.isVisible() and "out.tsv" in status.saved.text()


def test_closing_in_mid_batch_leaves_no_worker(reviewer, qtbot):
    def workers():
        return [child for child in psutil.Process().children() if "spawn_main" in command(child)]

    def command(process):
        with suppress(psutil.Error, OSError):
            return " ".join(process.cmdline())
        return ""

    before = workers()
    reviewer.press("Ctrl+Shift+R", wait=False)
    qtbot.waitUntil(lambda: len(workers()) > len(before), timeout=120_000)
    assert reviewer.panel.check_all.text() == "Stop"
    reviewer.window.close()
    assert workers() == before


def test_the_report_holds_the_runs_rating_and_note(reviewer, monkeypatch):
    monkeypatch.setattr(type(reviewer.session), "model_names", ())
    reviewer.press("n", "2", "t")
    reviewer.write("drift")
    reviewer.press("Ctrl+P")
    preview = reviewer.window.reports.window.preview
    reviewer.qtbot.waitUntil(lambda: preview.document is not None, timeout=60_000)
    assert all(words in preview.document.text.opening for words in ("Rating: unsure", "drift"))


def test_the_end_of_a_panel_can_be_read_by_keys(reviewer):
    reviewer.window.resize(1366, 600)
    reviewer.click(reviewer.window.panels["Quality"].checks.integrity.switch)
    reviewer.press("Ctrl+2")
    bar = reviewer.window.panels["Quality"].scroller.verticalScrollBar()
    position = reviewer.cursor.position.value
    assert bar.value() < bar.maximum()
    reviewer.press(*["PgDown"] * 9)
    assert bar.value() == bar.maximum()
    assert reviewer.cursor.position.value == position


def test_the_list_shows_only_for_two_runs_or_more(reviewer, cohort):
    assert reviewer.panel.isVisible()
    reviewer.open(write_cohort(cohort, [["alone", "0.npy", 2, "", ""]]))
    assert (reviewer.shown, reviewer.panel.isVisible()) == ("alone", False)
    reviewer.open(cohort.with_name("1.npy"))
    assert (reviewer.shown, reviewer.state.runs) == ("1", ())


def test_one_persons_runs_are_not_listed_beside_the_next_person(reviewer, cohort):
    reviewer.open(write_cohort(cohort, [["alone", f"{n}.npy", 2, "", ""] for n in range(2)]))
    reviewer.press("n")
    assert reviewer.panel.isVisible()
    reviewer.open(cohort.with_name("2.npy"))
    assert (reviewer.shown, reviewer.panel.isVisible()) == ("2", False)


def test_the_panel_fits_a_narrow_dock(reviewer):
    assert reviewer.panel.minimumSizeHint().width() <= 240


def test_the_panel_starts_without_pandas_or_dask():
    check = "import sys, app.panels.subjects.panel; print({'pandas', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
