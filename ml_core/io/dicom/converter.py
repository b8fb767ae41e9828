"""Converts one series with dcm2niix, in a private folder where nothing names the patient."""

import locale
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import pydicom

from ml_core.findings import (
    BoldscopeError,
    Finding,
    InputError,
    MachineError,
    Topic,
    error,
    info,
    warning,
)
from ml_core.io.dicom.folders import find_series
from ml_core.io.dicom.headers import identifiers
from ml_core.io.dicom.series import Series, missing_images
from ml_core.io.dicom.studies import choose
from ml_core.io.filenames import choose_series
from ml_core.io.images.echoes import combined_echoes, is_run, one_echo
from ml_core.io.images.formats import open_image
from ml_core.io.images.modality import contrast_findings, modality_of, task_of
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import TimeStep, is_plausible_tr
from ml_core.io.layouts.bids import read_json
from ml_core.io.phenotypes import recorded_age
from ml_core.processes import start_program
from ml_core.progress import Progress
from ml_core.scratch import scratch_folder
from ml_core.values import Modality

_POLL_SECONDS = 0.05
_CLOCK_ERROR = 0.02
_STEM = "series"
# `-g i` ignores the user's defaults file; `-ba y` and `-c ""` keep the patient out of the output.
_OPTIONS = ("-g", "i", "-f", _STEM, "-ba", "y", "-c", "", "-s", "y")
_CANNOT_WRITE = (6, 7)  # exit codes
_SOME_VOLUMES_INCOMPLETE = 10
_PART = " / "
_ECHO_PART = re.compile(r" / e\d+$")
# The rest of dcm2niix's sidecar is dropped, because it names the hospital and holds free text.
_KEPT = frozenset(
    (
        "RepetitionTime", "SliceTiming", "SliceEncodingDirection", "PhaseEncodingDirection",
        "EchoTime", "FlipAngle", "MagneticFieldStrength", "Manufacturer", "ManufacturersModelName",
        "MRAcquisitionType", "MultibandAccelerationFactor", "ImageType", "TotalReadoutTime",
        "EffectiveEchoSpacing", "EstimatedTotalReadoutTime", "EstimatedEffectiveEchoSpacing",
        "EchoTime1", "EchoTime2", "Units",
    )
)  # fmt: skip

_COMPLAINT = re.compile(r"^(?:Error: ?|Warning: ?|(?=Unable to ))(.+?)[\s.]*$", re.MULTILINE)
_FILE_NAME = re.compile(r"[:,]?\s*'?(?:\./|(?:[A-Za-z]:)?[/\\]\S+[/\\]).*")
_TWO_TRS = re.compile(r"Discrepancy between reported \((\S+)s\) and estimated \((\S+)s\)")
_INCOMPLETE = re.compile(
    r"missing images|Missing DICOMs|may be missing|Check sorted order|between volumes varies",
    re.IGNORECASE,
)
_UNEVEN_SLICES = re.compile(r"Interslice distance varies|slices not equidistant")
_UNORIENTED = re.compile(
    r"Unable to determine (?:spatial orientation|slice direction)|Bogus spatial matrix|"
    r"Mosaic inferred without CSA|defy DICOM convention|2D images are not mirrored"
)
_HARMLESS = re.compile(
    r"order is not spatial|Saving as 32-bit|Unable to (?:append|estimate BIDS)|DTI|bvec|M0Type|"
    r"Philips fieldmaps|Assuming icon|sliced? ?tim",  # slice times are checked as they are read
    re.IGNORECASE,
)
_HEEDED = (_TWO_TRS, _INCOMPLETE, _UNEVEN_SLICES, _UNORIENTED, _HARMLESS)


@contextmanager
def converted_dicom(path: Path, wanted: str | None, progress: Progress) -> Iterator[ImageSource]:
    """Convert one series of a folder, or the series that one file belongs to."""
    found = find_series(path, progress.part(0, 0.5))
    names_part = wanted and _PART in wanted and all(each.label != wanted for each in found)
    series = choose(path, found, wanted.rpartition(_PART)[0] if wanted and names_part else wanted)
    with ExitStack() as stack:
        progress(0.5, "Converting DICOM")
        parts = stack.enter_context(converted_series(path, series, progress))
        part = wanted if names_part and len(parts) > 1 else None
        name = choose_series(path, list(parts), part)
        echoes = [parts[name]]
        try:
            for echo in series.later_echoes:
                later = stack.enter_context(converted_series(path, echo, progress))
                echoes.append(next(iter(later.values())))
        except InputError as cause:
            yield one_echo(parts[name], str(cause))
        else:
            yield combined_echoes(echoes, parts[name])


