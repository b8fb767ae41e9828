"""The series and scalograms, on one cursor."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, QPointF, QSize, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from app import theme
from app.dialogs.choices import RegionsDialog
from app.dialogs.export import FigureDialog, exportable_views
from app.state.preferences import PLOT_TITLES
from app.views.plots.time_marks import LEFT_MARGIN, RIGHT_MARGIN
from app.views.plots.time_plot import TimePlot
from ml_core.regions import AAL
from ml_core.subject import Subject
from ml_core.values import Identity, Inputs, RegionalSeries
from tests.app.driver import pixels
from tests.app.samples import JERK

PRECUNEUS = AAL.names.index("Precuneus_R")
TONE_HZ = 0.04


def tones():
    """Noise everywhere, but for a clear tone in the right precuneus and nothing in the left."""
    values = np.random.default_rng(0).normal(size=(200, 116))
    values[:, PRECUNEUS] += 3 * np.sin(2 * np.pi * TONE_HZ * 2 * np.arange(200))
    values[:, PRECUNEUS - 1] = np.nan
    return Subject(
        "tones", Inputs(Path("tones")), space="mni", tr=2, raw_series=RegionalSeries(values, 2)
    )


def open_plots(user):
    return [view.plot for view in user.window.findChildren(TimePlot) if view.isVisible()]


def axis_x(plot, seconds):
    """Where pyqtgraph's own axis puts this time."""
    return plot.boxes[0].mapViewToScene(QPointF(seconds, 0)).x()


def row_point(plot, row, volume=40):
    area = plot.data_area
    return QPointF(plot.x_of(volume), area.top() + (row + 0.5) / 22 * area.height())


def turn_wheel(plot, point, notches, modifier):
    turn, phase = QPoint(0, 120 * notches), Qt.ScrollPhase.NoScrollPhase
    there = QPointF(plot.viewport().mapToGlobal(point))
    event = QWheelEvent(
        point, there, QPoint(), turn, Qt.MouseButton.NoButton, modifier, phase, False
    )
    QApplication.sendEvent(plot.viewport(), event)


def test_a_click_on_any_time_axis_goes_to_that_volume(user, run):
    user.session.open_plots.show_only(PLOT_TITLES)
    user.display.denoising.set(0.2)
    user.adopt(run)
    assert len(open_plots(user)) == 9
    for volume, plot in enumerate(open_plots(user), 30):
        pixels(plot)
        x = axis_x(plot, volume * run.tr)
        user.click(plot.viewport(), QPointF(x, plot.data_area.center().y()))
        assert user.cursor.volume.value == volume
        assert x == pytest.approx(plot.x_of(volume), abs=1)


def test_zoom_and_pan_move_every_plot_and_one_button_undoes_them(user, run):
    user.session.open_plots.show_only(["series", "motion", "scalogram"])
    user.adopt(run)
    plots, back = open_plots(user), user.window.plots.controls.zoom.whole
    point = QPointF(plots[0].x_of(30), 40)
    turn_wheel(plots[0], point, 5, Qt.KeyboardModifier.NoModifier)
    assert not back.isVisible()
    turn_wheel(plots[0], point, 5, Qt.KeyboardModifier.ControlModifier)
    start, end = plots[-1].boxes[0].viewRange()[0]
    assert 30 < start < 60 < end < 100
    assert plots[-1].x_of(30) == pytest.approx(point.x(), abs=3)
    point.setX(plots[-1].x_of(30))

    user.drag(plots[0].viewport(), Qt.MouseButton.MiddleButton, point, (-60, 0))
    for plot in plots:
        pixels(plot)
        assert axis_x(plot, 60) == pytest.approx(point.x() - 60, abs=1.5)
        assert axis_x(plot, 60) == pytest.approx(plot.x_of(30), abs=1)
    user.click(plots[1].viewport(), QPointF(plots[1].x_of(33), 10))
    assert user.cursor.volume.value == 33
    user.press("End")
    assert plots[0].data_area.contains(plots[0].x_of(79), 10)
    user.click(back)
    assert [plot.boxes[0].viewRange()[0] for plot in plots] == 3 * [pytest.approx([-1, 159])]
    user.press("]")
    assert back.isVisible()
    user.adopt(tones())
    assert not back.isVisible()


def test_the_pointer_reads_the_value_under_it(user):
    subject = tones()
    user.adopt(subject)
    plot = user.window.plots.views["series"].plot
    QTest.mouseMove(plot.viewport(), row_point(plot, AAL.default_mode.index(PRECUNEUS)).toPoint())
    signal = subject.raw_series.values[:, PRECUNEUS]
    place, _, value = plot.reading.text().replace("−", "-").removesuffix(" SD").rpartition(": ")
    assert place == "80.0 s, volume 41  ·  Precuneus, right"
    assert float(value) == pytest.approx((signal[40] - signal.mean()) / signal.std(), abs=0.01)
    user.adopt(tones())
    assert not plot.reading.isVisible()


