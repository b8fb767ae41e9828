"""The steps in the scanner's own space: settling, slice timing and head motion."""

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import InputError, info, warning
from ml_core.preprocess.history import count_non_steady_state, is_skull_stripped
from ml_core.preprocess.images import Image
from ml_core.preprocess.motion import LEVER_MM, Motion, align_run, realign_volume
from ml_core.preprocess.request import Request
from ml_core.preprocess.slice_timing import correct_slice_timing, slice_fractions
from ml_core.preprocess.smoothing import is_smoothed
from ml_core.preprocess.writer import Writer
from ml_core.progress import Progress
from ml_core.quality.masks import Brain, find_brain
from ml_core.signals.space import judge_space
from ml_core.values import Confounds, Scan

FEWEST_KEPT = 10
FEWEST_SLICES = 5
# A first motion correction leaves about half of this in nine volumes of ten, and that in the worst.
STILL_MM = (0.2, 0.5)


@dataclass(frozen=True, eq=False)
class NativeRun:
    volumes: Floats  # time first; not yet resampled
    in_mni: bool
    reference: Image
    brain: Mask
    matrices: Floats | None  # from the reference to each volume; None if the head was kept still
    movement: Confounds | None
    dropped: int
    slice_timed: bool
    smoothed: bool


def prepare_native(request: Request, writer: Writer, progress: Progress) -> NativeRun:
    run, affine = request.load_run(), request.first.affine
    scan = Scan(request.first.name, np.moveaxis(run, 0, -1), affine)
    brain, in_mni = find_brain(scan), judge_space(scan) == "mni"
    writer.space = "mni" if in_mni else "native"
    _check_alignable(scan, brain, in_mni)
    declared = request.history.realigned or not brain.has_baseline
    processed = declared or in_mni or is_skull_stripped(run[0], brain.mask)

    dropped = _volumes_to_drop(request, run, brain.mask, processed, writer)
    run = run[dropped:]
    smoothed = request.history.smoothed or (
        brain.has_baseline and is_smoothed(Image(run[0], affine), brain.mask)
    )
    given = _without_first(request.confounds, dropped)
    # Motion is measured first, because slice timing spreads a jerk over its neighbours in time.
    motion = None
    if not declared and not (processed and given):
        motion = _measured_motion(run, affine, processed, given, writer, progress.part(0, 0.8))
    if motion is None:
        known = "its motion is the confounds file's" if given else "its motion is not known"
        message = f"The run was motion-corrected already, so that was not repeated; {known}."
        writer.findings.append(info("motion_already_corrected", message))
    slice_timed = _time_slices(request, run, in_mni, writer, progress.part(0.8, 1))
    return NativeRun(
        volumes=run,
        in_mni=in_mni,
        reference=motion.reference if motion else Image(run.mean(axis=0), affine),
        brain=brain.mask,
        matrices=motion.matrices if motion else None,
        movement=Confounds(motion.parameters) if motion else given,
        dropped=dropped,
        slice_timed=slice_timed,
        smoothed=smoothed,
    )


def _check_alignable(scan: Scan, brain: Brain, in_mni: bool) -> None:
    if not brain.mask.any() or min(scan.grid_shape) < FEWEST_SLICES:
        raise InputError(f"{scan.name} is blank or only a few slices thick: it holds no brain.")
    if not (brain.has_baseline or in_mni):
        raise InputError(
            f"{scan.name} has had its mean removed, which leaves no anatomy to align with the "
            "template: open the run as it was before that step."
        )


def _volumes_to_drop(
    request: Request, run: Floats, brain: Mask, processed: bool, writer: Writer
) -> int:
    asked = request.settings.drop_volumes
    count = max(asked - request.history.discarded_volumes, 0)
    if processed:
        count = min(count, count_non_steady_state(run, brain))
    if count and len(run) - count < FEWEST_KEPT:
        message = f"No volumes were dropped, because the run has only {len(run)}."
        writer.findings.append(warning("too_short_to_drop", message))
        return 0
    if count:
        message = f"Dropped the first {count} of {len(run)} volumes, while the signal settles."
        writer.findings.append(info("volumes_dropped", message))
        before, after = (Image(run[index], request.first.affine) for index in (0, count))
        writer.step("drop", "Dropping: first volume", before, after)
    elif asked:
        message = "No volumes were dropped: the run was processed before, and starts settled."
        writer.findings.append(info("volumes_already_dropped", message))
    return count


def _without_first(confounds: Confounds | None, count: int) -> Confounds | None:
    if confounds is None or (displacement := confounds.framewise_displacement) is None:
        return None
    motion = None if confounds.motion is None else confounds.motion[count:]
    return Confounds(motion, {"framewise_displacement": displacement[count:]})


def _measured_motion(
    run: Floats,
    affine: Floats,
    processed: bool,
    given: Confounds | None,
    writer: Writer,
    progress: Progress,
) -> Motion | None:
    """None if stillness shows that it was corrected: what is left is not the person's motion."""
    motion = align_run(run, affine, progress)
    parameters = motion.parameters
    offsets = (parameters - np.median(parameters, axis=0)) * np.repeat([1, LEVER_MM], 3)
    distance = np.linalg.norm(offsets, axis=1)
    usual, furthest = np.percentile(distance, [90, 100])
    if (processed or given) and usual < STILL_MM[0] and furthest < STILL_MM[1]:
        return None
    worst = int(distance.argmax())
    before = Image(run[worst], affine)
    after = before.with_voxels(realign_volume(before, motion.matrices[worst]))
    title = f"Motion correction: volume {worst + 1}"
    writer.step("motion", title, before, after)
    if processed or usual < STILL_MM[0] / 2:
        sign = "The run looks processed, yet moves" if processed else "The head barely moves"
        message = f"{sign}: if it was motion-corrected before, the person moved more than is shown."
        writer.findings.append(warning("motion_doubtful", message))
    if given:
        message = "The run was not yet motion-corrected, so its motion was measured here again."
        writer.findings.append(info("confounds_replaced", message))
    return motion


def _time_slices(
    request: Request, run: Floats, in_mni: bool, writer: Writer, progress: Progress
) -> bool:
    scan, order = request.first, request.settings.slice_order
    if request.history.slice_timed:
        message = "Slice timing was corrected already, so that was not repeated."
        writer.findings.append(info("slice_timing_already_corrected", message))
        return True
    if in_mni:
        message = "Slice timing was left alone: in MNI space the slices are not those acquired."
        writer.findings.append(info("slice_timing_skipped", message))
        return False
    axis = scan.file_axes[2] if scan.slice_axis is None else scan.slice_axis
    if order is not None:
        fractions, source = slice_fractions(order, scan.grid_shape[axis]), f"the {order} order"
    elif scan.slice_times is not None and scan.tr is not None:
        fractions, source = np.array(scan.slice_times) / scan.tr, "the recorded slice times"
    else:
        missing = "the order of the slices" if scan.slice_times is None else "the TR"
        message = f"Slice timing was not corrected, because {missing} is not known."
        writer.findings.append(warning("slice_timing_skipped", message))
        return False
    middle = len(run) // 2
    before = Image(run[middle].copy(), scan.affine)
    correct_slice_timing(run, axis, fractions, request.settings.slice_reference, progress)
    title = f"Slice timing: volume {middle + 1}"
    writer.step("slice_timing", title, before, before.with_voxels(run[middle]))
    writer.findings.append(info("slice_timing", f"Slice timing was corrected from {source}."))
    return True
