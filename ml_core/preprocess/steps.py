"""The order of the steps. All of it runs in a child process."""

import platform
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
from scipy import ndimage

import ml_core
from ml_core.arrays import Floats, Mask
from ml_core.findings import Finding, InputError, Level, info, warning
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.confounds import confound_columns
from ml_core.preprocess.derivatives import FORMAT_VERSION, recorded_settings
from ml_core.preprocess.images import Image, apply_affine
from ml_core.preprocess.native import NativeRun, prepare_native
from ml_core.preprocess.qmft import denoise
from ml_core.preprocess.request import Request
from ml_core.preprocess.resampling import mni_grid, resample
from ml_core.preprocess.smoothing import scale_to_unit_range, smooth
from ml_core.preprocess.writer import Writer
from ml_core.progress import Progress
from ml_core.quality.checks import PROBLEM_FIELD
from ml_core.quality.masks import template_brain
from ml_core.signals.template import template, tissue_maps
from ml_core.values import Scan

SPACE = "space-MNI152NLin2009aSym"
MARGIN_MM = 6  # kept around the brain, so that a misfit stays in sight
LIBRARIES = ("antspyx", "nibabel", "numpy", "scipy")


@dataclass(frozen=True, eq=False)
class MniRun:
    volumes: Floats  # time first
    covered: Image  # a mask of the voxels that hold values
    brain: Mask
    problem: str


def run_steps(request: Request, progress: Progress) -> None:
    """Write every derivative into the request's folder."""
    settings = request.settings
    writer = Writer(request.folder, request.stem)
    copies = progress.part(0.5 if settings.qmft else 0.95, 1)
    main = progress.part(0, 0.5 if settings.qmft else 0.95)
    native = prepare_native(request, writer, main.part(0, 0.2))
    to_mni = _left_in_place if native.in_mni else _normalised
    mni = to_mni(request, native, writer, main.part(0.2, 0.92))
    if mni.problem:
        writer.findings.append(Finding(Level.ERROR, "registration_failed", mni.problem))

    affine, sidecar = mni.covered.affine, _sidecar(request, native, mni)
    space = f"space-{request.history.template}" if native.in_mni else SPACE
    writer.run(
        "bold", f"{space}_desc-preproc_bold", mni.volumes, affine, sidecar, main.part(0.92, 1)
    )
    writer.image("mask", f"{space}_desc-brain_mask", Image(mni.brain, affine))
    scan = Scan(request.stem, np.moveaxis(mni.volumes, 0, -1), affine)
    writer.confounds(confound_columns(scan, mni.brain, native.movement))
    if _smooth(request, native, mni, writer, copies.part(0, 0.1)):
        ending = f"{space}_desc-smoothed_bold"
        writer.run("smoothed", ending, mni.volumes, affine, sidecar, copies.part(0.1, 0.15))
    psnr = []
    if settings.qmft:
        psnr = _denoise(mni, writer, copies.part(0.15, 0.95))
        ending = f"{space}_desc-qmft_bold"
        writer.run("denoised", ending, mni.volumes, affine, sidecar, copies.part(0.95, 1))
    versions = {"boldscope": ml_core.__version__, "python": platform.python_version()}
    writer.record(
        {
            "format_version": FORMAT_VERSION,
            "key": request.key,
            "source": request.first.name,
            "t1": request.t1 and request.t1.name,
            "settings": recorded_settings(settings),
            "versions": versions | {name: version(name) for name in LIBRARIES},
            "dropped_volumes": native.dropped,
            "registration_problem": mni.problem,
            "psnr_db": psnr,
        }
    )


def _left_in_place(
    request: Request, native: NativeRun, writer: Writer, progress: Progress
) -> MniRun:
    message = "The run is in MNI space already, so it was not normalised again, and keeps its grid."
    writer.findings.append(info("already_normalised", message))
    grid, volumes = native.reference, native.volumes
    covered = np.asarray(volumes.any(axis=0))
    if native.matrices is not None:
        volumes, covered = resample(
            volumes, grid.affine, native.matrices, grid.points(), covered, progress
        )
    problem = str(request.first.metadata.get(PROBLEM_FIELD, ""))
    return MniRun(volumes, grid.with_voxels(covered), native.brain & covered, problem)


