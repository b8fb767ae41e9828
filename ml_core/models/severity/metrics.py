"""How well held-out forecasts of the MMSE did."""

from collections.abc import Mapping

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.severity.measures import OLDER_AGE
from ml_core.models.severity.scale import Forecast

CORRELATION = "MMSE: correlation with the estimate"
ERROR = "MMSE: mean absolute error"
COVERED = "MMSE: share inside the 90% interval"
WIDTH = "MMSE: mean width of that interval"
ACCURACY = "Accuracy of the likeliest band"
MISCALIBRATION = "Calibration error of the chance of an MMSE under 25"
CAUGHT = "MMSE under 25: share graded impaired"
WEIGHTED_CAUGHT = "MMSE under 25: share impaired by the class-weighted decision"
FALSE_ALARMS = "Over 60 with CDR 0: share graded impaired"
WEIGHTED_FALSE_ALARMS = "Over 60 with CDR 0: share impaired by the class-weighted decision"


def outputs(forecast: Forecast, bands: Floats, scores: Floats) -> dict[str, Floats]:
    """What `mmse_figures` reads, a value a row."""
    low, high = forecast.interval
    return {
        "mmse_estimate": forecast.estimate,
        "mmse_low": low,
        "mmse_high": high,
        "chance_impaired": 1 - bands[:, 0],
        "likeliest_band": bands.argmax(axis=1).astype(float),
        "weighted_band": scores.argmax(axis=1).astype(float),
    }


def mmse_figures(people: LabelledCohort, values: Mapping[str, Floats]) -> dict[str, float]:
    """Every person counts once. A figure that the cohort does not define is left out."""
    mmse, weights, estimate = people.numbers("mmse"), people.weights, values["mmse_estimate"]
    low, high, band = values["mmse_low"], values["mmse_high"], values["likeliest_band"]
    (variance, covariance), (_, own) = np.cov(mmse, estimate, aweights=weights)
    chance = values["chance_impaired"]
    gaps = np.bincount((10 * chance).astype(int), weights * (chance - (people.labels > 0)))
    found = {
        CORRELATION: covariance / np.sqrt(variance * own) if variance * own > 0 else 0.0,
        ERROR: np.average(np.abs(estimate - mmse), weights=weights),
        COVERED: np.average((low <= mmse) & (mmse <= high), weights=weights),
        WIDTH: np.average(high - low, weights=weights),
        ACCURACY: np.average(band == people.labels, weights=weights),
        MISCALIBRATION: np.abs(gaps).sum() / weights.sum(),
    }
    healthy = weights * ((people.numbers("age") > OLDER_AGE) & (people.numbers("cdr") == 0))
    for group, shown, weighted in (
        (weights * (people.labels > 0), CAUGHT, WEIGHTED_CAUGHT),
        (healthy, FALSE_ALARMS, WEIGHTED_FALSE_ALARMS),
    ):
        if group.any():
            found[shown] = np.average(band > 0, weights=group)
            found[weighted] = np.average(values["weighted_band"] > 0, weights=group)
    return {label: float(value) for label, value in found.items()}
