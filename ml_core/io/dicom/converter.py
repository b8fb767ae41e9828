"""Converts one series with dcm2niix, in a private folder where nothing names the patient."""

import locale
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from ml_core.findings import Finding, InputError, MachineError, Topic, error, info, warning
from ml_core.io.dicom.headers import identifiers
from ml_core.io.dicom.series import Series, choose, find_series, missing_volumes
from ml_core.io.filenames import choose_series
from ml_core.io.images.formats import open_image
from ml_core.io.images.modality import modality_of
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import TimeStep
from ml_core.io.layouts.bids import read_json
from ml_core.io.phenotypes import recorded_age
from ml_core.progress import Progress
from ml_core.scratch import scratch_folder
from ml_core.values import Modality

_POLL_SECONDS = 0.05
_STEM = "series"
# `-g i` ignores the user's defaults file; `-ba y` and `-c ""` keep the patient out of the output.
_OPTIONS = ("-g", "i", "-f", _STEM, "-ba", "y", "-c", "", "-s", "y")
_CANNOT_WRITE = (6, 7)  # exit codes
_SOME_VOLUMES_INCOMPLETE = 10
_PART = " / "
# The rest of dcm2niix's sidecar is dropped, because it names the hospital and holds free text.
_KEPT = frozenset(
    (
        "RepetitionTime", "SliceTiming", "SliceEncodingDirection", "PhaseEncodingDirection",
        "EchoTime", "FlipAngle", "MagneticFieldStrength", "Manufacturer", "ManufacturersModelName",
        "MRAcquisitionType", "MultibandAccelerationFactor", "ImageType",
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
    """One series of a folder, or the series that one file belongs to."""
    found = find_series(path, progress.part(0, 0.5))
    names_part = wanted and _PART in wanted and all(each.label != wanted for each in found)
    series = choose(path, found, wanted.rpartition(_PART)[0] if wanted and names_part else wanted)
    with scratch_folder() as output:
        progress(0.5, "Converting DICOM")
        status, log = _convert(series, output, progress)
        # It writes the sidecar only for an image that it could put together.
        files = [f for f in sorted(output.glob("*.nii")) if f.with_suffix(".json").exists()]
        if status not in (0, _SOME_VOLUMES_INCOMPLETE) or not files or series.damage:
            raise _failure(path, series, status, log, output)
        # One enhanced file may hold several echoes, or magnitude and phase.
        parts = {f"{series.label}{_PART}{_part_name(file)}": file for file in files}
        part = choose_series(path, list(parts), wanted if names_part else None)
        try:
            source = open_image(parts[part])
        except InputError as cause:
            raise InputError(f"{path} was converted, but {cause}") from cause
        source = replace(source, name=part if len(parts) > 1 else series.label)
        source = _described(source, series, parts[part])
        yield _heeding(source, series, log, status == _SOME_VOLUMES_INCOMPLETE)


def _part_name(file: Path) -> str:
    return file.stem.removeprefix(_STEM).lstrip("_") or "magnitude"


def _convert(series: Series, output: Path, progress: Progress) -> tuple[int, str]:
    """Convert exactly this series' files, and return the exit code and what was printed."""
    import dcm2niix

    # Working inside the folder keeps its name from dcm2niix, which mangles long ones and accents.
    folder = Path(os.path.commonpath([file.path.parent for file in series.files]))
    names = "".join(f"./{file.path.relative_to(folder).as_posix()}\n" for file in series.files)
    listing = output / "files.txt"
    with _listed(names.encode(locale.getencoding(), "surrogateescape"), listing) as stdin:
        try:
            process = subprocess.Popen(
                [dcm2niix.bin, *_OPTIONS, "-o", str(output), str(listing)],
                cwd=folder,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as cause:
            raise MachineError(f"dcm2niix could not be started: {cause.strerror}.") from cause
        with process:
            try:
                log = _output_of(process, progress)
            finally:
                process.kill()
    return process.returncode, log


@contextmanager
def _listed(names: bytes, listing: Path) -> Iterator[IO[bytes]]:
    """Scanners put the patient's name in file names, so on Linux the list has no name on disk."""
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
    """Its errors and warnings, without file names or the patient's."""
    secret = "|".join(map(re.escape, identifiers(series.header))) or "$^"
    lines = (_FILE_NAME.sub("", line) for line in _COMPLAINT.findall(log))
    return list(dict.fromkeys(re.sub(secret, "…", line, flags=re.IGNORECASE) for line in lines))


def _failure(path: Path, series: Series, status: int, log: str, output: Path) -> InputError:
    failed = f"DICOM series {series.number} of {path} could not be converted"
    needed = sum(file.size for file in series.files)
    if status in _CANNOT_WRITE or "disk full" in log or shutil.disk_usage(output).free < needed:
        return MachineError(f"{failed}: there is no room to write in {output.parent}.")
    said = [line for line in _complaints(log, series) if not _HARMLESS.search(line)]
    causes = [series.damage, "some of its files are missing" * bool(_INCOMPLETE.search(log))]
    causes.append(f"dcm2niix says “{said[0]}”" if said else f"dcm2niix ended with code {status}")
    kind = MachineError if status < 0 and not series.damage else InputError  # it was killed
    return kind(f"{failed}: {'; '.join(filter(None, causes))}.")


def _described(source: ImageSource, series: Series, file: Path) -> ImageSource:
    header, written = series.header, read_json(file.with_suffix(".json"))
    tags = series.description
    kinds = [*header.description["ImageType"], *re.findall(r"\w+", str(written.get("ImageType")))]
    described = tags | written | {"ImageType": list(dict.fromkeys(kinds))}
    modality = modality_of("", described, source.volume_count)
    age, _ = recorded_age(header.text("PatientAge"), header.identity)
    metadata = {key: value for key, value in described.items() if key in _KEPT}
    person = {"PatientAge": age, "PatientSex": header.text("PatientSex")}
    return replace(
        source,
        metadata=metadata | {key: value for key, value in person.items() if value},
        modality=Modality.DIFFUSION if file.with_suffix(".bval").exists() else modality,
        identity=header.identity,
        dicom_study=header.study,
    ).with_findings(info("dicom_converted", f"Converted DICOM series {series.number}."))


def _heeding(source: ImageSource, series: Series, log: str, is_partial: bool) -> ImageSource:
    """The source with what dcm2niix's warnings and the files' numbering mean for it."""
    topic = Topic.RUN if source.volume_count > 1 else Topic.ANATOMY
    findings: list[Finding] = missing_volumes(series, source.volume_count)
    if _UNEVEN_SLICES.search(log):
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
    # dcm2niix prefers an estimate from the acquisition clock, which jumps on some scanners. Only
    # in a 3D sequence is it right to: there RepetitionTime is one shot's, not the volume's.
    if (two := _TWO_TRS.search(log)) and source.metadata.get("MRAcquisitionType") != "3D":
        recorded = round(float(two[1]), 4)
        metadata = {**source.metadata, "RepetitionTime": recorded}
        source = replace(source, metadata=metadata, time_step=TimeStep(recorded, "sec"))
        message = (
            f"The DICOM RepetitionTime of {recorded:g} s is used, although the acquisition "
            f"clock suggests {float(two[2]):.3g} s."
        )
        findings.append(warning("tr_from_dicom", message))
    return source.with_findings(*findings)
