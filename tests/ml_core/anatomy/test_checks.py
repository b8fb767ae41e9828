import numpy as np
import pytest
from scipy import ndimage

from ml_core.anatomy import checks
from ml_core.anatomy.labels import complete_temporal_horns, count_voxels, remove_islands
from ml_core.findings import InputError
from ml_core.values import Scan
from tests.ml_core.anatomy import phantom

IMAGE, LABELS = phantom.brain((70, 85, 62))
NOISE = np.random.default_rng(0).normal(size=IMAGE.shape)
INSIDE = LABELS > 0
RIPPLES = np.sin(np.arange(IMAGE.shape[1]) * 2 * np.pi / 8)[:, None] * INSIDE


def verdict(image=IMAGE, labels=LABELS, certainty=240):
    quality = checks.measure_quality(image, labels, np.full(labels.shape, certainty))
    # The phantom is of half the size.
    quality |= {
        name: by * quality.get(name, 0)
        for name, by in (("brain_ml", 8), ("cut_cm2", 2), ("bare_cm2", 4))
    }
    return [(each.level, each.code) for each in checks.judge(quality, count_voxels(labels))]


def cut(kept):
    return IMAGE * kept, LABELS * kept


def test_a_sound_brain_passes_with_some_noise_and_a_coils_shading():
    shading = np.linspace(0.9, 1.1, len(IMAGE))[:, None, None]
    assert verdict(IMAGE * shading + 4 * NOISE * INSIDE) == []


X, _, Z = np.indices(IMAGE.shape)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ((ndimage.gaussian_filter1d(IMAGE, 4, axis=1),), "t1_blurred"),
        ((IMAGE + 20 * RIPPLES,), "t1_motion"),
        ((IMAGE + 20 * NOISE * INSIDE,), "t1_noisy"),
        (((230 - IMAGE) * INSIDE,), "t1_contrast"),
        (cut(Z < 52), "t1_cropped"),
        (cut(X + Z < 88), "t1_cropped"),
        ((IMAGE, LABELS * 0), "t1_no_brain"),
        ((IMAGE, np.where(LABELS == 17, 1030, LABELS)), "t1_lopsided"),
        ((IMAGE, LABELS, 200), "t1_uncertain"),
    ],
)
def test_a_fault_is_named_and_forbids_the_volumes(arguments, code):
    assert verdict(*arguments) == [("error", code)]


@pytest.mark.parametrize(("width", "depth"), [(2, 0.33), (4, 0.33), (3, 0.2)])
def test_white_matter_disease_is_not_taken_for_motion(width, depth):
    deep = ndimage.binary_erosion(np.isin(LABELS, (2, 41)), iterations=2)
    patches = (deep & (ndimage.gaussian_filter(NOISE, width) > 0)).astype(float)
    diseased = IMAGE * (1 - depth * ndimage.gaussian_filter(patches, 0.7))
    assert verdict(diseased + 2 * NOISE * INSIDE) == []
    assert verdict(diseased + 20 * RIPPLES)[0][0] == "error"


def test_a_cut_is_found_along_the_scans_axes_after_straightening():
    image, labels = cut(X + Z < 102)
    slanted = np.array([[1, 0, 1], [0, 2**0.5, 0], [-1, 0, 1]]) / 2**0.5
    own, along_scan = (
        checks.measure_quality(image, labels, labels, axes)["cut_cm2"]
        for axes in (np.eye(3), slanted)
    )
    assert along_scan > 2 * own


def test_a_speck_of_a_nucleus_is_removed_and_the_nucleus_kept():
    labels = LABELS.copy()
    labels[50:52, 60:62, 45:47] = 17
    remove_islands(labels)
    assert np.array_equal(labels == 17, LABELS == 17)


def test_one_doubt_is_a_caution_and_two_forbid_the_volumes():
    noisy = IMAGE + 14 * NOISE * INSIDE
    assert verdict(noisy) == [("warning", "t1_noisy")]
    assert verdict(noisy, LABELS, 228) == [("error", "t1_poor_quality")]


@pytest.mark.parametrize(
    ("shape", "mm", "reason"),
    [((60, 60, 60, 2), 2, "series"), ((60, 60, 60, 1), 3, "3 mm"), ((99, 99, 30, 1), 1, "size")],
)
def test_what_is_plainly_no_t1_is_refused(shape, mm, reason):
    with pytest.raises(InputError, match=reason):
        checks.check_image(Scan("image", np.zeros(shape, np.uint8), np.diag([mm, mm, mm, 1.0])))


def test_a_temporal_horn_counts_its_fluid_whatever_the_network_labelled():
    image, labels = IMAGE.copy(), LABELS.copy()
    left, right = (np.argwhere(labels == label) for label in (5, 44))
    image[np.isin(labels, (5, 44))] = phantom.TISSUES["ventricle"][2]
    labels[tuple(left[left[:, 1] > left[:, 1].mean()].T)] = 0  # half of it is missed
    image[tuple(right[::2].T)] = phantom.TISSUES["hippocampus"][2]  # half of it is grey
    found = complete_temporal_horns(image, labels)
    assert found == {"left-inf-lat-vent": len(left), "right-inf-lat-vent": len(right) // 2}
    assert (labels == LABELS).all()
