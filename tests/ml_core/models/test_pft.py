import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from scipy import signal
from sklearn.neighbors import KNeighborsClassifier
from torch.nn import functional

from ml_core.findings import InputError
from ml_core.models.pft import weights
from ml_core.models.pft.cross_spectra import coherencies
from ml_core.models.pft.leak import Pictures, leak_figures
from ml_core.models.pft.scalograms import Scalograms
from ml_core.models.pft.vote import Voters
from ml_core.regions import AAL
from ml_core.training.train import make_estimator
from ml_core.workflow.classifying import classify


def test_the_trunk_equals_densenet_written_out_layer_by_layer(tmp_path):
    weights.write_trunk(tmp_path)
    stored = load_file(tmp_path / weights.FILE_NAME)

    def norm(maps, name):
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(maps, *(stored[f"features.{name}.{p}"] for p in parts)).relu()

    def convolve(maps, name, **how):
        return functional.conv2d(maps, stored[f"features.{name}.weight"], **how)

    def layer(maps, name):
        narrow = norm(convolve(norm(maps, f"{name}.norm1"), f"{name}.conv1"), f"{name}.norm2")
        return torch.cat([maps, convolve(narrow, f"{name}.conv2", padding=1)], dim=1)

    pictures = np.random.default_rng(0).random((3, 224, 224, 3))
    maps = torch.tensor((pictures - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    maps = norm(convolve(maps.permute(0, 3, 1, 2), "conv0", stride=2, padding=3), "norm0")
    maps = functional.max_pool2d(maps, 3, 2, 1)
    for number in range(1, 7):
        maps = layer(maps, f"denseblock1.denselayer{number}")
    maps = functional.avg_pool2d(convolve(norm(maps, "transition1.norm"), "transition1.conv"), 2)
    maps = layer(maps, "denseblock2.denselayer1")
    assert maps.shape == (3, 160, 28, 28)
    assert np.allclose(weights.trunk().maps(pictures), maps.permute(0, 2, 3, 1), atol=0.02)


def tones(tr, seconds):
    time = np.arange(0, seconds, tr)[:, None]
    return np.sin(2 * np.pi * time * [0.03, 0.08]) + 0.5 * np.sin(2 * np.pi * 0.05 * time)


@pytest.mark.parametrize("transform", ["pft", "cwt"])
def test_a_picture_shows_neither_tr_nor_length(transform):
    fast = Scalograms(tones(0.8, 600), 0.8).pictures(transform)
    slow = Scalograms(tones(2.5, 200), 2.5).pictures(transform)
    assert fast.shape == (2, 224, 224, 3)
    assert abs(fast - slow).mean() < 0.01 < abs(fast[0] - fast[1]).mean()
    brightest = fast[:, :, 150, 1].argmax(axis=1)
    assert (224 - brightest) * 0.125 / 224 == pytest.approx([0.03, 0.08], abs=0.003)


def test_coherencies_match_welchs_estimate():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(3000, 3))
    signals[2:, 1] += signals[:-2, 0]  # 4 s late: in phase when slow, opposed when fast
    _, cross = signal.csd(
        signals.T[:, None], signals.T, 0.5, "boxcar", 25, 20, nfft=50, detrend=False
    )
    bands = [cross[..., part].real.sum(axis=-1) for part in np.s_[1:10, 1:4, 4:7, 7:10]]
    expected = np.array([band / np.sqrt(np.outer(*[np.diag(band)] * 2)) for band in bands])
    found = coherencies(signals, 2.0, [0, 2])
    assert np.allclose(found, expected[:, [0, 2]], atol=0.01)
    assert found[1, 0, 1] > 0.5 > 0 > found[3, 0, 1]


@pytest.mark.parametrize("neighbours", [1, 3, 5])
def test_votes_match_scikit_learn(neighbours):
    rng = np.random.default_rng(0)
    known, new = (100 + rng.normal(size=(2, 50, 30))).astype(np.float16)
    labels = rng.integers(2, size=50)
    expected = KNeighborsClassifier(neighbours).fit(known.astype(float), labels).predict(new)
    assert np.array_equal(Voters(known, labels).votes(new, neighbours), expected)


def test_recognising_people_scores_by_image_whatever_the_labels_and_not_by_person():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    features = rng.normal(size=(60, 1, 40)) + 0.2 * rng.normal(size=(60, 22, 40))
    figures = leak_figures(Voters.of(list(features), labels), Pictures.of([22] * 60, labels), 1, 0)
    for name, accuracy in figures.items():
        assert accuracy == pytest.approx(1 if "by image" in name else 0.5, abs=0.12), name


def test_the_shipped_model_shows_a_vote_for_each_region_that_has_a_signal(real, subject_of):
    values = real.copy()
    values[:, AAL.default_mode[0]] = 0
    [result] = classify(subject_of(values, age=12), ["pft"])
    evidence = result.evidence
    assert list(evidence.region_votes) == list(AAL.default_mode[1:])
    assert f"{list(evidence.region_votes.values()).count('asd')} of 21" in evidence.notes[0]
    assert evidence.region_weights.sum() == pytest.approx(evidence.score, abs=1e-4)
    assert evidence.connection_weights[0, 1] == 0 != evidence.connection_weights[0, 34]


@pytest.mark.parametrize(
    ("volumes", "tr", "reason"), [(85, 2, "170 s"), (175, None, "TR"), (175, 6, "too slow")]
)
def test_a_run_that_cannot_fill_the_picture_is_refused(real, subject_of, volumes, tr, reason):
    [result] = classify(subject_of(real[:volumes], tr=tr), ["pft"])
    assert result.status == "abstained"
    assert reason in result.reason


@pytest.mark.parametrize(
    "setting", [{"regions": [0, 5]}, {"regions": [5, 5]}, {"regions": []}, {"neighbours": 2}]
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        make_estimator("pft", settings=setting)


@pytest.mark.parametrize("recipe", ["shipped", "paper"])
def test_it_trains_on_the_users_regions(boldscope, planted_cohort, subject_of, tmp_path, recipe):
    settings = ["--recipe", recipe, "--set", "regions=[67,35]", "--set", "voters=8"]
    assert boldscope("train", "pft", planted_cohort, "-o", tmp_path / "m", *settings).status == 0
    card = json.loads((tmp_path / "m" / "card.json").read_text())
    assert sum("split by" in name for name in card["further_figures"]) == 4
    assert (card["record"]["auc"] > 0.85) == (recipe == "shipped")  # the effect is in relations
    [result] = classify(subject_of(), [str(tmp_path / "m")])
    assert list(result.evidence.region_votes) == [34, 66]


def test_the_papers_experiments_run(boldscope, planted_cohort, tmp_path):
    assert (
        boldscope("reproduce", "pft", planted_cohort, "-o", tmp_path / "r", "--quick").status == 0
    )
    summary = pd.read_csv(tmp_path / "r" / "summary.csv")
    assert summary.groupby(["transform", "classifier", "split", "labels"]).ngroups == 2 * 8 * 2 * 2
    nearest = summary.query("classifier == '1-NN'").groupby("split")["accuracy_mean"].mean()
    assert nearest["image"] > nearest["person"] + 0.2
    assert (tmp_path / "r" / "accuracy.png").stat().st_size > 10_000
