"""The steps in the scanner's own space: dropping volumes, head motion and slice timing.

No copy of the run is made: each volume is corrected when it is asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError, Topic, info, warning
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.history import is_skull_stripped
from ml_core.preprocess.images import Image, dilate
from ml_core.preprocess.motion import (
    LEVER_MM,
    REFERENCE_VOLUMES,
    Motion,
    estimate_motion,
    realign_volume,
    reference_image,
)
from ml_core.preprocess.parallel import THREADS
from ml_core.preprocess.request import Request
from ml_core.preprocess.slice_timing import REACH, SliceTiming, slice_fractions
from ml_core.preprocess.writer import Writer
from ml_core.progress import Progress
from ml_core.quality.artefacts import SPIKE_LIMIT, Artefacts, find_artefacts
from ml_core.quality.masks import Brain, find_brain
from ml_core.quality.motion import moved_volumes
from ml_core.signals.space import judge_space
from ml_core.values import Confounds, Scan, Space

FEWEST_KEPT = 10
FEWEST_SLICES = 5
SHOWN_MARGIN_MM = 9  # around the brain in the images that are kept, which so show no face
# A first motion correction leaves about half of this in nine volumes of ten, and that in the worst.
STILL_MM = (0.2, 0.5)


@dataclass(frozen=True, eq=False)
class NativeRun:
    scan: Scan  # the volumes that are kept
    volume: Callable[[int], Floats]  # one of them, without missing values; not to be changed
    space: Space
    brain: Brain
    artefacts: Artefacts
    reference: Image
    dropped: int
    dropped_at_end: int
    processed: bool  # by another program
    movement: Confounds | None
    needs_realigning: bool
    picks: tuple[int, ...]  # the volumes that the reference is made of
    matrices: Floats | None = None  # from the reference to each volume, if they were realigned
    slice_timed: bool = False
    distortion: Distortion | None = None  # of the reference, if it is to be corrected
    undistorted: Image | None = None  # the reference after that correction
    t2star: Image | None = None  # in seconds, where there are several echoes

    @property
    def flagged(self) -> Mask:
        """The bad volumes, which slice timing must not mix into their neighbours."""
        displacement = self.movement.framewise_displacement if self.movement else None
        if displacement is None:
            return self.artefacts.flagged
        return np.asarray(self.artefacts.flagged | moved_volumes(displacement))

    @cached_property
    def _near_brain(self) -> Mask:
        brain = self.reference.with_voxels(self.brain.mask)
        if self.distortion is not None:
            restored = brain.at(self.distortion.displaced(brain.points())) > 0.5
            brain = brain.with_voxels(brain.voxels | restored)
        return dilate(brain, SHOWN_MARGIN_MM)

    @property
    def corrected(self) -> Image:
        """The reference without its distortion."""
        return self.undistorted or self.reference

    def defaced(self, voxels: Floats) -> Image:
        return self.reference.with_voxels(voxels * self._near_brain)


def select_volumes(request: Request, writer: Writer, progress: Progress) -> NativeRun:
    """Find the bad volumes, drop those at either end, and make a reference of good ones."""
    scan, progress = request.scan, progress.quiet
    brain, space = find_brain(scan), judge_space(scan)
    _check_alignable(scan, brain, space)
    whole = without_missing_values(scan)
    artefacts = find_artefacts(scan, brain, progress, resampled=space == "mni")
    declared = request.history.realigned or not brain.has_baseline
    processed = declared or space == "mni" or is_skull_stripped(whole(0), brain.mask)
    start, stop = _kept_range(request, artefacts, processed, writer)
    kept = slice(start, stop)
    scores = artefacts.spike_scores
    artefacts = replace(
        artefacts,
        non_steady_state=artefacts.non_steady_state[kept],
        noise=artefacts.noise[kept],
        spike_scores=None if scores is None else scores[:, kept],
    )
    given = _kept_rows(request.confounds, kept)
    needs_realigning = not declared and not (processed and given)

    good = np.flatnonzero(~artefacts.flagged | artefacts.flagged.all()) + start
    picks = np.unique(good[np.linspace(0, len(good) - 1, REFERENCE_VOLUMES).astype(int)])
    images = [Image(whole(index), scan.affine) for index in picks.tolist()]
    if needs_realigning:
        reference = reference_image(images, progress)
    else:
        reference = Image(np.mean([image.voxels for image in images], axis=0), scan.affine)
    run = NativeRun(
        scan=replace(scan, stored=scan.stored[..., kept]),
        volume=lambda index: whole(start + index),
        space=space,
        brain=brain,
        artefacts=artefacts,
        reference=reference,
        dropped=start,
        dropped_at_end=scan.volume_count - stop,
        processed=processed,
        movement=given,
        needs_realigning=needs_realigning,
        picks=tuple((picks - start).tolist()),
    )
    if start:
        before, after = run.defaced(whole(0)), run.defaced(whole(start))
        writer.step("drop", "Dropping: first volume", space, before, after)
    return run


def measure_motion(run: NativeRun, progress: Progress) -> Motion | None:
    """Estimate motion without the spoilt slices, and before slice timing can blur a jerk."""
    if not run.needs_realigning:
        return None
    artefacts = run.artefacts

    def trusted(index: int) -> Floats:
        if not artefacts.flagged[index] or artefacts.spike_scores is None:
            return run.volume(index)
        volume = run.volume(index).copy()
        spoilt = artefacts.spike_scores[:, index] > SPIKE_LIMIT
        np.moveaxis(volume, artefacts.slice_axis, 0)[spoilt] = np.nan
        return volume

    usable = np.flatnonzero(~artefacts.noise | artefacts.noise.all())
    motion = estimate_motion(lambda at: trusted(usable[at]), len(usable), run.reference, progress)
    # A volume of noise shows no head, which is taken to lie where it last did.
    latest = np.searchsorted(usable, np.arange(run.scan.volume_count), side="right") - 1
    return replace(motion, matrices=motion.matrices[np.maximum(latest, 0)])


def with_motion(run: NativeRun, motion: Motion | None, writer: Writer) -> NativeRun:
    """Give the run its motion, unless it is so still that it must have been corrected before."""
    if motion is not None:
        parameters = motion.parameters
        offsets = (parameters - np.median(parameters, axis=0)) * np.repeat([1, LEVER_MM], 3)
        distance = np.linalg.norm(offsets, axis=1)
        usual, furthest = np.percentile(distance, [90, 100])
        if not ((run.processed or run.movement) and usual < STILL_MM[0] and furthest < STILL_MM[1]):
            _report_motion(run, motion, int(distance.argmax()), usual, writer)
            return replace(run, matrices=motion.matrices, movement=Confounds(parameters))
    known = "its motion is the confounds file's" if run.movement else "its motion is not known"
    message = f"The run was motion-corrected already, so that was not repeated; {known}."
    writer.findings.append(info("motion_already_corrected", message))
    writer.methods.append("Head motion had been corrected by another program.")
    return run


def with_slice_timing(request: Request, run: NativeRun, writer: Writer) -> NativeRun:
    scan, settings = run.scan, request.settings
    if request.history.slice_timed:
        message = "Slice timing was corrected already, so that was not repeated."
        writer.findings.append(info("slice_timing_already_corrected", message))
        return replace(run, slice_timed=True)
    if run.space == "mni":
        message = "Slice timing was left alone: in MNI space the slices are not those acquired."
        writer.findings.append(info("slice_timing_skipped", message))
        return run
    axis = scan.file_axes[2] if scan.slice_axis is None else scan.slice_axis
    if (order := settings.slice_order) is not None:
        fractions, source = slice_fractions(order, scan.grid_shape[axis]), f"the {order} order"
        if _contradicts(fractions, scan):
            message = f"The {order} order was used as asked, but the scan records other times."
            writer.findings.append(warning("slice_times_overridden", message, Topic.RUN))
    elif scan.slice_times is not None and scan.tr is not None:
        fractions, source = np.array(scan.slice_times) / scan.tr, "the recorded slice times"
    else:
        missing = "the order of the slices" if scan.slice_times is None else "the TR"
        message = f"Slice timing was not corrected, because {missing} is not known."
        writer.findings.append(warning("slice_timing_skipped", message))
        writer.methods.append("Slice timing was not corrected.")
        return run
    timing = SliceTiming(axis, fractions, settings.slice_reference, run.flagged)
    recent = lru_cache(2 * (REACH + THREADS + 1))(run.volume)
    timed = replace(run, volume=lambda index: timing.corrected(recent, index), slice_timed=True)
    shown = int(
        np.argmin(np.abs(np.arange(scan.volume_count) / scan.volume_count - 0.5) + run.flagged)
    )
    before, after = (run.defaced(each.volume(shown)) for each in (run, timed))
    writer.step("slice_timing", f"Slice timing: volume {shown + 1}", run.space, before, after)
    writer.findings.append(info("slice_timing", f"Slice timing was corrected from {source}."))
    writer.methods.append(
        f"Slices were shifted in time to {settings.slice_reference:g} of the repetition time, from "
        f"{source}, by windowed sinc interpolation that did not reach across outlier volumes."
    )
    return timed


def _contradicts(fractions: Floats, scan: Scan) -> bool:
    """Return whether a slice's recorded time lies over a quarter of the TR from the given one."""
    if scan.slice_times is None or scan.tr is None:
        return False
    return bool(np.abs(np.array(scan.slice_times) / scan.tr - fractions).max() > 0.25)


