"""The manual's SLURM script, on this machine's loopback, with stand-ins for SLURM's commands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
COMMANDS = {
    "sbatch": 'cp "$1" job.sh; setsid sh job.sh > job.log 2>&1 & echo Submitted batch job $!',
    "scancel": 'kill -s KILL -- "-$1"',
    # The real command, after a client with keys of its own has tried the same scheduler.
    "boldscope": f'p="{sys.executable}"; "$p" stranger.py "$6"; exec "$p" "{ROOT}/main.py" "$@"',
}
STRANGER = """
import os, sys
from distributed import Client, Security
try:
    Client(sys.argv[1], security=Security.temporary(), timeout=3)
except OSError:
    print("refused", flush=True)
os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="SLURM runs on Linux")
def test_it_runs_a_batch_and_admits_no_one_else(planted_cohort, tmp_path):
    pytest.importorskip("dask_jobqueue")
    cohort = tmp_path / "cohort.csv"
    cohort.write_text(f"subject,path,tr\na,{planted_cohort.with_name('0.npy')},2\n")
    [script] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)
    for theirs, ours in (
        ("ib0", "lo"),
        ("=8", "=1"),
        ("jobs=4", "jobs=1"),
        ("/scratch/boldscope", "home"),
        ("/data/study-results", "out"),
        ('"/data/study"', '"cohort.csv"'),
        ("scheduler_address]", 'scheduler_address, "--quality-only"]'),
    ):
        assert theirs in script
        script = script.replace(theirs, ours)
    (tmp_path / "stranger.py").write_text(STRANGER)
    for name, line in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o700)
    paths = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    paths["PYTHONPATH"] = os.pathsep.join([str(ROOT), *sys.path])
    said = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | paths, timeout=300
    )
    assert said.startswith(b"refused")
    assert json.loads((tmp_path / "out" / "run.json").read_text())["computed"] == 1
    assert not list(tmp_path.glob(".dask-jobqueue*"))
