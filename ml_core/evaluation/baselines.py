"""What can be predicted without looking at a brain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import Predictions, summary
from ml_core.evaluation.splits import Fold


def baselines(people: LabelledCohort, folds: Sequence[Fold], seed: int) -> dict[str, Any]:
    """The majority class, and a logistic regression on age, sex and motion, on the same folds."""
    tested = people.take(np.concatenate([fold.test for fold in folds]))
    weights = tested.weights
    sizes = np.bincount(tested.labels, weights)
    found: dict[str, Any] = {
        "majority_class": {
            "label": people.classes[sizes.argmax()],
            "accuracy": float(sizes.max() / sizes.sum()),
            "balanced_accuracy": 1 / int(np.count_nonzero(sizes)),
        }
    }
    sex = people.text("sex")
    covariates = {
        "age": people.numbers("age"),
        "sex": np.where(sex == "", np.nan, sex == "M"),
        "mean_fd": people.numbers("mean_fd"),
    }
    known = {name: values for name, values in covariates.items() if np.isfinite(values).any()}
    if known:
        design = np.column_stack(list(known.values()))
        parts = [_fitted_on(fold, design, people) for fold in folds]
        scores, probabilities = (np.concatenate(part) for part in zip(*parts, strict=True))
        measured = summary(Predictions(tested, scores, probabilities), seed)
        found["age_sex_motion"] = {"columns": list(known)} | measured
    return found


def _fitted_on(fold: Fold, design: Floats, people: LabelledCohort) -> tuple[Floats, Floats]:
    train = people.take(fold.train)
    model = make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression()
    )
    model.fit(design[fold.train], train.labels, logisticregression__sample_weight=train.weights)
    probabilities = np.zeros((len(fold.test), len(people.classes)))
    probabilities[:, model.classes_] = model.predict_proba(design[fold.test])
    sizes = np.bincount(train.labels, train.weights, len(people.classes))
    return np.log(np.maximum(probabilities / np.maximum(sizes, 1), 1e-12)), probabilities
