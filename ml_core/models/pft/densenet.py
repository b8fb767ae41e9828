"""DenseNet-201 up to `conv3_block1_concat`: stem, dense block 1, transition 1, one more layer."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml_core.arrays import Array, Floats
from ml_core.device import device, full_precision
from ml_core.progress import SILENT, Progress

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_EPSILON = 1e-5
_GROWTH = 32
_FIRST_BLOCK = [f"denseblock1.denselayer{number}" for number in range(1, 7)]
_SECOND_BLOCK = ["denseblock2.denselayer1"]
_PIXELS_IN_CACHE = 2 * 224**2  # a processor takes 1.5 times as long over ten times as many

LAYERS = ("conv0", "norm0", *_FIRST_BLOCK, "transition1", *_SECOND_BLOCK)


class Trunk:
    """For inference only: maps lie channels last, and normalisations are folded where they can."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._device = device()
        self._weights = {
            name.removeprefix("features."): torch.tensor(array, device=self._device)
            for name, array in weights.items()
        }
        self._stem = self._folded("conv0", "norm0")
        self._transition = self._norm("transition1.norm"), self._filters("transition1.conv")
        self._layers = {
            name: (
                self._norm(f"{name}.norm1"),
                self._folded(f"{name}.conv1", f"{name}.norm2"),
                self._filters(f"{name}.conv2"),
            )
            for name in _FIRST_BLOCK + _SECOND_BLOCK
        }

    def maps(self, pictures: Floats, progress: Progress = SILENT) -> Floats:
        """Pictures [n, side, side, RGB] from 0 to 1 give maps [n, side / 8, side / 8, 160]."""
        in_cache = max(1, _PIXELS_IN_CACHE // pictures.shape[1] ** 2)
        size = in_cache if self._device.type == "cpu" else len(pictures)
        starts = progress.each(range(0, len(pictures), size), "Reading the scalograms")
        with full_precision():
            return np.concatenate([self._batch(pictures[start : start + size]) for start in starts])

    @torch.inference_mode()
    def _batch(self, pictures: Floats) -> Floats:
        scaled = (pictures.astype(np.float32) - _IMAGENET_MEAN) / _IMAGENET_SPREAD
        inputs = torch.from_numpy(scaled).to(self._device).permute(0, 3, 1, 2)
        stem = functional.conv2d(inputs, *self._stem, stride=2, padding=3)
        stem = functional.max_pool2d(stem, 3, stride=2, padding=1).relu_()
        block = self._dense_block(stem, _FIRST_BLOCK)
        norm, filters = self._transition
        # Averaging commutes with a 1×1 convolution, and leaves it a quarter of the work.
        narrowed = functional.conv2d(functional.avg_pool2d(_activated(block, *norm), 2), filters)
        maps = self._dense_block(narrowed, _SECOND_BLOCK)
        return maps.permute(0, 2, 3, 1).cpu().numpy()

    def _dense_block(self, inputs: Tensor, names: list[str]) -> Tensor:
        count, filled, height, width = inputs.shape
        maps = inputs.new_empty(count, height, width, filled + _GROWTH * len(names))
        maps = maps.permute(0, 3, 1, 2)
        maps[:, :filled] = inputs
        for name in names:
            norm, bottleneck, filters = self._layers[name]
            narrowed = functional.conv2d(_activated(maps[:, :filled], *norm), *bottleneck).relu_()
            maps[:, filled : filled + _GROWTH] = functional.conv2d(narrowed, filters, padding=1)
            filled += _GROWTH
        return maps

    def _filters(self, name: str) -> Tensor:
        return self._weights[f"{name}.weight"].contiguous(memory_format=torch.channels_last)

    def _norm(self, name: str) -> tuple[Tensor, Tensor]:
        """A batch normalisation as a scale and a shift."""
        weight, bias, mean, variance = (
            self._weights[f"{name}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = weight * torch.rsqrt(variance + _EPSILON)
        return scale, bias - mean * scale

    def _folded(self, convolution: str, norm: str) -> tuple[Tensor, Tensor]:
        """A convolution with the normalisation that follows it, as filters and a bias."""
        scale, shift = self._norm(norm)
        return self._filters(convolution) * scale[:, None, None, None], shift


def _activated(maps: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return torch.addcmul(shift[:, None, None], maps, scale[:, None, None]).relu_()