def _check_alignable(scan: Scan, brain: Brain, space: Space) -> None:
    if not brain.mask.any() or min(scan.grid_shape) < FEWEST_SLICES:
        raise InputError(f"{scan.name} is blank or only a few slices thick: it holds no brain.")
    if not (brain.has_baseline or space == "mni"):
        raise InputError(
            f"{scan.name} has had its mean removed, which leaves no anatomy to align with the "
            "template: open the run as it was before that step."
        )


def without_missing_values(scan: Scan) -> Callable[[int], Floats]:
    """Return a reader of volumes in which a missing value is its voxel's mean, or else zero."""
    indices = range(scan.volume_count)
    if scan.stored.dtype.kind != "f" or all(
        np.isfinite(scan.stored[..., i]).all() for i in indices
    ):
        return scan.volume
    total, count = np.zeros(scan.grid_shape), np.zeros(scan.grid_shape)
    for volume in map(scan.volume, indices):
        total += np.nan_to_num(volume)
        count += ~np.isnan(volume)
    mean = (total / np.maximum(count, 1)).astype(np.float32)
    return lambda index: np.where(np.isnan(volume := scan.volume(index)), mean, volume)


def _kept_range(
    request: Request, artefacts: Artefacts, processed: bool, writer: Writer
) -> tuple[int, int]:
    total, asked = request.scan.volume_count, request.settings.drop_volumes
    start = max(asked - request.history.discarded_volumes, 0)
    if processed:
        start = min(start, int(artefacts.steady.argmax()))
    stop = total - int(artefacts.noise[::-1].argmin())
    if stop - start < min(FEWEST_KEPT, total):
        message = f"No volumes were dropped, because the run has only {total}."
        writer.findings.append(warning("too_short_to_drop", message))
        return 0, total
    if start:
        message = f"Dropped the first {start} of {total} volumes, while the signal settles."
        writer.findings.append(info("volumes_dropped", message))
        writer.methods.append(f"The first {start} volumes were discarded.")
    elif asked:
        message = "No first volumes were dropped: the run was processed before, and starts settled."
        writer.findings.append(info("volumes_already_dropped", message))
    if stop < total:
        message = f"Dropped the last {total - stop} of {total} volumes, which hold only noise."
        writer.findings.append(info("noise_volumes_dropped", message))
        writer.methods.append(f"The last {total - stop} volumes, of noise only, were discarded.")
    return start, stop


