"""Coregistration of both real pairs, as they are and made harder."""

import json

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage, optimize

from ml_core.io.images.scan import read_scan
from ml_core.preprocess.coregistration import Folds, coregister
from ml_core.preprocess.images import Image, apply_affine, downsample, rigid_matrix, smooth_image
from ml_core.preprocess.normalisation import extract_brain
from ml_core.preprocess.registration_check import Fit
from ml_core.preprocess.t1_registration import place_t1
from ml_core.quality.masks import brain_mask
from ml_core.workflow.opening import open_subject

PAIRS = ["philips", "prisma"]


@pytest.fixture(scope="module")
def prisma(shared_data):
    folder = shared_data / "distortion" / "prisma_session" / "sub-01"
    return folder / "func" / "sub-01_task-rest_bold.nii.gz", folder / "anat" / "sub-01_T1w.nii.gz"


@pytest.fixture(scope="module")
def runs(raw_scans, prisma):
    scans = {**raw_scans, "prisma": read_scan(prisma[0])}
    return {
        name: Image(np.mean([scan.volume(i) for i in range(5, 15)], axis=0), scan.affine)
        for name, scan in scans.items()
    }


@pytest.fixture(scope="module")
def t1s(raw_runs, prisma, shared_data):
    paths = {
        "philips": raw_runs["philips"].with_name("sub-02_T1w.nii.gz"),
        "prisma": prisma[1],
        "aomic": shared_data / "t1_volumetry" / "aomic" / "sub-0002_orig.mgz",
    }
    return {name: place_t1(downsample(Image.of(read_scan(p)), 2.0)) for name, p in paths.items()}


def registered(run, t1):
    image, brain = extract_brain(run)
    ours, theirs = Folds.of(image, brain.voxels), Folds.of_t1(t1)
    matrix, folds = coregister(ours, theirs)
    return matrix, Fit(t1_folds=folds, t1_folds_mirrored=coregister(ours.mirrored(), theirs)[1])


@pytest.fixture(scope="module")
def untouched(runs, t1s):
    return {name: registered(runs[name], t1s[name])[0] for name in PAIRS}


def millimetres_apart(first, second, t1):
    points = t1.head.points()[:, t1.brain]
    return np.linalg.norm(apply_affine(first - second, points), axis=0).mean()


def harder(run, flattened=0.0, slice_mm=0.0, shading=0.0, noise=0.0):
    brain = run.with_voxels(brain_mask(run.voxels, run.voxel_mm))
    level = np.median(run.voxels[brain.voxels])
    flat = smooth_image(run.with_voxels(run.voxels * brain.voxels), 15)
    flat /= np.maximum(smooth_image(brain, 15), 1e-3)
    inside = smooth_image(run.with_voxels(ndimage.binary_erosion(brain.voxels)), 3)
    run = run.with_voxels(run.voxels + flattened * inside * (flat - run.voxels))
    if slice_mm:
        factor, (x, y, z) = slice_mm / run.voxel_mm[2], run.voxels.shape
        grid = Image(np.empty((x, y, int(z / factor))), run.affine @ np.diag([1, 1, factor, 1]))
        blurred = run.with_voxels(smooth_image(run, np.array([0, 0, 0.8 * slice_mm])))
        run = grid.with_voxels(blurred.at(grid.points()))
    x, y, z = (run.points().T - brain.points()[:, brain.voxels].mean(axis=1)).T / 80
    coil = np.exp(shading * (0.4 * (x - y) + 0.7 * np.minimum(x**2 + y**2 + z**2, 1.5)))
    voxels = np.random.default_rng(0).normal(run.voxels, noise * level)
    return run.with_voxels(np.abs(voxels * coil).astype(np.float32))


