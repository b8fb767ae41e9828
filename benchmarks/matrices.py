"""From a study's MNI runs to matrices, beside a nilearn script; and the memory of a large study."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.data import SHARED, mni_run
from benchmarks.measuring import Cost, python_process
from benchmarks.table import Row
from ml_core.workflow.demo import network_signals

RUNS = 24
FEW, MANY = 100, 1000

# The same atlas, 24 motion regressors, band and censoring.
_NILEARN = """
import sys
from pathlib import Path
import numpy as np, pandas as pd
from nilearn.maskers import NiftiLabelsMasker

study, atlas, output = map(Path, sys.argv[1:])
output.mkdir()
band = {"high_pass": 0.01, "low_pass": 0.1, "t_r": 2}
masker = NiftiLabelsMasker(atlas, detrend=True, standardize=None, **band)
for run in sorted(study.glob("sub-*/func/*_bold.nii.gz")):
    table = pd.read_csv(next(run.parent.glob("*confounds*.tsv")), sep="\\t")
    motion = table[[f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]]
    motion = pd.concat([motion, motion.diff().fillna(0)], axis=1).to_numpy()
    kept = np.flatnonzero(~(table.framewise_displacement > 0.5))
    series = masker.fit_transform(run, confounds=np.hstack([motion, motion**2]), sample_mask=kept)
    np.savetxt(output / f"{run.name}_timeseries.tsv", series, "%.9g", "\\t")
    np.savetxt(output / f"{run.name}_relmat.tsv", np.corrcoef(series.T), "%.9g", "\\t")
"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield _beside_nilearn(Path(scratch))
        few, many = (_of_series(Path(scratch, str(count)), count) for count in (FEW, MANY))
        yield Row(
            f"`signals`, {FEW} and {MANY:,} regional series",
            f"{few}; {many}",
            "",
            "level memory",
            many.megabytes < 1.2 * few.megabytes,
        )


def _beside_nilearn(folder: Path) -> Row:
    study, atlas = folder / "study", next((SHARED / "atlas" / "schaefer").glob("*100Par*.nii.gz"))
    for number in range(RUNS):
        func = study / f"sub-{number:02}" / "func"
        func.mkdir(parents=True)
        for file in mni_run().parent.iterdir():
            shutil.copyfile(file, func / file.name.replace("sub-02", func.parent.name))
    options: tuple[str | Path, ...] = ("--atlas", atlas, "--strategy", "24p", "-o", folder / "ours")
    ours = python_process("main.py", "signals", study, *options, repeats=1)
    peer = python_process("-c", _NILEARN, study, atlas, folder / "theirs", repeats=1)
    return Row(
        f"`signals`, {RUNS} MNI runs to matrices, with every check",
        f"{ours} ({peer.seconds / ours.seconds:.1f}×)",
        f"nilearn: {peer}",
        "5×",
        5 * ours.seconds <= peer.seconds,
    )


def _of_series(folder: Path, count: int) -> Cost:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(count):
        np.save(folder / f"{number}.npy", network_signals(rng, 150))
    output = folder.with_name(f"{folder.name}-out")
    return python_process("main.py", "signals", folder, "--tr", "2", "-o", output, repeats=1)
