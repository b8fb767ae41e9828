"""A model never marks its own training people."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ml_core.io.series import read_series
from ml_core.models.evidence import Scores
from ml_core.models.recognition import series_sketch
from ml_core.training.cohorts import train_on_cohort
from ml_core.training.dataset import read_people
from ml_core.training.train import make_estimator
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify, load_model
from ml_core.workflow.opening import open_subject

OF_RUNS = ["consensus", "connectome", "coherence", "mcnne", "pft", "csldsvr"]


def codes(result):
    return {finding.code for finding in result.findings}


def test_meaningless_labels_are_not_recited_from_memory(planted_cohort, tmp_path):
    table = pd.read_csv(planted_cohort)
    table["path"] = [planted_cohort.with_name(name) for name in table["path"]]
    table["diagnosis"] = np.random.default_rng(0).permutation(table["diagnosis"])
    table.to_csv(tmp_path / "cohort.csv", index=False)
    estimator = make_estimator("connectome", "settled")
    model, dataset = train_on_cohort(estimator, read_people(estimator, [tmp_path / "cohort.csv"]))
    model.save(tmp_path / "model")

    labels = dataset.people.labels
    assert roc_auc_score(labels, estimator.scores(dataset.features)[:, 1]) > 0.95
    results = [classify(open_subject(Inputs(p, tr=2)), tmp_path / "model")[0] for p in table.path]
    assert all(each.held_out and "training_person" in codes(each) for each in results)
    auc = roc_auc_score(labels, [each.part(Scores).score for each in results])
    assert auc == pytest.approx(model.card.record.auc) and auc < 0.7


def test_a_download_and_its_npy_get_the_same_held_out_answers(shared_data):
    abide = shared_data / "abide"
    files = abide / "as_downloaded" / "NYU_0050954_rois_aal.1D", abide / "dparsf/NYU_0050954.npy"
    text, binary = (
        classify(open_subject(Inputs(file, tr=2, age=15)), OF_RUNS, explain=False) for file in files
    )
    assert all(each.held_out for each in text + binary)
    assert [each.probabilities for each in text] == [each.probabilities for each in binary]


def test_abide_scores_about_the_cards_figure(shared_data):
    table = pd.read_csv(shared_data / "abide" / "dparsf.csv")[::5]
    paths = [shared_data / "abide" / path for path in table["path"]]
    subjects = (open_subject(Inputs(p, tr=tr)) for p, tr in zip(paths, table["tr"], strict=True))
    answers = pd.Series([classify(s, "consensus", explain=False)[0].probability for s in subjects])
    answered = answers.notna().to_numpy()
    assert answered.mean() >= 0.95
    auc = roc_auc_score((table["diagnosis"] == "asd")[answered], answers[answered])
    assert auc == pytest.approx(load_model("consensus").card.record.auc, abs=0.08)


@pytest.mark.parametrize(("noise", "code"), [(0, "training_person"), (0.2, "resembles_training")])
def test_units_do_not_hide_a_row_and_a_lookalike_is_judged_as_new(real, subject_of, noise, code):
    values = real + noise * real.std(axis=0) * np.random.default_rng(0).normal(size=real.shape)
    [result] = classify(subject_of(values * 30 + 900), "connectome")
    assert (result.held_out, code in codes(result)) == (not noise, True)


def test_nobody_of_another_cohort_comes_near_a_training_row(shared_data):
    model = load_model("connectome")
    sketches = (series_sketch(read_series(path, 2.5)) for path in shared_data.glob("cni/aal/*"))
    distances = [model.training_rows.nearest(sketch)[1] for sketch in sketches]
    assert len(distances) > 300
    assert min(distances) > model.estimator.sketch_limits[1]
