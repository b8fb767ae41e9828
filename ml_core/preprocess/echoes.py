"""Combines a run's echoes again, with weights that move with the head.

As the run is opened, each voxel has one set of weights. Tissue that moves to another voxel then
changes its mixture, which adds false signal and overstates the movement. So motion is measured
once, on the first echo, and the weights follow it. That takes one echo's more memory.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np

from ml_core.arrays import Floats
from ml_core.io.images.echoes import as_stored, echo_weights, fit_t2star
from ml_core.preprocess.images import Image
from ml_core.preprocess.motion import Motion, realign_volume, reference_image
from ml_core.preprocess.native import NativeRun, measure_motion, without_missing_values
from ml_core.preprocess.writer import Writer
from ml_core.progress import Progress


def with_echoes(
    run: NativeRun, writer: Writer, progress: Progress
) -> tuple[NativeRun, Motion | None]:
    """Return the run with its echoes combined and its T2* map, and its motion."""
    times = cast(list[float], run.scan.metadata["EchoTime"])
    scan = replace(run.scan, stored=np.empty_like(run.scan.stored))
    samples = {}
    for index, echoes in _time_points(run, progress.part(0, 0.3), "Reading the echoes"):
        scan.stored[..., index] = as_stored(echoes[0], scan)
        if index in run.picks:
            samples[index] = np.nan_to_num(echoes)
    images = [run.reference.with_voxels(echoes[0]) for echoes in samples.values()]
    first = replace(run, scan=scan, volume=without_missing_values(scan))
    if run.needs_realigning:
        first = replace(first, reference=reference_image(images, progress))
    motion = measure_motion(first, progress.part(0.3, 0.7))

    def moved(images: Floats, index: int, to_volume: bool = False) -> Floats:
        if motion is None:
            return images
        matrix = np.linalg.inv(motion.matrices[index]) if to_volume else motion.matrices[index]
        return np.array([realign_volume(Image(each, scan.affine), matrix) for each in images])

    means = sum(moved(echoes, index) for index, echoes in samples.items()) / len(samples)
    means = np.asarray(means)
    weights = echo_weights(means, times)
    for index, echoes in _time_points(run, progress.part(0.7, 1), "Combining the echoes"):
        shares = moved(weights[1:], index, to_volume=True)
        scan.stored[..., index] = as_stored(
            echoes[0] + (shares * (echoes[1:] - echoes[0])).sum(axis=0), scan
        )
    reference = run.reference.with_voxels((weights * means).sum(axis=0))
    t2star = reference.with_voxels(fit_t2star(means, times))
    combined = replace(
        run, scan=scan, volume=without_missing_values(scan), reference=reference, t2star=t2star
    )
    before, after = combined.defaced(means[0]), combined.defaced(reference.voxels)
    writer.step("echoes", "Combining echoes: the first, then all", run.space, before, after)
    writer.methods.append(
        f"The {len(times)} echoes ({', '.join(f'{time * 1000:.4g}' for time in times)} ms) shared "
        "the first one's estimate of motion. T2* was fitted log-linearly to their mean images, and "
        "they were combined with weights of TE·exp(−TE/T2*) that followed the head."
    )
    return combined, motion


def _time_points(run: NativeRun, progress: Progress, message: str) -> Iterator[tuple[int, Floats]]:
    """Yield the number and the echoes of each volume that is kept."""
    assert run.scan.echoes is not None
    for index, echoes in enumerate(islice(run.scan.echoes(), run.dropped, None)):
        if index < run.scan.volume_count:  # reading to the end checks that no file has changed
            progress(index / run.scan.volume_count, message)
            yield index, echoes