@contextmanager
def converted_series(
    path: Path, series: Series, progress: Progress
) -> Iterator[dict[str, ImageSource]]:
    """Convert one series of `path`, and yield its images by name."""
    with scratch_folder() as output:
        status, log = _convert(series, output, progress)
        # It writes the sidecar only for an image that it could put together.
        files = [f for f in sorted(output.glob("*.nii")) if f.with_suffix(".json").exists()]
        if status not in (0, _SOME_VOLUMES_INCOMPLETE) or not files or series.damage:
            raise _failure(path, series, status, log, output)
        # One enhanced file may hold several echoes, or magnitude and phase.
        parts = {}
        for file in files:
            try:
                source = open_image(file)
            except InputError as cause:
                raise InputError(f"{path} was converted, but {cause}") from cause
            name = f"{series.label}{_PART}{_part_name(file)}" if files[1:] else series.label
            source = _with_tr(_described(replace(source, name=name), series, file), series, log)
            is_partial = status == _SOME_VOLUMES_INCOMPLETE
            parts[name] = _apply_dcm2niix_warnings(source, series, log, is_partial)
        echoes = [name for name in parts if _ECHO_PART.search(name) and is_run(parts[name])]
        if len(echoes) > 1:
            run = combined_echoes([parts[name] for name in echoes], parts[echoes[0]])
            if run.echoes:
                others = {name: part for name, part in parts.items() if name not in echoes}
                parts = {
                    f"{series.label}{_PART}magnitude": replace(run, name=series.label),
                    **others,
                }
        yield parts


def _part_name(file: Path) -> str:
    return file.stem.removeprefix(_STEM).lstrip("_") or "magnitude"


