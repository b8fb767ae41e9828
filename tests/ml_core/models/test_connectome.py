import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from nilearn.connectome import ConnectivityMeasure
from sklearn.covariance import ShrunkCovariance

from ml_core.files import RESOURCES
from ml_core.models.contract import CannotJudge
from ml_core.models.evidence import Connectivity
from ml_core.models.linear.tangent import TangentSpace
from ml_core.regions import AAL
from ml_core.signals.connectivity import LOWER_CEREBELLUM, standardised, to_edges
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.train import make_estimator, train
from ml_core.workflow.classifying import load_model


def autism(subject):
    """From the weights, also for a training person."""
    model = replace(load_model("connectome"), training_rows=None)
    return model.predict(subject).probabilities["asd"]


def test_tangent_vectors_match_nilearn():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(8, 8))
    runs = [standardised(rng.normal(size=(60, 8)) @ mixing) for _ in range(5)]
    measure = ConnectivityMeasure(ShrunkCovariance(shrinkage=0.3), "tangent", standardize=False)
    expected = measure.fit_transform(runs)
    space = TangentSpace((measure.mean_ - 0.3 * np.eye(8)) / 0.7, 0.3)
    found = [space.vector(np.corrcoef(run.T)) for run in runs]
    assert np.allclose(found, to_edges(expected), atol=1e-5)


def test_a_missing_region_leaves_a_typical_person_typical():
    reference = np.corrcoef(np.random.default_rng(0).normal(size=(8, 12)))
    partial = reference.copy()
    partial[2], partial[:, 2] = np.nan, np.nan
    vector = TangentSpace(reference, 0.5).vector(partial)
    assert np.isnan(vector).sum() == 7
    assert np.nanmax(abs(vector)) < 1e-6


def test_the_evidence_points_at_a_planted_effect_and_adds_up(planted_cohort, subject_of):
    estimator = make_estimator("connectome")
    model = train(estimator, load_dataset(estimator, read_people(estimator, [planted_cohort])))
    values = subject_of().raw_series.values.copy()
    values[:, 42:56] += values[:, AAL.default_mode].mean(axis=1, keepdims=True)
    result = model.predict(subject_of(values, age=15))
    scores, regions, _, connectivity = result.evidence
    assert result.label == "asd"
    assert set(np.argsort(regions.values)[-8:]) <= {*range(42, 56), *AAL.default_mode}
    assert regions.values.sum() == pytest.approx(scores.score, abs=1e-4)
    planted = np.ix_(range(42, 56), AAL.default_mode)
    assert (connectivity.person - connectivity.reference)[planted].mean() > 0.2


def test_a_filtered_series_gets_nearly_the_same_answer_without_its_tr(real, subject_of):
    assert autism(subject_of(real, tr=None)) == pytest.approx(autism(subject_of(real)), abs=0.05)


def test_the_lower_cerebellum_and_a_global_signal_hardly_matter(real, subject_of):
    whole, cut = autism(subject_of(real)), real.copy()
    cut[:, LOWER_CEREBELLUM] = 0
    assert autism(subject_of(cut)) == pytest.approx(whole)
    breathing = np.sin(np.arange(len(real)) * 0.4)[:, None] * real.std(axis=0)
    assert autism(subject_of(real + breathing)) == pytest.approx(whole, abs=0.1)


def test_losing_the_whole_cerebellum_is_reported_and_favours_neither_class(shared_data, subject_of):
    model, shifts = load_model("connectome"), []
    for path in sorted((shared_data / "abide" / "dparsf").glob("NYU*"))[::4]:
        values = np.load(path).astype(float)
        cut = model.predict(subject_of(values * (np.arange(116) < 90)))
        shifts.append(cut.probabilities["asd"] - autism(subject_of(values)))
        assert "regions_left_out" in [finding.code for finding in cut.findings]
    assert abs(np.mean(shifts)) < 0.02


def test_another_atlas_with_left_and_right_in_turn_is_refused(real, subject_of):
    pairs = np.random.default_rng(0).permutation(58)
    subject = subject_of(real[:, np.ravel([2 * pairs, 2 * pairs + 1], order="F")])
    estimator = load_model("connectome").estimator
    with pytest.raises(CannotJudge, match="unlike"):
        estimator.screen(subject, estimator.features(subject, None))


def test_censored_volumes_do_not_count(real, subject_of):
    subject = subject_of(real)
    values, censored = subject.series.values.copy(), np.arange(len(real)) < 40
    values[censored, :10] = np.sin(np.arange(40))[:, None] * values[:, :10].std(axis=0) * 3
    model = load_model("connectome")

    def first_edge(mask):
        changed = replace(subject, series=replace(subject.series, values=values, censored=mask))
        return model.predict(changed).part(Connectivity).person[0, 5]

    assert first_edge(None) > first_edge(censored) + 0.2


def test_it_answers_without_torch_or_scikit_learn():
    code = (
        "import sys; from ml_core.workflow import classifying, demo;"
        "[result] = classifying.classify(demo.demo_subject(), ['connectome']);"
        "assert result.status == 'ok' and not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=RESOURCES.parent)
