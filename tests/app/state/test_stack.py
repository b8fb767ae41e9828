"""What stays on the slices from one run to the next, and what never does."""

import gc
import weakref
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from app.state.presets import presets, show_preset
from app.state.sources import sources
from ml_core.findings import Topic, error
from ml_core.preprocess.derivatives import Derivatives, Step
from ml_core.preprocess.settings import Settings
from ml_core.regions import AAL, PCC_MM
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Inputs
from ml_core.workflow.denoising import seed_mapper
from tests.app.samples import MNI_AFFINE, MNI_GRID, write_image

ANGULAR = (-46.0, -62.0, 34.0)


@pytest.fixture
def settle(qtbot, session):
    return lambda: qtbot.waitUntil(lambda: session.jobs.idle, timeout=60_000)


@pytest.fixture
def stack(session, run, settle):
    session.adopt(run)
    settle()
    return session.layers


@pytest.fixture
def other(run):
    """Someone else, whose run is twice as bright."""
    scan = replace(run.scan, slope=2.0)
    return replace(run, name="sub-02", inputs=Inputs(Path("sub-02_bold.nii")), scan=scan)


@pytest.fixture
def statistic(tmp_path):
    values = np.random.default_rng(0).normal(size=(20, 24, 20)).astype(np.float32)
    return write_image(tmp_path / "zstat.nii", values, MNI_AFFINE @ np.diag([2, 2, 2, 1]))


def ids(stack):
    return [layer.id for layer in stack.shown]


def test_review_opens_on_the_network_over_the_template_and_says_so(stack, run):
    anatomy, network = stack.shown
    assert "not this person’s" in anatomy.title
    assert (network.title, network.seed) == ("Default mode network", PCC_MM)
    np.testing.assert_array_equal(network.image.volume(0), seed_mapper(run).correlate())


def test_a_series_opens_on_its_correlation_and_is_no_lesion(session, run, settle):
    session.adopt(replace(run, scan=None))
    settle()
    network = session.layers.shown[-1]
    assert network.image.volume_count == 1
    assert "whole regions" in network.caption and "not show damage" in network.caption


def test_the_seed_stays_put_and_ends_at_the_last_place_of_a_fast_drag(session, stack, run, settle):
    session.cursor.move_to(ANGULAR)
    settle()
    assert stack.shown[-1].seed == PCC_MM
    for mm in ((30, 0, 0), (0, 0, 500), ANGULAR):
        stack.move_seed(mm)
    settle()
    moved = stack.shown[-1]
    assert moved.title == f"Correlation with {AAL.titles[AAL.region_at(ANGULAR)]}"
    np.testing.assert_array_equal(moved.image.volume(0), seed_mapper(run).correlate(ANGULAR))


def test_the_last_persons_map_is_gone_before_the_next_is_named(session, stack, other, settle):
    before, seen = stack.shown[-1], []
    stack.move_seed(ANGULAR)
    session.subject_changed.connect(lambda: seen.append(list(stack.shown)))
    session.adopt(other)
    assert [layer.image.scan for layer in seen[0]] == [other.scan]
    settle()
    assert stack.shown[-1].seed == PCC_MM and stack.shown[-1].image is not before.image


def test_choices_stay_for_the_next_run_but_files_and_levels_do_not(
    session, stack, other, statistic, settle
):
    session.workspace.set("quality")
    show_preset(session, "template")
    stack.add("tsnr")
    stack.add_files([statistic])
    settle()
    stack.restyle("tsnr", colour_map="cold", levels=(0, 50))
    stack.restyle("boldref", levels=(0, 10))
    stack.mosaic.set(True)
    assert [layer.title for layer in stack.shown][-1] == "zstat"
    held = weakref.ref(stack.shown[-1].image)
    session.adopt(other)
    settle()
    gc.collect()
    assert held() is None
    assert (ids(stack), stack.mosaic.value) == (["boldref", "template_outline", "tsnr"], True)
    assert (stack.get("tsnr").colour_map, stack.get("tsnr").levels) == ("cold", (0, 50))
    assert stack.get("boldref").levels is None
    session.workspace.set("review")
    settle()
    assert (ids(stack), stack.mosaic.value) == (["anatomy", "seed_map"], False)


def test_a_file_that_is_late_never_reaches_the_next_person(
    session, stack, other, statistic, settle
):
    stack.add_files([statistic])
    session.adopt(other)
    settle()
    assert not any(layer.path for layer in stack.entries)


def test_two_series_of_one_folder_are_not_one_person(session, stack, run, statistic, settle):
    stack.add_files([statistic])
    settle()
    session.adopt(replace(run, age=30))
    assert stack.entries[-1].path == statistic
    session.adopt(replace(run, inputs=replace(run.inputs, series="2")))
    assert not any(layer.path for layer in stack.entries)


def test_a_file_named_for_someone_else_says_so(stack, statistic, settle):
    stack.add_files([statistic.rename(statistic.with_name("sub-07_zstat.nii"))])
    settle()
    assert "named for another person" in stack.shown[-1].caption


