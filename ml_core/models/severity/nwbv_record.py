"""The record of the grader that reads nWBV alone. It replaces the card's where that one answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from ml_core.arrays import Floats
from ml_core.evaluation.card import Card
from ml_core.models.severity import metrics
from ml_core.models.severity.scale import Forecast

if TYPE_CHECKING:
    from ml_core.models.severity.fitting import Fitted

_METHOD = (
    "Normalised whole-brain volume (nWBV), age and sex are weighed by rMTFL, and a beta-binomial "
    "regression gives the bands, the MMSE and its interval. The paper has no such model."
)
_ESTIMATED = " nWBV was estimated from the T1, and the forecast allows for that estimate's error."


@dataclass(frozen=True)
class NwbvRecord:
    """A card's `record` and `further_figures`, as JSON, for a table's nWBV and for a T1's."""

    given: Mapping[str, Any]
    estimated: Mapping[str, Any]

    @staticmethod
    def deferred(fit: Fitted | None, log_shares: Floats, seed: int) -> Callable[[], NwbvRecord]:
        """The bootstraps outlast the fit, and the fits of a cross-validation never need them."""

        def measure() -> NwbvRecord:
            if fit is None:
                return NwbvRecord({}, {})
            return NwbvRecord(*(_judged(fit, log_shares, seed, each) for each in (False, True)))

        return cache(measure)

    def on(self, card: Card, *, estimated: bool) -> Card:
        own = self.estimated if estimated else self.given
        record = {**own["record"], "population": card.record.population}
        judged = Card.from_json({**card.to_json(), **own, "record": record})
        return replace(judged, method=_METHOD + (_ESTIMATED if estimated else ""))


def _judged(fit: Fitted, log_shares: Floats, seed: int, estimated: bool) -> dict[str, Any]:
    from ml_core.evaluation.metrics import Predictions, record_of

    people = fit.learner.people
    forecast = Forecast(fit.held_out_chances(seed if estimated else None), people.classes)
    scores = forecast.log_bands - log_shares
    basis = "nWBV with a T1's error simulated" if estimated else "nWBV alone"
    protocol = f"{len(fit.folds)} folds by person, from {basis}"
    outputs = metrics.outputs(forecast, forecast.bands, scores)
    return {
        "record": asdict(
            record_of(Predictions(people, scores, forecast.bands), "", protocol, seed)
        ),
        "further_figures": metrics.mmse_figures(people, outputs),
    }