def test_the_fit_is_where_a_general_optimiser_finds_the_best_correlation(runs, t1s, untouched):
    run, t1, found = runs["philips"], t1s["philips"], untouched["philips"]
    ours, theirs = (
        each.with_voxels(smooth_image(each, 3) - smooth_image(each, 12)) for each in (run, t1.head)
    )
    points = t1.head.points()[:, ndimage.binary_erosion(t1.brain, iterations=4)][:, ::20]
    points = points[:, run.sees(apply_affine(found, points))]
    values = theirs.at(points)

    def matrix(move):
        return found @ rigid_matrix(move / np.repeat([1, 60], 3), points.mean(axis=1))

    def correlation(move):
        return np.corrcoef(values, ours.at(apply_affine(matrix(move), points)))[0, 1]

    best = optimize.minimize(correlation, np.ones(6), method="Powell")

    assert millimetres_apart(found, matrix(best.x), t1) < 1


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(
    ("move", "faults"),
    [
        ([3, -4, 2, 0.03, 0, -0.04], {"flattened": 0.6, "noise": 0.01}),
        ([-25, 30, 40, -0.3, 0.1, 0.15], {"slice_mm": 5}),
        ([8, 12, -15, 0.25, -0.15, 0], {"shading": 1}),
        ([0, -9, 9, 0.1, 0.1, 0.2], {"flattened": 0.6, "slice_mm": 5, "shading": 1, "noise": 0.01}),
    ],
)
def test_a_planted_move_is_found_in_a_poor_image(runs, t1s, untouched, name, move, faults):
    run, move = harder(runs[name], **faults), rigid_matrix(np.array(move, float), np.zeros(3))

    matrix, fit = registered(Image(run.voxels, move @ run.affine), t1s[name])

    assert millimetres_apart(matrix, move @ untouched[name], t1s[name]) < 1
    assert fit.matches_t1


def test_a_shaded_t1_comes_to_the_same_place_on_the_template(prisma, t1s):
    head, plain = downsample(Image.of(read_scan(prisma[1])), 2.0), t1s["prisma"]
    offsets = head.points().T - plain.head.points()[:, plain.brain].mean(axis=1)
    coil = 0.3 + np.exp(-np.square(offsets).sum(axis=-1).T / 2888)

    shaded = place_t1(head.with_voxels(head.voxels * coil))

    assert millimetres_apart(np.eye(4), shaded.matrix @ np.linalg.inv(plain.matrix), plain) < 2


def test_a_run_with_the_t1s_contrast_fits_too(runs, t1s, untouched):
    """A very short TR darkens the fluid."""
    run, t1 = runs["philips"], t1s["philips"]
    seen = t1.head.with_voxels(smooth_image(t1.head, 4) * t1.brain)
    run = run.with_voxels(seen.at(apply_affine(np.linalg.inv(untouched["philips"]), run.points())))

    matrix, fit = registered(run, t1)

    assert millimetres_apart(matrix, untouched["philips"], t1) < 0.5 and fit.matches_t1


@pytest.mark.parametrize(
    ("run", "t1"),
    [("philips", "prisma"), ("prisma", "philips"), ("siemens", "aomic"), ("rapidtide", "prisma")],
)
def test_another_persons_t1_matches_neither_way_round(runs, t1s, run, t1):
    _, fit = registered(runs[run], t1s[t1])

    assert not fit.matches_t1 and not fit.mirrors_t1


def test_the_prisma_run_is_judged_by_its_t1_until_its_file_is_moved(prisma, boldscope, tmp_path):
    def offset(path):
        return next(c for c in open_subject(path).quality.checks if c.id == "template_offset")

    assert boldscope("preprocess", prisma[0], "--t1", prisma[1], "-o", tmp_path).status == 0

    record = json.loads(next(tmp_path.rglob("*_record.json")).read_text())
    assert "t1" in record["outputs"] and not record["registration_problem"]
    assert record["fit"]["t1_folds"] > 0.33
    bold = next(tmp_path.rglob("*desc-preproc_bold.nii.gz"))
    assert offset(bold).measurement.value == record["fit"]["template_offset"] < 2
    # Its dropout and its strong shading are ordinary.
    checks = {check.id: check.level.value for check in open_subject(bold).quality.checks}
    assert {checks[name] for name in ("lesion_ml", "cerebrum_covered", "dmn_uncovered")} == {"pass"}
    image = nib.load(bold)
    voxels, shift = image.get_fdata(), nib.affines.from_matvec(np.eye(3), [6, 0, 0])
    nib.Nifti1Image(voxels, shift @ image.affine, image.header).to_filename(bold)
    assert "misregistered" in offset(bold).message
