"""Estimates the distortion of one run from its field map, allowing for the head's movement."""

from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.io.fieldmaps.reader import FieldMap, Kind
from ml_core.preprocess.distortion.alignment import Head, align
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.distortion.pairs import fit_pair
from ml_core.preprocess.distortion.phase import cleaned, unwrapped_hertz
from ml_core.preprocess.images import Image, apply_affine, resampled
from ml_core.preprocess.target import align_centres

LEAST_COVERAGE = 0.6  # of the run's brain
LEAST_SIMILARITY = 0.76  # below it, two heads may be two people's
LEAD_OVER_MIRROR = 0.02
STRETCH_FWHM_MM = 6.0
TOLERANCE = 0.005  # a fit that falls by less than this is as good as before


class OtherHead(InputError):
    """The field map seems to show someone else, which the user can overrule."""


@dataclass(frozen=True, eq=False)
class Estimate:
    distortion: Distortion  # on the grid of the run
    moved_mm: float | None = None  # the brain's mean movement between the two scans, if measured


def estimate_distortion(reference: Image, fieldmap: FieldMap) -> Estimate:
    """Measure the field, and carry it over to `reference`, the run's distorted mean image.

    An `InputError` says why the field map must not be applied.
    """
    hertz, head = measure_field(reference, fieldmap)
    run = Head.of(reference)
    if head is None:
        _check_coverage(hertz.with_voxels(np.ones_like(hertz.voxels)), run, np.eye(4))
        return Estimate(
            Distortion(resampled(hertz, reference), fieldmap.run_shift, STRETCH_FWHM_MM)
        )
    # An even field shifts the whole head, which the alignment does as well.
    hertz = hertz.with_voxels(hertz.voxels - np.median(hertz.voxels[head.brain]))
    before = align(head, run, None)
    after = align(head, run, Distortion(hertz, fieldmap.run_shift), before.matrix)
    placed = resampled(Image(hertz.voxels, after.matrix @ hertz.affine), reference)
    distortion = Distortion(placed, fieldmap.run_shift, STRETCH_FWHM_MM)
    moved = _check_coverage(head.mask, run, after.matrix)
    if fieldmap.kind is not Kind.OPPOSITE:  # whose head is made of the run's own
        if before.similarity < LEAST_SIMILARITY and not fieldmap.is_confirmed:
            _check_person(head, run, "the run")
        check_fit("the field map's picture of the head", before.similarity, after.similarity)
    return Estimate(distortion, moved)


def measure_field(reference: Image, fieldmap: FieldMap) -> tuple[Image, Head | None]:
    """Return the field in Hz and, on its grid, the undistorted head if the field map shows one."""
    images, shifts = [Image.of(scan) for scan in fieldmap.images], list(fieldmap.shifts)
    if fieldmap.kind is Kind.OPPOSITE:
        images, shifts = [reference, *images], [fieldmap.run_shift, *shifts]
    if shifts:
        pair = fit_pair(images[0], shifts[0], images[1], shifts[1], alike=fieldmap.alike)
        if pair.similarity < LEAST_SIMILARITY and not fieldmap.is_confirmed:
            other = "the run" if fieldmap.kind is Kind.OPPOSITE else "the pair's other image"
            _check_person(Head.of(images[1]), Head.of(images[0]), other)
        return pair.hertz, Head.of(pair.head)
    field = images[0]
    if fieldmap.magnitude is None:
        return cleaned(field, field.voxels != 0), None
    head = Head.of(resampled(Image.of(fieldmap.magnitude), field), has_scalp=True)
    if fieldmap.kind is Kind.HERTZ:
        # A map that was masked is zero where it was not measured.
        return cleaned(field, head.brain & (field.voxels != 0)), head
    hertz = unwrapped_hertz(field, head.image.voxels, head.brain, fieldmap.echo_gap)
    return cleaned(hertz, head.brain), head


def check_fit(target: str, before: float, after: float) -> None:
    """Raise `InputError` if the correction makes the run less like an undistorted image."""
    if after < before - TOLERANCE:
        raise InputError(
            f"it worsens the run's fit to {target}, from r {before:.2f} to {after:.2f}. A "
            "PhaseEncodingDirection or the order of its echoes may be reversed."
        )


def _check_person(head: Head, other: Head, noun: str) -> None:
    """Raise `OtherHead` if a head is no more like another than like its mirror image.

    Coarse voxels or another contrast lower both likenesses together.
    """
    found, mirror = align(head, other, None), other.mirrored()
    # The mirror image also starts from the same pose, so that its best fit is not missed.
    own_mirror = align_centres(head.mask, head.mirrored().mask)
    flip = np.diag([-1, 1, 1, 1])
    starts = None, flip @ found.matrix @ flip @ own_mirror
    direct = found.similarity
    mirrored = max(align(head, mirror, None, start).similarity for start in starts)
    if direct < mirrored + LEAD_OVER_MIRROR:
        raise OtherHead(
            f"its head is unlike that of {noun} (r {direct:.2f}), so it may be another person's."
        )


def _check_coverage(measured: Image, run: Head, matrix: Floats) -> float:
    """Check that the field map spans the run's brain, and return how far `matrix` moves that."""
    points = apply_affine(run.image.affine, np.argwhere(run.brain).T.astype(float))
    places = apply_affine(np.linalg.inv(matrix), points)
    if (share := float(measured.at(places).mean())) < LEAST_COVERAGE:
        raise InputError(f"it covers only {share:.0%} of the brain.")
    return float(np.linalg.norm(places - points, axis=0).mean())
