"""A weighted sum of the autism models' log odds, fitted on people whom they had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np
from scipy import optimize, special

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding, warning
from ml_core.models.consensus.members import CLASSES, MemberLogOdds
from ml_core.models.contract import CannotJudge, Estimator, FittedState
from ml_core.models.linear.connections import AUTISM_LIMITS, agreement_between_runs
from ml_core.models.linear.ridge import as_two_classes
from ml_core.models.registry import MODELS
from ml_core.models.result import CLASS_TITLES, Evidence, Status
from ml_core.models.summary import percent
from ml_core.progress import Progress
from ml_core.subject import Subject

MEMBERS = MODELS["consensus"].members
_TITLES = [MODELS[name].title for name in MEMBERS]
# Every choice of members that may have answered, from none to all, in binary order.
_PANELS = np.array(list(product((False, True), repeat=len(MEMBERS))))
_MAX_AUC_LOSS = 0.03  # beyond this, the card's record would flatter the answer
_PENALTY = 10.0  # in people: shares the weight between members that say much the same


@dataclass(eq=False)
class Consensus(Estimator[MemberLogOdds]):
    name = "consensus"
    label_column = "diagnosis"
    class_order = CLASSES
    limits = f"{AUTISM_LIMITS} Its members read the same scan, so they often err together."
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
            "choice of members has weights of its own, for when one gives no answer."
        )

    def features(self, subject: Subject, progress: Progress) -> MemberLogOdds:
        raise TypeError("The consensus reads its members' results: run it through `classify`.")

    def fit(
        self, features: Sequence[MemberLogOdds], people: LabelledCohort, progress: Progress
    ) -> None:
        from sklearn.metrics import roc_auc_score

        log_odds = np.array([each.log_odds for each in features])
        self.weights_ = np.zeros(_PANELS.shape)
        self.aucs_ = np.full(len(_PANELS), 0.5)
        for index, panel in enumerate(_PANELS):
            rows = np.isfinite(log_odds[:, panel]).all(axis=1)
            labels, weights = people.labels[rows], people.weights[rows]
            if panel.any() and len(set(labels)) == 2:
                opinions = log_odds[rows][:, panel]
                self.weights_[index, panel] = _logistic(opinions, labels, weights)
                combined = opinions @ self.weights_[index, panel]
                self.aucs_[index] = roc_auc_score(labels, combined, sample_weight=weights)

    def scores(self, features: Sequence[MemberLogOdds]) -> Floats:
        return as_two_classes(self._combined(np.array([each.log_odds for each in features])))

    def learned(self) -> FittedState:
        return FittedState({"weights": self.weights_, "aucs": self.aucs_}, {})

    def restore(self, learned: FittedState) -> None:
        self.weights_, self.aucs_ = learned.arrays["weights"], learned.arrays["aucs"]

    def screen(self, subject: Subject, features: MemberLogOdds) -> tuple[Finding, ...]:
        results = dict(zip(_TITLES, features.results.values(), strict=True))
        silent = {title: each for title, each in results.items() if each.status is not Status.OK}
        if len(silent) == len(results):
            first = results[_TITLES[0]]
            raise CannotJudge(first.reason, first.status)
        auc = self.aucs_[_panel_of(features.log_odds)]
        if auc < self.aucs_[-1] - _MAX_AUC_LOSS:
            title, first = next(iter(silent.items()))
            raise CannotJudge(
                f"Without {' and '.join(silent)}, too little is left for a consensus. "
                f"{title}: {first.reason}"
            )
        absences = [
            warning("member_missing", f"This answer is without {title}. {each.reason}")
            for title, each in silent.items()
        ]
        doubts = [finding for each in results.values() for finding in each.findings]
        return tuple(dict.fromkeys(absences + doubts))

    def evidence(self, subject: Subject, features: MemberLogOdds, progress: Progress) -> Evidence:
        weights = self.weights_[_panel_of(features.log_odds)]
        notes = [
            f"{title} says {CLASS_TITLES[each.label]} ({percent(each.probabilities[each.label])}); "
            f"its log odds weigh {weight:.2f}."
            for title, each, weight in zip(_TITLES, features.results.values(), weights, strict=True)
            if each.label
        ]
        labels = {name: each.label for name, each in features.results.items() if each.label}
        connections = _connections([each.evidence for each in features.results.values()], weights)
        return replace(connections, member_labels=labels, notes=tuple(notes))

    def held_out_values(self, features: Sequence[MemberLogOdds]) -> dict[str, Floats]:
        log_odds = np.array([each.log_odds for each in features])
        values = {
            "score": self._combined(log_odds),
            "score_unweighted": np.nansum(log_odds, axis=1),
        }
        for name, is_absent in zip(MEMBERS, np.eye(len(MEMBERS), dtype=bool), strict=True):
            values[f"score_of_{name}"] = log_odds[:, is_absent].ravel()
            values[f"score_without_{name}"] = self._combined(np.where(is_absent, np.nan, log_odds))
        return values

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        from sklearn.metrics import roc_auc_score

        def auc(scores: Floats) -> float:
            known = np.isfinite(scores)
            labels, weights = people.labels[known], people.weights[known]
            return float(roc_auc_score(labels, scores[known], sample_weight=weights))

        # It fits nothing, so it shows whether the fitted weights flatter the record.
        figures = {"AUC of the members' plain sum": auc(values["score_unweighted"])}
        for name, title in zip(MEMBERS, _TITLES, strict=True):
            figures[f"AUC of {title} alone"] = auc(values[f"score_of_{name}"])
            figures[f"AUC without {title}"] = auc(values[f"score_without_{name}"])
        return figures | agreement_between_runs(people, values["score"])

    def _combined(self, log_odds: Floats) -> Floats:
        weights = self.weights_[_panel_of(log_odds)]
        return np.asarray((np.nan_to_num(log_odds) * weights).sum(axis=1))


def _connections(members: Sequence[Evidence], weights: Floats) -> Evidence:
    """The members' connection weights, added up as their log odds are."""
    parts, shown = [], []
    for member, weight in zip(members, weights, strict=True):
        if member.connection_weights is not None:
            # A member's parts add up to its raw score; this slope takes that to about its log odds.
            control, autistic = (member.reference_scores[name] for name in CLASSES)
            slope = 2 * (autistic.mean() - control.mean()) / (autistic.var() + control.var())
            parts.append(weight * slope * member.connection_weights)
            shown.append(member)
    if not parts:
        return Evidence()
    total = np.sum(parts, axis=0)
    return Evidence(
        region_weights=total.sum(axis=1) / 2,
        connection_weights=total,
        connectivity=shown[0].connectivity,
        reference_connectivity=shown[0].reference_connectivity,
    )


def _panel_of(log_odds: Floats) -> Integers:
    return np.asarray(np.isfinite(log_odds) @ 2 ** np.arange(len(MEMBERS))[::-1])


def _logistic(opinions: Floats, labels: Integers, weights: Floats) -> Floats:
    """A weight for each column. Zero is neutral in every column, so no offset is fitted."""
    balanced = weights * weights.sum() / 2 / np.bincount(labels, weights)[labels]
    spread = np.maximum(np.sqrt((opinions**2).mean(axis=0)), 1e-6)
    signed = opinions / spread * (2 * labels - 1)[:, None]

    def loss(slopes: Floats) -> float:
        misfit = -balanced @ special.log_expit(signed @ slopes)
        return float(misfit + _PENALTY / 2 * slopes @ slopes)

    count = opinions.shape[1]
    found = optimize.minimize(loss, np.zeros(count), bounds=[(0, None)] * count)
    return np.asarray(found.x / spread)
