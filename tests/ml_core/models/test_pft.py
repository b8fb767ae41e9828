import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from torch.nn import functional

from ml_core.findings import InputError
from ml_core.models.evidence import RegionVotes, RegionWeights, Scores
from ml_core.models.pft import weights
from ml_core.models.pft.leak import Pictures, leak_figures
from ml_core.models.pft.scalograms import Scalograms
from ml_core.models.pft.svm import SvmSolver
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
    scalograms = Scalograms(transform, 224, 0.125, one_scale=False)
    fast = scalograms.pictures(tones(0.8, 600), 0.8)
    slow = scalograms.pictures(tones(2.5, 200), 2.5)
    assert fast.shape == (2, 224, 224, 3)
    assert abs(fast - slow).mean() < 0.01 < abs(fast[0] - fast[1]).mean()
    brightest = fast[:, :, 150, 1].argmax(axis=1)
    assert (224 - brightest) * 0.125 / 224 == pytest.approx([0.03, 0.08], abs=0.003)


@pytest.mark.parametrize("one_scale", [True, False])
def test_on_one_scale_a_stronger_region_is_brighter_whatever_the_runs_units(one_scale):
    scalograms = Scalograms("pft", 64, 0.1, one_scale)
    signals = tones(2, 200)[:, :1] * [0.5, 1, 2]
    pictures = scalograms.pictures(signals, 2)
    weak, middle, strong = pictures[..., 1].mean(axis=(1, 2))
    assert (weak + 0.03 < middle < strong - 0.03) == one_scale
    assert abs(scalograms.pictures(signals * 1e4, 2) - pictures).mean() < 1e-4


def test_the_svm_is_scikit_learns_on_the_standardised_features(people_of):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    features = rng.uniform(size=(40, 5, 8)).astype(np.float32)
    features[:, 0] += 0.3 * labels[:, None]
    rows = (features - features.mean(axis=1, keepdims=True)).reshape(40, -1)
    rows = np.clip((rows - rows.mean(axis=0)) / rows.std(axis=0), -3, 3)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    expected = SVC(kernel="linear").fit(rows, labels).decision_function(rows)
    found = SvmSolver(features, people_of(labels), 0).solve(1.0).scores(features)
    assert found == pytest.approx(expected / expected.std(), abs=0.01)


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


def test_densenet_decides_the_shipped_answer(subject_of, monkeypatch):
    subject = subject_of()
    [seen] = classify(subject, "pft")
    maps = weights.trunk().maps
    monkeypatch.setattr(weights.trunk(), "maps", lambda *given: maps(*given)[::-1])
    [muddled] = classify(subject, "pft")
    assert abs(seen.part(Scores).score - muddled.part(Scores).score) > 0.05


def test_only_default_mode_regions_with_a_signal_weigh(real, subject_of):
    [result] = classify(subject_of(real * (np.arange(116) != AAL.default_mode[0])), "pft")
    assert tuple(np.flatnonzero(result.part(RegionWeights).values)) == AAL.default_mode[1:]


def test_z_scored_regions_have_lost_what_it_reads(real, subject_of):
    [result] = classify(subject_of(real / real.std(axis=0)), "pft")
    assert (result.status, "z-scoring" in result.reason) == ("abstained", True)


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


def test_it_learns_that_a_region_fluctuates_more(boldscope, planted_cohort, tmp_path):
    table = pd.read_csv(planted_cohort)[:24]
    for row in table.itertuples():
        signals = np.load(planted_cohort.with_name(row.path))
        signals[:, 34] *= 2 if row.diagnosis == "asd" else 1
        np.save(tmp_path / row.path, signals)
    table.to_csv(tmp_path / "cohort.csv", index=False)
    settings = ["-o", tmp_path / "m", "--set", "regions=[67,35,23,61]"]
    assert boldscope("train", "pft", tmp_path / "cohort.csv", *settings).status == 0
    card = json.loads((tmp_path / "m" / "card.json").read_text())
    assert card["record"]["auc"] > 0.85
    assert sum("split by" in name for name in card["further_figures"]) == 4


def test_the_papers_recipe_votes_by_region(boldscope, planted_cohort, subject_of, tmp_path):
    settings = ["--recipe", "paper", "--set", "regions=[67,35]", "--set", "pixels=56"]
    assert boldscope("train", "pft", planted_cohort, "-o", tmp_path / "m", *settings).status == 0
    [result] = classify(subject_of(), tmp_path / "m")
    assert list(result.part(RegionVotes).votes) == [34, 66]
    assert result.reading == "inconclusive"  # the planted effect lies between regions


def test_the_papers_experiments_run(boldscope, planted_cohort, tmp_path):
    assert (
        boldscope("reproduce", "pft", planted_cohort, "-o", tmp_path / "r", "--quick").status == 0
    )
    summary = pd.read_csv(tmp_path / "r" / "summary.csv")
    assert summary.groupby(["transform", "classifier", "split", "labels"]).ngroups == 2 * 8 * 2 * 2
    nearest = summary.query("classifier == '1-NN'").groupby("split")["accuracy_mean"].mean()
    assert nearest["image"] > nearest["person"] + 0.2
    assert (tmp_path / "r" / "accuracy.png").stat().st_size > 10_000
