"""The field that explains two images with opposite phase encoding.

Distortion moves signal along each phase-encoded line, and loses none. So the fit looks for the
smooth displacement at which both images, once corrected, hold the same signal in every voxel. It
is found by Gauss–Newton steps, from coarse to fine, on the edges between voxels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from ml_core.arrays import Floats
from ml_core.preprocess.distortion.alignment import Alignment, Head, align
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.images import Image, crop, resampled, smooth_image
from ml_core.preprocess.target import align_centres

# Each level's voxel size and smoothing (FWHM) in mm, and its number of steps. The head's movement
# between the two images is measured anew between rounds.
ROUNDS = (
    ((12, 20, 8), (6, 10, 5)),
    ((6, 10, 3), (6, 6, 3)),
    ((6, 6, 3),),
    ((6, 6, 3), (0, 3, 3), (0, 0, 3)),
)
FURTHEST_APART_MM = 20.0
STIFFNESS = 0.03  # the cost of a displacement's slope, against a mismatch of the brain's level
UNLIKE_STIFFNESS = 0.3  # for images of two contrasts, whose details must not be forced to agree
SHADING_MM = 30.0
MARGIN_MM = 20.0
SOLVER_STEPS = 20


@dataclass(frozen=True, eq=False)
class Pair:
    """The field in Hz and the undistorted head, as the head lay for the first image."""

    hertz: Image
    head: Image
    similarity: float  # of the two images under a coarse field, which cannot make two people alike


def fit_pair(
    first: Image, first_shift: Floats, second: Image, second_shift: Floats, *, alike: bool = True
) -> Pair:
    """Fit the field. Each shift is that image's for 1 Hz; `alike` is false for two contrasts."""
    ours, theirs = Head.of(first), Head.of(second)
    first = first.with_voxels(first.voxels / first.voxels[ours.brain].mean())
    first = _lines_last(crop(first, ours.brain, MARGIN_MM), first_shift)
    along = first.affine[:3, 2] / first.voxel_mm[2]
    mm_per_hertz = float(first_shift @ along)
    ratio = float(second_shift @ along) / mm_per_hertz
    edges = Image(np.zeros((1, 1, 1), np.float32), first.affine)  # the displacement of `first`, mm
    # The headers are believed unless the brains lie further apart than distortion can explain.
    centred = align_centres(ours.mask, theirs.mask)
    is_far = np.linalg.norm(centred[:3, 3]) > FURTHEST_APART_MM
    found = Alignment(centred if is_far else np.eye(4), 0.0)
    for number, levels in enumerate(ROUNDS):
        if number:
            distortion = Distortion(edges.with_voxels(edges.voxels / mm_per_hertz), second_shift)
            head = Head.of(_corrected(first, edges, 1.0))
            found = align(head, theirs, distortion, found.matrix)
        other = resampled(Image(second.voxels, np.linalg.inv(found.matrix) @ second.affine), first)
        other = other.with_voxels(other.voxels * (first.voxels.sum() / other.voxels.sum()))
        if not alike:
            other = _shaded_like(other, first, edges, ratio)
        for voxel_mm, fwhm, steps in levels:
            a, b = (_coarse(image, voxel_mm, fwhm) for image in (first, other))
            edges = _refined(a, b, ratio, edges, steps, STIFFNESS if alike else UNLIKE_STIFFNESS)
    hertz = resampled(edges.with_voxels(edges.voxels / mm_per_hertz), first)
    both = _corrected(first, edges, 1.0).voxels + _corrected(other, edges, ratio).voxels
    return Pair(hertz, first.with_voxels(both / 2), found.similarity)


def _lines_last(image: Image, shift: Floats) -> Image:
    """Return the same image, with phase encoding along its last axis."""
    axis = int(np.abs(np.linalg.solve(image.affine[:3, :3], shift)).argmax())
    order = [*(each for each in range(3) if each != axis), axis]
    voxels = np.ascontiguousarray(image.voxels.transpose(order), np.float32)
    return Image(voxels, image.affine[:, [*order, 3]])


def _coarse(image: Image, voxel_mm: float, fwhm: float) -> Image:
    x, y, z = np.maximum(np.rint(voxel_mm / image.voxel_mm), 1).astype(int).tolist()
    voxels = smooth_image(image, fwhm)[::x, ::y, ::z]
    return Image(np.ascontiguousarray(voxels), image.affine @ np.diag([x, y, z, 1]))


def _edges_of(image: Image, edges: Image) -> Image:
    """Resample the displacement to the edges between the voxels of each line of `image`."""
    affine = image.affine.copy()
    affine[:3, 3] -= affine[:3, 2] / 2
    return resampled(edges, Image(np.empty(np.add(image.voxels.shape, (0, 0, 1)), bool), affine))


