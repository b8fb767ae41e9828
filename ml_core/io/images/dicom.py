"""DICOM, converted by dcm2niix in a private folder that is removed straight afterwards."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ml_core.findings import InputError, info, warning
from ml_core.io.filenames import choose_series, natural_order
from ml_core.io.images.formats import open_image
from ml_core.io.images.source import ImageSource
from ml_core.io.images.timing import TimeStep
from ml_core.io.layouts.bids import read_json
from ml_core.progress import Progress

_POLL_SECONDS = 0.05
_ERROR = re.compile(r"^(?:Error: ?|Unable to )(.+)$", re.MULTILINE)


def run_dcm2niix(
    folder: Path, target: str, output: Path, options: list[str], progress: Progress
) -> str:
    """Run on `target` inside `folder`, and return what it printed."""
    import dcm2niix

    # `-g i` ignores the person's own defaults file. Working inside the folder keeps its name off
    # the command line, where dcm2niix mangles long names and, on Windows, accents.
    command = [dcm2niix.bin, "-g", "i", "-o", str(output), *options, f"./{target}"]
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise InputError(f"dcm2niix could not be started in {folder}: {error.strerror}.") from error
    with process:
        try:
            return _output_of(process, progress)
        finally:
            process.kill()


def _output_of(process: subprocess.Popen[bytes], progress: Progress) -> str:
    while True:
        progress.check()
        try:
            return process.communicate(timeout=_POLL_SECONDS)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            continue


def first_error(log: str) -> str:
    match = _ERROR.search(log)
    return match[0].removeprefix("Error:").strip(" .\r") if match else "it found no image"


_NAMING = ["-f", "%s_%d"]  # series number and description, and nothing about the patient
# The rest of dcm2niix's sidecar is dropped, because it names the patient and the hospital.
_KEPT = frozenset(
    (
        "RepetitionTime", "SliceTiming", "SliceEncodingDirection", "PhaseEncodingDirection",
        "EchoTime", "FlipAngle", "MagneticFieldStrength", "Manufacturer", "ManufacturersModelName",
        "MRAcquisitionType", "PatientAge", "PatientSex",
    )
)  # fmt: skip
_PART = " / "
_LISTED = re.compile(r"^\s+([\d.]+)\t.*[/\\]([^/\\\r\n]*)\r?\n (.*?)\r?$", re.MULTILINE)
_TWO_TRS = re.compile(r"Discrepancy between reported \((\S+)s\) and estimated \((\S+)s\)")
_INCOMPLETE = re.compile(
    r"Missing images|Missing DICOMs|may be missing|Check sorted order|"
    r"Seconds between volumes varies|Interslice distance varies"
)


@contextmanager
def converted_dicom(path: Path, wanted: str | None, progress: Progress) -> Iterator[ImageSource]:
    """One series of a folder, or the series that one file belongs to."""
    folder, target = (path, "") if path.is_dir() else (path.parent, path.name)
    target = "" if target.upper() == "DICOMDIR" else target  # a disc's index stands for the disc
    with tempfile.TemporaryDirectory(prefix="boldscope-dicom-") as scratch:
        output = Path(scratch)
        progress(0, "Looking for DICOM series")
        series = _list_series(folder, target, output, progress)
        label = choose_series(path, list(series), wanted and wanted.partition(_PART)[0])
        progress(0.4, "Converting DICOM")
        options = [*_NAMING, "-ba", "n", "-n", series[label], *(["-d", "0"] if target else [])]
        log = run_dcm2niix(folder, "", output, options, progress)
        # It writes the sidecar only for an image that it could put together.
        files = [
            file for file in sorted(output.glob("*.nii")) if file.with_suffix(".json").exists()
        ]
        parts = {f"{label}{_PART}{file.stem}": file for file in files}
        if not parts:
            cause = "some of its files are missing" if _INCOMPLETE.search(log) else first_error(log)
            raise InputError(f"The DICOM in {path} could not be converted: {cause}.")
        # Magnitude and phase may share a checksum.
        part = choose_series(path, list(parts), wanted if wanted in parts else None)
        try:
            source = _described(parts[part], part if len(parts) > 1 else label, log)
        except InputError as error:
            raise InputError(f"{path} was converted in {output.parent}, but {error}") from error
        yield source


def _list_series(folder: Path, target: str, output: Path, progress: Progress) -> dict[str, str]:
    """Each series' label, and the checksum by which dcm2niix knows it (`.2` for echo 2)."""
    options = [*_NAMING, "-n", "-1", *(["-s", "y"] if target else [])]
    log = run_dcm2niix(folder, target, output, options, progress)
    listed: dict[str, tuple[str, str]] = {}
    for checksum, name, file in sorted(_LISTED.findall(log)):
        listed.setdefault(checksum, (name.replace("_", ": ", 1), Path(file).parent.as_posix()))
    if not listed:
        raise InputError(f"{folder / target} holds no DICOM image that can be read.")
    names = Counter(name for name, _ in listed.values())
    places = Counter(listed.values())
    series = {}
    for checksum, (name, place) in listed.items():
        # Two people or visits may have the same protocol.
        apart = place if places[name, place] == 1 else checksum
        series[name if names[name] == 1 else f"{name} ({apart})"] = checksum
    return {label: series[label] for label in sorted(series, key=natural_order)}


def _described(file: Path, label: str, log: str) -> ImageSource:
    source = open_image(file)
    written = read_json(file.with_suffix(".json"))
    metadata = {key: value for key, value in written.items() if key in _KEPT}
    findings = [*source.findings, info("dicom_converted", f"Converted DICOM series {label}.")]
    if _INCOMPLETE.search(log):
        message = "Slices or volumes are unevenly spaced or numbered: DICOM files may be missing."
        findings.append(warning("dicom_incomplete", message))
    # dcm2niix prefers an estimate from the acquisition clock, which jumps on some scanners. Only
    # in a 3D sequence is it right to: there RepetitionTime is one shot's, not the volume's.
    if (two := _TWO_TRS.search(log)) and metadata.get("MRAcquisitionType") != "3D":
        recorded = round(float(two[1]), 4)
        metadata["RepetitionTime"] = recorded
        source = replace(source, time_step=TimeStep(recorded, "sec"))
        message = (
            f"The DICOM RepetitionTime of {recorded:g} s is used, although the acquisition "
            f"clock suggests {float(two[2]):.3g} s."
        )
        findings.append(warning("tr_from_dicom", message))
    return replace(source, name=label, metadata=metadata, findings=tuple(findings))
