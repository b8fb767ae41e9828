import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from ml_core.models.consensus.estimator import MEMBERS, Consensus
from ml_core.models.consensus.members import MemberLogOdds, log_odds_of
from ml_core.models.contract import CannotJudge
from ml_core.models.result import Result, Status
from ml_core.models.stored import Model
from ml_core.progress import SILENT
from ml_core.training import stacking
from ml_core.training.train import make_estimator
from ml_core.workflow.classifying import classify, load_model

CARD = SimpleNamespace(class_counts={"control": 50, "asd": 50})


def opinions(*shares):
    """Each member's probability of autism, or the reason for which it gave none."""
    return MemberLogOdds.of(
        {
            name: Result(name, Status.ABSTAINED, reason=share)
            if isinstance(share, str)
            else Result(name, Status.OK, {"control": 1 - share, "asd": share}, card=CARD)
            for name, share in zip(MEMBERS, shares, strict=True)
        }
    )


@pytest.fixture
def fitted(people_of):
    """The first member is calibrated, the second is a noisier copy of it, the third is wrong."""
    rng, labels = np.random.default_rng(0), np.arange(4000) % 2
    good = rng.normal(labels - 0.5)
    table = np.column_stack([good, good + rng.normal(0, 0.3, 4000), rng.normal(0.5 - labels, 3)])
    table[::9, 2] = np.nan
    consensus = Consensus()
    consensus.fit([MemberLogOdds(row) for row in table], people_of(labels), SILENT)
    return consensus


def log_odds(consensus, *shares):
    return np.diff(consensus.scores([opinions(*shares)])).item()


def test_agreement_between_copies_is_not_counted_twice(fitted):
    for shares in ((0.8, 0.8, 0.5), (0.8, "no", "no")):
        assert log_odds(fitted, *shares) == pytest.approx(np.log(4), rel=0.12)


def test_a_member_that_is_worse_than_chance_is_not_read_backwards(fitted):
    assert log_odds(fitted, 0.6, 0.6, 0.01) == pytest.approx(log_odds(fitted, 0.6, 0.6, 0.99))


def test_a_member_that_only_repeats_its_cohorts_share_is_neutral():
    card = SimpleNamespace(class_counts={"control": 90, "asd": 10})
    assert log_odds_of(np.array([0.9, 0.1]), card) == pytest.approx(0)


def test_a_missing_member_and_a_dissenter_are_named(fitted):
    given = opinions(0.7, "No TR.", 0.4)
    [finding] = fitted.screen(None, given)
    assert finding.message == "This answer is without PFT. No TR."
    labels = fitted.evidence(None, given, SILENT).member_labels
    assert labels == {"connectome": "asd", "mcnne": "control"}


@pytest.mark.parametrize(("last", "reason"), [(0.9, "too little is left"), ("C.", "^A.$")])
def test_it_abstains_without_the_members_that_earn_its_record(fitted, last, reason):
    with pytest.raises(CannotJudge, match=reason):
        fitted.screen(None, opinions("A.", "B.", last))


def test_each_member_runs_once_and_only_what_was_asked_is_reported(real, subject_of, monkeypatch):
    ran, reported, predict = [], [], Model.predict
    monkeypatch.setattr(Model, "predict", lambda m, *a: ran.append(m.card.model) or predict(m, *a))
    asked = ["consensus", "connectome"]
    consensus, connectome = classify(subject_of(real), asked, on_result=reported.append)
    assert ran == list(MEMBERS)
    assert reported == [connectome, consensus]
    assert consensus.evidence.member_labels["connectome"] == connectome.label
    assert consensus.evidence.connectivity is connectome.evidence.connectivity
    regions = [each.evidence.region_weights for each in (consensus, connectome)]
    assert 0.5 < np.corrcoef(regions)[0, 1] < 0.999


def test_the_shipped_consensus_was_fitted_on_the_members_that_ship():
    fitted_on = load_model("consensus").card.further_figures
    for member in map(load_model, MEMBERS):
        assert fitted_on[f"AUC of {member.card.title} alone"] == pytest.approx(
            member.card.record.auc, abs=0.002
        ), "train the consensus again"


@pytest.fixture
def light_members(monkeypatch):
    light = {"pft": {"regions": [35, 67], "voters": 6}, "mcnne": {"filters": [8], "epochs": 1}}
    monkeypatch.setattr(
        stacking, "make_estimator", lambda n, recipe, seed: make_estimator(n, recipe, light.get(n))
    )


def test_a_users_consensus_carries_its_own_members(
    light_members, boldscope, planted_cohort, subject_of, tmp_path
):
    folder = tmp_path / "mine"
    done = boldscope("train", "consensus", planted_cohort, "-o", folder, "--recipe", "settled")
    assert done.status == 0
    assert load_model(str(folder / "members" / "pft")).card.recipe == "settled"
    [result] = classify(subject_of(), [str(folder)])
    assert (result.label, tuple(result.evidence.member_labels)) == ("control", MEMBERS)
    assert result.confidence > 0.8

    shutil.rmtree(folder / "members" / "mcnne")
    [result] = classify(subject_of(), [str(folder)])
    assert result.label == "control"
    assert "without MCNNE" in result.findings[0].message


def test_shipped_members_are_refused_for_another_cohort(boldscope, planted_cohort, tmp_path):
    arguments = ["-o", tmp_path / "m", "--set", "shipped_members=true"]
    run = boldscope("train", "consensus", planted_cohort, *arguments)
    assert run.status == 2
    assert "other rows" in run.err


@pytest.mark.parametrize(
    ("protocol", "low", "high"), [("holdout", 0.9, 1), ("permutation", 0, 0.7)]
)
def test_evaluation_finds_the_effect_and_not_shuffled_labels(
    light_members, boldscope, planted_cohort, tmp_path, protocol, low, high
):
    arguments = ["-o", tmp_path / "e", "--protocol", protocol, "--folds", 2]
    assert boldscope("evaluate", "consensus", planted_cohort, *arguments).status == 0
    metrics = json.loads((tmp_path / "e" / "metrics.json").read_text())
    assert low <= metrics["auc"] <= high
    assert ("shuffled" in metrics["protocol"]) == (protocol == "permutation")