@pytest.mark.parametrize(
    ("kind", "style", "colour_map"),
    [
        ("mask", "outline", "labels"),
        ("labels", "fill", "labels"),
        ("t1", "fill", "grey"),
        ("t", "fill", "hot_cold"),
        ("probability", "fill", "hot"),
    ],
)
def test_a_users_image_is_drawn_as_what_it_is(stack, tmp_path, settle, kind, style, colour_map):
    grey, white, *_ = tissue_maps()
    labels = AAL.labels_on(grey.shape, template().affine).astype(np.int16)
    voxels = {
        "mask": np.uint8(grey > 0.5),
        "labels": 10 * labels,
        "t1": template().stored[..., 0],
        "t": 5 * (grey - white),
        "probability": grey,
    }[kind]
    stack.add_files([write_image(tmp_path / "image.nii", voxels, template().affine)])
    settle()
    assert (stack.shown[-1].style, stack.shown[-1].colour_map) == (style, colour_map)


def test_an_unreadable_file_gives_a_sentence_and_leaves_the_stack(session, stack, files, qtbot):
    with qtbot.waitSignal(session.messages.problem, timeout=60_000) as problem:
        stack.add_files([files.broken])
    assert "broken.nii" in problem.args[0]
    assert ids(stack) == ["anatomy", "seed_map"]


def test_mean_sd_and_change_are_those_of_the_files_voxel(run, files):
    series = nib.load(files.mni).dataobj[31, 12, 26].astype(float)
    made = {name: source.make().image for name, source in sources(run).items() if not source.slow}
    assert made["mean"].value_at(ANGULAR, 0) == pytest.approx(series.mean())
    assert made["sd"].value_at(ANGULAR, 0) == pytest.approx(series.std(), rel=1e-3)
    assert made["change"].value_at(ANGULAR, 9) == series[9] - series[8]


def test_a_t1s_outline_is_its_white_matter(run):
    layer = replace(sources(run)["template"].make(), style="outline")
    found, white = ~np.isnan(layer.drawn_values(layer.image.volume(0))), tissue_maps()[1] > 0.5
    assert 2 * (found & white).sum() / (found.sum() + white.sum()) > 0.8


def test_fmripreps_t1_in_mni_space_lies_under_the_run(run, tmp_path):
    for folder in ("anat", "func"):
        (tmp_path / "sub-01" / folder).mkdir(parents=True)
    for name, value in (("sub-01", 1), ("sub-01_space-MNI152NLin2009cAsym", 2)):
        path = tmp_path / f"sub-01/anat/{name}_desc-preproc_T1w.nii"
        write_image(path, np.full(MNI_GRID, value, np.float32), MNI_AFFINE)
    subject = replace(run, inputs=Inputs(tmp_path / "sub-01/func" / run.inputs.path.name))
    anatomy = sources(subject)["anatomy"].make()
    assert (anatomy.title, anatomy.image.value_at(ANGULAR, 0)) == (
        "this person’s T1, warped to a standard brain",
        2,
    )
    doubted = subject.with_findings([error("t1_mismatch", "Not theirs.", Topic.ANATOMY)])
    assert sources(doubted)["anatomy"].make().image.is_template


@pytest.fixture
def preprocessed(run, tmp_path):
    """As if the pipeline had dropped two volumes of a raw run and left one step."""
    before, after = (
        write_image(tmp_path / f"{n}.nii", np.full((6, 6, 6), n, np.float32), np.diag([3, 3, 3, 1]))
        for n in (1, 4)
    )
    derivatives = Derivatives(
        record=tmp_path / "record.json",
        settings=Settings(),
        bold=after,
        confounds=after,
        mask=after,
        t1=None,
        smoothed=None,
        denoised=None,
        psnr=(),
        dropped_volumes=2,
        registration_problem="",
        steps=(Step("motion", "Motion correction", "native", before, after),),
        findings=(),
        files=(),
    )
    numbered = np.broadcast_to(np.arange(83), (4, 4, 4, 83))
    return replace(run, derivatives=derivatives, original=replace(run.scan, stored=numbered))


def test_the_raw_run_keeps_step_with_the_time_cursor(preprocessed):
    raw = sources(preprocessed)["acquired"].make().image
    assert raw.scan.stored[0, 0, 0].tolist() == list(range(2, 82))


def test_a_step_is_shown_in_its_own_space_alone(session, stack, preprocessed, statistic, settle):
    session.adopt(preprocessed)
    stack.add_files([statistic])
    settle()
    session.cursor.move_to(ANGULAR)
    show_preset(session, "step_motion")
    settle()
    assert ids(stack) == ["difference"]
    assert stack.shown[0].image.grid.voxel_at(session.cursor.position.value)
    assert stack.shown[0].image.value_at(session.cursor.position.value, 0) == 3
    show_preset(session, "run")
    assert (len(stack.shown), session.cursor.position.value) == (2, ANGULAR)


def test_an_image_of_the_raw_run_brings_that_run_up(session, stack, preprocessed, tmp_path, settle):
    raw = preprocessed.original
    session.adopt(preprocessed)
    stack.add_files([write_image(tmp_path / "mask.nii", np.ones(raw.grid_shape), raw.affine)])
    settle()
    assert [layer.title for layer in stack.shown] == ["Raw fMRI", "mask"]


def test_a_step_whose_file_is_gone_gives_a_sentence(session, stack, preprocessed, settle):
    preprocessed.derivatives.steps[0].after.unlink()
    session.adopt(preprocessed)
    show_preset(session, "step_motion")
    settle()
    assert "Motion correction, after" in stack.problem and "4.nii" in stack.problem


def test_every_picture_on_offer_can_be_made(session, stack, settle):
    for name, preset in presets(session).items():
        assert show_preset(session, name)
        settle()
        assert tuple(ids(stack)) == preset.layers
