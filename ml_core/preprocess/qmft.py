"""The severity paper's QMFT denoising, reconstructed from the energy that it states.

Each volume becomes the image I with the least ½·Σ(I − I₀)² + weight·Σ|∇I|. The paper's thresholds,
contours and random local search are described too loosely to copy.
"""

from collections.abc import Callable

import numpy as np

from ml_core.arrays import Floats, Mask

ITERATIONS = 20
SAMPLED_PAIRS = 12
WEIGHT_PER_NOISE = 0.5
HIGHEST_PSNR_DB = 150.0  # the precision of single floats: an unchanged volume has no finite PSNR
SD_PER_MEDIAN_CHANGE = 1.0484  # of Gaussian noise, from differences between two draws


def denoising_weight(volume: Callable[[int], Floats], count: int, covered: Mask) -> float:
    """The weight of total variation, from the noise between some neighbouring volumes."""
    picks = np.unique(np.linspace(0, count - 2, SAMPLED_PAIRS).astype(int)).tolist()
    changes = np.abs([(volume(index + 1) - volume(index))[covered] for index in picks])
    noise = SD_PER_MEDIAN_CHANGE * float(np.median(changes)) if changes.size else 0.0
    return WEIGHT_PER_NOISE * noise


def minimise_total_variation(
    volume: Floats, covered: Mask, weight: float, iterations: int = ITERATIONS
) -> Floats:
    """Beck and Teboulle's fast gradient projection. No gradient crosses the edge of `covered`."""
    if weight == 0:
        return volume
    joined = np.stack([covered & np.roll(covered, -1, axis) for axis in range(3)])
    for axis in range(3):
        np.moveaxis(joined[axis], axis, 0)[-1] = False
    steps: Floats = joined / np.float32(12)  # 12 bounds the norm of the 3D Laplacian
    flow = ahead = np.zeros_like(steps)
    for count in range(iterations):
        image = _drained(volume, ahead)
        moved = ahead + steps * np.stack([np.roll(image, -1, axis) - image for axis in range(3)])
        moved /= np.maximum(np.sqrt(np.square(moved).sum(axis=0)) / weight, 1)
        flow, ahead = moved, moved + count / (count + 3) * (moved - flow)
    return _drained(volume, flow)


def psnr(original: Floats, changed: Floats) -> float:
    error = np.square(changed - original, dtype=float).sum()
    if error == 0:
        return HIGHEST_PSNR_DB
    peak = float(np.abs(original).max())
    return min(float(10 * np.log10(peak**2 * original.size / error)), HIGHEST_PSNR_DB)


def _drained(volume: Floats, flow: Floats) -> Floats:
    return np.asarray(volume + sum(flow[axis] - np.roll(flow[axis], 1, axis) for axis in range(3)))
