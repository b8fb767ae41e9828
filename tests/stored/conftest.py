"""The folder 0.1.0 was written by that release (commit eb0e352), from generated data.

Its models were trained on 24 generated series, or on 40 rows of volumes, with few filters, regions
and voters to keep them small. answers.json holds what `classify --json` said with each of them.
"""

import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent / "0.1.0"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of what 0.1.0 wrote, as the current folder. Never write the originals again."""
    folder = shutil.copytree(RELEASED, tmp_path / "stored")
    monkeypatch.chdir(folder)
    return folder
