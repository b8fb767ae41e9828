import json

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ml_core.evaluation.protocol import Protocol
from ml_core.training.cohorts import evaluate_on_cohort
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.evaluate import evaluate
from ml_core.training.train import make_estimator


@pytest.fixture(scope="module")
def twice(planted_cohort):
    """Everyone twice, as when two pipelines are given."""
    estimator = make_estimator("connectome", "settled")
    return estimator, load_dataset(estimator, read_people(estimator, [planted_cohort] * 2))


def test_the_command_writes_figures_predictions_and_plots(boldscope, planted_cohort, tmp_path):
    done = boldscope("evaluate", "connectome", planted_cohort, "--folds", 5, "-o", tmp_path / "e")
    assert done.status == 0
    metrics = json.loads((tmp_path / "e" / "metrics.json").read_text())
    rows = pd.read_csv(tmp_path / "e" / "predictions.csv", dtype={"subject": str})
    margins = rows["score_asd"] - rows["score_control"]

    assert (metrics["n"], rows["subject"][0]) == (48, "000")
    assert metrics["auc"] == pytest.approx(roc_auc_score(rows["truth"] == "asd", margins))
    assert metrics["balanced_accuracy"] > 0.8
    assert metrics["baselines"]["majority_class"]["accuracy"] == 0.5
    assert metrics["baselines"]["age_sex_motion"]["auc"] < 0.7
    assert sum(group["n"] for group in metrics["by_sex"].values()) == 48
    assert sum(group["n"] for group in metrics["by_age"].values()) == 48
    assert {plot.stem for plot in (tmp_path / "e").glob("*.png")} == {
        "confusion",
        "roc",
        "calibration",
    }


@pytest.mark.parametrize(
    ("protocol", "people"), [(Protocol.SITES, 48), (Protocol.PER_SITE, 48), (Protocol.HOLDOUT, 14)]
)
def test_each_protocol_finds_the_planted_effect(twice, protocol, people):
    metrics = evaluate(*twice, protocol, 3).metrics
    assert metrics["n"] == people
    assert metrics["auc"] > 0.75


def test_shuffled_labels_give_chance_though_everyone_is_there_twice(twice):
    evaluation = evaluate_on_cohort(twice[0], twice[1].people, Protocol.PERMUTATION, 4)
    assert evaluation.metrics["auc"] < 0.7
    assert abs(evaluation.predictions.probabilities - 0.5).mean() < 0.15
