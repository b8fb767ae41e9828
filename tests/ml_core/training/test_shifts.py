import numpy as np
import pytest

from ml_core.findings import InputError
from ml_core.progress import SILENT
from ml_core.training.dataset import load_dataset, read_people
from ml_core.training.shifts import shifted_pairs
from ml_core.training.train import make_estimator
from ml_core.workflow.classifying import classify


@pytest.fixture(scope="module")
def pairs(mni_run):
    return list(shifted_pairs([mni_run], "connectome"))


def test_a_model_that_was_shown_a_scans_shifts_ignores_them(pairs, planted_cohort):
    changes = []
    for shown in (pairs, []):
        taught = make_estimator("connectome", "settled")
        taught.ignore_shifts(shown)
        estimator = taught.unfitted()  # as in a fold
        dataset = load_dataset(estimator, read_people(estimator, [planted_cohort]))
        estimator.fit(dataset.features, dataset.people, SILENT)
        runs = [estimator.features(shifted, SILENT) for _, shifted in pairs]
        changes.append(np.ptp(estimator.scores(runs)[:, 1]))
    assert changes[0] < changes[1] / 3


def test_the_shipped_connectome_was_shown_this_scan(pairs):
    [usual] = classify(pairs[0][0], "connectome")
    for _, shifted in pairs:
        [result] = classify(shifted, "connectome")
        assert result.probability == pytest.approx(usual.probability, abs=0.04)


def test_a_series_has_no_atlas_to_shift_and_a_network_cannot_learn_it(planted_cohort):
    with pytest.raises(InputError, match="not a BOLD scan"):
        next(shifted_pairs([planted_cohort.with_name("0.npy")], "connectome"))
    with pytest.raises(InputError, match="cannot learn"):
        make_estimator("pft").ignore_shifts([])
