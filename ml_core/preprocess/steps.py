"""The order of the steps, and the files that each leaves."""

import platform
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version

import numpy as np

import ml_core
from ml_core.arrays import Array, Floats, Mask
from ml_core.findings import Topic, error, info, warning
from ml_core.preprocess.child import Child
from ml_core.preprocess.confounds import COMPONENTS, Signals, confound_columns
from ml_core.preprocess.distortion.correction import (
    Correction,
    correct_and_normalise,
    with_correction,
)
from ml_core.preprocess.echoes import with_echoes
from ml_core.preprocess.images import Image, dilate, downsample_scan
from ml_core.preprocess.native import (
    NativeRun,
    measure_motion,
    select_volumes,
    with_motion,
    with_slice_timing,
)
from ml_core.preprocess.normalisation import Normalisation, place_ahead
from ml_core.preprocess.parallel import map_volumes
from ml_core.preprocess.qmft import denoising_weight, minimise_total_variation, psnr
from ml_core.preprocess.registration_check import Fit
from ml_core.preprocess.registration_files import write_registration
from ml_core.preprocess.request import FORMAT_VERSION, Request
from ml_core.preprocess.resampling import Resampler, Storage, mni_grid
from ml_core.preprocess.smoothing import is_smoothed, smoother
from ml_core.preprocess.target import SPACE
from ml_core.preprocess.writer import Writer
from ml_core.progress import Progress
from ml_core.quality.masks import template_brain
from ml_core.quality.registration import PROBLEM_FIELD, registration_fields
from ml_core.quality.run import Unwarping
from ml_core.signals.nuisance import SLOWEST_PERIOD_S
from ml_core.values import Scan

MARGIN_MM = 6  # kept around the brain, so that a misfit stays in sight
T1_MM = 2.0
MIRRORED = "The run matched its T1 only as a mirror image, so left and right may be exchanged."
LIBRARIES = ("picsl_greedy", "niimath", "nibabel", "numpy", "scipy")
_BIDS_TEMPLATE = re.compile(r"MNI152(Lin|NLin(6|2009[abc])(Sym|Asym))")


@dataclass(frozen=True, eq=False)
class MniRun:
    scan: Scan  # its grid, length, type and scale
    stored: Callable[[int], Array]  # a volume, which is computed when it is asked for
    covered: Mask  # the voxels that hold values
    brain: Mask
    mean: Floats
    space: str  # its BIDS label
    problem: str
    t2star: Floats | None = None

    def volume(self, index: int) -> Floats:
        return np.nan_to_num(self.scan.scaled(self.stored(index)), copy=False)


def run_steps(
    request: Request, storage: Storage, child: Child, writer: Writer, progress: Progress
) -> None:
    """Write every derivative, and then their record."""
    settings = request.settings
    share = 0.5 if settings.qmft else 0.95
    main = progress.part(0, share)
    writer.methods.append(f"The run was preprocessed with boldscope {ml_core.__version__}.")
    main(0, "Looking for bad volumes")
    t1 = downsample_scan(request.t1, T1_MM) if request.t1 else None
    with child:
        if t1:
            child.warm_up(place_ahead, t1)
        native = select_volumes(request, writer, main)
        native, found, correction = _registered(
            request, native, t1, child, writer, main.part(0.05, 0.7)
        )
    native = with_slice_timing(request, native, writer)
    with ThreadPoolExecutor(1, "boldscope-transforms") as pool:
        grid = mni_grid(settings.grid)
        writing = found and pool.submit(write_registration, native, found, grid, writer)
        mni = _in_mni(request, native, found, storage, writer)
        sidecar = _sidecar(request, native, mni, writer) | _registration_facts(request, found, mni)
        signals = _write_run(native, mni, sidecar, writer, main.part(0.72, 0.98))
        main(0.98, "Computing the confounds")
        _write_confounds(native, signals, writer)
        if writing:
            writing.result()
    ratios = _write_copies(request, native, mni, sidecar, writer, progress.part(share, 1))
    writer.text("methods", writer.names.of_run("log", "methods.md"), " ".join(writer.methods))
    versions = {"boldscope": ml_core.__version__, "python": platform.python_version()}
    writer.record(
        {
            "format_version": FORMAT_VERSION,
            "key": request.key,
            "settings": asdict(settings),
            "versions": versions | {name: version(name) for name in LIBRARIES},
            "dropped_volumes": native.dropped,
            "dropped_at_end": native.dropped_at_end,
            "registration_problem": mni.problem,
            "fit": asdict(found.fit if found else Fit()),
            "psnr_db": ratios,
            "unwarping": correction.summary and asdict(correction.summary),
        }
    )


