import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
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


@pytest.fixture
def posix():
    if os.name != "posix":
        pytest.skip("needs POSIX's links, names, accounts or programs")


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


@pytest.fixture(scope="session")
def planted_cohort(tmp_path_factory):
    """Forty-eight made-up people at three sites; in the autistic half, two networks are coupled."""
    from ml_core.regions import AAL
    from ml_core.workflow.demo import network_signals

    folder, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    rows = ["subject,path,tr,site,age,sex,mean_fd,diagnosis"]
    for person in range(48):
        signals = network_signals(rng, 120)
        if autistic := person % 2:
            signals[:, 42:56] += signals[:, AAL.default_mode].mean(axis=1, keepdims=True)
        np.save(folder / f"{person}.npy", signals)
        facts = f"2,site{person % 3},{rng.integers(8, 30)},{rng.choice(['F', 'M'])},0.1"
        rows.append(f"{person:03},{person}.npy,{facts},{'asd' if autistic else 'control'}")
    (folder / "cohort.csv").write_text("\n".join(rows) + "\n")
    return folder / "cohort.csv"


@pytest.fixture
def boldscope(capsys):
    """Runs a command in this process, and gives its status and what it printed."""
    from app.cli.dispatch import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run
