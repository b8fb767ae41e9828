"""The severity model: a band, an MMSE estimate and the measures behind them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.morphometry.names import NWBV
from ml_core.models.contract import CannotJudge, Estimator, FittedState
from ml_core.models.evidence import Driver, Drivers, Note, Part
from ml_core.models.result import MmseEstimate, Result
from ml_core.models.search import Chosen, coordinate_search
from ml_core.models.severity import metrics, scale
from ml_core.models.severity.classifier import KINDS, Classifier, Training
from ml_core.models.severity.columns import every_name, has_most
from ml_core.models.severity.grader import Grader, prefixed, under
from ml_core.models.severity.measures import (
    OLDER_AGE,
    PORTABLE,
    BrainMeasures,
    brain_measures,
    shown_as,
    title_of,
)
from ml_core.models.severity.nwbv_record import NwbvRecord
from ml_core.models.severity.scale import Forecast
from ml_core.progress import Progress
from ml_core.subject import Subject

if TYPE_CHECKING:
    import pandas as pd

OLDEST_AGE = 110


def doubts_about(
    brain: BrainMeasures, missing: list[str], *, from_nwbv: bool
) -> tuple[Finding, ...]:
    found = []
    if brain.age is None:
        message = "The age is unknown: the grade assumes an adult, and means most from 60 on."
        found.append(warning("severity_age_unknown", message))
    elif brain.age > OLDEST_AGE:
        raise CannotJudge(f"An age of {brain.age:g} years is beyond what the model can judge.")
    elif brain.age < OLDER_AGE:
        message = f"This person is aged {int(brain.age)}; the grade means most from 60 on."
        found.append(warning("severity_under_60", message))
    if brain.sex is None:
        message = "The sex is unknown, so the grade does not allow for it."
        found.append(info("severity_sex_unknown", message))
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        message = f"Missing, and estimated from the other measures: {', '.join(missing[:3])}{more}."
        found.append(warning("severity_measures_missing", message))
    if from_nwbv:
        source = ", estimated from the T1" if brain.nwbv_is_estimated else ""
        message = (
            f"Graded from whole-brain volume alone{source}; FreeSurfer's volumes give a better "
            "estimate."
        )
        found.append(info("severity_from_nwbv", message))
    return tuple(found)


REGIONAL = "regional"
MIN_PEOPLE_A_BAND = 3
DRIVERS = 6


@dataclass(eq=False)
class Severity(Estimator[BrainMeasures]):
    """One grader reads regional measures; a second stands in where only nWBV is known."""

    name = "severity"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "shipped": {},
        "paper": {
            "portable": False,
            "blend": False,
            "logarithms": (False,),
            "cdr_task": (True,),
            "steps": (420,),
        },
    }
    limits = (
        "It estimates an MMSE score from anatomy and does not diagnose Alzheimer's disease. "
        "“Low” includes healthy people. Atrophy from any other cause lowers the estimate too, and "
        "impairment without atrophy is missed. Probabilities hold where impairment is as common "
        "as in the training cohort. Adults only. The method and its candidate settings were "
        "designed on OASIS-1, so a record measured there may be a little high."
    )
    searched = ("steps", "logarithms", "cdr_task")

    portable: bool = True  # only volumes that FreeSurfer's versions agree on, relative to head size
    classifier: str = "cnn"
    blend: bool = True  # the bands follow from one MMSE forecast, not from the classifier alone
    steps: tuple[int, ...] = (420, 100, 20)
    logarithms: tuple[bool, ...] = (False, True)  # of the volumes relative to head size
    cdr_task: tuple[bool, ...] = (False, True)  # beside the MMSE, where people have one visit

    def __post_init__(self) -> None:
        if self.classifier not in KINDS:
            raise InputError(f"The severity classifier must be one of {', '.join(KINDS)}.")
        if min(self.steps) < 1:
            raise InputError("The severity network needs one training step or more.")
        self.graders_: dict[str, Grader] = {}

    def method(self) -> str:
        measures = (
            "Volumes that FreeSurfer's versions agree on, relative to head size (the paper takes "
            "285 measures as they are)"
            if self.portable
            else "All of the cohort's brain measures"
        )
        last = (
            f"the paper's CNN ({self.chosen_['steps']} steps)" if self.classifier == "cnn" else None
        )
        bands = (
            "Unlike in the paper, its log odds are averaged with rMTFL's prediction over five "
            "fits, and one beta-binomial regression gives the bands, the MMSE and its interval."
            if self.blend
            else "That gives the band, as published; rMTFL's prediction places the MMSE within it."
        )
        return (
            f"{measures}, age and sex are standardised, selected by rMTFL, reduced by PCA to 98% "
            f"of their variance and classified by {last or self.classifier}. {bands}"
        )

    def labels(self, table: pd.DataFrame) -> list[str | None]:
        mmse = table["mmse"].to_numpy(dtype=float, na_value=np.nan)
        scored = (mmse >= 0) & (mmse <= scale.TOP)
        bands = scale.band_of(mmse, scale.FOUR_BANDS)
        worst = [table["subject"][scored & (bands == band)].nunique() for band in (2, 3)]
        classes = scale.FOUR_BANDS if min(worst) >= MIN_PEOPLE_A_BAND else scale.THREE_BANDS
        named = zip(scale.band_of(mmse, classes), scored, strict=True)
        return [classes[band] if known else None for band, known in named]

    def features(self, subject: Subject, progress: Progress) -> BrainMeasures:
        brain = brain_measures(subject, portable=self.portable)
        if subject.brain_volumes and self.graders_ and not self._able(brain):
            return brain_measures(replace(subject, morphometry=None), portable=self.portable)
        return brain

    def sketch(self, subject: Subject) -> Floats | None:
        return None

    def choices(self) -> Chosen:
        """They concern the regional grader alone."""
        return super().choices() if REGIONAL in self.graders_ else {}

    def fit(
        self, features: Sequence[BrainMeasures], people: LabelledCohort, progress: Progress
    ) -> None:
        # Imported here, because answering needs no scikit-learn.
        from ml_core.models.severity.fitting import FeatureSettings, Fitted, fit_grader
        from ml_core.models.severity.tasks import LEAST_PENALTY

        sizes = np.bincount(people.labels, people.weights)
        self.classes_, self.log_shares_ = people.classes, np.log(sizes / sizes.sum())
        names = list(PORTABLE) if self.portable else every_name(features)

        @cache
        def regional_under(steps: int, logarithms: bool, cdr_task: bool) -> Fitted | None:
            in_index = self._training(steps) if self.blend else None
            reading = FeatureSettings(logarithms and self.portable, cdr_task)
            return fit_grader(names, features, people, in_index, self.seed, progress.quiet, reading)

        def objective(trial: Chosen) -> float:
            fit = regional_under(**trial)
            return fit.objective if fit else 0.0

        self.chosen_ = coordinate_search(
            self.candidates, objective, progress.part(0, 0.6), rounds=1
        )
        regional, training = regional_under(**self.chosen_), self._training(self.chosen_["steps"])
        # Its record comes from its own folds, so nothing may be chosen on them.
        reading = FeatureSettings(penalties=(LEAST_PENALTY,))
        whole = fit_grader(
            [NWBV], features, people, None, self.seed, progress.part(0.6, 0.7), reading
        )
        fits = {key: fit for key, fit in ((REGIONAL, regional), (NWBV, whole)) if fit}
        if not fits:
            raise InputError("Too few people have the same brain measures to learn from.")
        self.graders_ = {key: fit.grader for key, fit in fits.items()}
        self.classifier_: Classifier | None = None
        if regional and not self.blend:
            self.classifier_ = regional.classifier(training, progress.part(0.7, 1))
        self.nwbv_record_ = NwbvRecord.deferred(whole, self.log_shares_, self.seed)

    def _training(self, steps: int) -> Training:
        return Training(self.classifier, steps, self.seed, balanced=self.blend)

    def _able(self, brain: BrainMeasures) -> list[str]:
        return [key for key, each in self.graders_.items() if has_most(brain, each.columns.names)]

    def _basis(self, brain: BrainMeasures) -> str:
        """The first grader that has its measures; failing that, one that will refuse."""
        fit = self._able(brain)
        return fit[-1 if brain.nwbv_is_estimated else 0] if fit else next(iter(self.graders_))

    def _forecast(self, brains: Sequence[BrainMeasures]) -> Forecast:
        chances = [self.graders_[self._basis(brain)].chances(brain) for brain in brains]
        return Forecast(np.array(chances), self.classes_)

    def scores(self, features: Sequence[BrainMeasures]) -> Floats:
        logs = self._forecast(features).log_bands
        rows = [row for row, brain in enumerate(features) if self._basis(brain) == REGIONAL]
        if self.classifier_ and rows:
            standard = self.graders_[REGIONAL].columns.standardised([features[i] for i in rows])
            logs[rows] = self.classifier_.log_probabilities(standard)
        return np.asarray(logs - self.log_shares_)

    def screen(self, subject: Subject, features: BrainMeasures) -> tuple[Finding, ...]:
        basis = self._basis(features)
        columns = self.graders_[basis].columns
        columns.check(features)
        return doubts_about(features, columns.missing(features), from_nwbv=basis == NWBV)

    def evidence(self, subject: Subject, features: BrainMeasures, progress: Progress) -> list[Part]:
        grader = self.graders_[self._basis(features)]
        explained = zip(
            grader.columns.names,
            grader.columns.percentiles(features).tolist(),
            grader.shares(features).tolist(),
            strict=False,  # age and sex come last, and are no drivers
        )
        drivers = [
            Driver(title_of(name), *shown_as(name, features.measures[name]), percentile, points)
            for name, percentile, points in explained
            if name in features.inputs
        ]
        drivers.sort(key=lambda driver: -abs(driver.mmse_points))
        whom = "of every age, since the age is unknown" if features.age is None else "of this age"
        head = ", relative to head size" if self.portable else ""
        note = f"Percentiles are among the training cohort's unimpaired people {whom}{head}."
        return [Drivers(tuple(drivers[:DRIVERS])), Note(note)]

    def complete(
        self, result: Result, features: BrainMeasures, held_out: Mapping[str, Floats] | None
    ) -> Result:
        forecast, card = self._forecast([features]), result.card
        if self._basis(features) == NWBV:
            card = card and self.nwbv_record_().on(card, estimated=features.nwbv_is_estimated)
        elif self.classifier_:
            forecast = forecast.with_bands(np.array([list(result.probabilities.values())]))
        (low,), (high,) = forecast.interval
        return replace(
            result,
            probabilities=dict(zip(self.classes_, forecast.bands[0].tolist(), strict=True)),
            mmse=MmseEstimate(float(forecast.estimate[0]), float(low), float(high), scale.COVERAGE),
            card=card,
        )

    def held_out_values(self, features: Sequence[BrainMeasures]) -> dict[str, Floats]:
        scores = self.scores(features)
        return metrics.outputs(self._forecast(features), np.exp(scores + self.log_shares_), scores)

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        return metrics.mmse_figures(people, values)

    def learned(self) -> FittedState:
        arrays: dict[str, Array] = {"log_shares": self.log_shares_}
        arrays |= prefixed("classifier", self.classifier_.arrays if self.classifier_ else {})
        for key, grader in self.graders_.items():
            arrays |= prefixed(key, grader.arrays())
        facts = {
            "classes": self.classes_,
            "measures": {key: grader.columns.names for key, grader in self.graders_.items()},
            "nwbv_record": asdict(self.nwbv_record_()),
        }
        return FittedState(arrays, facts)

    def restore(self, learned: FittedState) -> None:
        arrays, facts = learned.arrays, learned.facts
        self.classes_, self.log_shares_ = tuple(facts["classes"]), arrays["log_shares"]
        classifier_of = partial(Classifier, self.classifier, self.seed, len(self.classes_))
        self.graders_ = {
            key: Grader.restored(names, under(key, arrays), classifier_of)
            for key, names in facts["measures"].items()
        }
        published = under("classifier", arrays)
        self.classifier_ = classifier_of(published) if published else None
        self.nwbv_record_ = partial(NwbvRecord, **facts["nwbv_record"])
