"""CSLDSVR on made-up people whose subtype couples one set of regions or another."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import InputError
from ml_core.models.csldsvr.estimator import Csldsvr
from ml_core.progress import SILENT
from ml_core.signals.connectivity import LOWER_CEREBELLUM
from ml_core.subject import Subject
from ml_core.training.train import make_estimator
from ml_core.values import Inputs, RegionalSeries
from ml_core.workflow.demo import network_signals

LABELS = np.resize([0, 0, 0, 1, 1, 2], 72)
COUPLED = {1: list(range(0, 90, 6)), 2: list(range(3, 90, 6))}
SEEN = 48


def subject_of(values):
    return Subject("made up", Inputs(Path()), series=RegionalSeries(values, 2.0))


def fitted_on(estimator, series, labels=LABELS, sites=""):
    features = [estimator.features(subject_of(values), SILENT) for values in series]
    table = pd.DataFrame({"subject": range(SEEN), "site": sites})
    estimator.fit(
        features[:SEEN], LabelledCohort(table, labels[:SEEN], Csldsvr().condition.classes), SILENT
    )
    return estimator, features


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    values = np.array([network_signals(rng, 120) for _ in LABELS])
    for signals, label in zip(values, LABELS, strict=True):
        signals[:, COUPLED.get(label, [])] += rng.normal(size=(120, 1))
    return values


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "gaussian"])
def test_it_finds_the_subtypes_says_why_and_survives_storage(series, kernel):
    estimator, features = fitted_on(Csldsvr(kernels=(kernel,), widths=(1.0,)), series)
    copy = estimator.unfitted()
    copy.chosen_ = estimator.chosen_
    copy.restore(estimator.learned())
    assert np.array_equal(copy.scores(features), estimator.scores(features))
    assert np.mean(copy.scores(features[SEEN:]).argmax(axis=1) == LABELS[SEEN:]) > 0.9

    regions, _, connectivity, *_ = copy.evidence(subject_of(series[-1]), features[-1], SILENT)
    assert set(np.argsort(regions.values)[-10:]) <= set(COUPLED[2])
    pair = tuple(COUPLED[2][:2])
    assert connectivity.person[pair] > connectivity.reference[pair]


def test_the_grid_search_passes_over_a_kernel_that_sees_only_itself(series):
    estimator, _ = fitted_on(Csldsvr(kernels=("gaussian",), widths=(0.01, 1.0)), series)
    assert estimator.choice_.kernel.width == 1


def test_the_card_credits_the_folds_only_with_what_they_could_choose(series):
    estimator, _ = fitted_on(Csldsvr(penalties=(1.0, 0.1)), series)
    chosen, fixed = estimator.method().split("people chose ")[1].split("Fixed beforehand: ")
    assert chosen == f"C = {estimator.choice_.penalty:g}. "
    assert fixed.startswith("a linear kernel and ε = 0.01.")


def test_costs_keep_the_small_class_from_being_ignored(series):
    found = {}
    for costly in (True, False):
        estimator = Csldsvr(cost_sensitive=costly, penalties=(0.01,))
        estimator, features = fitted_on(estimator, series)
        found[costly] = np.mean(
            estimator.scores(features[SEEN:])[LABELS[SEEN:] == 2].argmax(1) == 2
        )
    assert found == {True: 1, False: 0}


def test_site_offsets_keep_it_from_learning_the_scanner(series):
    """The coupling now marks a site, and that site alone says Asperger where others say autism."""
    at_marked_site = LABELS == 2
    labels = np.where(at_marked_site, 2, np.arange(72) // 6 % 2)
    pull = {}
    for offsets in (True, False):
        estimator = Csldsvr(site_offsets=(offsets,), penalties=(1.0,))
        estimator, features = fitted_on(
            estimator, series, labels, at_marked_site[:SEEN].astype(str)
        )
        asperger, marked = estimator.scores(features[SEEN:])[:, 2], at_marked_site[SEEN:]
        pull[offsets] = asperger[marked].mean() - asperger[~marked].mean()
    assert pull[True] < pull[False] / 3


def test_it_learns_a_coupling_that_changes_sides_with_age(series):
    """The young and the old show each subtype by the other's coupling."""
    old = np.arange(len(LABELS)) // 6 % 2 == 1
    labels = np.where(old, np.array([0, 2, 1])[LABELS], LABELS)
    estimator = Csldsvr()
    subjects = [
        replace(subject_of(values), age=30 if is_old else 8)
        for values, is_old in zip(series, old, strict=True)
    ]
    features = [estimator.features(each, SILENT) for each in subjects]
    people = LabelledCohort(
        pd.DataFrame({"subject": range(SEEN)}), labels[:SEEN], Csldsvr().condition.classes
    )
    estimator.fit(features[:SEEN], people, SILENT)
    assert np.mean(estimator.scores(features[SEEN:]).argmax(axis=1) == labels[SEEN:]) > 0.9
    weights = estimator.evidence(subjects[-1], features[-1], SILENT)[0].values
    assert set(np.argsort(weights)[-10:]) <= set(COUPLED[2])


def test_scale_and_missing_regions_hardly_matter(series):
    estimator, features = fitted_on(Csldsvr(), series)
    changed = series[-1] * np.linspace(1, 1e3, 116)
    changed[:, [*LOWER_CEREBELLUM, 1]] = np.nan
    before, after = estimator.scores(
        [features[-1], estimator.features(subject_of(changed), SILENT)]
    )
    assert after == pytest.approx(before, abs=0.02)


def test_a_control_needs_no_subtype_and_a_patient_does():
    table = pd.DataFrame(
        {"diagnosis": ["control", "asd", "asd", "asd"], "subtype": ["", "", "pdd-nos", "asperger"]}
    )
    assert Csldsvr().labels(table) == ["control", None, "pdd-nos", "asperger"]


@pytest.mark.parametrize(
    "setting", [{"kernels": "cubic"}, {"penalties": 0}, {"widths": "wide"}, {"shrinkage": 0}]
)
def test_a_wrong_setting_gets_a_sentence(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        make_estimator("csldsvr", settings=setting)


def test_reproduce_compares_it_with_eight_rivals_on_a_site_of_two_classes(
    series, boldscope, tmp_path
):
    rows = np.flatnonzero(LABELS != 1)[:42]
    for row in rows:
        np.save(tmp_path / f"{row}.npy", series[row])
    subtypes = np.array(Csldsvr().condition.classes)[LABELS[rows]]
    table = {"subject": rows, "path": [f"{row}.npy" for row in rows], "subtype": subtypes}
    pd.DataFrame(table | {"tr": 2, "site": "KKI"}).to_csv(tmp_path / "cohort.csv", index=False)

    ran = boldscope(
        "reproduce", "csldsvr", tmp_path / "cohort.csv", "-o", tmp_path / "o", "--quick"
    )

    assert ran.status == 0, ran.err
    summary = pd.read_csv(tmp_path / "o" / "summary.csv", index_col="method").drop(columns="site")
    assert summary.shape == (10, 16)
    assert summary.notna().all(axis=None)
    assert summary.loc["majority class", "mean_class_rate_mean"] == 0.5
    assert summary.loc["CSLDSVR", "mean_class_rate_mean"] > 0.9
