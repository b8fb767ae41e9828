import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ml_core.preprocess.brain_volume_placing import placed
from ml_core.preprocess.brain_volume_tissues import _problem
from ml_core.preprocess.images import Image, Warp, apply_affine
from ml_core.signals.template import template, tissue_maps


def test_a_small_tilted_head_far_from_the_origin_is_found_inside_its_scalp():
    target, brain = Image.of(template()), tissue_maps()[3] > 0.5
    outside = ndimage.distance_transform_edt(~brain, 2)
    head = target.voxels + 300 * ((outside > 8) & (outside < 14))
    moved = np.eye(4)
    moved[:3, :3] = 0.86 * Rotation.from_euler("xyz", [27, 8, -10], degrees=True).as_matrix()
    moved[:3, 3] = 60, -90, 120
    found = placed(Image(head, moved @ target.affine), target, outside <= 6)
    points = target.points()[:, brain]
    assert np.linalg.norm(apply_affine(found - moved, points), axis=0).mean() < 2


@pytest.mark.parametrize(
    ("scales", "likeness", "missing", "reason"),
    [
        ((1.02, 0.93, 0.88), 0.6, 0.01, None),
        ((0.99, 0.98, 0.77), 0.6, 0.0, "aligned"),
        ((0.95, 0.95, 0.95), 0.3, 0.0, "aligned"),
        ((0.95, 0.95, 0.95), 0.6, 0.2, "lacks about 20%"),
    ],
)
def test_a_squashed_unlike_or_partial_brain_is_a_problem(scales, likeness, missing, reason):
    problem = _problem(Warp(np.diag([*scales, 1]), (), ()), likeness, missing)
    assert reason in problem if reason else not problem
