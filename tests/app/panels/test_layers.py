"""Layers, the seed, the ruler and the Quality workspace, used by mouse and key."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QMenu

from app.dialogs.atlas import AtlasDialog
from app.state.presets import show_preset
from ml_core.regions import AAL, PCC_MM
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject
from tests.app.driver import LEFT, NO_KEY
from tests.app.panels.samples import choose
from tests.app.samples import MNI_AFFINE, MNI_GRID, VOLUMES, write_image

ANGULAR = (-46.0, -62.0, 34.0)


@pytest.fixture
def user(user, run):
    user.adopt(run)
    return user


@pytest.fixture
def statistic(tmp_path):
    """z is a tenth of x, on a coarse grid that is stored from right to left."""
    affine = MNI_AFFINE @ np.diag([2, 2, 2, 1])
    values = np.broadcast_to((7.8 - 0.8 * np.arange(20))[:, None, None], (20, 24, 20))
    return write_image(tmp_path / "zstat.nii", values.astype(np.float32), affine)


def drop(widget, path, point):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    widget.dropEvent(QDropEvent(QPointF(point), Qt.DropAction.CopyAction, data, LEFT, NO_KEY))


def test_an_image_is_added_styled_read_and_removed(user, statistic, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(statistic)], ""))
    user.press("F4")
    user.choose("Layers", "Add an image")
    user.settle()
    user.bare_slices()
    panel = user.window.panels["Layers"]
    editor, (left, right) = panel.editor, ((x, -30, 28) for x in (-42, 46))
    assert np.argmax(user.colour_at(left)) == 2 and np.argmax(user.colour_at(right)) == 0
    user.cursor.move_to(left)
    readout = user.window.status.readout.text()
    assert "zstat: −4.2" in readout and "fMRI: " in readout

    for field, typed in zip(editor.threshold, ("-5", "2,3"), strict=True):
        user.type(field, typed)
        user.press("Return")
    assert np.ptp(user.colour_at(left)) == 0 < np.ptp(user.colour_at(right))
    histogram = editor.histogram
    start = QPointF(histogram.x_of(2.3), 10)
    user.drag(histogram, LEFT, start, (round(histogram.x_of(6) - start.x()), 0))
    assert panel.selected.threshold == pytest.approx((-5, 6), abs=0.1)
    assert np.ptp(user.colour_at(right)) == 0
    user.type(editor.levels[0], "9")
    user.press("Return")
    assert panel.selected.levels == pytest.approx((-7.8, 7.8))

    user.click(panel.buttons["Down"])
    assert [layer.title for layer in user.stack.shown] == ["zstat", "fMRI"]
    panel.list.item(0).setCheckState(Qt.CheckState.Unchecked)
    assert [layer.title for layer in user.stack.shown] == ["zstat"]
    user.click(panel.buttons["Remove"])
    assert [layer.title for layer in user.stack.entries] == ["fMRI"]


def test_a_drop_on_the_slices_asks_and_one_on_the_list_adds(user, statistic, run):
    drop(user.window, statistic, user.slices.mapTo(user.window, user.slices.rect().center()))
    menu = user.dialog(QMenu)
    menu.actions()[0].trigger()
    menu.close()
    drop(user.window.panels["Layers"], statistic, QPointF(5, 5))
    user.settle()
    assert user.session.subject is run
    assert [layer.path for layer in user.stack.shown] == [None, statistic, statistic]


def test_a_map_is_exported_on_its_own_side_and_spares_the_users_file(
    user, statistic, tmp_path, monkeypatch
):
    user.stack.add_files([statistic])
    user.session.messages.panel_requested.emit("Layers")
    user.settle()
    before, panel = statistic.read_bytes(), user.window.panels["Layers"]
    panel.list.setCurrentRow(0)
    for target in (tmp_path / "map.nii.gz", statistic):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, t=target: (str(t), ""))
        user.click(panel.buttons["Export…"])
        user.settle()
    saved = nib.load(tmp_path / "map.nii.gz")
    x = nib.affines.apply_affine(saved.affine, np.moveaxis(np.indices(saved.shape), 0, -1))[..., 0]
    np.testing.assert_allclose(saved.get_fdata(), x / 10, atol=1e-5)
    assert statistic.read_bytes() == before


def test_the_seed_is_dragged_and_the_strip_sets_the_threshold(user):
    user.cursor.move_to(PCC_MM)
    pane, controls = user.slices.panes[2], user.window.centre.controls
    start, target = pane.point_of(PCC_MM), (-46, -62, PCC_MM[2])
    user.drag(user.slices, LEFT, start, (pane.point_of(target) - start).toPoint().toTuple())
    user.settle()
    assert user.stack.shown[-1].seed == pytest.approx(target, abs=1.5)
    user.click(user.slices, user.slices.panes[2].point_of((30, 20, 0)))
    user.turn_wheel(start, 360)
    user.settle()
    assert user.stack.shown[-1].seed == pytest.approx(target, abs=1.5)
    assert controls.picture.currentIndex() == -1
    show_preset(user.session, "network")
    user.settle()
    user.bare_slices()
    assert np.ptp(user.colour_at(PCC_MM)) > 60
    controls.threshold.setValue(100)
    assert np.ptp(user.colour_at(PCC_MM)) == 0
    user.press("M")
    assert [layer.id for layer in user.stack.shown] == ["anatomy"]


def test_a_double_click_enlarges_and_the_ruler_measures_millimetres(user, run):
    user.press("F4")
    scale = user.slices.panes[1].scale
    QTest.mouseDClick(user.slices, LEFT, pos=user.slices.panes[1].frame.center().toPoint())
    user.settle()
    (pane,) = user.slices.panes
    assert pane.axis == 1 and pane.scale > 1.5 * scale
    user.press("+", "L")
    position, (pane,) = user.cursor.position.value, user.slices.panes
    start = pane.point_of((-20, 0, 10))
    user.drag(user.slices, LEFT, start, (pane.point_of((10, 0, 50)) - start).toPoint().toTuple())
    user.drag(user.slices, LEFT, start, (pane.point_of((0, 0, 10)) - start).toPoint().toTuple())
    lengths = [np.linalg.norm(np.subtract(*ends)) for ends in user.slices.rulers]
    assert lengths == pytest.approx([50, 20], abs=1)
    assert user.cursor.position.value == position
    user.adopt(replace(run, name="someone else"))
    assert not user.slices.rulers


@pytest.fixture(scope="module")
def spoilt(files, tmp_path_factory):
    """Slice 24 drops out in volume 31, and the voxel at `ANGULAR` holds a tone of 0.2 Hz."""
    voxels = nib.load(files.mni).get_fdata(dtype="f4")
    voxels[:, :, 23, 30] *= 0.1
    voxels[31, 12, 26] += 60 * np.sin(2 * np.pi * 0.2 * 2 * np.arange(VOLUMES))
    path = tmp_path_factory.mktemp("spoilt") / files.mni.name
    return open_subject(Inputs(write_image(path, voxels, MNI_AFFINE), confounds=files.confounds))


def test_a_check_opens_the_slice_and_volume_that_show_it(user, spoilt):
    user.adopt(spoilt)
    user.press("F4")
    checks = user.window.panels["Quality"].checks
    levels = [row.check.is_beyond_limit for row in checks.rows]
    assert levels == sorted(levels, reverse=True)
    user.click(next(row for row in checks.rows if row.check.id == "slice_spike"))
    user.settle()
    spikes, position = user.window.plots.views["spikes"], user.cursor.position.value
    assert (user.cursor.volume.value, position[2]) == (30, -70 + 4 * 23)
    assert user.slices.scene.is_tiled and spikes.isVisible()
    assert "volume 31 is censored" in user.window.status.readout.text()
    user.cursor.go_to_volume(0)
    user.cursor.move_to(ANGULAR)
    user.click(spikes.plot.viewport(), spikes.point_of(22, 30) + QPointF(3, 0))
    assert (user.cursor.volume.value, user.cursor.position.value[2]) == (30, position[2])

    user.click(user.window.plots.tabs.buttons["voxel"])
    user.cursor.move_to(ANGULAR)
    spectrum = user.window.plots.views["spectrum"].numbers()
    assert spectrum["frequency_hz"][spectrum["power"].argmax()] == pytest.approx(0.2)
    assert spectrum["frequency_hz"][-1] == 0.25
    height = user.slices.height()
    user.click(user.window.plots.tabs.buttons["voxel"])
    user.settle()
    assert user.slices.height() > height + 100


def test_denoising_changes_what_is_shown_and_not_what_the_models_read(user, run):
    user.press("F4")
    user.click(user.window.plots.tabs.buttons["connectivity"])
    user.settle()
    view, controls = user.window.plots.views["connectivity"], user.window.plots.strategies
    edges, series = view.numbers(), run.series.values.copy()
    pair = (edges["region_1"] == "Angular_L") & (edges["region_2"] == "Precuneus_R")
    columns = [AAL.names.index(name) for name in ("Angular_L", "Precuneus_R")]
    kept = run.series.values[~run.quality.flagged]
    for name, values in (("r_before", run.raw_series.values), ("r_after", kept)):
        assert edges[name][pair] == pytest.approx(np.corrcoef(values[:, columns].T)[0, 1])
    user.click(controls.global_signal, QPointF(8, 8))
    user.settle()
    assert abs(np.nanmean(view.numbers()["r_after"])) < 0.05 < np.nanmean(edges["r_after"])
    np.testing.assert_array_equal(user.session.subject.series.values, series)
    choose(controls.strategy, "36 parameters")
    user.settle()
    assert "too short" in user.session.series.problem
    assert "r_after" not in view.numbers()


def test_another_atlas_gives_outlines_series_and_scalograms(user, run, files, tmp_path):
    """Labels past 255: the left and the right of the brain, and 300 single voxels."""
    labels = np.zeros(MNI_GRID, np.int16)
    labels[22:32, 10:30, 18:28], labels[8:18, 10:30, 18:28] = 900, 1000
    labels[15:25, 15:25, 14:17] = np.arange(1, 301).reshape(10, 10, 3)
    (tmp_path / "names.tsv").write_text(
        "index\tname\n900\tWest\n1000\tEast\n" + "".join(f"{n}\tv{n}\n" for n in range(1, 301))
    )
    user.choose("Signals", "Use another atlas")
    dialog = user.dialog(AtlasDialog)
    dialog.image.line.setText(str(write_image(tmp_path / "mine.nii", labels, MNI_AFFINE)))
    dialog.names.line.setText(str(tmp_path / "names.tsv"))
    user.confirm(dialog)
    user.session.go_to_region(AAL.names.index("Insula_L"))
    user.window.navigation.move_to(np.array([-30.0, -30, 20]))
    user.settle()
    assert "West" in user.window.status.readout.text()
    assert [layer.title for layer in user.slices.scene.layers[-2:]] == ["mine", "West"]
    user.press("C")
    user.settle()
    views, voxels = user.window.plots.views, nib.load(files.mni).get_fdata()
    assert views["series"].numbers()["West"] == pytest.approx(voxels[labels == 900].mean(axis=0))
    assert len(views["scalogram"].numbers()) > 10
    assert user.session.subject.series.atlas is AAL
    user.adopt(replace(run, scan=None))
    assert "Precuneus_R" in views["series"].numbers()
