"""Distortion correction and the combination of echoes: accuracy, time, and effect on the answers.

Rows with a peer are judged if `unpile` and tedana's `t2smap` are on the PATH. unpile takes about
half an hour, so its results are kept in build/benchmarks.
"""

import json
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.data import GENERATED, SHARED
from benchmarks.planted_field import KINDS, Planted, mean_error
from benchmarks.table import Row
from ml_core.arrays import Floats, Mask
from ml_core.io.fieldmaps.reader import read_fieldmap, read_part
from ml_core.io.fieldmaps.readout import shift_per_hertz
from ml_core.io.fieldmaps.search import fieldmaps_for
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.distortion.alignment import Head
from ml_core.preprocess.distortion.estimation import estimate_distortion
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.distortion.pairs import fit_pair
from ml_core.preprocess.images import Image
from ml_core.subject import Subject
from ml_core.values import Scan
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import preprocess_subject

DATA = SHARED / "distortion"
PHILIPS = SHARED / "scans" / "studyforrest_philips_raw" / "sub-02_task-oneback_bold.nii.gz"
SIEMENS = SHARED / "scans" / "opennft_siemens_raw" / "sub-01_task-neurofeedback_bold.nii.gz"
PRISMA = DATA / "prisma_session" / "sub-01" / "func" / "sub-01_task-rest_bold.nii.gz"
MODELS = ("consensus", "connectome", "coherence", "mcnne", "pft")


def rows() -> Iterator[Row]:
    yield from _planted()
    yield from map(_pair, ("prisma", "ge"))
    yield from _prisma()
    yield _echoes()
    yield from _whole_run()


def _mean(scan: Scan) -> Image:
    return Image(scan.scaled(scan.stored).mean(axis=3), scan.affine)


def _r(first: Floats, second: Floats, mask: Mask) -> float:
    return float(np.corrcoef(first[mask].ravel(), second[mask].ravel())[0, 1])


