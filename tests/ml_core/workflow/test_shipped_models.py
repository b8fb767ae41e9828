"""What must hold of every shipped model that reads regional series."""

import json

import numpy as np
import pytest

from ml_core.files import RESOURCES
from ml_core.models.registry import MODELS
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify, load_model
from ml_core.workflow.opening import open_subject

DIAGNOSES = [name for name, entry in MODELS.items() if entry.kind == "diagnosis"]


@pytest.fixture(scope="module")
def real(shared_data):
    return np.load(min((shared_data / "abide" / "dparsf").glob("*50953*"))).astype(float)


@pytest.fixture
def results_for(tmp_path):
    def run(values, tr=2):
        np.save(tmp_path / "series.npy", values)
        return classify(open_subject(Inputs(tmp_path / "series.npy", tr=tr)), DIAGNOSES)

    return run


def test_they_fit_in_40_mb_and_their_cards_state_their_terms():
    files = [file for file in (RESOURCES / "models").rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 40e6
    for name in MODELS:
        assert ("non-commercial" if name in DIAGNOSES else "OASIS") in load_model(name).card.terms


def test_scale_and_offset_do_not_matter(real, results_for):
    for plain, scaled in zip(results_for(real), results_for(real * 1e4 + 500), strict=True):
        assert plain.status == "ok"
        assert scaled.probabilities == pytest.approx(plain.probabilities, abs=1e-3)


NONSENSE = {
    "noise": lambda real, rng: rng.standard_normal(real.shape),
    "frozen": lambda real, rng: np.tile(real[0], (len(real), 1)),
    "frozen after a while": lambda real, rng: real[np.minimum(np.arange(len(real)), 20)],
    "tones": lambda real, rng: np.sin(np.arange(200)[:, None] * np.linspace(0.13, 1.2, 116)),
    "a blank volume": lambda real, rng: (real + 1e4) * (np.arange(len(real)) != 70)[:, None],
    "one signal everywhere": lambda real, rng: np.outer(real[:, 0], rng.random(116) + 1),
    "half a brain": lambda real, rng: real * (np.arange(116) % 2),
    "twenty volumes": lambda real, rng: real[:20],
    "regions in another order": lambda real, rng: real[:, rng.permutation(116)],
}


@pytest.mark.parametrize("kind", NONSENSE)
def test_nonsense_gets_an_abstention_with_a_reason(real, results_for, kind):
    for result in results_for(NONSENSE[kind](real, np.random.default_rng(0))):
        assert (result.status, result.probabilities) == ("abstained", {}), result.model
        assert json.loads(json.dumps(result.to_json(), allow_nan=False))["reason"]


def test_a_slow_tr_is_noted_beside_the_answer_and_a_mistyped_one_gets_none(real, results_for):
    answers = [result for result in results_for(real, tr=5.2) if result.status == "ok"]
    assert answers
    for result in answers:
        assert "band_above_nyquist" in [finding.code for finding in result.findings]
    for result in results_for(real, tr=20):
        assert (result.status, "TR of 20 s" in result.reason) == ("abstained", True), result.model
