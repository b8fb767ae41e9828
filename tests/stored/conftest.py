"""Each folder was written by the release that it is named for, from generated data.

0.1.0 is commit eb0e352, and 0.2.0 is 720d4fb. The models were trained on 24 generated series, or
on 40 rows of volumes, with few filters, regions and voters to keep them small. answers.json holds
what `classify --json` said with each of them.
"""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """A copy of what the release wrote, as the current folder. Never write the originals again."""
    folder = shutil.copytree(Path(__file__).parent / release, tmp_path / "stored")
    monkeypatch.chdir(folder)
    return folder
