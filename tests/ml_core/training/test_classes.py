"""Any two labels of a cohort can be learned, and a finished model can be scored on another."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from app.cli.dispatch import main
from ml_core.regions import AAL
from ml_core.workflow.classifying import load_model
from ml_core.workflow.demo import network_signals


@pytest.fixture(scope="module")
def cohorts(tmp_path_factory):
    """Two cohorts of three groups, of which ADHD alone has two networks coupled."""
    folder, rng = tmp_path_factory.mktemp("three groups"), np.random.default_rng(1)
    rows = []
    for person, label in enumerate(["HC", "ADHD", "Dyslexia"] * 24):
        signals = network_signals(rng, 120)
        if label == "ADHD":
            signals[:, 42:56] += signals[:, AAL.default_mode].mean(axis=1, keepdims=True)
        np.save(folder / f"{person}.npy", signals)
        rows.append({"subject": person, "path": f"{person}.npy", "tr": 2, "diagnosis": label})
    pd.DataFrame(rows[:45]).to_csv(folder / "first.csv", index=False)
    pd.DataFrame(rows[45:]).to_csv(folder / "second.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def model(cohorts):
    options = ["--classes", "Control", "adhd", "--recipe", "settled", "-o", cohorts / "model"]
    assert main(list(map(str, ["train", "connectome", cohorts / "first.csv", *options]))) == 0
    return cohorts / "model"


def test_the_model_speaks_of_its_own_condition_with_its_own_prior(boldscope, cohorts, model):
    command = "classify", cohorts / "46.npy", "--tr", 2, "--model", model
    [result] = json.loads(boldscope(*command, "--json").out)["results"]
    assert (result["reading"], result["condition"], result["prior"]) == ("adhd", "adhd", 0.05)
    said = boldscope(*command).out + (model / "card.json").read_text()
    assert "have ADHD" in said
    assert "autis" not in said.lower()


def test_a_condition_with_no_known_prior_takes_its_cohorts_share(boldscope, cohorts, tmp_path):
    options = ["--classes", "adhd", "dyslexia", "--recipe", "settled", "-o", tmp_path / "m"]
    done = boldscope("train", "csldsvr", cohorts / "first.csv", *options)
    assert "15 rows were left out" in done.err
    assert "“control” (15)" in done.err
    condition = load_model(str(tmp_path / "m")).estimator.condition
    assert (condition.title, condition.prior) == ("Dyslexia", 0.5)


@pytest.mark.parametrize(
    ("method", "classes", "cause"),
    [
        ("connectome", [], "“dyslexia” (15)"),
        ("connectome", ["--classes", "control", "adhs"], "“adhd” (15)"),
        ("connectome", ["--classes", "control", "HC"], "different classes"),
        ("severity", ["--classes", "control", "adhd"], "takes no --classes"),
    ],
)
def test_labels_that_do_not_fit_are_named(boldscope, cohorts, tmp_path, method, classes, cause):
    done = boldscope("evaluate", method, cohorts / "first.csv", "-o", tmp_path / "e", *classes)
    assert (done.status, cause in done.err) == (2, True), done.err
    assert not list(tmp_path.iterdir())


def test_a_finished_model_is_scored_on_every_group_as_it_is(boldscope, cohorts, model, tmp_path):
    before = {file: file.read_bytes() for file in model.iterdir()}
    options = ["-o", tmp_path / "e", "--population", "Our clinic"]
    assert boldscope("evaluate", model, cohorts / "second.csv", *options).status == 0
    metrics = json.loads((tmp_path / "e" / "metrics.json").read_text())
    rows = pd.read_csv(tmp_path / "e" / "predictions.csv", index_col="subject")

    assert {file: file.read_bytes() for file in model.iterdir()} == before
    assert (metrics["n"], metrics["training_rows"]) == (18, 0)
    assert metrics["auc"] == pytest.approx(roc_auc_score(rows["truth"] == "adhd", rows["p_adhd"]))
    alone = boldscope("classify", cohorts / "46.npy", "--tr", 2, "--model", model, "--json")
    [result] = json.loads(alone.out)["results"]
    assert rows.loc[46, "p_adhd"] == pytest.approx(result["probabilities"]["adhd"])
    control, adhd, dyslexia = metrics["by_label"].values()
    assert control["auc"] == pytest.approx(metrics["auc"])
    assert adhd["read_affected"] > 0.7 > 0.3 > dyslexia["read_affected"]
    assert dyslexia["auc"] > 0.9
    [record] = load_model(str(tmp_path / "e" / "model")).card.external
    assert (record.population, record.groups[2].title) == ("Our clinic", "Dyslexia")


def test_its_own_cohort_gives_the_cards_figure_and_says_so(boldscope, cohorts, model, tmp_path):
    done = boldscope("evaluate", model, cohorts / "first.csv", "-o", tmp_path / "e")
    metrics = json.loads((tmp_path / "e" / "metrics.json").read_text())
    assert metrics["auc"] == pytest.approx(load_model(str(model)).card.record.auc)
    assert "30 rows were in the training data" in done.out


def test_a_model_of_subtypes_is_scored_on_plain_diagnoses(boldscope, planted_cohort, tmp_path):
    options = ["-o", tmp_path / "e", "--protocol", "external"]
    assert boldscope("evaluate", "csldsvr", planted_cohort, *options).status == 0
    metrics = json.loads((tmp_path / "e" / "metrics.json").read_text())
    assert list(metrics["class_counts"]) == ["control", "asd"]


def test_a_finished_model_is_never_refitted(boldscope, cohorts, model, tmp_path):
    options = ["-o", tmp_path / "e", "--protocol", "sites"]
    done = boldscope("evaluate", model, cohorts / "second.csv", *options)
    assert (done.status, "as it is" in done.err) == (2, True)
