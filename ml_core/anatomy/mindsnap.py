"""MindSnap, the brainchop project's network that labels 104 FreeSurfer structures in a T1.

It has thirteen layers of dilated 3x3x3 convolution, instance norm and GELU, then a classifier.
The norm sees the whole cube, and a voxel sees 127 mm around it, so cropping changes the labels.
Only a box around the brain is therefore computed voxel by voxel. The rest of the cube is mostly
air, and is computed in coarse cells, which supply the box's surroundings and the norm's sums.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import conv2d, gelu, linear, pad

from ml_core.arrays import Array, Box
from ml_core.device import convolution_type, device, full_precision, torch_threads
from ml_core.files import RESOURCES
from ml_core.progress import SILENT, Progress

DILATIONS = (1, 3, 5, 7, 13, 19, 31, 19, 13, 7, 5, 3, 1)
CHANNELS = 24
EPSILON = 1e-5
CELL = 4  # the width of a coarse cell, in voxels
# Zero padding leaves narrow stripes along the cube's faces, and they weigh on the norm. So cells
# within this many voxels of a face are one voxel thick.
_RIM = 32
_PLANES_AT_ONCE = 24
_CLASSIFIED_AT_ONCE = 8192  # voxels, so that their 104 logits stay in the processor's cache

T = TypeVar("T")


class _Axis:
    """One axis of the cube, divided into cells that each hold one value."""

    def __init__(self, size: int, rim: int, where: torch.device) -> None:
        wide = max(size - 2 * rim, 0) // CELL
        widths = [1] * rim + [CELL] * wide + [1] * rim if wide else [1] * size
        self.widths = torch.tensor(widths, device=where)
        self.middles = self.widths.cumsum(0) - (self.widths + 1) // 2
        self._cells = pad(torch.repeat_interleave(self.widths), (1, 1), value=-1)

    def cells_of(self, voxels: Tensor) -> Tensor:
        """Return each voxel's cell, counted from 1; or 0 for a voxel beyond the cube."""
        return 1 + self._cells[(voxels + 1).clamp(0, len(self._cells) - 1)]

    def cells_in(self, voxels: slice) -> slice:
        """Return the cells that a range of voxels fills, counted from 0."""
        return slice(int(self._cells[voxels.start + 1]), int(self._cells[voxels.stop]) + 1)


@dataclass(frozen=True)
class _Features:
    """One layer's values, each as (plane, row, column, channel)."""

    box: Box
    fine: Tensor  # every voxel of the box
    axes: Sequence[_Axis]
    coarse: Tensor  # every cell of the cube, after a first plane, row and column of zeros

    def plane(self, index: int, reach: int) -> Tensor:
        """Return one of the box's planes, or one beyond it, with `reach` voxels around it."""
        where = self.fine.device
        planes, rows, columns = (
            axis.cells_of(torch.arange(side.start - reach, side.stop + reach, device=where))
            for axis, side in zip(self.axes, self.box, strict=True)
        )
        cells = self.coarse[int(planes[index + reach])]
        out = cells.index_select(1, columns).index_select(0, rows)
        if 0 <= index < len(self.fine):
            out[reach:-reach, reach:-reach] = self.fine[index]
        return out


@cache
def load_weights() -> Mapping[str, Tensor]:
    return load_file(RESOURCES / "mindsnap" / "weights.safetensors")


