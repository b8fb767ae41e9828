"""Volumes that are bad in themselves: not yet steady, without signal, or with a spoilt slice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ml_core.arrays import Floats, Integers, Mask
from ml_core.progress import SILENT, Progress
from ml_core.quality.masks import Brain, find_brain
from ml_core.values import Scan

SPIKE_LIMIT = 4.0
NOISE_SHARE = 0.25  # of the run's usual brightness
_NON_STEADY_DEVIATIONS = 5.0
_NON_STEADY_EXCESS = 0.01
_SAMPLED_VOXELS = 8000
_FEWEST_IN_SLICE = 25
_NEIGHBOURS = 3  # on each side


@dataclass(frozen=True, eq=False)
class Artefacts:
    non_steady_state: Mask  # by volume; only ever at the start
    noise: Mask
    spike_scores: Floats | None = None  # slice, volume; in multiples of the slice's usual change
    slice_axis: int = 2

    @cached_property
    def spikes(self) -> Mask:
        if self.spike_scores is None:
            return np.zeros_like(self.noise)
        return np.asarray((self.spike_scores > SPIKE_LIMIT).any(axis=0))

    @property
    def steady(self) -> Mask:
        return np.asarray(~(self.non_steady_state | self.noise))

    @property
    def flagged(self) -> Mask:
        return np.asarray(~self.steady | self.spikes)


def find_artefacts(
    scan: Scan, brain: Brain | None = None, progress: Progress = SILENT, *, resampled: bool = False
) -> Artefacts:
    """From a sample of the brain's voxels. If `resampled`, slices may lie along any axis."""
    brain = brain or find_brain(scan)
    voxels = np.argwhere(brain.mask)
    if len(voxels) > _SAMPLED_VOXELS:  # at random, since a regular sample can miss stripes
        voxels = voxels[
            np.sort(np.random.default_rng(0).permutation(len(voxels))[:_SAMPLED_VOXELS])
        ]
    indices, sample = tuple(voxels.T), np.empty((scan.volume_count, len(voxels)), np.float32)
    for index in progress.each(range(scan.volume_count), "Looking for artefacts"):
        sample[index] = scan.scaled(scan.stored[..., index][indices])
    np.nan_to_num(sample, copy=False)

    found = find_unsteady(sample, brain.has_baseline)
    axis = scan.file_axes[2] if scan.slice_axis is None else scan.slice_axis
    if found.steady.sum() <= 2 * _NEIGHBOURS:
        return Artefacts(found.non_steady_state, found.noise, None, axis)
    axes = (axis, (axis + 1) % 3, (axis + 2) % 3) if resampled else (axis,)
    scores = {
        each: _spike_scores(sample, found.steady, voxels[:, each], scan.grid_shape[each])
        for each in axes
    }
    axis = max(axes, key=lambda each: max(scores[each].max(), SPIKE_LIMIT))
    return Artefacts(found.non_steady_state, found.noise, scores[axis], axis)


def find_unsteady(signals: Floats, has_baseline: bool) -> Artefacts:
    """By the brightness of each row: far too bright at the start, or nearly dark anywhere."""
    brightness = signals.sum(axis=1, dtype=float)
    level, nothing = np.median(brightness), np.zeros(len(signals), bool)
    if not has_baseline or level <= 0:
        return Artefacts(nothing, nothing)
    noise = brightness < NOISE_SHARE * level
    excess = brightness - np.median(brightness[~noise][:50])
    usual = 1.4826 * np.median(np.abs(excess[~noise][:50]))
    bright = excess > max(_NON_STEADY_DEVIATIONS * usual, _NON_STEADY_EXCESS * level)
    return Artefacts(np.logical_and.accumulate(bright | noise) & bright, noise)


def _spike_scores(sample: Floats, steady: Mask, slice_of: Integers, slice_count: int) -> Floats:
    """How far each slice differs from itself in most of the volumes around, beyond its fellows.

    A movement changes every slice, and a lasting change leaves half of the neighbours alike.
    """
    judged = np.flatnonzero(np.bincount(slice_of, minlength=slice_count) >= _FEWEST_IN_SLICE)
    scores = np.zeros((slice_count, len(sample)), np.float32)
    if not len(judged):
        return scores
    membership, sample = (slice_of[:, None] == judged).astype(np.float32), sample[steady]

    def distance(first: Floats, second: Floats) -> Floats:
        changes = first - second
        return np.asarray(np.sqrt(np.square(changes, out=changes) @ membership))

    around = np.full((2 * _NEIGHBOURS, len(sample), len(judged)), np.inf, np.float32)
    for lag in range(1, _NEIGHBOURS + 1):
        around[lag - 1, lag:] = around[-lag, :-lag] = distance(sample[lag:], sample[:-lag])
    brief = _relative(np.sort(around, axis=0)[_NEIGHBOURS - 1])
    # A slice that jumped by itself may stay spoilt for longer, so it is held to its usual look.
    jumped = _relative(around[0, 1:]).max(axis=0) > SPIKE_LIMIT
    if jumped.any():
        lasting = _relative(distance(sample, np.median(sample[:: len(sample) // 30 + 1], axis=0)))
        brief = np.maximum(brief, lasting * jumped)
    scores[np.ix_(judged, steady)] = brief.T
    return scores


def _relative(change: Floats) -> Floats:
    """Volume by slice: over the slice's median, and over the volume's where that is raised."""
    usual = np.median(change, axis=0)
    relative = change / np.where(usual > 0, usual, np.inf)
    return np.asarray(relative / np.maximum(np.median(relative, axis=1, keepdims=True), 1))