def _corrected(image: Image, edges: Image, ratio: float) -> Image:
    shifts = _edges_of(image, edges).voxels * np.float32(ratio / image.voxel_mm[2])
    return image.with_voxels(np.diff(_Lines(image.voxels).up_to(shifts)[0]))


def _shaded_like(other: Image, first: Image, edges: Image, ratio: float) -> Image:
    """Give `other` the broad pattern of brightness that `first` has."""
    ours, theirs = (
        smooth_image(_corrected(image, edges, share), SHADING_MM) + 0.02
        for image, share in ((first, 1.0), (other, ratio))
    )
    return other.with_voxels(other.voxels * ours / theirs)


class _Lines:
    """The running sum of an image along its last axis, which can be read between voxels."""

    def __init__(self, voxels: Floats) -> None:
        self._length = voxels.shape[2]
        self._values = voxels.ravel()
        self._sums = (np.cumsum(voxels, axis=2) - voxels).ravel()
        self._starts = np.arange(0, voxels.size, self._length).reshape(*voxels.shape[:2], 1)

    def up_to(self, shifts: Floats) -> tuple[Floats, Floats]:
        """Return the sum up to each edge, shifted by so many voxels, and the signal there."""
        places = shifts + np.arange(self._length + 1, dtype=np.float32)
        whole = np.floor(places).clip(0, self._length - 1)
        index = self._starts + whole.astype(int)
        signal = self._values[index]
        return self._sums[index] + (places - whole) * signal, signal


def _refined(
    first: Image, second: Image, ratio: float, edges: Image, steps: int, stiffness: float
) -> Image:
    edges, mm = _edges_of(first, edges), np.float32(first.voxel_mm[2])
    shifts, shape = edges.voxels / mm, edges.voxels.shape
    ours, theirs = _Lines(first.voxels), _Lines(second.voxels)
    bending = _laplacian(shape, (stiffness * (mm / first.voxel_mm) ** 2).tolist())

    def evaluate(shifts: Floats) -> tuple[float, Floats, Floats]:
        """Return the cost, its gradient, and how fast each edge's shift changes the sums."""
        (a, at_a), (b, at_b) = ours.up_to(shifts), theirs.up_to(shifts * np.float32(ratio))
        mismatch, slope = np.diff(a - b), at_a - np.float32(ratio) * at_b
        pull = bending @ shifts.ravel()
        cost = np.square(mismatch).sum(dtype=float) + (pull * shifts.ravel()).sum(dtype=float)
        zero = np.float32(0)
        gradient = pull - (slope * np.diff(mismatch, prepend=zero, append=zero)).ravel()
        return float(cost), gradient, slope

    cost, gradient, slope = evaluate(shifts)
    for _ in range(steps):
        step = _solve(bending, slope, -gradient).reshape(shape)
        for length in (1.0, 0.5, 0.25, 0.1):
            if (tried := evaluate(shifts + length * step))[0] < cost:
                shifts, (cost, gradient, slope) = shifts + length * step, tried
                break
        else:
            break
    return edges.with_voxels(shifts * mm)


def _laplacian(shape: tuple[int, ...], weights: list[float]) -> sparse.dia_array:
    """Return the matrix of the weighted sum of squared differences between neighbours.

    Its diagonals are the main one, then the two for each axis from the last to the first.
    """
    main = np.zeros(shape, np.float32)
    diagonals, offsets = [main], [0]
    for axis in (2, 1, 0):
        link = np.full(shape, weights[axis], np.float32)
        np.moveaxis(link, axis, 0)[-1] = 0
        main += link + (previous := np.roll(link, 1, axis))
        stride = int(np.prod(shape[axis + 1 :]))
        diagonals, offsets = [*diagonals, -link, -previous], [*offsets, -stride, stride]
    return sparse.dia_array((np.reshape(diagonals, (7, -1)), offsets), (main.size, main.size))


def _solve(bending: sparse.dia_array, slope: Floats, target: Floats) -> Floats:
    """Find a Gauss–Newton step by conjugate gradients, preconditioned by each line alone."""
    link = np.zeros_like(slope)
    link[..., :-1] = slope[..., :-1] * slope[..., 1:]
    hessian = bending.copy()
    hessian.data[0] += 2 * np.square(slope).ravel() + 1e-5
    hessian.data[1] -= link.ravel()
    hessian.data[2] -= np.roll(link.ravel(), 1)
    main, beside, _ = lapack.spttrf(hessian.data[0], hessian.data[1, :-1])
    lines = LinearOperator(
        hessian.shape, lambda x: lapack.spttrs(main, beside, x)[0], dtype=np.float32
    )
    return np.asarray(cg(hessian, target, rtol=0.05, maxiter=SOLVER_STEPS, M=lines)[0])
