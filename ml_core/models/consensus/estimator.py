"""A weighted sum of other models' log odds, fitted on people whom they had not seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ml_core.arrays import Floats, Integers, Mask
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions, auc_of
from ml_core.evaluation.priors import reweighted
from ml_core.findings import Finding, InputError, warning
from ml_core.models.contract import WHOLE, CannotJudge, Estimator, FittedState
from ml_core.models.evidence import (
    ConnectionWeights,
    Connectivity,
    Member,
    Members,
    Part,
    Scores,
    connection_parts,
)
from ml_core.models.limits import two_group_limits
from ml_core.models.linear.connections import agreement_between_runs
from ml_core.models.linear.ridge import as_two_classes
from ml_core.models.registry import MODELS
from ml_core.models.result import Cause, Result, Status
from ml_core.progress import Progress
from ml_core.subject import Subject

MEMBERS = MODELS["consensus"].members
_TITLES = [MODELS[name].title for name in MEMBERS]
# Every subset of members that may have answered, from none to all, in binary order.
_SUBSETS = np.array(list(product((False, True), repeat=len(MEMBERS))))
_MAX_AUC_LOSS = 0.03  # beyond this, what is left does not deserve the name
_PENALTY = 10.0  # in people: shares the weight between members that say much the same
_SUREST = 1e-12


@dataclass(frozen=True, eq=False)
class MemberLogOdds:
    log_odds: Floats  # by member, had its cohort been half of each class; NaN without an answer
    results: Sequence[Result] = ()

    @staticmethod
    def of(results: Sequence[Result]) -> MemberLogOdds:
        shares = np.array([each.probability_at(0.5) for each in results], dtype=float)
        return MemberLogOdds(special.logit(np.clip(shares, _SUREST, 1 - _SUREST)), results)


@dataclass(eq=False)
class Consensus(Estimator[MemberLogOdds]):
    name = "consensus"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "shipped": {},
        "settled": {"member_recipe": "settled"},
    }

    shipped_members: bool = False  # combine the shipped models, instead of training its own
    member_recipe: str = "shipped"

    def method(self) -> str:
        return (
            f"A logistic regression, with no negative weight, on the log odds of "
            f"{', '.join(_TITLES)}, fitted on their scores for people whom they had not seen. Each "
            "subset of members has weights of its own, for when one gives no answer."
        )

    @property
    def limits(self) -> str:
        together = "Its members read the same scan, so their agreement is no independent support."
        return f"{two_group_limits(self.condition)} {together}"

    def member_recipes(self) -> Mapping[str, str | None]:
        if self.shipped_members and self.condition.classes != self.entry.condition.classes:
            raise InputError("The shipped members know other classes: leave shipped_members off.")
        return dict.fromkeys(MEMBERS, None if self.shipped_members else self.member_recipe)

    def features(self, subject: Subject, progress: Progress) -> MemberLogOdds:
        asked = progress.each(MEMBERS, "Running the consensus")
        results = [self.members_[name](subject, False) for name in asked]
        refusals = [each for each in results if each.cause is Cause.IMPLAUSIBLE]
        if refusals or not any(each.status is Status.OK for each in results):
            first = (refusals or results)[0]
            raise CannotJudge(first.reason, first.status, first.cause)
        return MemberLogOdds.of(results)

    def sketch(self, subject: Subject) -> None:
        """Its members recognise the training people, and give their held-out answers."""

    def fit(
        self, features: Sequence[MemberLogOdds], people: LabelledCohort, progress: Progress
    ) -> None:
        log_odds = np.array([each.log_odds for each in features])
        self.weights_ = np.zeros(_SUBSETS.shape)
        self.aucs_ = np.full(len(_SUBSETS), 0.5)
        for index, subset in enumerate(_SUBSETS):
            rows = np.isfinite(log_odds[:, subset]).all(axis=1)
            labels, weights = people.labels[rows], people.weights[rows]
            if subset.any() and len(set(labels)) == 2:
                self.weights_[index, subset] = _logistic(log_odds[rows][:, subset], labels, weights)
                self.aucs_[index] = auc_of(people, self._of_subset(log_odds, subset))

    def scores(self, features: Sequence[MemberLogOdds]) -> Floats:
        log_odds = np.array([each.log_odds for each in features])
        weights = self.weights_[_subset_index(log_odds)]
        return as_two_classes((np.nan_to_num(log_odds) * weights).sum(axis=1))

    def learned(self) -> FittedState:
        return FittedState({"weights": self.weights_, "aucs": self.aucs_}, {})

    def restore(self, learned: FittedState) -> None:
        self.weights_, self.aucs_ = learned.arrays["weights"], learned.arrays["aucs"]

    def screen(self, subject: Subject, features: MemberLogOdds) -> tuple[Finding, ...]:
        results = zip(_TITLES, features.results, strict=True)
        silent = {title: each for title, each in results if each.status is not Status.OK}
        if self.aucs_[_subset_index(features.log_odds)] < self.aucs_[-1] - _MAX_AUC_LOSS:
            title, first = next(iter(silent.items()))
            raise CannotJudge(
                f"Without {' and '.join(silent)}, too little is left for a consensus. "
                f"{title}: {first.reason}"
            )
        absences = [
            warning("member_missing", f"This answer is without {title}. {each.reason}")
            for title, each in silent.items()
        ]
        doubts = [finding for each in features.results for finding in each.findings]
        return tuple(dict.fromkeys(absences + doubts))

    def complete(
        self, result: Result, features: MemberLogOdds, held_out: Mapping[str, Floats] | None
    ) -> Result:
        card = result.card and result.card.for_part(_subset_name(np.isfinite(features.log_odds)))
        return replace(result, card=card, held_out=any(each.held_out for each in features.results))

    def evidence(self, subject: Subject, features: MemberLogOdds, progress: Progress) -> list[Part]:
        weights = self.weights_[_subset_index(features.log_odds)].tolist()
        members = [
            Member(name, each.label, each.reading, each.confidence, weight)
            for name, each, weight in zip(MEMBERS, features.results, weights, strict=True)
            if each.label and each.reading and each.confidence
        ]
        explained = [(self.members_[each.model](subject, True), each.weight) for each in members]
        return [Members(tuple(members)), *_summed_connections(explained)]

    def held_out_values(self, features: Sequence[MemberLogOdds]) -> dict[str, Floats]:
        log_odds = np.array([each.log_odds for each in features])
        values = {
            "score": np.diff(self.scores(features))[:, 0],
            "score_unweighted": np.nansum(log_odds, axis=1),
            "subsets": np.column_stack([self._of_subset(log_odds, each) for each in _SUBSETS]),
        }
        by_member = zip(MEMBERS, log_odds.T, strict=True)
        return values | {f"score_of_{name}": each for name, each in by_member}

    def as_shown(
        self, predictions: Predictions, values: Mapping[str, Floats]
    ) -> Mapping[str, Predictions]:
        shown = {WHOLE: predictions}
        for subset, log_odds in zip(_SUBSETS[1:-1], values["subsets"].T[1:-1], strict=True):
            rows = np.flatnonzero(np.isfinite(log_odds))
            people, scores = predictions.people.take(rows), as_two_classes(log_odds[rows])
            if len(set(people.labels)) == 2:
                probabilities = reweighted(special.softmax(scores, axis=1), 0.5, people.base_rate)
                shown[_subset_name(subset)] = Predictions(people, scores, probabilities)
        return shown

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        # It fits nothing, so it shows whether the fitted weights flatter the record.
        figures = {"AUC of the members' plain sum": auc_of(people, values["score_unweighted"])}
        for index, (name, title) in enumerate(zip(MEMBERS, _TITLES, strict=True)):
            others = _subset_index(np.where(np.arange(len(MEMBERS)) == index, np.nan, 0))
            figures[f"AUC of {title} alone"] = auc_of(people, values[f"score_of_{name}"])
            figures[f"AUC without {title}"] = auc_of(people, values["subsets"][:, others])
        return figures | agreement_between_runs(people, values["score"])

    def _of_subset(self, log_odds: Floats, subset: Mask) -> Floats:
        """The score from these members alone; NaN where one of them gave no answer."""
        weights = self.weights_[_subset_index(np.where(subset, 0, np.nan))]
        return np.asarray(log_odds[:, subset] @ weights[subset])


def _summed_connections(members: Sequence[tuple[Result, float]]) -> list[Part]:
    """The members' connection weights, added up as their log odds are."""
    terms, matrices = [], []
    for result, weight in members:
        connections, scores = result.part(ConnectionWeights), result.part(Scores)
        if connections and scores and (connectivity := result.part(Connectivity)):
            # A member's parts add up to its raw score; this slope takes that to about its log odds.
            first, second = scores.reference.values()
            slope = 2 * (second.mean() - first.mean()) / (second.var() + first.var())
            terms.append(weight * slope * connections.values)
            matrices.append(connectivity)
    return connection_parts(np.sum(terms, axis=0), matrices[0]) if terms else []


def _subset_index(log_odds: Floats) -> Integers:
    return np.asarray(np.isfinite(log_odds) @ 2 ** np.arange(len(MEMBERS))[::-1])


def _subset_name(subset: Mask) -> str:
    return " and ".join(compress(MEMBERS, subset))


def _logistic(log_odds: Floats, labels: Integers, weights: Floats) -> Floats:
    """A weight for each column. Zero is neutral in every column, so no offset is fitted."""
    from scipy import optimize

    balanced = weights * weights.sum() / 2 / np.bincount(labels, weights)[labels]
    spread = np.maximum(np.sqrt((log_odds**2).mean(axis=0)), 1e-6)
    signed = log_odds / spread * (2 * labels - 1)[:, None]

    def loss(slopes: Floats) -> float:
        misfit = -balanced @ special.log_expit(signed @ slopes)
        return float(misfit + _PENALTY / 2 * slopes @ slopes)

    count = log_odds.shape[1]
    found = optimize.minimize(loss, np.zeros(count), bounds=[(0, None)] * count)
    return np.asarray(found.x / spread)
