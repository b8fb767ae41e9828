"""Print the table: `python -m benchmarks [PART ...]`."""

import argparse
import importlib
import os
import platform
import tempfile

import psutil

from benchmarks.table import HEADER

PARTS = (
    "viewer",
    "loading",
    "worklist",
    "pacs",
    "signals",
    "analysis",
    "anatomy",
    "preprocessing",
    "distortion",
    "batch",
    "study",
    "matrices",
    "gpu",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    memory = psutil.virtual_memory().total / 2**30
    print(f"{platform.platform()}, {os.cpu_count()} cores, {memory:.0f} GiB\n\n{HEADER}")
    missed = 0
    with tempfile.TemporaryDirectory() as home:
        os.environ["BOLDSCOPE_HOME"] = home
        for part in parts:
            for row in importlib.import_module(f"benchmarks.{part}").rows():
                print(row.markdown(), flush=True)
                missed += row.met is False
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
