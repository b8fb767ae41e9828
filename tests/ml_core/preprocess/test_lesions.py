"""Voids and cavities, planted in real runs."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from ml_core.io.images.scan import read_scan
from ml_core.preprocess.images import Image, apply_affine, downsample
from ml_core.preprocess.normalisation import normalise
from ml_core.preprocess.resampling import mni_grid
from ml_core.quality.masks import brain_mask, template_brain
from ml_core.regions import AAL
from ml_core.signals.lesions import lesion_mask, signal_map
from ml_core.values import Scan
from ml_core.workflow.opening import open_subject

GRID = mni_grid("3mm")
BRAIN = template_brain(GRID.voxels.shape, GRID.affine)
LATERAL = (-50, -20, 18), (26, 42, 26)  # a centre and half widths in MNI millimetres: 110 mL
VOID, CAVITY = 0.06, 1.5


def ellipsoid(points, centre, half_widths):
    return np.square((points.T - centre) / half_widths).sum(axis=-1).T < 1


def planted(voxels, hole, brightness):
    """Only noise is left in the hole, around a share of the brain's usual brightness."""
    level = np.median(voxels[voxels > voxels.mean()])
    share = ndimage.gaussian_filter(hole.astype(np.float32), 0.5)
    share = share.reshape(share.shape + (1,) * (voxels.ndim - 3))
    noise = level * np.random.default_rng(0).normal(brightness, 0.01, voxels.shape)
    return (voxels * (1 - share) + noise * share).astype(np.float32)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def mean_image(scan):
    return Image(np.mean([scan.volume(i) for i in range(5, 15)], axis=0), scan.affine)


def in_mni(image, warp):
    return Scan("", image.at(warp.to_moving(GRID.points()))[..., None], GRID.affine)


@pytest.fixture(scope="module")
def mni(short_mni_image):
    run = nib.as_closest_canonical(short_mni_image)
    return Scan("", run.get_fdata(dtype=np.float32), run.affine)


@pytest.mark.parametrize("brightness", [0, VOID, CAVITY, 2])
@pytest.mark.parametrize(
    "place",
    [
        LATERAL,
        ((25, 45, 25), (20, 20, 20)),
        ((0, -55, 35), (16, 16, 16)),
        ((45, 0, -22), (20, 28, 20)),  # the temporal lobe, where dropout is ordinary
    ],
)
def test_a_lesion_is_found_under_strong_shading(mni, place, brightness):
    points = Image(mni.volume(0), mni.affine).points()
    hole = ellipsoid(points, *place) & template_brain(mni.grid_shape, mni.affine)
    voxels = planted(mni.stored[..., :2], hole, brightness) if brightness else mni.stored[..., :2]
    coil = np.exp(np.square((points.T - [10, -20, 0]) / 80).sum(axis=-1).T * 0.7)
    scan = replace(mni, stored=voxels * (coil * (brightness or ~hole))[..., None])

    found = lesion_mask(scan) & template_brain(mni.grid_shape, mni.affine)

    assert found[hole & (mni.volume(0) > 0)].mean() > 0.9 and dice(found, hole) > 0.55


def test_ordinary_dropout_wide_ventricles_and_a_short_field_of_view_are_no_lesions(mni):
    points = Image(mni.volume(0), mni.affine).points()
    both_sides = np.stack([np.abs(points[0]), *points[1:]])
    voxels = mni.stored[..., :2]
    for *place, brightness in (
        ((0, 35, -22), (30, 32, 18), VOID),
        ((55, -25, -28), (22, 25, 16), VOID),
        ((14, -10, 20), (14, 42, 13), 1.7),
    ):
        voxels = planted(voxels, ellipsoid(both_sides, *place), brightness)

    scan = replace(mni, stored=voxels * (points[2] + 0.3 * points[1] < 50)[..., None])

    assert signal_map(scan).lit.any() and not signal_map(scan).lesion_ml


def test_a_void_in_an_mni_run_is_named_and_has_no_series(mni_run, boldscope, tmp_path):
    scan = read_scan(mni_run)
    hole = ellipsoid(Image.of(scan).points(), *LATERAL) & (scan.volume(0) > 0)
    voxels = scan.stored[..., :110].copy()
    voxels[hole] = planted(voxels[hole][None, None], np.ones((1, 1, hole.sum())), VOID)[0, 0]
    image = nib.Nifti1Image(voxels, scan.affine)
    image.header.set_zooms((*scan.voxel_mm, 2))
    image.to_filename(path := tmp_path / mni_run.name.removesuffix(".gz"))

    quality = open_subject(path).quality
    assert boldscope("signals", path, "-o", tmp_path / "series.tsv").status == 0

    names, first = (
        row.split("\t") for row in (tmp_path / "series.tsv").read_text().split("\n")[:2]
    )
    missing = {name for name, cell in zip(names[:90], first, strict=False) if cell == "n/a"}
    shares = ndimage.mean(hole, AAL.labels_on(scan.grid_shape, scan.affine), np.arange(1, 91))
    inside, touched = ({AAL.names[i] for i in np.flatnonzero(shares > s)} for s in (0.5, 0.2))
    assert {"Rolandic_Oper_L", "Heschl_L"} <= inside <= missing <= touched
    message = next(each.message for each in quality.reasons if each.code == "lesion_ml")
    assert quality.verdict.value == "caution" and all(name in message for name in missing)
    assert not any("Every region is covered" in check.message for check in quality.checks)


@pytest.fixture(scope="module")
def direct(raw_scans):
    image = mean_image(raw_scans["siemens"])
    return image, None, normalise(image, None)


@pytest.fixture(scope="module")
def through_t1(raw_scans, raw_runs):
    image = mean_image(raw_scans["philips"])
    t1 = downsample(Image.of(read_scan(raw_runs["philips"].with_name("sub-02_T1w.nii.gz"))), 2.0)
    return image, t1, normalise(image, t1)


@pytest.mark.parametrize(
    ("way", "brightness"), [("direct", VOID), ("direct", CAVITY), ("through_t1", CAVITY)]
)
def test_a_lesion_does_not_draw_sound_tissue_into_itself(request, way, brightness):
    image, t1, sound = request.getfixturevalue(way)
    hole = ellipsoid(sound.warp.to_fixed(image.points()), *LATERAL)
    hole &= ndimage.binary_dilation(brain_mask(image.voxels, image.voxel_mm))
    ill = image.with_voxels(planted(image.voxels, hole, brightness))
    if t1:
        on_t1 = image.with_voxels(hole).at(apply_affine(sound.coregistration, t1.points())) > 0.5
        t1 = t1.with_voxels(planted(t1.voxels, on_t1, 0.25))

    found = normalise(ill, t1)

    assert not found.problem and (found.t1_warp is None) == (t1 is None)
    truth = ellipsoid(GRID.points(), *LATERAL) & BRAIN
    around = ndimage.binary_dilation(truth, iterations=3) & BRAIN & ~truth
    points = GRID.points()[:, around]
    moved = np.linalg.norm(found.warp.to_moving(points) - sound.warp.to_moving(points), axis=0)
    assert moved.mean() < 3
    assert dice(lesion_mask(in_mni(ill, found.warp)) & BRAIN, truth) > 0.75
    assert not signal_map(in_mni(image, sound.warp)).lesion_ml
