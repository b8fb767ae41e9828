"""A study in the window, from its settings to its group results and its export."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.panels.subjects import commands
from app.panels.subjects.export import ExportDialog
from app.panels.subjects.overview import StudyOverview
from app.panels.subjects.settings import SettingsDialog
from app.state.presets import presets
from app.state.sources import ANATOMY
from ml_core.cohort.settings import read_settings
from ml_core.decisions import Decisions
from ml_core.quality.verdict import Limits
from ml_core.report import Report
from ml_core.signals.cleaning import STRATEGIES
from tests.app.panels.test_subjects import Reviewer
from tests.app.report.test_window import Writer


@pytest.fixture
def cohort(planted_cohort, tmp_path):
    """Fourteen people. The third has another TR, the fourth is restless, and the last is a copy."""
    rows = ["subject,path,tr,mean_fd,group"]
    (tmp_path / "study").mkdir()
    for n in range(14):
        shutil.copy(planted_cohort.with_name(f"{n % 13}.npy"), tmp_path / "study" / f"{n}.npy")
        motion = 0.9 if n == 3 else 0.05 + n / 200
        rows.append(f"p{n},{n}.npy,{2.5 if n == 2 else 2},{motion},{('HC', 'ADHD')[n % 2]}")
    (tmp_path / "study" / "cohort.csv").write_text("\n".join(rows))
    return tmp_path / "study" / "cohort.csv"


@pytest.fixture
def reviewer(window, qtbot, cohort):
    reviewer = Reviewer(window, qtbot)
    reviewer.open(cohort)
    return reviewer


def test_the_window_and_its_export_agree_on_who_is_included_and_on_the_means(
    reviewer, cohort, qtbot, tmp_path
):
    state, panel = reviewer.state, reviewer.panel
    reviewer.click(panel.settings)
    dialog = reviewer.dialog(SettingsDialog)
    dialog.strategy.setCurrentText(STRATEGIES["none"].title)
    dialog.global_signal.setChecked(True)
    dialog.band[1].setText("0,08")
    reviewer.confirm(dialog)
    strategy = replace(STRATEGIES["none"], global_signal=True, band_hz=(0.01, 0.08))
    assert read_settings(cohort).strategy == reviewer.display.strategy.value == strategy

    reviewer.press("n", "3")
    reviewer.click(panel.export)
    dialog = reviewer.dialog(ExportDialog)
    dialog.folder.setText("out")
    reviewer.confirm(dialog)
    table = pd.read_csv(tmp_path / "out" / "inclusion.tsv", sep="\t")
    assert "".join(reviewer.column("In")) == "⚠✕⚠✕✓✓✓✓✓✓✓✓✓✕"
    assert [sign != "✕" for sign in reviewer.column("In")] == list(table["included"] == "yes")
    assert reviewer.column("Group") == list(table["group"]) == ["HC", "ADHD"] * 7
    assert [reviewer.column("Reason")[n].split(";")[0] for n in (2, 3, 13)] == [
        "Protocol differs",
        "Fail: head motion",
        "Repeated scan",
    ]
    assert panel.inclusion.text().startswith("Excluded. It is rated fail.")
    assert (tmp_path / "out" / "methods.md").is_file()
    assert panel.exported.text() == "Exported to out, with 11 of 14 runs included."

    reviewer.click(panel.groups)
    overview = reviewer.dialog(StudyOverview)
    for group, *_ in overview.groups.rows:
        files = table.query("included == 'yes' and group == @group.name")["relmat"]
        r = [pd.read_csv(tmp_path / "out" / each, sep="\t", index_col=0) for each in files]
        mean = np.tanh(np.arctanh(np.clip(r, -0.999, 0.999)).mean(axis=0))
        np.testing.assert_allclose(group.matrix, mean, atol=0.01)
    assert [(group.name, group.people) for group, *_ in overview.groups.rows] == [
        ("ADHD", 4),
        ("HC", 7),
    ]
    assert state.qc_fc.people == 11
    cells = overview.protocols.item
    assert [(cells(n, 0).text(), cells(n, 1).text()) for n in (0, 1)] == [("13", "2"), ("1", "2.5")]
    overview.tabs.setCurrentIndex(1)
    reviewer.settle()
    medians = table.query("included == 'yes'").groupby("group")["fd_mean"].median()
    assert [each.quartiles[1] for each in overview.motion.spreads] == pytest.approx(
        list(medians), abs=1e-3
    )

    state.cursor.go_to(3)
    reviewer.settle()
    reviewer.choose("Study", "Rate pass")  # which outranks the verdict
    qtbot.waitUntil(lambda: state.is_included(3), timeout=60_000)
    reviewer.session.preferences.blind.set(True)
    reviewer.session.preferences.hide_identity.set(True)
    overview.tabs.setCurrentIndex(0)
    state.cursor.go_to(13)
    reviewer.settle()
    assert [(group.name, group.people) for group, *_ in overview.groups.rows] == [("Everyone", 12)]
    assert "Repeated scan" in panel.inclusion.text() and "p0" not in panel.inclusion.text()


def test_an_atlas_that_cannot_be_used_is_not_kept(reviewer, cohort):
    reviewer.click(reviewer.panel.settings)
    dialog = reviewer.dialog(SettingsDialog)
    dialog.atlas.line.setText(str(cohort))
    reviewer.confirm(dialog)
    assert dialog.isVisible() and "cohort.csv" in dialog.problem.text()
    assert read_settings(cohort).atlas is None
    dialog.reject()


def test_corrections_priors_and_a_reports_draft_outlast_the_window(reviewer, cohort):
    session = reviewer.session
    session.revise(replace(session.subject.inputs, age=33.0))
    reviewer.settle()
    session.set_prior("autism", 0.3)
    session.decide(report=Report().edited(impression="Seen with Dr Roe"))
    reviewer.settle()
    assert "Roe" not in cohort.with_name("boldscope-decisions.json").read_text()
    reviewer.state.close()
    reviewer.open(cohort.with_name("5.npy"))
    session.forget_corrections([cohort.with_name("0.npy")])
    reviewer.open(cohort)
    reviewer.state.cursor.go_to(0)
    reviewer.settle()
    assert (session.subject.age, session.priors.value["autism"]) == (33, 0.3)
    assert session.decisions.value.report.draft.impression == "Seen with Dr Roe"
    reviewer.press("n")
    assert (session.subject.age, session.decisions.value) == (None, Decisions())


def test_a_style_stays_for_the_studys_next_run_but_not_for_another_input(reviewer, cohort):
    reviewer.stack.restyle(ANATOMY, style="outline")
    reviewer.press("n")
    assert reviewer.stack.get(ANATOMY).style == "outline"
    reviewer.open(cohort.with_name("5.npy"))
    reviewer.session.workspace.set("quality")
    assert reviewer.stack.get(ANATOMY).style == "fill"


def test_the_templates_edges_are_not_offered_as_a_t1s(reviewer, mni_run):
    reviewer.open(mni_run)
    for workspace in ("review", "quality"):
        reviewer.session.workspace.set(workspace)
        offered = presets(reviewer.session)
        assert "t1_outline" not in offered and offered["t1"].title == "EPI over the template"


def test_a_labs_limits_give_one_verdict_in_the_list_the_table_and_the_report(
    reviewer, tmp_path, monkeypatch
):
    reviewer.state.set_limits({"fd_mean": Limits(0.01, 0.02)})
    reviewer.session.preferences.blind.set(True)  # so that no model runs
    monkeypatch.setattr(commands, "ask_where", lambda *_: tmp_path / "quality.csv")
    reviewer.choose("Study", "Save a list of", "Quality")
    reviewer.settle()
    assert (reviewer.column("QC")[0], pd.read_csv(tmp_path / "quality.csv")["verdict"][0]) == (
        "✕",
        "fail",
    )
    writer = Writer(reviewer, tmp_path, monkeypatch)
    writer.open()
    assert "Fail: head motion" in writer.saved()


def test_quality_shows_the_models_only_once_they_are_asked_for(reviewer):
    dock, buttons = reviewer.window.docks.by_title["Diagnoses"], reviewer.window.toolbar.buttons
    assert not dock.isVisible() and not buttons["Run all"].isVisible()
    reviewer.choose("Models", "Run one", "Connectome")
    reviewer.settle()
    assert reviewer.window.panels["Diagnoses"].isVisible()
