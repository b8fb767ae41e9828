from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import signal

from app.panels.quality.panel import QualityPanel
from app.views.plots.quality import CarpetView
from ml_core.preprocess.derivatives import Derivatives, Step
from ml_core.preprocess.settings import Settings
from ml_core.signals.template import template, tissue_maps
from tests.app.panels.samples import choose, click, value_at, words

CINGULATE, FRONTAL = (-6, -48, 27), (0, 51, 21)


def voxel_series(scan, mm):
    index = np.rint(np.linalg.solve(scan.affine, [*mm, 1])[:3]).astype(int)
    return scan.scaled(scan.stored[tuple(index)]).astype(float)


def saved(path, voxels, affine):
    image = nib.Nifti1Image(np.asarray(voxels, np.float32), affine)
    image.to_filename(path)
    return path


@pytest.fixture
def preprocessed(person, tmp_path):
    """As if the pipeline had dropped two volumes of a raw run and left two steps."""
    zeros, ones = (
        saved(tmp_path / f"{fill}.nii", np.full((6, 6, 6), fill), np.diag([3, 3, 3, 1]))
        for fill in (0, 1)
    )
    t1 = saved(tmp_path / "t1.nii", template().stored[..., 0], template().affine)
    steps = (
        Step("motion", "Motion correction", "native", zeros, ones),
        Step("normalisation", "Normalisation", "mni", zeros, ones),
    )
    derivatives = Derivatives(
        record=tmp_path / "record.json",
        settings=Settings(),
        bold=ones,
        confounds=ones,
        mask=ones,
        t1=t1,
        smoothed=None,
        denoised=None,
        psnr=tuple(np.linspace(30, 34, 160)),
        dropped_volumes=2,
        registration_problem="",
        steps=steps,
        findings=(),
        files=(),
    )
    numbered = np.broadcast_to(np.arange(162), (4, 4, 4, 162))
    return replace(person, derivatives=derivatives, original=replace(person.scan, stored=numbered))


@pytest.fixture
def inspector(show, session, preprocessed):
    session.adopt(preprocessed)
    return show(QualityPanel).inspector


@pytest.fixture
def pick(settle):
    def choose_and_wait(box, title):
        choose(box, title)
        settle()

    return choose_and_wait


def test_mean_sd_and_tsnr_are_those_of_the_voxel(inspector, session, person, pick):
    series, display = voxel_series(person.scan, CINGULATE), session.display
    pick(inspector.image, "Mean over time")
    assert voxel_series(display.stand_in.value.scan, CINGULATE) == pytest.approx([series.mean()])
    pick(inspector.map, "Standard deviation")
    assert value_at(display.overlay.value, CINGULATE) == pytest.approx(series.std(), rel=1e-3)
    pick(inspector.map, "Temporal SNR")
    expected = series.mean() / series.std()
    assert value_at(display.overlay.value, CINGULATE) == pytest.approx(expected, rel=1e-3)
    pick(inspector.map, "None")
    assert display.overlay.value is None


def test_the_seed_map_ends_at_the_last_place_of_a_fast_drag(
    inspector, session, person, pick, settle
):
    pick(inspector.map, "Seed correlation")
    for mm in ((30, 0, 0), (0, 0, 500), FRONTAL):
        session.cursor.move_to(mm)
    settle()
    pair = [signal.detrend(voxel_series(person.scan, mm)) for mm in (FRONTAL, CINGULATE)]
    overlay = session.display.overlay.value
    assert value_at(overlay, FRONTAL) == pytest.approx(1, abs=1e-4)
    assert value_at(overlay, CINGULATE) == pytest.approx(np.corrcoef(pair)[0, 1], abs=1e-4)


def test_the_seed_map_stops_when_another_takes_its_place(inspector, session, pick, settle):
    pick(inspector.map, "Seed correlation")
    pick(inspector.map, "Coverage by region")
    session.cursor.move_to(FRONTAL)
    settle()
    assert session.display.overlay.value.name == inspector.map.currentText() == "Coverage by region"


def test_a_step_is_compared_before_and_after(inspector, session, pick):
    assert not inspector.comparison.isVisible()
    pick(inspector.image, "Motion correction")
    shown = session.display.stand_in.value
    assert (shown.before.stored.max(), shown.scan.stored.min()) == (0, 1)
    pick(inspector.comparison, "Side by side")
    assert session.display.comparison.value == "side by side"


def test_the_raw_run_keeps_step_with_the_time_cursor(inspector, session, pick):
    pick(inspector.image, "Raw run")
    assert session.display.stand_in.value.scan.stored[0, 0, 0].tolist() == list(range(2, 162))


def test_the_crosshair_goes_into_a_native_image_and_back(inspector, session, pick):
    session.cursor.move_to(CINGULATE)
    pick(inspector.image, "Motion correction")
    assert session.cursor.position.value == (9, 9, 9)
    pick(inspector.image, "The scan")
    assert session.cursor.position.value == CINGULATE


def test_maps_and_outlines_stay_only_over_images_in_their_space(inspector, session, pick, settle):
    display = session.display
    pick(inspector.map, "Temporal SNR")
    for box in inspector.outlines.values():
        click(box)
    settle()
    pick(inspector.image, "Normalisation")
    assert {outline.name for outline in display.outlines.value} == {"Mask", "Template", "T1"}
    assert display.overlay.value is not None
    pick(inspector.image, "Motion correction")
    assert (display.outlines.value, display.overlay.value) == ((), None)
    assert inspector.map.count() == 1


def test_the_t1_outline_is_its_white_matter(inspector, session, settle):
    click(inspector.outlines["T1"])
    settle()
    (outline,) = session.display.outlines.value
    found, white = outline.labels > 0, tissue_maps()[1] > 0.5
    assert 2 * (found & white).sum() / (found.sum() + white.sum()) > 0.85
    click(inspector.outlines["T1"])
    assert session.display.outlines.value == ()


def test_a_t1_in_another_space_is_not_outlined(inspector, session, person, tmp_path, qtbot, settle):
    elsewhere = template().affine + np.eye(4, k=3) * 30
    t1 = saved(tmp_path / "head.nii", template().stored[..., 0], elsewhere)
    session.adopt(replace(person, inputs=replace(person.inputs, t1=t1)))
    with qtbot.waitSignal(session.problem, timeout=30_000) as problem:
        click(inspector.outlines["T1"])
    settle()
    assert "head.nii is not in the scan’s space" in problem.args[0]
    assert not inspector.outlines["T1"].isChecked()


def test_a_step_whose_file_is_gone_gives_a_sentence(inspector, session, preprocessed, qtbot, pick):
    preprocessed.derivatives.steps[0].after.unlink()
    with qtbot.waitSignal(session.problem):
        pick(inspector.image, "Motion correction")
    assert inspector.image.currentText() == "The scan"


def test_qmfts_psnr_is_summed_up_and_plotted(show, session, preprocessed):
    session.adopt(preprocessed)
    assert "median PSNR 32.0 dB (30.0–34.0)" in words(show(QualityPanel))
    assert show(CarpetView).numbers()["qmft_psnr_db"][[0, -1]].tolist() == [30, 34]
