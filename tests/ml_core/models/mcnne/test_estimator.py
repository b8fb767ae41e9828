"""MCNNE on made-up people in whom the left insula and its neighbours fluctuate more."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import InputError
from ml_core.models.contract import CannotJudge
from ml_core.models.mcnne.estimator import Mcnne, RunSpectra
from ml_core.models.mcnne.grid import IMAGE_SHAPES
from ml_core.progress import SILENT, Cancelled, Progress
from ml_core.regions import AAL
from ml_core.signals.connectivity import LOWER_CEREBELLUM, UPPER_REGIONS
from ml_core.subject import Subject
from ml_core.training.train import make_estimator
from ml_core.values import Inputs, RegionalSeries, Scan
from ml_core.workflow.demo import network_signals

PLANTED = [16, 28, 80]
LABELS = np.arange(40) % 2
SMALL = {"pretraining_images": 4, "filters": (8, 10), "components": (80,), "epochs": (4,)}


def subject_of(values, scan=None):
    return Subject("made up", Inputs(Path()), scan, series=RegionalSeries(values, 2.0))


def people_of(labels):
    return LabelledCohort(pd.DataFrame({"subject": range(len(labels))}), labels, ("control", "asd"))


def fitted_on(runs, estimator, count=24):
    estimator.fit(runs[:count], people_of(LABELS[:count]), SILENT)
    return estimator


def auc_after(count, estimator, runs):
    return roc_auc_score(LABELS[count : len(runs)], np.diff(estimator.scores(runs[count:]))[:, 0])


def restored(estimator):
    copy = estimator.unfitted()
    copy.chosen_ = estimator.chosen_
    copy.restore(estimator.learned())
    return copy


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    values = np.array([network_signals(rng, 120) for _ in LABELS])
    values[np.ix_(LABELS == 1, range(120), PLANTED)] *= 2
    return values


@pytest.fixture(scope="module")
def runs(series):
    return [Mcnne().features(subject_of(values), SILENT) for values in series]


@pytest.fixture(scope="module")
def fitted(runs):
    return fitted_on(runs, Mcnne(**SMALL))


def test_it_finds_the_effect_in_unseen_people_and_survives_storage(fitted, runs):
    assert auc_after(24, fitted, runs) > 0.9
    assert np.array_equal(restored(fitted).scores(runs), fitted.scores(runs))


def test_evidence_names_the_planted_regions_and_adds_up_to_the_score(fitted, runs, series):
    experts, regions, _ = fitted.evidence(subject_of(series[25]), runs[25], SILENT)
    assert regions.values.argmax() in PLANTED
    reduction = fitted.reduction(fitted.chosen_)
    usual = RunSpectra(
        {reduction: replace(runs[25].regions[reduction], peaks=fitted.norms_.mean)}, {}
    )
    own, usuals = np.diff(fitted.scores([runs[25], usual]))[:, 0]
    assert regions.values.sum() == pytest.approx(own - usuals, rel=0.15)
    assert {axis: image.shape for axis, image in experts.images.items()} == IMAGE_SHAPES
    assert [gate.sum() for gate in experts.gate_weights.values()] == pytest.approx([1, 1, 1])


def test_scale_the_global_signal_and_the_lower_cerebellum_do_not_matter(fitted, runs, series):
    changed = 1e3 * series[25] + 2e3 * series[25][:, UPPER_REGIONS].mean(axis=1, keepdims=True)
    changed[:, LOWER_CEREBELLUM] = np.nan
    before, after = fitted.scores([runs[25], fitted.features(subject_of(changed), SILENT)])
    assert after == pytest.approx(before, abs=1e-4)


def test_a_missing_region_counts_for_nothing(fitted, series):
    subject = subject_of(np.where(np.arange(116) == PLANTED[0], np.nan, series[25]))
    experts, regions, _ = fitted.evidence(subject, fitted.features(subject, SILENT), SILENT)
    assert regions.values[PLANTED[0]] == 0
    assert all(np.isfinite(image).all() for image in experts.images.values())


def test_it_abstains_when_the_regions_strengths_are_lost(fitted, series):
    with pytest.raises(CannotJudge, match="z-scoring"):
        fitted.features(subject_of(series[0] / series[0].std(axis=0)), SILENT)
    subject = subject_of(series[0] * np.random.default_rng(0).lognormal(size=116))
    with pytest.raises(CannotJudge, match="far from"):
        fitted.screen(subject, fitted.features(subject, SILENT))


@pytest.mark.parametrize("frozen", [True, False])
def test_fine_tuning_changes_the_convolutions_only_if_they_are_not_frozen(series, frozen):
    settings = {"filters": 8, "pretraining_images": 2, "time_points": 2, "epochs": 1, "batch": 2}
    estimator = make_estimator("mcnne", "paper", settings | {"frozen": frozen})
    runs = [estimator.features(subject_of(values), SILENT) for values in series[:8]]
    people = people_of(LABELS[:8])
    pretrained = estimator.pretrain(runs[:8], people, SILENT)
    estimator.fine_tune(pretrained, runs[:8], people, SILENT)
    before, after = (
        mixtures["axial"].experts[0].convolutions[0].weight
        for mixtures in (pretrained, estimator.axes_.mixtures)
    )
    assert torch.equal(before, after) == frozen


def test_the_papers_recipe_learns_an_effect_that_its_slices_show(series):
    """On ABIDE it stays at chance; this tells a weak signal from a broken network."""
    estimator = make_estimator("mcnne", "paper", {"pretraining_images": 60})
    louder = series.copy()
    louder[np.ix_(LABELS == 1, range(120), range(30, 36))] *= 2  # the cingulate, on the midline
    runs = [estimator.features(subject_of(values), SILENT) for values in louder]
    assert auc_after(24, fitted_on(runs, estimator), runs) > 0.9


def test_training_can_be_cancelled(runs):
    with pytest.raises(Cancelled):
        Mcnne().fit(runs, people_of(LABELS), Progress(is_cancelled=lambda: True))


@pytest.mark.parametrize("setting", [{"view": "top"}, {"filters": 9}, {"fusion_folds": 1}])
def test_a_wrong_setting_gets_a_sentence(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        make_estimator("mcnne", settings=setting)


def test_on_4d_scans_it_learns_an_effect_that_regional_means_do_not_hold(series):
    """The planted voxels swing in two opposite halves, and the regional series have no effect."""
    shape, affine = (20, 24, 20), np.diag([8.0, 8, 8, 1])
    affine[:3, 3] = -76, -110, -64
    rng, labels = np.random.default_rng(0), AAL.labels_on(shape, affine)
    swing = np.where(labels == 66 + 1, np.sign(np.arange(20) - 13.5), 0)  # left precuneus
    wave = 4 * np.sin(2 * np.pi * 0.05 * 2 * np.arange(48))
    subjects = [
        subject_of(
            series[0],
            Scan(
                "made up",
                100 + rng.normal(size=(*shape, 48)) + asd * swing[..., None] * wave,
                affine,
            ),
        )
        for asd in LABELS[:20]
    ]
    estimator = Mcnne(**SMALL)
    runs = [estimator.features(subject, SILENT) for subject in subjects]
    estimator = restored(fitted_on(runs, estimator, 12))

    assert auc_after(12, estimator, runs) > 0.9
    weights = estimator.evidence(subjects[13], runs[13], SILENT)[1].values
    assert weights[66] > np.percentile(weights, 95)
    with pytest.raises(CannotJudge, match="open the 4D scan"):
        estimator.features(subject_of(series[0]), SILENT)
