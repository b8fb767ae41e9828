import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ml_core.experiments.severity import published, synthetic, transfer
from ml_core.findings import InputError
from ml_core.io.morphometry.names import ADNI_COLUMNS
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.models.contract import CannotJudge
from ml_core.models.severity import metrics as figures
from ml_core.models.severity.forecast import FOUR_BANDS, band_of
from ml_core.models.stored import Model
from ml_core.progress import SILENT
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.train import make_estimator, train
from ml_core.values import Inputs, Morphometry
from ml_core.workflow.demo import typical_morphometry
from ml_core.workflow.opening import morphometry_subject


@pytest.fixture(scope="module")
def adni(tmp_path_factory):
    path = tmp_path_factory.mktemp("adni") / "adni.csv"
    synthetic.synthetic_adni_table(50, 0).to_csv(path, index=False)
    return path


def dataset_of(estimator, path):
    return load_dataset(estimator, read_people(estimator, [path]))


def test_the_papers_table_has_six_tasks_and_rmtfl_finds_what_was_planted(adni, tmp_path):
    dataset = dataset_of(make_estimator("severity", "paper"), adni)
    assert dataset.people.classes == FOUR_BANDS
    found = published.describe_reduction(published.fitted_on(dataset, 0, SILENT), tmp_path)
    assert (found["measures"], found["tasks"]) == (285, 6)
    weights = pd.read_csv(tmp_path / "rmtfl.csv", index_col="feature").filter(like="task")
    strongest = set(weights.mean(axis=1).nlargest(5).index)
    assert strongest <= {ADNI_COLUMNS[name] for name in synthetic.PLANTED}


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("shipped", {"steps": 5}), ("paper", {"portable": True, "classifier": "lda"})],
)
def test_a_four_band_model_trains_and_is_stored(adni, tmp_path, monkeypatch, recipe, settings):
    estimator = make_estimator("severity", recipe, settings)
    monkeypatch.setattr(type(estimator), "calibration_folds", 2)
    model = train(estimator, dataset_of(estimator, adni))
    assert model.card.further_figures[figures.CORRELATION] > 0.7
    model.save(tmp_path / "model")
    table = pd.read_csv(adni)
    worst = table.loc[table["MMSE"].idxmin()]
    row = read_morphometry(adni, f"{worst['PTID']} {worst['VISCODE']}")
    subject = morphometry_subject(Inputs(Path()), row)
    before, after = model.predict(subject), Model.load(tmp_path / "model").predict(subject)
    assert (after.probabilities, after.mmse) == (before.probabilities, before.mmse)
    assert after.label in ("moderate", "severe")
    assert after.label == FOUR_BANDS[band_of(np.array(after.mmse.estimate), FOUR_BANDS)]


def test_a_volume_in_millilitres_is_refused_without_logarithms_too(shared_data):
    estimator = make_estimator("severity", settings={"steps": 1, "logarithms": False})
    dataset = dataset_of(estimator, shared_data / "dementia" / "oasis1" / "oasis1_joined.csv")
    estimator.fit(dataset.features, dataset.people, SILENT)
    brain = next(each for each in dataset.features if "lateral-ventricle" in each.inputs)
    wrong = {**brain.inputs, "lateral-ventricle": brain.inputs["lateral-ventricle"] / 1000}
    estimator.screen(None, brain)
    with pytest.raises(CannotJudge, match=r"Lateral ventricles .* unit"):
        estimator.screen(None, replace(brain, inputs=wrong))


def test_too_few_severe_people_join_the_moderate():
    table = pd.DataFrame({"subject": list("abcdeffgh"), "mmse": [30, 24, 19, 15, 10, 9, 4, 31, -1]})
    labels = make_estimator("severity").labels(table)
    assert labels == ["low", "mild", *["moderate_or_worse"] * 5, None, None]


def test_an_unknown_classifier_is_refused():
    with pytest.raises(InputError, match="cnn, knn"):
        make_estimator("severity", settings={"classifier": "resnet"})


def test_shuffled_scores_cannot_be_predicted(shared_data, tmp_path, boldscope):
    cohort = shared_data / "dementia" / "oasis1" / "oasis1_joined.csv"
    found = {}
    for protocol in ("kfold", "permutation"):
        options = ("--protocol", protocol, "--folds", 3, "--set", "steps=10")
        assert not boldscope(
            "evaluate", "severity", cohort, "-o", tmp_path / protocol, *options
        ).status
        metrics = json.loads((tmp_path / protocol / "metrics.json").read_text())
        found[protocol] = metrics["further_figures"]
    assert (
        found["kfold"][figures.CORRELATION] > 0.45 > 0.2 > found["permutation"][figures.CORRELATION]
    )
    assert 0.85 <= found["kfold"][figures.COVERED] <= 0.96
    assert found["kfold"][figures.MISCALIBRATION] < 0.1


def test_a_planted_version_shift_is_measured():
    rng = np.random.default_rng(0)
    first = [typical_morphometry(age, rng) for age in (22, 75) * 40]
    changed = {"left-putamen": 1.2, "right-putamen": 1.2}
    second = [
        Morphometry("", {name: v * changed.get(name, 1) for name, v in each.measures.items()})
        for each in first[::2]
    ]
    ratios = transfer.version_shift(first, second).set_index("measure")["ratio"]
    assert ratios.pop("putamen") == 1.2 and (ratios == 1).all()