def _registered(
    request: Request,
    native: NativeRun,
    t1: Image | None,
    child: Child,
    writer: Writer,
    progress: Progress,
) -> tuple[NativeRun, Normalisation | None, Correction]:
    """Find the run's motion, its distortion, and its way to MNI space."""
    if has_echoes := native.scan.echoes is not None:
        native, motion = with_echoes(native, writer, progress.part(0, 0.3))
        progress = progress.part(0.3, 1)
    # Registration needs only the reference, and takes one core, so motion is measured meanwhile.
    with ThreadPoolExecutor(1, "boldscope-motion") as pool:
        moving = None if has_echoes else pool.submit(measure_motion, native, progress.quiet)
        found, correction = _normalise(request, native, t1, child, progress)
        progress(1, "Estimating head motion")
        native = with_motion(native, moving.result() if moving else motion, writer)
    return with_correction(native, correction, request.fieldmap, writer), found, correction


def _normalise(
    request: Request, native: NativeRun, t1: Image | None, child: Child, progress: Progress
) -> tuple[Normalisation | None, Correction]:
    if native.space == "mni":
        unused = Unwarping("the run is in MNI space already.") if request.fieldmap else None
        return None, Correction(None, unused)
    progress(0, "Extracting the brain")
    images = native.reference, t1, request.fieldmap
    return child.run(correct_and_normalise, *images, progress=progress)


def _in_mni(
    request: Request,
    native: NativeRun,
    found: Normalisation | None,
    storage: Storage,
    writer: Writer,
) -> MniRun:
    if found is None:
        mni = _left_in_place(request, native, storage, writer)
    else:
        mni = _normalised(request, native, found, storage, writer)
    if mni.problem:
        writer.findings.append(error("registration_failed", mni.problem, Topic.RUN))
    return mni


def _left_in_place(request: Request, native: NativeRun, storage: Storage, writer: Writer) -> MniRun:
    message = "The run is in MNI space already, so it was not normalised again, and keeps its grid."
    writer.findings.append(info("already_normalised", message))
    writer.methods.append("The run had been normalised by another program, and kept its grid.")
    grid, problem = native.reference, str(request.scan.metadata.get(PROBLEM_FIELD, ""))
    covered = grid.voxels != 0
    as_given = MniRun(
        scan=native.scan,
        stored=lambda index: native.scan.stored[..., index],
        covered=covered,
        brain=native.brain.mask & covered,
        mean=grid.voxels,
        space=request.history.template,
        problem=problem,
        t2star=native.t2star.voxels * native.brain.mask if native.t2star else None,
    )
    if native.matrices is None:
        return as_given
    moved = _resampled(native, grid, grid.points(), covered, as_given.brain, storage)
    return replace(moved, space=as_given.space, problem=problem)


def _normalised(
    request: Request, native: NativeRun, found: Normalisation, storage: Storage, writer: Writer
) -> MniRun:
    grid, distortion = mni_grid(request.settings.grid), native.distortion
    points = found.warp.to_moving(grid.points())
    acquired = points if distortion is None else distortion.displaced(points)
    _describe_normalisation(found, grid, writer)

    brain, gain = found.brain.at(points) > 0.5, None
    if distortion is not None:
        shifts = grid.with_voxels(distortion.millimetres().at(points) * brain)
        name = writer.func(f"space-{SPACE}_desc-displacement_fieldmap.nii.gz")
        writer.image("displacement", name, shifts, {"Units": "mm"})
        # No voxel may become brighter than the brightest, which the storage was chosen for.
        most = native.reference.voxels.max() / np.maximum(native.reference.at(acquired), 1e-20)
        gain = np.minimum(distortion.stretch(points), most)
    near = dilate(grid.with_voxels(brain | template_brain(brain.shape, grid.affine)), MARGIN_MM)
    mni = _resampled(native, grid, acquired, near, brain, storage, gain)
    return replace(mni, problem=found.problem)


def _resampled(
    native: NativeRun,
    grid: Image,
    points: Floats,
    wanted: Mask,
    brain: Mask,
    storage: Storage,
    gain: Floats | None = None,
) -> MniRun:
    count = native.scan.volume_count
    matrices = np.tile(np.eye(4), (count, 1, 1)) if native.matrices is None else native.matrices
    resampler = Resampler(native.reference, matrices, points, wanted, storage, gain)
    brain = brain & resampler.covered
    return MniRun(
        scan=storage.blank(grid, count, native.scan.tr),
        stored=lambda index: resampler.stored(native.volume(index), index),
        covered=resampler.covered,
        brain=brain,
        mean=native.reference.at(points) * resampler.covered * (1 if gain is None else gain),
        space=SPACE,
        problem="",
        t2star=native.t2star.at(points) * brain if native.t2star else None,
    )