def _cpu_seconds(call: Callable[[], object]) -> float:
    """Return the processor time of a call, with that of the programs that it starts."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    call()
    return used() - start


def _planted() -> Iterator[Row]:
    planted = Planted.on(PHILIPS, 8)
    true, seen = planted.true_and_seen()
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as folder:
            scan = read_scan(planted.write_run(Path(folder)))
            fieldmap = read_fieldmap(planted.write_fieldmap(Path(folder), kind), scan)
        found = estimate_distortion(_mean(scan), fieldmap).distortion
        error, before = mean_error(true, found.restored(seen)), f"{mean_error(true, seen):.1f} mm"
        yield Row(f"planted field, {kind}", f"{error:.2f} mm", f"none: {before}", "1 mm", error < 1)


def _pair(name: str) -> Row:
    paths = [DATA / "pairs" / f"{name}_dir-{way}_epi.nii.gz" for way in ("AP", "PA")]
    scans = [read_part(path) for path in paths]
    (a, b), (up, down) = map(Image.of, scans), (shift_per_hertz(scan, name) for scan in scans)
    pair = fit_pair(a, up, b, down)
    seconds, brain = _cpu_seconds(lambda: fit_pair(a, up, b, down)), Head.of(a).brain

    def agreement(hertz: Image) -> float:
        both = Distortion(hertz, up).corrected(a), Distortion(hertz, down).corrected(b)
        return _r(both[0].voxels, both[1].voxels, brain)

    ours = agreement(pair.hertz)
    work, target = (
        f"{name} pair, from r {_r(a.voxels, b.voxels, brain):.2f}",
        "as alike, in a tenth",
    )
    shown, folder = f"r {ours:.3f}, {seconds:.1f} s", GENERATED / f"unpile-{name}"
    if not (folder / "seconds.json").exists():
        if not shutil.which("unpile"):
            return Row(work, shown, "", target, None)
        _run_unpile(paths, scans[0], folder)
    field, *own = (
        Image.of(read_scan(folder / f"{each}.nii.gz"))
        for each in ("field_hz", "corrected", "corrected_pa")
    )
    theirs = max(agreement(field), _r(own[0].voxels, own[1].voxels, brain))
    slow = json.loads((folder / "seconds.json").read_text())
    met = ours >= theirs and seconds < slow / 10
    return Row(work, shown, f"unpile: r {theirs:.3f}, {slow:.0f} s", target, met)


def _run_unpile(paths: list[Path], first: Scan, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image.from_filename(paths[0])
    brain = Head.of(Image(image.get_fdata(), image.affine)).brain
    nib.Nifti1Image(brain.astype(np.uint8), image.affine).to_filename(folder / "mask.nii.gz")
    options = {
        "epi": paths[0],
        "reverse-epi": paths[1],
        "mask": folder / "mask.nii.gz",
        "out": folder,
        "total-readout-time": first.metadata["TotalReadoutTime"],
        "pe-dir": first.metadata["PhaseEncodingDirection"],
    }
    command = ["unpile", "--threads=1", "fit", *(f"--{k}={v}" for k, v in options.items())]
    seconds = _cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    (folder / "seconds.json").write_text(json.dumps(seconds))


def _prisma() -> Iterator[Row]:
    made = preprocess_subject(open_subject(PRISMA)).derivatives
    assert made and made.unwarping and made.unwarping.t1_fits
    before, after = made.unwarping.t1_fits
    yield Row(
        "Prisma run's fit to its T1",
        f"{after:.3f}",
        f"none: {before:.3f}",
        "better",
        after > before,
    )
    scan = read_scan(PRISMA)
    paths = fieldmaps_for(PRISMA)[0], DATA / "pairs" / "prisma_dir-PA_epi.nii.gz"
    mean = _mean(scan)
    a, b = (estimate_distortion(mean, read_fieldmap(path, scan)).distortion.hertz for path in paths)
    r = _r(a.voxels, b.voxels, Head.of(mean).brain)
    yield Row("its pair's field against its phase's", f"r {r:.2f}", "", "0.85", r >= 0.85)


def _echoes() -> Row:
    scan, work = read_scan(next((DATA / "three_echoes").rglob("*.nii.gz"))), "three echoes"
    if not shutil.which("t2smap"):
        return Row(work, "", "", "r 0.99 with tedana", None)
    with tempfile.TemporaryDirectory() as folder:
        times = map(str, np.ravel(np.array(scan.metadata["EchoTime"])))
        command = ["t2smap", "-d", *map(str, scan.files), "-e", *times, "--out-dir", folder]
        subprocess.run(command, check=True, capture_output=True)
        other = read_scan(Path(folder, "desc-optcom_bold.nii.gz"))
    ours, theirs = (each.scaled(each.stored) for each in (scan, other))
    mask = theirs.min(axis=3) > 0
    r = _r(ours, theirs, mask)
    in_time = _r(
        ours - _mean(scan).voxels[..., None], theirs - _mean(other).voxels[..., None], mask
    )
    return Row(work, f"r {r:.3f}; in time, {in_time:.4f}", "", "r 0.99 with tedana", r >= 0.99)


def _whole_run() -> Iterator[Row]:
    """Time each kind of correction, and see how far it moves the answers."""
    for source, peak_mm in product((PHILIPS, SIEMENS), (6.0, 12.0)):
        t1 = next(source.parent.glob("*_T1w.nii.gz"), None)
        planted = replace(Planted.on(source), peak_mm=peak_mm)
        with tempfile.TemporaryDirectory() as folder:
            run = planted.write_run(Path(folder))
            phase, pair = (planted.write_fieldmap(Path(folder), k) for k in ("phasediff", "pair"))
            (plain, base), *others = (_prepared(run, t1, each) for each in (None, phase, pair))
        before = _probabilities(plain)
        for (subject, seconds), name, limit in zip(others, ("phase", "pair"), (1, 3), strict=True):
            work, added = f"{source.parent.name}, {peak_mm:g} mm, {name}", seconds - base
            yield Row(f"{work}: added time", f"{added:.1f} s", "", f"{limit} s", added <= limit)
            moved = {model: p - before[model] for model, p in _probabilities(subject).items()}
            listed = ", ".join(f"{model} {change:+.3f}" for model, change in moved.items())
            yield Row(f"{work}: answers", listed, "", "reported", True)


def _prepared(run: Path, t1: Path | None, fieldmap: Path | None) -> tuple[Subject, float]:
    made: list[Subject] = []
    without = ("fieldmap",) if fieldmap is None else ()

    def prepare() -> None:
        subject = open_subject(run, t1=t1, fieldmap=fieldmap, without=without, same_person="t1")
        made.append(preprocess_subject(subject))

    seconds = _cpu_seconds(prepare)
    return made[0], seconds


def _probabilities(subject: Subject) -> dict[str, float]:
    results = classify(subject, MODELS, explain=False)
    return {each.model: each.probabilities["asd"] for each in results if each.probabilities}
