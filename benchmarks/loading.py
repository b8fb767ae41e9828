"""Reading the large run and reducing it to regional series, beside nibabel and nilearn."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.data import SHARED, large_run
from benchmarks.measuring import Cost, python_process
from benchmarks.table import Row
from ml_core.files import RESOURCES

_TIMED = (
    "import sys, time, pathlib\n{setup}\npath = pathlib.Path(sys.argv[1])\n"
    "start = time.perf_counter()\n{call}\nprint(time.perf_counter() - start)"
)
_DICOM_FILES = 3000
_NILEARN = """
import sys, numpy
from nilearn.maskers import NiftiLabelsMasker
numpy.savetxt(sys.argv[3], NiftiLabelsMasker(sys.argv[2]).fit_transform(sys.argv[1]))
"""


def rows() -> Iterator[Row]:
    yield _load()
    yield _regional_series()
    yield _growth()
    yield _dicom()


def _load() -> Row:
    path = large_run()
    ours = _call("from ml_core.io.images.scan import read_scan", "read_scan(path)", path)
    peer = _call("import nibabel", "nibabel.load(path).get_fdata(dtype='float32')", path)
    limit = 1.15 * 4 * np.prod(nib.Nifti1Image.from_filename(path).shape) / 1e6 + 300
    speed_up = peer.seconds / ours.seconds
    return Row(
        "load the large file",
        f"{ours} ({speed_up:.1f}×)",
        f"nibabel: {peer}",
        f"2× faster, at most {limit:,.0f} MB",
        bool(speed_up >= 2 and ours.megabytes <= limit),
    )


def _regional_series() -> Row:
    path, atlas = large_run(), RESOURCES / "atlas" / "aal.nii.gz"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "series.tsv")
        ours = python_process("main.py", "signals", path, "--raw", "--overwrite", "-o", output)
        peer = python_process("-c", _NILEARN, path, atlas, output)
    speed_up = peer.seconds / ours.seconds
    return Row(
        "large file to regional series, whole process",
        f"{ours} ({speed_up:.1f}×)",
        f"nilearn: {peer}",
        "4× faster, under 400 MB",
        speed_up >= 4 and ours.megabytes < 400,
    )


def _growth() -> Row:
    short, long = (
        python_process("main.py", "classify", large_run(volumes), "--json", repeats=1)
        for volumes in (120, 1200)
    )
    time, memory = long.seconds / short.seconds, long.megabytes / short.megabytes
    return Row(
        "120 to 1,200 volumes: open, measure and classify, whole process",
        f"{short} to {long} ({time:.1f}× and {memory:.1f}×)",
        "",
        "at most 10× each",
        time <= 10 and memory <= 10,
    )


def _dicom() -> Row:
    """A run of one file a slice, made by repeating the GE sample."""
    import pydicom

    slices = [
        pydicom.dcmread(file) for file in sorted((SHARED / "formats/dicom/ge/dicom").iterdir())
    ]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as output:
        for number in range(1, _DICOM_FILES + 1):
            image = slices[(number - 1) % len(slices)]
            image.InstanceNumber, image.NumberOfTemporalPositions = number, _DICOM_FILES // 15
            image.save_as(Path(folder, f"{number}.dcm"))
        ours = _call(
            "from ml_core.io.images.scan import read_scan", "read_scan(path)", Path(folder)
        )
        convert = f"subprocess.run([dcm2niix.bin, '-o', {output!r}, path], capture_output=True)"
        peer = _call("import dcm2niix, subprocess", convert, Path(folder))
    return Row(
        f"open {_DICOM_FILES:,} DICOM files",
        f"{ours.seconds:.2f} s",
        f"dcm2niix alone: {peer.seconds:.2f} s",
        "at most 1.3× the converter",
        ours.seconds <= 1.3 * peer.seconds,
    )


def _call(setup: str, call: str, path: Path) -> Cost:
    """The time of the call alone, and the memory of its whole process."""
    cost = python_process("-c", _TIMED.format(setup=setup, call=call), path)
    return replace(cost, seconds=float(cost.output))
