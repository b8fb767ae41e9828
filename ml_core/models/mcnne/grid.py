"""The paper's 79 x 95 x 68 MNI grid, and its three views: one across each axis."""

from functools import cache

import numpy as np
from scipy import sparse

from ml_core.arrays import Floats, Integers
from ml_core.regions import AAL
from ml_core.signals.connectivity import UPPER_REGIONS

GRID_SHAPE = (79, 95, 68)
GRID_AFFINE = np.array([[2.0, 0, 0, -78], [0, 2, 0, -112], [0, 0, 2, -50], [0, 0, 0, 1]])
IMAGE_SHAPES = {"sagittal": (95, 68), "coronal": (79, 68), "axial": (79, 95)}
VIEWS = ("first", "middle", "projection")


def painter(sources: Integers, source_count: int, view: str) -> sparse.csr_array:
    """The matrix that turns a value for each source into the pixels of all three images.

    `sources` holds each grid voxel's source, counted from one, or 0. A pixel is the mean of
    the distinct sources behind it, so a small region shows as clearly as a large one.
    """
    blocks = []
    for axis, depth in enumerate(GRID_SHAPE):
        layers = {"first": [0], "middle": [depth // 2], "projection": range(depth)}[view]
        rays = np.moveaxis(sources.take(layers, axis), axis, -1).reshape(-1, len(layers))
        pixels, steps = np.nonzero(rays)
        hits = (np.ones(len(pixels), np.float32), (pixels, rays[pixels, steps] - 1))
        blocks.append(sparse.csr_array(hits, shape=(len(rays), source_count)).sign())
    crossed = sparse.vstack(blocks)
    return sparse.csr_array(crossed / np.maximum(crossed.sum(axis=1), 1)[:, None])


@cache
def region_painter(view: str) -> sparse.csr_array:
    """The `painter` whose sources are `UPPER_REGIONS`."""
    source_of = np.zeros(256, dtype=int)
    source_of[np.add(UPPER_REGIONS, 1)] = np.arange(len(UPPER_REGIONS)) + 1
    return painter(source_of[AAL.labels_on(GRID_SHAPE, GRID_AFFINE)], len(UPPER_REGIONS), view)


def split_images(pixels: Floats) -> dict[str, Floats]:
    """Rows of pixels as three stacks of images, each [row, across, up]."""
    ends = np.cumsum([np.prod(shape) for shape in IMAGE_SHAPES.values()])
    parts = np.split(pixels, ends[:-1], axis=1)
    return {
        name: part.reshape(-1, *shape)
        for (name, shape), part in zip(IMAGE_SHAPES.items(), parts, strict=True)
    }
