import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        reason = "the real data is not in ../shared/data"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED_DATA


@pytest.fixture(scope="session")
def mni_run(shared_data):
    return next((shared_data / "scans" / "studyforrest_mni").glob("*_bold.nii.gz"))


@pytest.fixture(scope="session")
def freesurfer_subject(shared_data):
    return shared_data / "dementia" / "freesurfer" / "ds000005-sub-01_fs7.4.1"


@pytest.fixture(scope="session", autouse=True)
def _home_for_wider_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOLDSCOPE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Settings and caches of its own for every test."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("BOLDSCOPE_HOME", str(folder))
    return folder