def _normalised(request: Request, native: NativeRun, writer: Writer, progress: Progress) -> MniRun:
    from ml_core.preprocess.normalisation import normalise

    reference, grid = native.reference, mni_grid(request.settings.grid)
    result = normalise(reference, _read_t1(request, writer), progress.part(0, 0.85))
    writer.findings += result.findings
    stripped = reference.with_voxels(reference.voxels * result.brain.voxels)
    writer.step("brain", "Brain extraction: mean image", reference, stripped)

    points = result.to_reference(grid.points())
    after = grid.with_voxels(reference.at(points))
    if result.anatomy is not None:
        head, rigid = result.anatomy.head, result.warps[1].matrix
        by_header, moved = (
            head.with_voxels(reference.at(apply_affine(matrix, head.points())))
            for matrix in (np.eye(4), rigid)
        )
        writer.step("coregistration", "Coregistration: mean image", by_header, moved)
        target = Image.of(template())
        warped = head.at(result.anatomy.warp.to_moving(target.points()))
        warped *= _with_margin(target.with_voxels(tissue_maps()[3] > 0.5))  # and without the face
        writer.image("t1", f"{SPACE}_desc-preproc_T1w", target.with_voxels(warped))
    before = grid.with_voxels(reference.at(grid.points()))
    writer.space = "mni"
    writer.step("normalisation", "Normalisation: mean image", before, after)

    brain = result.brain.at(points) > 0.5
    wanted = _with_margin(grid.with_voxels(brain | template_brain(brain.shape, grid.affine)))
    still = np.tile(np.eye(4), (len(native.volumes), 1, 1))
    matrices = still if native.matrices is None else native.matrices
    volumes, covered = resample(
        native.volumes, reference.affine, matrices, points, wanted, progress.part(0.85, 1)
    )
    return MniRun(volumes, grid.with_voxels(covered), brain & covered, result.problem)


def _with_margin(mask: Image) -> Mask:
    return np.asarray(ndimage.distance_transform_edt(~mask.voxels, mask.voxel_mm) <= MARGIN_MM)


def _read_t1(request: Request, writer: Writer) -> Image | None:
    if request.t1 is None:
        return None
    try:
        t1 = read_scan(request.t1)
    except InputError as error:
        reason = str(error)
    else:
        if t1.volume_count == 1 and t1.sides_known:
            return Image.of(t1)
        fault = "is a series" if t1.sides_known else "does not record which side is left"
        reason = f"{t1.name} {fault}."
    writer.findings.append(warning("t1_not_used", f"The T1 was not used: {reason}"))
    return None


def _smooth(
    request: Request, native: NativeRun, mni: MniRun, writer: Writer, progress: Progress
) -> bool:
    """Whether the run has changed."""
    fwhm = request.settings.smoothing_mm
    if fwhm and native.smoothed:
        message = "The run was smoothed already, so that was not repeated."
        writer.findings.append(info("already_smoothed", message))
    elif fwhm:
        before = mni.covered.with_voxels(mni.volumes[0].copy())
        smooth(mni.volumes, mni.covered, fwhm, progress)
        title = f"Smoothing by {fwhm:g} mm: volume 1"
        writer.step("smoothing", title, before, before.with_voxels(mni.volumes[0]))
    if request.settings.unit_range:
        scale_to_unit_range(mni.volumes)
    return request.settings.unit_range or bool(fwhm and not native.smoothed)


def _denoise(mni: MniRun, writer: Writer, progress: Progress) -> list[float]:
    before = mni.covered.with_voxels(mni.volumes[0].copy())
    psnr = denoise(mni.volumes, mni.covered.voxels, progress)
    writer.step("qmft", "QMFT denoising: volume 1", before, before.with_voxels(mni.volumes[0]))
    message = f"QMFT denoising, a reconstruction, has a mean PSNR of {np.mean(psnr):.1f} dB."
    writer.findings.append(info("qmft", message))
    return psnr


def _sidecar(request: Request, native: NativeRun, mni: MniRun) -> dict[str, object]:
    fields = {
        "RepetitionTime": request.first.tr,
        "TaskName": request.first.metadata.get("TaskName"),
        "NumberOfVolumesDiscardedByUser": request.history.discarded_volumes + native.dropped,
        "SliceTimingCorrected": native.slice_timed,
        "SkullStripped": False,
        PROBLEM_FIELD: mni.problem or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
