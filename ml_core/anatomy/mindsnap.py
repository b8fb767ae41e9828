"""MindSnap, the brainchop project's network that labels 104 FreeSurfer structures in a T1.

Thirteen layers of dilated 3x3x3 convolution, instance norm and GELU, then a classifier. A layer's
output fills 1.6 GB, so each overwrites the last, a few planes at a time.
"""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import conv2d, linear

from ml_core.arrays import Array
from ml_core.device import device, full_precision
from ml_core.files import RESOURCES
from ml_core.progress import SILENT, Progress

DILATIONS = (1, 3, 5, 7, 13, 19, 31, 19, 13, 7, 5, 3, 1)
CHANNELS = 24
EPSILON = 1e-5
_CLASSIFIED_AT_ONCE = 8192  # voxels, so that their 104 logits stay in the processor's cache

# Winograd's F(4, 3) along the first axis (Lavin and Gray 2016): four output planes from six 2D
# convolutions instead of twelve. It is the same sum in another order.
_PLANES = 4
_INPUT_TRANSFORM = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL_TRANSFORM = (
    (1 / 4, 0, 0),
    (-1 / 6, -1 / 6, -1 / 6),
    (-1 / 6, 1 / 6, -1 / 6),
    (1 / 24, 1 / 12, 1 / 6),
    (1 / 24, -1 / 12, 1 / 6),
    (0, 0, 1),
)
_OUTPUT_TRANSFORM = (
    (1, 1, 1, 1, 1, 0),
    (0, 1, -1, 2, -2, 0),
    (0, 1, 1, 4, 4, 0),
    (0, 1, -1, 8, -8, 1),
)

Norm = tuple[Tensor, Tensor]  # each channel's scale and shift, the instance norm included


@cache
def load_weights() -> Mapping[str, Tensor]:
    return load_file(RESOURCES / "mindsnap" / "weights.safetensors")


def predict(cube: Array, progress: Progress = SILENT) -> tuple[Array, Array]:
    """Each voxel's class (a row of `labels.tsv`) and that class's probability in 255ths.

    `cube` is a conformed image with normalised intensities. The background's probability is 0.
    """
    try:
        return _predict(cube, device(), progress)
    except torch.OutOfMemoryError:  # a small or busy GPU
        return _predict(cube, torch.device("cpu"), progress)


def _predict(cube: Array, where: torch.device, progress: Progress) -> tuple[Array, Array]:
    weights = {name: value.to(where) for name, value in load_weights().items()}
    with torch.inference_mode(), full_precision():
        source = torch.tensor(cube, dtype=torch.float32, device=where)[..., None]
        features = source.new_empty((*cube.shape, CHANNELS))
        norm: Norm | None = None
        for (layer, dilation), step in progress.parts(list(enumerate(DILATIONS))):
            kernel = weights[f"{layer}.kernel"]
            mean, variance = _convolve(source, norm, kernel, dilation, features, step)
            scale = weights[f"{layer}.scale"] / torch.sqrt(variance + EPSILON)
            source, norm = features, (scale, weights[f"{layer}.shift"] - mean * scale)
        assert norm is not None
        classes, probabilities = _classify(features.view(-1, CHANNELS), norm, weights, progress)
    return classes.reshape(cube.shape), probabilities.reshape(cube.shape)


def _activate(values: Tensor, norm: Norm | None, out: Tensor) -> Tensor:
    if norm is None:
        return out.copy_(values)
    scale, shift = norm
    torch.addcmul(shift, values, scale, out=out)
    # GELU's tanh form, written with the sigmoid, which takes half the time on a CPU.
    slope = math.sqrt(8 / math.pi)
    inner = torch.addcmul(out.new_tensor(slope), out, out, value=0.044715 * slope)
    return out.mul_(inner.mul_(out).sigmoid_())


def _convolve(
    source: Tensor, norm: Norm | None, kernel: Tensor, dilation: int, out: Tensor, step: Progress
) -> tuple[Tensor, Tensor]:
    """Convolve the activated `source` into `out`, which may be the same memory.

    Both are (plane, row, column, channel). Returns each output channel's mean and variance.
    """
    kernels = [
        each.contiguous(memory_format=torch.channels_last)
        for each in torch.einsum("tz,oizyx->toiyx", kernel.new_tensor(_KERNEL_TRANSFORM), kernel)
    ]
    to_tiles, to_planes = source.new_tensor(_INPUT_TRANSFORM), source.new_tensor(_OUTPUT_TRANSFORM)
    window = source.new_empty((_PLANES + 2, *source.shape[1:]))
    tiles = torch.empty_like(window)
    products = out.new_empty((_PLANES + 2, *out.shape[1:]))
    sums = out.new_zeros((2, CHANNELS), dtype=torch.float64)
    # Planes that lie `dilation` apart meet only each other, so each such chain is done by itself.
    chains = [(source[at::dilation], out[at::dilation]) for at in range(min(dilation, len(out)))]
    for (chain, target), part in step.parts(chains):
        window[-2] = 0
        _activate(chain[0], norm, window[-1])
        for first in part.each(range(0, len(chain), _PLANES), "Segmenting the T1"):
            window[:2] = window[-2:]
            ahead = chain[first + 1 : first + 1 + _PLANES]
            for plane, slot in zip(ahead, window[2:], strict=False):
                _activate(plane, norm, slot)
            window[2 + len(ahead) :] = 0
            torch.mm(to_tiles, window.flatten(1), out=tiles.flatten(1))
            for tile, weight, product in zip(tiles, kernels, products, strict=True):
                image = tile[None].permute(0, 3, 1, 2)
                convolved = conv2d(image, weight, padding=dilation, dilation=dilation)
                product.copy_(convolved[0].permute(1, 2, 0))
            planes = target[first : first + _PLANES]
            torch.mm(to_planes[: len(planes)], products.flatten(1), out=planes.flatten(1))
            for plane in planes:
                sums[0] += plane.sum(0).sum(0, dtype=torch.float64)
                sums[1] += plane.square().sum(0).sum(0, dtype=torch.float64)
    mean, mean_square = sums / out[..., 0].numel()
    return mean.float(), (mean_square - mean.square()).clamp(min=0).float()


def _classify(
    voxels: Tensor, norm: Norm, weights: Mapping[str, Tensor], progress: Progress
) -> tuple[Array, Array]:
    classes = voxels.new_zeros(len(voxels), dtype=torch.uint8)
    probabilities = torch.zeros_like(classes)
    for first in range(0, len(voxels), _CLASSIFIED_AT_ONCE):
        progress.check()
        chunk = voxels[first : first + _CLASSIFIED_AT_ONCE]
        logits = linear(
            _activate(chunk, norm, chunk), weights["classifier.weight"], weights["classifier.bias"]
        )
        brain = (logits.amax(1) > logits[:, 0]).nonzero()[:, 0]
        best = logits[brain].softmax(1).max(1)
        classes[first + brain] = best.indices.byte()
        probabilities[first + brain] = (255 * best.values).round().byte()
    return np.asarray(classes.cpu()), np.asarray(probabilities.cpu())