def predict(cube: Array, box: Box, progress: Progress = SILENT) -> tuple[Array, Array]:
    """Return each voxel's class (a row of `labels.tsv`) and that class's probability in 255ths.

    `cube` is a conformed image with normalised intensities, whose sides are multiples of `CELL`.
    Only `box` is labelled, after it is widened to whole cells. The background's probability is 0.
    """
    box = tuple(
        slice(side.start // CELL * CELL, min(-(-side.stop // CELL) * CELL, size))
        for side, size in zip(box, cube.shape, strict=True)
    )
    with full_precision(), torch_threads() as pool:
        try:
            return _predict(cube, box, device(), pool, progress)
        except torch.OutOfMemoryError:  # a small or busy GPU
            return _predict(cube, box, torch.device("cpu"), pool, progress)


def _predict(
    cube: Array, box: Box, where: torch.device, pool: Executor, progress: Progress
) -> tuple[Array, Array]:
    def run(task: Callable[[T], Tensor], items: Sequence[T], step: Progress) -> list[Tensor]:
        results = pool.map(task, items)
        return [next(results) for _ in step.each(items, "Segmenting the T1")]

    weights = {name: value.to(where) for name, value in load_weights().items()}
    image = torch.tensor(cube, dtype=torch.float32, device=where)[..., None]
    axes = [_Axis(size, size, where) for size in cube.shape]
    features = _Features(box, image[box], axes, pad(image, (0, 0, 1, 0, 1, 0, 1, 0)))
    raw = image.new_empty((*features.fine.shape[:3], CHANNELS))
    fine = torch.empty_like(raw, dtype=convolution_type(where))
    for (layer, dilation), step in progress.parts(list(enumerate(DILATIONS))):
        reach = sum(DILATIONS[: layer + 1])
        axes = [_Axis(size, min(-(-reach // CELL) * CELL, _RIM), where) for size in cube.shape]
        inner = tuple(map(_Axis.cells_in, axes, box))
        # A plane is convolved once, for the three planes that it feeds.
        kernel = weights[f"{layer}.kernel"].permute(2, 0, 1, 3, 4).flatten(0, 1)
        kernel = kernel.to(features.fine.dtype).contiguous(memory_format=torch.channels_last)
        outside = pool.submit(_convolve_cells, features, kernel, dilation, axes, inner)
        convolve = partial(_convolve_box, features, kernel, raw)
        inner_sums = run(convolve, _chains(len(raw), dilation), step)
        raw_cells, outer_sums = outside.result()
        mean, mean_square = torch.stack([outer_sums, *inner_sums]).sum(0) / cube.size
        variance = (mean_square - mean.square()).clamp(min=0)
        scale = weights[f"{layer}.scale"] / torch.sqrt(variance.float() + EPSILON)
        activate = partial(_activate, scale, weights[f"{layer}.shift"] - mean.float() * scale)
        coarse = fine.new_zeros((*(size + 1 for size in raw_cells.shape[:3]), CHANNELS))
        cells = coarse[1:, 1:, 1:]
        run(activate, list(zip([*raw, *raw_cells], [*fine, *cells], strict=True)), step.quiet)
        middles = (a.middles[at] - side.start for a, at, side in zip(axes, inner, box, strict=True))
        pool.submit(cells[inner].copy_, fine[torch.meshgrid(*middles, indexing="ij")]).result()
        features = _Features(box, fine, axes, coarse)
    chunks = fine.view(-1, CHANNELS).split(_CLASSIFIED_AT_ONCE)
    found = torch.cat(run(partial(_classify, weights), chunks, progress.quiet), dim=1)
    classes, probabilities = np.zeros((2, *cube.shape), np.uint8)
    classes[box], probabilities[box] = np.asarray(found.cpu()).reshape(2, *fine.shape[:3])
    return classes, probabilities


def _chains(planes: int, dilation: int) -> list[range]:
    """Split the planes into chains that lie `dilation` apart, and so share their inputs."""
    chains = (range(first, planes, dilation) for first in range(dilation))
    return [
        chain[at : at + _PLANES_AT_ONCE]
        for chain in chains
        for at in range(0, len(chain), _PLANES_AT_ONCE)
    ]


def _conv2d(plane: Tensor, kernel: Tensor, dilation: int = 1) -> Sequence[Tensor]:
    """Convolve a plane without padding, and return its share of each plane that it feeds."""
    out = conv2d(plane[None].permute(0, 3, 1, 2), kernel, dilation=dilation)
    return list(out[0].permute(1, 2, 0).float().split(CHANNELS, dim=-1))


def _convolve_box(source: _Features, kernel: Tensor, out: Tensor, chain: range) -> Tensor:
    """Compute one chain of the box's planes into `out`, and return their `_sums`."""
    dilation, sums = chain.step, []
    for index in range(chain[0] - dilation, chain[-1] + 2 * dilation, dilation):
        taps = [tap for tap in range(3) if index + (1 - tap) * dilation in chain]
        part = kernel[taps[0] * CHANNELS : (taps[-1] + 1) * CHANNELS]
        shares = _conv2d(source.plane(index, dilation), part, dilation)
        for tap, share in zip(taps, shares, strict=True):
            target = out[index + (1 - tap) * dilation]
            if tap == 0:
                target.copy_(share)
            else:
                target += share
            if tap == 2:
                sums.append(_sums(target))
    return torch.stack(sums).sum(0)


def _convolve_cells(
    source: _Features, kernel: Tensor, dilation: int, axes: Sequence[_Axis], inner: Box
) -> tuple[Tensor, Tensor]:
    """Compute the middle voxel of every cell, reading each input from the cell that holds it.

    Returns the values, and the `_sums` of the cube outside the `inner` cells.
    """
    offsets = torch.tensor([-dilation, 0, dilation], device=kernel.device)
    planes, rows, columns = (
        theirs.cells_of(ours.middles[:, None] + offsets)
        for theirs, ours in zip(source.axes, axes, strict=True)
    )
    taps = (rows[:, None, :, None] * source.coarse.shape[2] + columns[None, :, None]).flatten()
    matrix = kernel.permute(0, 2, 3, 1).reshape(len(kernel), -1, 1, 1)
    out = torch.zeros((len(planes), len(rows), len(columns), CHANNELS), device=kernel.device)
    for plane in planes.unique().tolist():
        patches = source.coarse[plane].flatten(0, 1).index_select(0, taps)
        shares = _conv2d(patches.view(len(rows), len(columns), -1), matrix)
        for target, tap in (planes == plane).nonzero().tolist():
            out[target].add_(shares[tap])
    voxels = torch.einsum("p,r,c->prc", *(axis.widths.float() for axis in axes))
    voxels[inner] = 0
    return out, torch.stack(list(map(_sums, out, voxels))).sum(0)


def _sums(plane: Tensor, voxels: Tensor | None = None) -> Tensor:
    """Return each channel's sum and sum of squares. A value may stand for several `voxels`."""
    weighted = plane if voxels is None else plane * voxels[..., None]
    return torch.stack([weighted.sum(0), (weighted * plane).sum(0)]).sum(1, dtype=torch.float64)


def _activate(scale: Tensor, shift: Tensor, planes: tuple[Tensor, Tensor]) -> Tensor:
    """Normalise the first plane and apply GELU, writing to the second."""
    raw, out = planes
    # The network was trained with GELU's tanh form. This one is within 0.0005, and much faster.
    return out.copy_(gelu(torch.addcmul(shift, raw, scale)))


def _classify(weights: Mapping[str, Tensor], voxels: Tensor) -> Tensor:
    """Return the voxels' classes and probabilities, as two rows of bytes."""
    logits = linear(voxels.float(), weights["classifier.weight"], weights["classifier.bias"])
    brain = (logits.amax(1) > logits[:, 0]).nonzero()[:, 0]
    best = logits[brain].softmax(1).max(1)
    found = voxels.new_zeros((2, len(voxels)), dtype=torch.uint8)
    found[:, brain] = torch.stack([best.indices.byte(), (255 * best.values).round().byte()])
    return found