def _describe_normalisation(found: Normalisation, grid: Image, writer: Writer) -> None:
    if found.t1_problem:
        writer.findings.append(warning("t1_not_used", f"The T1 was not used. {found.t1_problem}"))
    if found.t1_warp is None:
        message = "The run was normalised straight to the MNI template."
        route = "The mean image was registered by mutual information"
    else:
        message = "The run was coregistered to the T1, and normalised through it."
        route = (
            "The mean image was rigidly coregistered to the T1-weighted image by the "
            "correlation of the two after a spatial band-pass, and that image was registered by "
            "local correlation"
        )
    if not found.problem:
        writer.findings.append(info("normalised", message))
    writer.methods.append(
        f"{route} to the ICBM 2009a symmetric template ({SPACE}), with an affine and a "
        f"diffeomorphic transform (Greedy {version('picsl_greedy')}), after N4 bias field "
        f"correction (niimath {version('niimath')}). All spatial transforms were applied in one "
        f"trilinear interpolation, to voxels of {grid.voxel_mm[0]:g} mm. {found.problem}".strip()
    )


def _sidecar(request: Request, native: NativeRun, mni: MniRun, writer: Writer) -> dict[str, object]:
    tr, is_ours = native.scan.tr, native.slice_timed and not request.history.slice_timed
    fields = {
        "RepetitionTime": tr,
        "TaskName": writer.names.task,
        "NumberOfVolumesDiscardedByUser": request.history.discarded_volumes + native.dropped,
        "SliceTimingCorrected": native.slice_timed,
        "StartTime": tr * request.settings.slice_reference if tr and is_ours else None,
        "SkullStripped": False,
        **_spatial_reference(mni),
        PROBLEM_FIELD: mni.problem or None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _registration_facts(
    request: Request, found: Normalisation | None, mni: MniRun
) -> dict[str, object]:
    """Return the sidecar's fields on how the registration went, unless it failed."""
    if found is None or mni.problem:
        return {}
    fit, fields = found.fit, {}
    if fit.template_offset is not None:
        fields = registration_fields(fit.template_offset, mni.stored(0), mni.scan.affine)
    if fit.mirrors_t1 and not request.sides_confirmed:
        fields[PROBLEM_FIELD] = MIRRORED  # so that the run is not trusted by itself, either
    return fields


def _spatial_reference(mni: MniRun) -> dict[str, object]:
    """Return the field that BIDS asks for where a space is not one of its own templates."""
    return {} if _BIDS_TEMPLATE.fullmatch(mni.space) else {"SpatialReference": "orig"}


def _write_run(
    native: NativeRun, mni: MniRun, sidecar: dict[str, object], writer: Writer, progress: Progress
) -> Signals:
    scan, space = mni.scan, f"space-{mni.space}"
    signals = Signals(scan, mni.brain, mni.covered)
    stored = signals.gathering(map_volumes(mni.stored, scan.volume_count, progress, "Resampling"))
    writer.run("bold", writer.func(f"{space}_desc-preproc_bold.nii.gz"), scan, stored, sidecar)
    name, about = writer.func(f"{space}_desc-brain_mask.nii.gz"), _spatial_reference(mni)
    writer.image("mask", name, Image(mni.brain, scan.affine), {"Type": "Brain", **about})
    writer.image("boldref", writer.func(f"{space}_boldref.nii.gz"), Image(mni.mean, scan.affine))
    if mni.t2star is not None:
        name, t2star = writer.func(f"{space}_T2starmap.nii.gz"), Image(mni.t2star, scan.affine)
        writer.image("t2star", name, t2star, {"Units": "s"})
    name = writer.func("desc-hmc_boldref.nii.gz")
    writer.image("native_boldref", name, native.defaced(native.reference.voxels))
    if native.matrices is not None:
        name = writer.func("from-orig_to-boldref_mode-image_desc-hmc_xfm.txt")
        writer.matrices("orig_to_boldref", name, native.matrices)
    return signals


def _write_confounds(native: NativeRun, signals: Signals, writer: Writer) -> None:
    flagged, unsteady = native.flagged, native.artefacts.non_steady_state
    columns = confound_columns(signals, native.movement, flagged, unsteady)
    values = {column.name: column.values for column in columns}
    sidecar = {column.name: column.sidecar for column in columns}
    writer.table("confounds", writer.func("desc-confounds_timeseries.tsv"), values, sidecar)
    kinds = {
        "trans_x": "six motion parameters",
        "framewise_displacement": "framewise displacement",
        "dvars": "DVARS",
        "global_signal": "the global signal",
        "csf": "mean signals of the template's white matter and ventricles",
        "a_comp_cor_00": f"{COMPONENTS} aCompCor components of those tissues",
        "cosine00": f"a cosine basis for a high-pass filter at {SLOWEST_PERIOD_S} s",
    }
    writer.methods.append(
        f"Confounds were computed but not removed: "
        f"{'; '.join(kind for name, kind in kinds.items() if name in values)}. "
        f"Of {len(flagged)} volumes, {flagged.sum()} were marked for motion or artefacts."
    )


def _write_copies(
    request: Request,
    native: NativeRun,
    mni: MniRun,
    sidecar: dict[str, object],
    writer: Writer,
    progress: Progress,
) -> list[float]:
    """Write the smoothed and the denoised run, if asked for, and return each volume's PSNR."""
    settings, count = request.settings, mni.scan.volume_count
    grid = Image(mni.covered, mni.scan.affine)
    like = Storage().blank(grid, count, mni.scan.tr)
    volume = _smoothed(request, native, mni, writer, progress.part(0, 0.05))
    if volume is not None:
        name = writer.func(f"space-{mni.space}_desc-smoothed_bold.nii.gz")
        volumes = map_volumes(volume, count, progress.part(0.05, 0.15), "Smoothing")
        writer.run("smoothed", name, like, volumes, sidecar)
    if not settings.qmft:
        return []
    source = volume or mni.volume
    weight = denoising_weight(source, count, mni.covered)
    ratios: list[float] = []

    def denoise(index: int) -> tuple[Floats, Floats]:
        return (before := source(index)), minimise_total_variation(before, mni.covered, weight)

    def denoised() -> Iterator[Floats]:
        for before, after in map_volumes(
            denoise, count, progress.part(0.15, 1), "Denoising (QMFT)"
        ):
            if not ratios:
                images = map(grid.with_voxels, (before, after))
                writer.step("qmft", "QMFT denoising: volume 1", "mni", *images)
            ratios.append(psnr(before[mni.covered], after[mni.covered]))
            yield after

    name = writer.func(f"space-{mni.space}_desc-qmft_bold.nii.gz")
    writer.run("denoised", name, like, denoised(), sidecar)
    message = f"QMFT denoising, a reconstruction, has a mean PSNR of {np.mean(ratios):.1f} dB."
    writer.findings.append(info("qmft", message))
    writer.methods.append("A further copy was denoised by minimising its total variation.")
    return ratios


def _smoothed(
    request: Request, native: NativeRun, mni: MniRun, writer: Writer, progress: Progress
) -> Callable[[int], Floats] | None:
    """Return a reader of the smoothed run's volumes, or None if that would be the same run."""
    fwhm, grid = request.settings.smoothing_mm, Image(mni.covered, mni.scan.affine)
    first = Image(np.nan_to_num(native.scan.volume(0)), native.scan.affine)
    if fwhm and (
        request.history.smoothed
        or (native.brain.has_baseline and is_smoothed(first, native.brain.mask))
    ):
        message = "The run was smoothed already, so that was not repeated."
        writer.findings.append(info("already_smoothed", message))
        fwhm = 0
    smooth = smoother(grid, fwhm) if fwhm else np.asarray

    def volume(index: int) -> Floats:
        return smooth(mni.volume(index))

    if fwhm:
        images = map(grid.with_voxels, (mni.volume(0), volume(0)))
        writer.step("smoothing", f"Smoothing by {fwhm:g} mm: volume 1", "mni", *images)
        writer.methods.append(f"A copy was smoothed by a Gaussian kernel of {fwhm:g} mm FWHM.")
    if not request.settings.unit_range:
        return volume if fwhm else None
    volumes = map_volumes(volume, mni.scan.volume_count, progress, "Scaling")
    ends = np.array([(each.min(), each.max()) for each in volumes])
    low, span = ends.min(), np.ptp(ends) or 1
    writer.methods.append("That copy was scaled to between 0 and 1.")
    return lambda index: (volume(index) - low) / span
