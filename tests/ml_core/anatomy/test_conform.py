"""T1s as they come, made from the template: tilted, shaded, with stray voxels or with a lesion."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ml_core.anatomy import mindsnap, segmentation
from ml_core.anatomy.asymmetry import measure_asymmetry, one_sided_findings
from ml_core.anatomy.conform import as_ras, conform
from ml_core.anatomy.pose import Pose, find_pose
from ml_core.anatomy.shading import remove_shading
from ml_core.grids import sample_nearest
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.images import Image
from ml_core.progress import SILENT
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

BRAIN = Image(template().volume(0), template().affine)
X, Y, Z = BRAIN.points()
WHITE = tissue_maps()[1] > 0.9
SIZE = 208


def as_scan(voxels):
    return Scan("t1", voxels[..., None], BRAIN.affine)


def ball(x, y, z, radius):
    return (X - x) ** 2 + (Y - y) ** 2 + (Z - z) ** 2 < radius**2


def turned(degrees):
    """The brain at 90% of its size, turned within the same grid."""
    move = nib.affines.from_matvec(0.9 * Rotation.from_euler("xyz", degrees, True).as_matrix())
    move[:3, 3] = [0, -18, 18] - move[:3, :3] @ [0, -18, 18]
    points = nib.affines.apply_affine(np.linalg.inv(move), np.stack([X, Y, Z], axis=-1))
    return BRAIN.at(np.moveaxis(points, -1, 0)), move


@pytest.fixture(scope="module")
def upright():
    return conform(as_scan(turned([12, 0, 0])[0]), SIZE)


def test_a_head_that_lies_as_usual_is_not_resampled(upright):
    assert upright.tilt_degrees == 0 and np.count_nonzero(upright.affine[:3, :3].round(6)) == 3
    assert upright.cube[upright.box].sum() > 0.999 * upright.cube.sum()
    assert upright.cube[upright.box].size < 0.7 * upright.cube.size


def test_a_tilted_head_is_straightened_and_keeps_its_place_in_the_world(upright):
    voxels, move = turned([40, -18, 15])
    head = conform(as_scan(voxels), SIZE)
    assert head.tilt_degrees > 30
    assert (head.affine @ head.pose.matrix)[:3] == pytest.approx(move[:3], abs=1)
    assert (head.affine @ head.pose.matrix)[:3, :3] == pytest.approx(move[:3, :3], abs=0.03)
    assert head.pose.rotation == pytest.approx(upright.pose.rotation, abs=0.03)
    places = np.argwhere(head.cube[::8, ::8, ::8] > 0) * 8
    in_scan = BRAIN.with_voxels(voxels).at(nib.affines.apply_affine(head.affine, places).T)
    assert np.corrcoef(head.cube[tuple(places.T)], in_scan)[0, 1] > 0.97


def test_a_negative_voxel_changes_nothing(upright):
    voxels = turned([12, 0, 0])[0]
    voxels[3, 3, 3] = -100
    assert np.array_equal(conform(as_scan(voxels), SIZE).cube, upright.cube)


@pytest.mark.parametrize(
    "shading", [0.3 + np.exp(-(X**2 + (Y + 18) ** 2 + (Z - 20) ** 2) / 2888), np.exp((X + Y) / 170)]
)
def test_strong_shading_is_removed(shading):
    head = BRAIN.with_voxels(BRAIN.voxels * shading)
    before, after = (each.voxels[WHITE] for each in (head, remove_shading(head, find_pose(head))))
    assert before.std() / before.mean() > 0.2 and after.std() / after.mean() < 0.06


def test_an_infarct_is_not_taken_for_shading():
    infarct = ball(-42, -15, 20, 28)
    head = BRAIN.with_voxels(BRAIN.voxels * np.where(infarct, 0.25, 1) * np.exp(Y / 200))
    even = remove_shading(head, Pose(np.eye(4), 1)).voxels
    assert even[WHITE & infarct].mean() / even[WHITE & ~infarct].mean() == pytest.approx(
        0.25, abs=0.03
    )


def test_no_pose_is_found_in_noise():
    noise = np.random.default_rng(0).random(X.shape, np.float32)
    assert find_pose(BRAIN.with_voxels(ndimage.gaussian_filter(noise, 1))) is None


def test_a_brain_that_reaches_the_edge_of_its_box_is_labelled_again(upright, monkeypatch):
    brain = np.zeros(upright.cube.shape, np.uint8)
    brain[upright.box[0].start - 6 : 120, 80:120, 80:120] = 1

    def predict(cube, box, progress):
        found = np.zeros_like(brain)
        found[box] = brain[box]
        return found, found

    monkeypatch.setattr(mindsnap, "predict", predict)
    assert np.array_equal(segmentation._predict(upright, SILENT)[0], brain)


@pytest.fixture(scope="module")
def real_head(shared_data):
    """A real head, FreeSurfer's labels and the pose, cut down to the brain."""
    folder = shared_data / "t1_volumetry" / "aomic"
    head, known = (
        conform(read_scan(folder / "sub-0002_orig.mgz")),
        nib.load(folder / "sub-0002_aseg.mgz"),
    )
    to_cube = nib.affines.from_matvec(np.eye(3), [side.start for side in head.box])
    image = head.cube[head.box]
    labels = sample_nearest(
        np.asarray(known.dataobj), known.affine, image.shape, head.affine @ to_cube
    )
    image, to_cube = as_ras(image, to_cube)
    return image, as_ras(labels, to_cube)[0], head.pose.seen_from(to_cube)


@pytest.mark.parametrize(
    ("place", "brightness", "side"),
    [(None, 0, None), ((-45, -10, 15), 0.15, "left"), ((26, 28, 22), 0.6, "right")],
)
def test_a_large_one_sided_abnormality_is_found_on_its_side(real_head, place, brightness, side):
    image, labels, pose = real_head
    if place:
        grid = np.ogrid[tuple(map(slice, image.shape))]
        inside = (
            sum((at - mm) ** 2 for at, mm in zip(grid, pose.matrix[:3] @ [*place, 1], strict=True))
            < 21**2
        )
        image = np.where(inside & (labels > 0), brightness * np.median(image[labels == 2]), image)
    found = one_sided_findings(measure_asymmetry(image, labels), sides_known=True)
    assert [f"the {side} side" in each.message for each in found] == ([True] if side else [])
