import huggingface_hub
import pytest
from huggingface_hub.utils import build_hf_headers
from safetensors.numpy import load_file, save_file

from ml_core.findings import InputError
from ml_core.models.contract import CannotJudge
from ml_core.models.pft import weights
from ml_core.progress import Cancelled, Progress
from ml_core.workflow.classifying import classify


@pytest.fixture
def supplied(tmp_path):
    weights.write_trunk(tmp_path / "supplied")
    return tmp_path / "supplied"


@pytest.fixture
def offline(supplied, monkeypatch):
    """Nothing is cached and the hub does not answer. Gives the list of tries."""
    tries = []

    def refuse(url, **_):
        tries.append(url)
        raise ConnectionError

    monkeypatch.delenv(weights.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(weights, "_next_try", 0.0)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse)
    return tries


def test_without_weights_the_others_answer_and_pft_says_how(offline, supplied, real, subject_of):
    subject = subject_of(real)
    consensus, pft = classify(subject, ["consensus", "pft"])
    assert pft.status == "needs_input"
    assert weights.REPOSITORY in pft.reason
    assert consensus.status == "ok"
    assert "member_missing" not in [finding.code for finding in consensus.findings]
    assert (pft.applies, pft.is_final) == (True, False)
    classify(subject, ["pft"])
    assert len(offline) == 1

    weights.install_trunk(supplied)
    (supplied / weights.FILE_NAME).unlink()
    assert classify(subject, ["pft"])[0].status == "ok"


def test_the_variable_names_a_folder(offline, supplied, monkeypatch):
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(supplied))
    assert weights.trunk()
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(supplied.parent))
    with pytest.raises(InputError, match="holds no"):
        weights.trunk()
    assert not offline


def test_changed_or_cut_weights_are_refused(supplied, home):
    path = supplied / weights.FILE_NAME
    tensors = load_file(path)
    tensors["features.norm0.bias"][3] += 0.01
    save_file(tensors, path)
    for content in (path.read_bytes(), path.read_bytes()[:-9], b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            weights.install_trunk(supplied)
    assert not list(home.rglob("*.safetensors"))


def test_a_download_reports_progress_and_can_be_cancelled(offline, monkeypatch):
    def download(*_, tqdm_class, **__):
        with tqdm_class(total=4) as bar:
            for _ in range(4):
                bar.update(1)

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    seen = []
    with pytest.raises(Cancelled):
        weights.trunk(Progress(lambda fraction, _: seen.append(fraction), lambda: len(seen) == 2))
    assert seen == [0.25, 0.5]


def test_the_hub_is_told_nothing_about_this_computer(offline, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "0")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
    assert "torch/" in build_hf_headers(token=False)["user-agent"]
    with pytest.raises(CannotJudge):
        weights.trunk()
    assert "torch/" not in build_hf_headers(token=False)["user-agent"]
