"""The severity model: a band, an MMSE estimate and the measures behind them."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import special

from ml_core.anatomy.calibration import shipped_lines
from ml_core.arrays import Array, Floats
from ml_core.evaluation.card import Record
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions
from ml_core.evaluation.priors import reweighted
from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.morphometry.names import HEAD_SIZE, NWBV
from ml_core.models.contract import WHOLE, CannotJudge, Estimator, FittedState
from ml_core.models.evidence import Driver, Drivers, Note, Part
from ml_core.models.result import MmseEstimate, Result
from ml_core.models.search import Chosen, coordinate_search
from ml_core.models.severity import metrics
from ml_core.models.severity.classifier import KINDS, Classifier, Training
from ml_core.models.severity.columns import every_name, has_most
from ml_core.models.severity.forecast import FOUR_BANDS, SCORES, THREE_BANDS, TOP, Forecast, band_of
from ml_core.models.severity.grader import Grader, prefixed, under
from ml_core.models.severity.measures import (
    OLDER_AGE,
    PORTABLE,
    BrainMeasures,
    brain_measures,
    measures_sketch,
    shown_as,
    title_of,
    why_not_graded,
)
from ml_core.progress import Progress
from ml_core.subject import Subject

if TYPE_CHECKING:
    import pandas as pd

OLDEST_AGE = 110
MIN_PEOPLE_A_BAND = 3
DRIVERS = 6
REGIONAL, FROM_T1 = "regional", "t1"  # with NWBV, what a grade can rest on
_ROUTES = {NWBV: "From nWBV alone", FROM_T1: "From a T1, with its error simulated"}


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
        "It estimates an MMSE score from anatomy and does not diagnose Alzheimer's disease. “Low” "
        "does not rule impairment out: impairment without atrophy is missed. Atrophy from any "
        "other cause lowers the estimate too. Probabilities hold for the prior that is stated. "
        "Grades from a plain T1 have not been tried on people with dementia. It grades from age "
        "50. The method and its candidate settings were designed on OASIS-1, so a record measured "
        "there may be a little high."
    )
    searched = ("steps", "logarithms", "cdr_task")
    remembered = ("chances", f"chances_{NWBV}")
    sketch_limits = (0.01, 0.01)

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
        self.trained_on_t1s_ = False
        self.nwbv_record_: Record | None = None  # only where format 1 kept it outside the card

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
        scored = (mmse >= 0) & (mmse <= TOP)
        bands = band_of(mmse, FOUR_BANDS)
        worst = [table["subject"][scored & (bands == band)].nunique() for band in (2, 3)]
        classes = FOUR_BANDS if min(worst) >= MIN_PEOPLE_A_BAND else THREE_BANDS
        named = zip(band_of(mmse, classes), scored, strict=True)
        return [classes[band] if known else None for band, known in named]

    def features(self, subject: Subject, progress: Progress) -> BrainMeasures:
        """A T1's volumes stand in only for the portable ones, and else a file's are read."""
        reads_t1 = self.portable and (REGIONAL in self.graders_ or not self.graders_)
        source = subject.brain_measures if reads_t1 else subject.morphometry
        if source is None and subject.brain_measures:
            raise CannotJudge("This model reads measures that we cannot take from a T1.")
        brain = brain_measures(subject, source, portable=self.portable)
        return self._without_learned_errors([brain])[0]

    def _without_learned_errors(self, brains: Sequence[BrainMeasures]) -> list[BrainMeasures]:
        """A model that was trained on T1s has met their errors already."""
        return [replace(each, errors={}) if self.trained_on_t1s_ else each for each in brains]

    def sketch(self, subject: Subject) -> Floats | None:
        return measures_sketch(subject)

    def choices(self) -> Chosen:
        """The chosen settings, which concern the regional grader alone."""
        return super().choices() if REGIONAL in self.graders_ else {}

    def fit(
        self, features: Sequence[BrainMeasures], people: LabelledCohort, progress: Progress
    ) -> None:
        # Imported here, because answering needs no scikit-learn.
        from ml_core.models.severity.fitting import FeatureSettings, GraderFit, fit_grader
        from ml_core.models.severity.tasks import LEAST_PENALTY

        sizes = np.bincount(people.labels, people.weights)
        self.classes_, self.log_shares_ = people.classes, np.log(sizes / sizes.sum())
        self.trained_on_t1s_ = 2 * sum(bool(each.errors) for each in features) > len(features)
        features = self._without_learned_errors(features)
        names = list(PORTABLE) if self.portable else every_name(features)

        @cache
        def regional_under(steps: int, logarithms: bool, cdr_task: bool) -> GraderFit | None:
            in_index = self._training(steps) if self.blend else None
            settings = FeatureSettings(logarithms and self.portable, cdr_task)
            return fit_grader(
                names, features, people, in_index, self.seed, progress.quiet, settings
            )

        def objective(trial: Chosen) -> float:
            fit = regional_under(**trial)
            return fit.objective if fit else 0.0

        self.chosen_ = coordinate_search(
            self.candidates, objective, progress.part(0, 0.6), rounds=1
        )
        regional, training = regional_under(**self.chosen_), self._training(self.chosen_["steps"])
        settings = FeatureSettings(penalties=(LEAST_PENALTY,))
        whole = fit_grader(
            [NWBV], features, people, None, self.seed, progress.part(0.6, 0.7), settings
        )
        fits = {key: fit for key, fit in ((REGIONAL, regional), (NWBV, whole)) if fit}
        if not fits:
            raise InputError("Too few people have the same brain measures to learn from.")
        self.graders_ = {key: fit.grader for key, fit in fits.items()}
        self.classifier_: Classifier | None = None
        if regional and not self.blend:
            self.classifier_ = regional.classifier(training, progress.part(0.7, 1))

    def _training(self, steps: int) -> Training:
        return Training(self.classifier, steps, self.seed, balanced=self.blend)

    def _basis(self, brain: BrainMeasures) -> str:
        """The first grader that has its measures; failing that, one that will refuse."""
        able = (key for key, each in self.graders_.items() if has_most(brain, each.columns.names))
        return next(able, next(iter(self.graders_)))

    def _forecast(self, brains: Sequence[BrainMeasures]) -> Forecast:
        brains = self._without_learned_errors(brains)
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
        if reason := why_not_graded(features.age):
            raise CannotJudge(reason)
        basis = self._basis(features)
        columns = self.graders_[basis].columns
        columns.check(features)
        return _doubts(features, columns.missing(features), from_nwbv=basis == NWBV)

    def evidence(self, subject: Subject, features: BrainMeasures, progress: Progress) -> list[Part]:
        grader = self.graders_[self._basis(features)]
        volumes = subject.anatomy.volumes.values() if subject.anatomy and self.portable else ()
        # Where the table of volumes has a percentile, no second one is shown.
        tabled = {v.structure.measure: v.percentile for v in volumes if v.percentile is not None}
        explained = zip(
            grader.columns.names,
            grader.columns.percentiles(features).tolist(),
            grader.shares(features).tolist(),
            strict=False,  # age and sex come last, and are no drivers
        )
        drivers = [
            Driver(
                title_of(name),
                *shown_as(name, features.measures[name]),
                tabled.get(name, percentile),
                points,
            )
            for name, percentile, points in explained
            if name in features.inputs
        ]
        drivers.sort(key=lambda driver: -abs(driver.mmse_points))
        whom = "of every age, since the age is unknown" if features.age is None else "of this age"
        head = ", allowing for head size" if self.portable else ""
        note = f"Percentiles are among unimpaired people {whom}{head}."
        return [Drivers(tuple(drivers[:DRIVERS])), Note(note)]

    def complete(
        self, result: Result, features: BrainMeasures, held_out: Mapping[str, Floats] | None
    ) -> Result:
        basis, forecast, card = self._basis(features), self._forecast([features]), result.card
        if held_out:
            chances = held_out[f"chances_{NWBV}" if basis == NWBV else "chances"]
            if np.isfinite(chances).all():
                forecast = Forecast(chances[None] / chances.sum(), self.classes_)
        if basis == REGIONAL and self.classifier_:
            forecast = forecast.with_bands(np.array([list(result.probabilities.values())]))
        if card and basis == NWBV:
            card = replace(card.for_part(NWBV), method=_NWBV_METHOD)
            if self.nwbv_record_:
                record = replace(self.nwbv_record_, population=card.record.population)
                card = replace(card, record=record)
        elif card and features.errors:
            card = card.for_part(FROM_T1)
        return replace(
            result,
            probabilities=dict(zip(self.classes_, forecast.bands[0].tolist(), strict=True)),
            mmse=MmseEstimate.of(forecast, features.mmse),
            card=card,
        )

    def held_out_values(self, features: Sequence[BrainMeasures]) -> dict[str, Floats]:
        """Forecasts at the cohort's own share of impairment, and figures at the default prior."""
        scores = self.scores(features)
        bands = special.softmax(scores + self.log_shares_, axis=1)
        forecast = self._forecast(features).with_bands(bands)
        values = metrics.outputs(self._at_prior(forecast))
        values |= {
            "weighted_band": scores.argmax(axis=1).astype(float),
            "chances": forecast.chances,
        }
        for route in _ROUTES:
            values[f"chances_{route}"] = np.array([self._by_route(route, b) for b in features])
        return values

    def _by_route(self, route: str, brain: BrainMeasures) -> Floats:
        """The forecast, had only nWBV or a T1 been at hand; NaN where that cannot be told."""
        if route == NWBV and NWBV in self.graders_ and NWBV in brain.inputs:
            return self.graders_[NWBV].chances(brain)
        is_simulated = self.portable and self.blend and not brain.errors
        if route == FROM_T1 and is_simulated and self._basis(brain) == REGIONAL:
            return self.graders_[REGIONAL].chances(_as_from_t1(brain, self.seed))
        return np.full(len(SCORES), np.nan)

    def _at_prior(self, forecast: Forecast, base_rate: float | None = None) -> Forecast:
        base_rate = base_rate or 1 - float(np.exp(self.log_shares_[0]))
        return forecast.with_bands(reweighted(forecast.bands, base_rate, self.condition.prior))

    def as_shown(
        self, predictions: Predictions, values: Mapping[str, Floats]
    ) -> Mapping[str, Predictions]:
        """The bands are the forecast's own sums, so no further calibration comes between."""
        shown = {WHOLE: predictions}
        for part, (people, forecast) in _forecasts(predictions.people, values).items():
            sizes = np.bincount(people.labels, people.weights)
            if part != WHOLE or self.blend:
                shown[part] = Predictions(
                    people, forecast.log_bands - np.log(sizes), forecast.bands
                )
        return shown

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        prior = self.condition.prior
        figures = metrics.mmse_figures(people, values, prior)
        for part, (own, forecast) in _forecasts(people, values).items():
            if part in _ROUTES:
                outputs = metrics.outputs(self._at_prior(forecast, people.base_rate))
                found = metrics.mmse_figures(own, outputs, prior)
                figures |= {
                    f"{_ROUTES[part]}. {label}": found[label]
                    for label in (
                        metrics.AUC,
                        metrics.CAUGHT,
                        metrics.FALSE_ALARMS,
                        metrics.COVERED,
                    )
                    if label in found
                }
        return figures

    def learned(self) -> FittedState:
        arrays: dict[str, Array] = {"log_shares": self.log_shares_}
        arrays |= prefixed("classifier", self.classifier_.arrays if self.classifier_ else {})
        for key, grader in self.graders_.items():
            arrays |= prefixed(key, grader.arrays())
        facts = {
            "classes": self.classes_,
            "measures": {key: grader.columns.names for key, grader in self.graders_.items()},
            "trained_on_t1s": self.trained_on_t1s_,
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
        self.trained_on_t1s_ = facts.get("trained_on_t1s", False)
        if kept := facts.get("nwbv_record", {}).get("given"):
            self.nwbv_record_ = Record.from_json(kept["record"])


_NWBV_METHOD = (
    "Normalised whole-brain volume (nWBV), age and sex are weighed by rMTFL, and a beta-binomial "
    "regression gives the bands, the MMSE and its interval. The paper has no such model."
)


def _forecasts(
    people: LabelledCohort, values: Mapping[str, Floats]
) -> dict[str, tuple[LabelledCohort, Forecast]]:
    """Return each part's forecasts for the rows that it can judge, if they hold every band."""
    found = {}
    for part in (WHOLE, *_ROUTES):
        chances = values[f"chances_{part}" if part else "chances"]
        rows = np.flatnonzero(np.isfinite(chances[:, 0]))
        if len(set(people.labels[rows])) == len(people.classes):
            found[part] = people.take(rows), Forecast(chances[rows], people.classes)
    return found


def _as_from_t1(brain: BrainMeasures, seed: int) -> BrainMeasures:
    """Keep only the volumes that we measure in a T1, each off by a draw of its error."""
    errors = {name: line.error for name, line in shipped_lines().items()}
    rng = np.random.default_rng([seed, zlib.crc32(repr(sorted(brain.inputs.items())).encode())])
    off = {name: rng.normal(0, error) for name, error in errors.items()}
    inputs = {
        name: value * float(np.exp(off[name] - off[HEAD_SIZE]))
        for name, value in brain.inputs.items()
        if name in errors
    }
    return replace(brain, inputs=inputs, errors=errors)


def _doubts(brain: BrainMeasures, missing: list[str], *, from_nwbv: bool) -> tuple[Finding, ...]:
    found = []
    if brain.age is None:
        message = "The age is unknown: the grade assumes 50 or over, and means nothing below that."
        found.append(warning("severity_age_unknown", message))
    elif brain.age > OLDEST_AGE:
        raise CannotJudge(f"An age of {brain.age:g} years is beyond what the model can judge.")
    elif brain.age < OLDER_AGE:
        message = f"This person is aged {int(brain.age)}; the grade means most from 60 on."
        found.append(warning("severity_under_60", message))
    if brain.sex is None:
        message = "The sex is unknown, so the grade does not allow for it."
        found.append(info("severity_sex_unknown", message))
    if brain.errors:
        message = "Graded from a plain T1, which is untested in people with dementia."
        found.append(warning("severity_from_t1", message))
    elif missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        message = f"Missing, and estimated from the other measures: {', '.join(missing[:3])}{more}."
        found.append(warning("severity_measures_missing", message))
    if from_nwbv:
        message = "Graded from whole-brain volume alone; regional volumes give a better estimate."
        found.append(info("severity_from_nwbv", message))
    return tuple(found)