def test_flagged_volumes_are_shaded_on_every_time_axis(user, run):
    user.session.open_plots.show_only(PLOT_TITLES)
    user.adopt(run)
    assert np.flatnonzero(run.quality.flagged).tolist() == [JERK]
    for plot in open_plots(user):
        row = pixels(plot)[int(plot.data_area.top()) + 1]
        marked = np.flatnonzero((row == (0xF0, 0x80, 0x6E)).all(axis=1))
        assert marked.mean() == pytest.approx(plot.x_of(JERK), abs=1.5)


@pytest.mark.parametrize("scaling", ["1.25", "1.75"])
def test_cursors_line_up_to_the_pixel_at_fractional_scaling(scaling):
    ended = subprocess.run(
        [sys.executable, "-m", "tests.app.cursor_columns"],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"QT_SCALE_FACTOR": scaling},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    rows = [line.split() for line in ended.stdout.splitlines()]
    assert len({row[0] for row in rows}) == 9
    for row in rows:
        assert len(row) == 6
        assert len(set(row)) == 1, row


def test_a_click_on_a_curve_goes_to_its_region(user, run):
    user.adopt(run)
    network = user.window.plots.views["series"].plot
    for row in (0, AAL.default_mode.index(PRECUNEUS), 21):
        user.click(network.viewport(), row_point(network, row))
        assert user.cursor.region.value == AAL.default_mode[row]
        assert user.window.status.readout.text().count(AAL.titles[AAL.default_mode[row]])


def test_an_overlaid_curve_can_be_picked(user):
    subject = tones()
    subject.raw_series.values[100, AAL.default_mode[3]] = 50
    user.adopt(subject)
    user.press("S")
    user.settle()
    network = user.window.plots.views["series"].plot
    user.click(network.viewport(), QPointF(network.x_of(100), network.data_area.top() + 2))
    assert user.cursor.region.value == AAL.default_mode[3]


def test_the_curves_are_the_files_numbers(user, run, files):
    user.adopt(run)
    user.session.open_plots.show_only(["series", "mean", "voxel"])
    user.settle()
    series, mean, voxel = (user.window.plots.views[name] for name in ("series", "mean", "voxel"))
    before = pixels(voxel)
    user.cursor.move_to((-46, -62, 34))
    user.settle()
    assert (pixels(voxel) != before).any()
    cleaned = series.numbers() | voxel.numbers()
    assert cleaned["voxel"] == pytest.approx(nib.load(files.mni).dataobj[31, 12, 26])
    assert cleaned["Precuneus_R"] == pytest.approx(run.series.values[:, PRECUNEUS])
    user.press("C")
    raw = mean.numbers()
    assert raw["dmn_mean"] == pytest.approx(run.raw_series.values[:, AAL.default_mode].mean(axis=1))
    assert raw["time_s"][-1] == 158


def test_a_tone_is_brightest_at_its_own_frequency(user):
    user.adopt(tones())
    user.session.go_to_region(PRECUNEUS)
    user.settle()
    view = user.window.plots.views["scalogram"].plot
    for volume in (198, 100):  # the PFT is sharpest at the end, the CWT in the middle
        area = view.data_area.toRect()
        column = pixels(view)[area.top() : area.bottom(), int(view.x_of(volume))]
        y = area.top() + column[:, 1].argmax() + 0.5
        assert view.boxes[0].mapSceneToView(QPointF(0, y)).y() == pytest.approx(TONE_HZ, abs=0.004)
        user.press("W")
        user.settle()


def test_the_denoising_slider_brings_a_noisy_tone_nearer_to_the_tone(user):
    user.adopt(tones())
    user.session.go_to_region(PRECUNEUS)
    user.press(*["D"] * 6)
    user.settle()
    view = user.window.plots.views["denoised"]
    assert view.isVisible()
    assert user.window.plots.controls.denoising.value() == 30
    columns = view.numbers()
    tone = np.sin(2 * np.pi * TONE_HZ * columns["time_s"])
    before, after = (
        np.corrcoef(tone, columns[name])[0, 1] for name in ("before_sd", "denoised_sd")
    )
    assert before < 0.93 < 0.97 < after


