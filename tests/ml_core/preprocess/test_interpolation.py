from itertools import permutations

import numpy as np
import pytest
from scipy import ndimage

from ml_core.preprocess.images import Image, rigid_matrix
from ml_core.preprocess.interpolation import interpolate, interpolate_each
from ml_core.preprocess.warp import Warp

RNG = np.random.default_rng(0)
VOLUME = RNG.uniform(0, 100, (9, 7, 5)).astype(np.float32)
# Within the volume, beyond every side, and on its voxels; more than are taken at once.
POINTS = np.c_[RNG.uniform(-3, 12, (3, 70_000)), np.indices(VOLUME.shape).reshape(3, -1)]


def by_scipy(voxels, points):
    return ndimage.map_coordinates(voxels, points, np.float32, 1, mode="nearest")


@pytest.mark.parametrize("points", [POINTS, POINTS.astype(np.float32), POINTS.astype(int)])
@pytest.mark.parametrize(
    "voxels",
    [VOLUME, VOLUME > 50, VOLUME.astype(np.uint8), VOLUME[::-1, ::2], VOLUME[:, 3:4], VOLUME[:1]],
)
def test_values_are_scipys(voxels, points):
    assert np.allclose(interpolate(voxels, points), by_scipy(voxels, points), atol=1e-4)


def test_the_order_in_memory_changes_no_bit():
    layouts = [
        np.ascontiguousarray(VOLUME.transpose(axes)).transpose(np.argsort(axes))
        for axes in permutations(range(3))
    ]
    expected = interpolate(VOLUME, POINTS)

    assert all(np.array_equal(interpolate(each, POINTS), expected) for each in layouts)
    assert (interpolate_each(layouts[::-1], POINTS) == expected).all()


def test_a_missing_voxel_spoils_only_the_cells_around_it():
    voxels, points = VOLUME.copy(), POINTS[:, :70_000]
    voxels[4, 3, 2] = np.nan

    assert np.array_equal(np.isnan(interpolate(voxels, points)), np.isnan(by_scipy(voxels, points)))


@pytest.mark.parametrize("stretch", [0.25, 1.3, 3.5])
def test_a_warp_is_undone_even_where_it_squeezes_or_stretches_severalfold(stretch):
    """A ball swells or shrinks, as a ventricle does. Its inverse is known along a radius."""
    affine = np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = -60
    grid = Image(np.empty((61, 61, 61)), affine)

    def gain(radius):
        return 1 + (stretch - 1) / (1 + (radius / 12) ** 2)

    shifts = grid.points() * (gain(np.linalg.norm(grid.points(), axis=0)) - 1)
    matrix = rigid_matrix(np.array([5, -3, 2, 0.1, 0.2, -0.1]), np.zeros(3))
    warp = Warp(matrix, tuple(map(grid.with_voxels, shifts)))
    points = RNG.uniform(-30, 30, (3, 5000))
    moved = matrix[:3, :3] @ (points * gain(np.linalg.norm(points, axis=0))) + matrix[:3, 3:]

    assert np.abs(warp.to_moving(points) - moved).max() < 0.3
    assert np.percentile(np.abs(warp.to_fixed(moved) - points), 99) < 0.2
