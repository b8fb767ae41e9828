"""Corrects the reference image before it is normalised, and reports what that did."""

from dataclasses import dataclass, replace

import numpy as np

from ml_core.findings import InputError, Topic, error, info, other_person, warning
from ml_core.io.fieldmaps.reader import FieldMap, Kind
from ml_core.preprocess.coregistration import Folds, coregister
from ml_core.preprocess.distortion.estimation import OtherHead, check_fit, estimate_distortion
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.images import Image
from ml_core.preprocess.native import NativeRun
from ml_core.preprocess.normalisation import Normalisation, normalise
from ml_core.preprocess.registration_check import WEAKEST_T1_FIT
from ml_core.preprocess.writer import Writer
from ml_core.progress import SILENT, Progress
from ml_core.quality.run import Unwarping

FARTHEST_PERCENTILE = 99
_UNLIKE_TRAINING = (
    "The shipped models were trained on runs without distortion correction, which has moved their "
    "probabilities by up to 0.08."
)
_MEASURED = {
    Kind.PHASE_DIFFERENCE: "a gradient-echo phase difference, unwrapped by ROMEO",
    Kind.TWO_PHASES: "two gradient-echo phase images, whose difference was unwrapped by ROMEO",
    Kind.HERTZ: "a map of the field",
    Kind.PAIR: "a pair of images with opposite phase encoding",
    Kind.OPPOSITE: "the run and an image with the opposite phase encoding",
}


@dataclass(frozen=True, eq=False)
class Correction:
    """What came of a field map. `distortion` is None unless it is to be applied."""

    distortion: Distortion | None = None
    summary: Unwarping | None = None
    is_other_head: bool = False
    corrected: Image | None = None  # the reference


def correct_and_normalise(
    reference: Image, t1: Image | None, fieldmap: FieldMap | None, progress: Progress = SILENT
) -> tuple[Normalisation, Correction]:
    """Normalise the corrected image, or the distorted one if the field map cannot be trusted.

    For a child process only.
    """
    if fieldmap is None:
        return normalise(reference, t1, progress), Correction()
    progress(0.0, "Measuring the distortion")
    try:
        estimate = estimate_distortion(reference, fieldmap)
        corrected = estimate.distortion.corrected(reference)
        found = normalise(corrected, t1, progress.part(0.1, 1))
        fits = _fits_to_t1(reference, estimate.distortion, found)
    except InputError as cause:
        unused = Correction(None, Unwarping(problem=str(cause)), isinstance(cause, OtherHead))
        return normalise(reference, t1, progress), unused
    shifts = np.abs(estimate.distortion.millimetres().voxels[found.brain.voxels])
    farthest = round(float(np.percentile(shifts, FARTHEST_PERCENTILE)), 2) if shifts.size else 0.0
    moved = estimate.moved_mm and round(estimate.moved_mm, 2)
    summary = Unwarping("", farthest, moved, fits)
    return found, Correction(estimate.distortion, summary, corrected=corrected)


def _fits_to_t1(
    distorted: Image, distortion: Distortion, found: Normalisation
) -> tuple[float, float] | None:
    """Return the fit before and after the correction, if the T1 matches either image."""
    if found.t1 is None or (after := found.fit.t1_folds) is None:
        return None
    # The measure depends on the mask, so it is given the same tissue.
    brain = found.brain.at(distortion.restored(distorted.points())) > 0.5
    _, before = coregister(Folds.of(distorted, brain), Folds.of_t1(found.t1))
    if max(before, after) < WEAKEST_T1_FIT:
        return None
    check_fit("the T1", before, after)
    return before, after


def with_correction(
    run: NativeRun, correction: Correction, fieldmap: FieldMap | None, writer: Writer
) -> NativeRun:
    """Give the run its distortion, and write the pictures and sentences about it."""
    distortion, summary, corrected = correction.distortion, correction.summary, correction.corrected
    if fieldmap is None or summary is None or distortion is None or corrected is None:
        if summary is not None:
            message = f"The field map was not used: {summary.problem}"
            writer.findings.append(
                error(other_person("fieldmap"), message)  # a question, which forbids no answer
                if correction.is_other_head
                else warning("fieldmap_not_used", message, Topic.RUN)
            )
        if run.space != "mni":
            writer.methods.append("Susceptibility distortion was not corrected.")
        return run
    run = replace(run, distortion=distortion, undistorted=corrected)
    before, after = run.defaced(run.reference.voxels), run.defaced(corrected.voxels)
    writer.step("distortion", "Distortion correction: mean image", "native", before, after)
    writer.image("corrected_boldref", writer.func("desc-coreg_boldref.nii.gz"), after)
    name = writer.func("desc-preproc_fieldmap.nii.gz")
    writer.image("field", name, run.defaced(distortion.hertz.voxels), {"Units": "Hz"})
    message = (
        f"Distortion of up to {summary.farthest_mm:.1f} mm was corrected from a field map "
        f"({fieldmap.kind})."
    )
    writer.findings.append(info("distortion_corrected", message))
    writer.findings.append(info("trained_without_correction", _UNLIKE_TRAINING, Topic.RUN))
    placed = "rigidly aligned with the mean image"
    if summary.moved_mm is None:
        placed = "placed by the images' headers"
        message = "The field map has no magnitude image, so the head is taken not to have moved."
        writer.findings.append(warning("fieldmap_not_aligned", message))
    writer.methods.append(
        f"Susceptibility distortion was estimated from {_MEASURED[fieldmap.kind]}. The field was "
        f"{placed}, and the run was corrected along its phase-encoding direction with Jacobian "
        "modulation."
    )
    return run