def test_the_grid_shows_the_regions_that_the_person_chose(user):
    user.adopt(tones())
    user.press("G")
    user.settle()
    grid = user.window.plots.views["grid"]
    assert tuple(grid.cells) == AAL.default_mode
    user.click(grid, grid.cells[PRECUNEUS].center())
    assert (user.cursor.region.value, user.cursor.volume.value) == (
        PRECUNEUS,
        pytest.approx(100, abs=2),
    )
    user.settle()
    large = user.window.plots.views["scalogram"]
    assert large.plot.data_area.height() > 3 * grid.cells[PRECUNEUS].height()
    user.click(user.window.plots.controls.back)
    assert grid.isVisible() and not large.isVisible()

    user.choose("Signals", "Choose the DMN")
    dialog = user.dialog(RegionsDialog)
    dialog.items[0].setCheckState(Qt.CheckState.Checked)
    dialog.items[PRECUNEUS].setCheckState(Qt.CheckState.Unchecked)
    user.confirm(dialog)
    for columns in (grid.numbers(), user.window.plots.views["series"].numbers()):
        assert "Precentral_L" in columns
        assert "Precuneus_R" not in columns


def test_a_scan_outside_mni_space_has_its_voxel_and_a_reason(user, files):
    user.open(files.native)
    series, voxel = (user.window.plots.views[name] for name in ("series", "voxel"))
    assert "once the scan is preprocessed" in series.plot.message
    assert list(voxel.numbers()) == ["time_s", "voxel"]


def test_the_name_proposed_for_an_export_is_not_the_patients(user, run, monkeypatch):
    proposed = []
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda _, __, name, ___: (proposed.append(name), "")
    )
    for identity in (Identity(), Identity("DOE, Jane")):
        user.adopt(replace(run, name="doe", inputs=replace(run.inputs, identity=identity)))
        user.choose("File", "Export numbers", "Slices")
    assert proposed == ["doe_slices.tsv", "slices.tsv"]


def test_every_view_exports_its_picture_and_its_numbers(user, run, tmp_path, monkeypatch):
    user.session.open_plots.show_only(PLOT_TITLES)
    user.adopt(run)
    user.stack.choose(["scan"])
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda _, __, name, ___: (str(tmp_path / name), "")
    )
    views = exportable_views(user.window)
    assert {"Slices", "DMN time series", "Scalogram", "Carpet"} <= {view.title for view in views}
    for view in views:
        user.choose("File", "Export a picture", view.title)
        dialog = user.dialog(FigureDialog)
        for field, text in zip(dialog.sizes, ("127", "76,2", "200"), strict=True):
            user.type(field, text)
        user.confirm(dialog)
        user.choose("File", "Export numbers", view.title)
        user.settle()
    assert len(list(tmp_path.glob("*.png"))) == len(views)
    for figure in map(QImage, map(str, tmp_path.glob("*.png"))):
        assert (figure.width(), figure.height(), figure.dotsPerMeterX()) == (1000, 600, 7874)
    series = pd.read_csv(next(tmp_path.glob("*series.tsv")), sep="\t")
    assert series["Precuneus_R"].to_numpy() == pytest.approx(
        run.series.values[:, PRECUNEUS], abs=1e-4
    )
    slices = pd.read_csv(next(tmp_path.glob("*slices.tsv")), sep="\t")
    mm = slices[["x_mm", "y_mm", "z_mm"]]
    voxels = np.rint(nib.affines.apply_affine(np.linalg.inv(run.scan.affine), mm)).astype(int)
    assert slices["scan"].tolist() == run.scan.volume(0)[tuple(voxels.T)].tolist()


def test_a_figure_is_laid_out_at_its_own_size(user, run):
    user.adopt(run)
    plot, size = user.window.plots.views["series"], QSize(500, 400)
    before = plot.size()
    user.cursor.go_to_volume(20)
    figure = plot.figure(size, 2)
    x = round(LEFT_MARGIN + 20.5 / 80 * (500 - LEFT_MARGIN - RIGHT_MARGIN))
    assert figure.pixelColor(2 * x, 2 * 370).name() == theme.colours().cursor
    user.settle()
    assert plot.size() == before


@pytest.mark.parametrize("chosen", ["kept", "confounds"])
def test_an_export_replaces_neither_an_input_nor_a_file_unasked(
    user, run, tmp_path, monkeypatch, chosen
):
    user.adopt(run)
    (tmp_path / "kept.tsv").write_text("mine")
    target = run.inputs.confounds if chosen == "confounds" else tmp_path / "kept.tsv"
    before = target.read_bytes()
    typed = target if chosen == "confounds" else target.with_suffix("")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(typed), ""))
    user.choose("File", "Export numbers", "Slices")
    user.settle()
    assert target.read_bytes() == before
    assert target.name in user.window.notices.problem.label.text()
