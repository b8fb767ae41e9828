"""How well held-out forecasts of the MMSE did, as they are shown at the default prior."""

from collections.abc import Mapping

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.priors import class_ratios
from ml_core.models.severity.forecast import Forecast
from ml_core.models.severity.measures import OLDER_AGE

AUC = "MMSE under 25: AUC"
CORRELATION = "MMSE: correlation with the estimate"
ERROR = "MMSE: mean absolute error"
COVERED = "MMSE: share inside the 90% interval"
WIDTH = "MMSE: mean width of that interval"
MISCALIBRATION = "Calibration error of the chance of an MMSE under 25"
CAUGHT = "MMSE under 25: share graded impaired"
FALSE_ALARMS = "Over 60 with CDR 0: share graded impaired"


def outputs(forecast: Forecast) -> dict[str, Floats]:
    """What `mmse_figures` reads, a value a row."""
    low, high = forecast.interval
    return {
        "mmse_estimate": forecast.estimate,
        "mmse_low": low,
        "mmse_high": high,
        "chance_impaired": 1 - forecast.bands[:, 0],
        "likeliest_band": forecast.bands.argmax(axis=1).astype(float),
    }


def mmse_figures(
    people: LabelledCohort, values: Mapping[str, Floats], prior: float
) -> dict[str, float]:
    """A figure that the cohort does not define is left out.

    The correlation is of the cohort as it is. Errors and coverage are of a group in which a share
    `prior` is impaired, since that is whom the forecasts are for.
    """
    from sklearn.metrics import roc_auc_score

    mmse, estimate, impaired = people.numbers("mmse"), values["mmse_estimate"], people.labels > 0
    low, high, chance = values["mmse_low"], values["mmse_high"], values["chance_impaired"]
    weights = people.weights
    (variance, covariance), (_, own) = np.cov(mmse, estimate, aweights=weights)
    found = {CORRELATION: covariance / np.sqrt(variance * own) if variance * own > 0 else 0.0}
    if impaired.any() and not impaired.all():
        found[AUC] = roc_auc_score(impaired, chance, sample_weight=weights)
        weights = weights * class_ratios(2, people.base_rate, prior)[impaired.astype(int)]
    gaps = np.bincount((10 * chance).astype(int), weights * (chance - impaired))
    found |= {
        ERROR: np.average(np.abs(estimate - mmse), weights=weights),
        COVERED: np.average((low <= mmse) & (mmse <= high), weights=weights),
        WIDTH: np.average(high - low, weights=weights),
        MISCALIBRATION: np.abs(gaps).sum() / weights.sum(),
    }
    healthy = (people.numbers("age") > OLDER_AGE) & (people.numbers("cdr") == 0)
    for group, label in ((impaired, CAUGHT), (healthy, FALSE_ALARMS)):
        if group.any():
            found[label] = np.average(values["likeliest_band"] > 0, weights=people.weights * group)
    return {label: float(value) for label, value in found.items()}
