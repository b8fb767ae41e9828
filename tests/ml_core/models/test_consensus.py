import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from ml_core.models.conditions import AUTISM
from ml_core.models.consensus.estimator import MEMBERS, Consensus, MemberLogOdds
from ml_core.models.contract import CannotJudge
from ml_core.models.evidence import Members, RegionWeights
from ml_core.models.mcnne import training
from ml_core.models.pft import weights
from ml_core.models.result import Cause, Result, Status
from ml_core.progress import SILENT
from ml_core.training import cohorts
from ml_core.training.train import make_estimator
from ml_core.workflow.classifying import classify, load_model


def answer(share, counts=(50, 50)):
    """A member's probability of autism, or the reason for which it gave none."""
    if isinstance(share, str):
        return Result("", Status.ABSTAINED, reason=share)
    card = SimpleNamespace(class_counts=dict(zip(AUTISM.classes, counts, strict=True)))
    return Result("", Status.OK, {"control": 1 - share, "asd": share}, card=card, condition=AUTISM)


def opinions(*shares):
    return MemberLogOdds.of([answer(share) for share in shares])


def with_members(consensus, *results):
    for name, result in zip(MEMBERS, results, strict=True):
        consensus.members_[name] = lambda subject, explain, result=result: result
    return consensus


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
    assert MemberLogOdds.of([answer(0.1, (90, 10))]).log_odds == pytest.approx([0])


def test_a_missing_member_is_named(fitted):
    [finding] = fitted.screen(None, opinions(0.7, "No TR.", 0.4))
    assert finding.message == "This answer is without Coherence. No TR."


def test_it_abstains_without_the_members_that_earn_its_record(fitted):
    with pytest.raises(CannotJudge, match="too little is left"):
        fitted.screen(None, opinions("A.", "B.", 0.9))
    with pytest.raises(CannotJudge, match=r"^A\.$"):
        with_members(fitted, *map(answer, ["A.", "B.", "C."])).features(None, SILENT)


def test_it_gives_no_answer_when_one_member_finds_the_data_unlike_any_brains(fitted):
    refusal = Result("", Status.ABSTAINED, reason="No brain.", cause=Cause.IMPLAUSIBLE)
    with pytest.raises(CannotJudge, match="No brain"):
        with_members(fitted, answer(0.8), answer(0.8), refusal).features(None, SILENT)


def test_it_answers_alone_like_any_model_and_needs_no_densenet(subject_of, monkeypatch):
    monkeypatch.delattr(weights, "trunk")
    subject, reported = subject_of(), []
    consensus, *members = classify(subject, ["consensus", *MEMBERS], on_result=reported.append)
    assert reported == [consensus, *members]
    assert load_model("consensus").predict(subject).probabilities == consensus.probabilities
    said = [(each.model, each.confidence) for each in consensus.part(Members).members]
    assert said == [(each.model, each.confidence) for each in members]
    regions = [each.part(RegionWeights).values for each in (consensus, members[0])]
    assert 0.5 < np.corrcoef(regions)[0, 1] < 0.999


def test_the_record_is_that_of_the_members_that_answered(real, subject_of):
    [whole], [alone] = (classify(subject_of(real, tr=tr), "consensus") for tr in (2, None))
    assert [each.model for each in alone.part(Members).members] == ["connectome"]
    assert whole.card.record == load_model("consensus").card.record
    own = load_model("connectome").card.record.auc
    assert alone.card.record.auc == pytest.approx(own, abs=0.004) != whole.card.record.auc


def test_a_members_crash_fails_the_consensus(subject_of, monkeypatch):
    def no_memory(*_):
        raise MemoryError

    monkeypatch.setattr(load_model("mcnne").estimator, "scores", no_memory)
    assert classify(subject_of(), "consensus")[0].status == "failed"


def test_the_shipped_consensus_was_fitted_on_the_members_that_ship():
    fitted_on = load_model("consensus").card.further_figures
    for member in map(load_model, MEMBERS):
        assert fitted_on[f"AUC of {member.card.title} alone"] == pytest.approx(
            member.card.record.auc, abs=0.002
        ), "train the consensus again"


@pytest.fixture
def light_members(monkeypatch):
    networks = {"filters": [8], "epochs": 1, "pretraining_images": 0, "components": 20}
    light = {"coherence": {"regions": [35, 67]}, "mcnne": networks}
    monkeypatch.setattr(training, "_FEWEST_STEPS", 4)
    monkeypatch.setattr(
        cohorts, "make_estimator", lambda n, _, seed: make_estimator(n, "settled", light.get(n))
    )


def test_a_users_consensus_carries_its_own_members(
    light_members, boldscope, planted_cohort, subject_of, tmp_path
):
    folder = tmp_path / "mine"
    done = boldscope("train", "consensus", planted_cohort, "-o", folder, "--recipe", "settled")
    assert done.status == 0
    assert load_model(str(folder / "members" / "coherence")).card.recipe == "settled"
    [result] = classify(subject_of(), [str(folder)])
    assert (result.label, len(result.part(Members).members)) == ("control", 3)
    assert result.confidence > 0.8

    shutil.rmtree(folder / "members" / "mcnne")
    [result] = classify(subject_of(), [str(folder)])
    assert result.label == "control"
    assert any("without MCNNE" in finding.message for finding in result.findings)


def test_shipped_members_are_refused_for_other_classes(boldscope, planted_cohort, tmp_path):
    arguments = ["--set", "shipped_members=true", "--classes", "asd", "control"]
    run = boldscope("train", "consensus", planted_cohort, "-o", tmp_path / "m", *arguments)
    assert (run.status, "other classes" in run.err) == (2, True)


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