def _kept_rows(confounds: Confounds | None, kept: slice) -> Confounds | None:
    if confounds is None or (displacement := confounds.framewise_displacement) is None:
        return None
    motion = None if confounds.motion is None else confounds.motion[kept]
    return Confounds(motion, {"framewise_displacement": displacement[kept]})


def _report_motion(
    run: NativeRun, motion: Motion, worst: int, usual_mm: float, writer: Writer
) -> None:
    before = run.reference.with_voxels(run.volume(worst))
    after = realign_volume(before, motion.matrices[worst])
    title = f"Motion correction: volume {worst + 1}"
    writer.step("motion", title, run.space, run.defaced(before.voxels), run.defaced(after))
    writer.methods.append(
        "Head motion was estimated before any filtering in time, by rigid least-squares "
        "registration of each volume to a mean image."
    )
    if run.processed or usual_mm < STILL_MM[0] / 2:
        sign = "The run looks processed, yet moves" if run.processed else "The head barely moves"
        message = f"{sign}: if it was motion-corrected before, the person moved more than is shown."
        writer.findings.append(warning("motion_doubtful", message, Topic.RUN))
    if run.movement:
        message = "The run was not yet motion-corrected, so its motion was measured here again."
        writer.findings.append(info("confounds_replaced", message))