def _convert(series: Series, output: Path, progress: Progress) -> tuple[int, str]:
    """Convert exactly this series' files, and return the exit code and what was printed."""
    import dcm2niix

    # Working inside the folder keeps its name from dcm2niix, which mangles long ones and accents.
    shared = os.path.commonprefix([file.location for file in series.files])  # noqa: RUF071
    folder = shared[: shared.rfind(os.sep) + 1]
    copies = _harmonised_copies(series, output / "copies")
    names = "".join(
        f"{copies.get(file.location) or './' + file.location.removeprefix(folder)}\n"
        for file in series.files
    )
    listing = output / "files.txt"
    with _listed(names.encode(locale.getencoding(), "surrogateescape"), listing) as stdin:
        try:
            process = start_program(
                [dcm2niix.bin, *_OPTIONS, "-o", str(output), str(listing)],
                cwd=folder,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as cause:
            raise MachineError(f"dcm2niix could not be started: {cause.strerror}.") from cause
        with process:
            try:
                _ = series.paths, series.clock_tr  # cached while dcm2niix works
                log = _output_of(process, progress)
            finally:
                process.kill()
    return process.returncode, log


def _harmonised_copies(series: Series, folder: Path) -> dict[str, Path]:
    """Copy the files whose study date or series UID differs, which dcm2niix would not stack."""
    usual = series.header.file("", 0)
    tags = {key: series.header.text(key) for key in ("StudyDate", "StudyTime", "SeriesInstanceUID")}
    copies: dict[str, Path] = {}
    for file in series.files if not series.damage else ():
        if file.study_time != usual.study_time or file.series_uid != usual.series_uid:
            image = pydicom.dcmread(file.location, force=True)
            del image[0x00100000:0x00110000]  # the patient
            with pydicom.config.disable_value_validation():
                for key, value in tags.items():
                    setattr(image, key, value)
            copies[file.location] = folder / f"{len(copies)}.dcm"
            try:
                folder.mkdir(exist_ok=True)
                image.save_as(copies[file.location])
            except OSError as cause:
                raise MachineError(f"{folder} could not be written: {cause.strerror}.") from cause
    return copies


@contextmanager
def _listed(names: bytes, listing: Path) -> Iterator[IO[bytes]]:
    """Write the list of files. On Linux it has no name on disk, as it may name the patient."""
    with tempfile.TemporaryFile() as nameless:
        if sys.platform == "linux":
            nameless.write(names)
            nameless.flush()
            listing.symlink_to("/dev/stdin")
        else:
            listing.write_bytes(names)
        yield nameless
    listing.unlink()


def _output_of(process: subprocess.Popen[bytes], progress: Progress) -> str:
    while True:
        progress.check()
        try:
            return process.communicate(timeout=_POLL_SECONDS)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            continue


def _complaints(log: str, series: Series) -> list[str]:
    """Return dcm2niix's errors and warnings, without file names or the patient's."""
    secret = "|".join(map(re.escape, identifiers(series.header))) or "$^"
    lines = (_FILE_NAME.sub("", line) for line in _COMPLAINT.findall(log))
    return list(dict.fromkeys(re.sub(secret, "…", line, flags=re.IGNORECASE) for line in lines))


def _failure(path: Path, series: Series, status: int, log: str, output: Path) -> BoldscopeError:
    failed = f"DICOM series {series.number} of {path} could not be converted"
    is_full = "disk full" in log or shutil.disk_usage(output).free < series.size
    if status in _CANNOT_WRITE or is_full:
        return MachineError(f"{failed}: there is no room to write in {output.parent}.")
    said = [line for line in _complaints(log, series) if not _HARMLESS.search(line)]
    causes = [series.damage, "some of its files are missing" if _INCOMPLETE.search(log) else ""]
    causes.append(f"dcm2niix says “{said[0]}”" if said else f"dcm2niix ended with code {status}")
    kind = MachineError if status < 0 and not series.damage else InputError  # it was killed
    return kind(f"{failed}: {'; '.join(filter(None, causes))}.")


def _described(source: ImageSource, series: Series, file: Path) -> ImageSource:
    header, written = series.header, read_json(file.with_suffix(".json"))
    tags = series.description
    kinds = [*header.description["ImageType"], *re.findall(r"\w+", str(written.get("ImageType")))]
    described = tags | written | {"ImageType": list(dict.fromkeys(kinds))}
    modality = modality_of("", described, source.volume_count)
    contrast = contrast_findings("", described, modality, source.volume_count)
    age, _ = recorded_age(header.text("PatientAge"), header.identity)
    metadata = {key: value for key, value in described.items() if key in _KEPT}
    task = task_of(described) if source.volume_count > 1 else None
    added = {"PatientAge": age, "PatientSex": header.text("PatientSex"), "TaskName": task}
    return replace(
        source,
        metadata=metadata | {key: value for key, value in added.items() if value},
        modality=Modality.DIFFUSION if file.with_suffix(".bval").exists() else modality,
        identity=header.identity,
        dicom_study=header.study,
        dicom_instances=tuple(file.sop for echo in series.echoes for file in echo.files),
        files=series.paths,
    ).with_findings(info("dicom_converted", f"Converted DICOM series {series.number}."), *contrast)


def _with_tr(source: ImageSource, series: Series, log: str) -> ImageSource:
    """Prefer an even acquisition clock to RepetitionTime, and RepetitionTime to an uneven one."""
    two = _TWO_TRS.search(log)
    recorded = round(float(two[1]), 4) if two else source.time_step.value
    # In a 3D sequence RepetitionTime is one shot's, so dcm2niix's estimate stands.
    if source.volume_count == 1 or source.metadata.get("MRAcquisitionType") == "3D":
        return source
    clock = series.clock_tr
    # A volume may be followed by a pause, but cannot be quicker than its RepetitionTime.
    if clock and is_plausible_tr(clock) and (two or 0 < recorded < clock):
        if not two and math.isclose(clock, recorded, rel_tol=_CLOCK_ERROR):
            return source
        tr, code = clock, "tr_from_clock"
        message = (
            f"The volumes were acquired evenly {clock:g} s apart, which is used as the TR, "
            f"although the DICOM RepetitionTime is {recorded:.4g} s."
        )
    elif two:
        tr, code = recorded, "tr_from_dicom"
        message = (
            f"The DICOM RepetitionTime of {recorded:g} s is used, although the acquisition "
            f"clock suggests {float(two[2]):.3g} s."
        )
    else:
        return source
    metadata = {**source.metadata, "RepetitionTime": tr}
    source = replace(source, metadata=metadata, time_step=TimeStep(tr, "sec"))
    return source.with_findings(warning(code, message, Topic.RUN))


def _apply_dcm2niix_warnings(
    source: ImageSource, series: Series, log: str, is_partial: bool
) -> ImageSource:
    """Add the findings that follow from dcm2niix's warnings and the files' numbering."""
    topic = Topic.RUN if source.volume_count > 1 else Topic.ANATOMY
    findings: list[Finding] = missing_images(series, source.volume_count)
    if _UNEVEN_SLICES.search(log) and not series.missing_slices:
        message = "The slices are unevenly spaced, so DICOM files are missing: copy them again."
        findings.append(error("dicom_incomplete", message, topic))
    elif not findings and (is_partial or _INCOMPLETE.search(log)):
        message = "Slices or volumes are unevenly timed or numbered: DICOM files may be missing."
        findings.append(warning("dicom_incomplete", message, topic))
    if series.strays:
        message = (
            f"{series.strays} of the folder's DICOM files cannot be read, and may belong to this "
            "series or to one that is not listed."
        )
        findings.append(warning("dicom_damaged", message, topic))
    if _UNORIENTED.search(log):
        source = replace(source, sides_known=False)
        message = "The DICOM does not say how its slices lie, so the picture may be turned too."
        findings.append(warning("dicom_unoriented", message, topic))
    findings += [
        warning("dicom_warning", f"dcm2niix warns: “{line}”.")
        for line in _complaints(log, series)
        if not any(pattern.search(line) for pattern in _HEEDED)
    ]
    if len({file.study_time for file in series.files}) > 1:
        message = "The files of the series give different study dates: the most usual one is used."
        findings.append(info("dicom_dates_differ", message))
    return source.with_findings(*findings)
