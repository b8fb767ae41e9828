"""One fold of one site: CSLDSVR and its rivals, judged against the same label distributions."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.experiments.csldsvr.rivals import RIVALS
from ml_core.models.csldsvr.estimator import Csldsvr, Edges
from ml_core.models.csldsvr.measures import DISTANCES, distances, rates
from ml_core.models.csldsvr.regression import Kernel, SvrParams, to_distributions
from ml_core.progress import Progress
from ml_core.training.dataset import Dataset

RATES = ("accuracy", "mean_class_rate")
Row = dict[str, Any]


def compare(
    estimator: Csldsvr, train: Dataset[Edges], test: Dataset[Edges], progress: Progress
) -> Iterator[Row]:
    """A row of the eight measures for each method."""
    ours, costless = estimator.unfitted(), replace(estimator, cost_sensitive=False)
    ours.fit(train.features, train.people, progress.part(0, 0.45))
    costless.fit(train.features, train.people, progress.part(0.45, 0.9))
    seen, unseen = ours.vectors(train.features), ours.vectors(test.features)
    wanted = ours.enhancer_.distributions(seen, train.people.labels)
    true = ours.enhancer_.distributions(unseen, test.people.labels)

    for name, fitted in {"CSLDSVR": ours, "LDSVR": costless}.items():
        predicted = to_distributions(fitted.scores(test.features))
        yield {"method": name} | _measured(true, predicted, test.people) | _named(fitted.choice_)
    for name in progress.part(0.9, 1).each(list(RIVALS), "Fitting the rivals"):
        predicted = RIVALS[name](seen, wanted, unseen, estimator.seed)
        yield {"method": name} | _measured(true, predicted, test.people)
    commonest = wanted[train.people.labels == np.bincount(train.people.labels).argmax()]
    predicted = np.broadcast_to(commonest.mean(axis=0), true.shape)
    yield {"method": "majority class"} | _measured(true, predicted, test.people)


def sensitivity(estimator: Csldsvr, train: Dataset[Edges], test: Dataset[Edges]) -> Iterator[Row]:
    """The rates at each fixed C and ε, with a linear kernel. Nothing is chosen from these."""
    fitted = estimator.unfitted()
    solver = fitted.solver(train.features, train.people)
    dots = fitted.vectors(test.features) @ fitted.vectors(train.features).T
    for penalty, epsilon in product(estimator.penalties, estimator.epsilons):
        choice = SvrParams(Kernel("linear"), penalty, epsilon)
        coefficients, bias = solver.solve(choice, np.arange(len(train.people)))
        yield {"C": penalty, "epsilon": epsilon} | rates_of(dots @ coefficients + bias, test.people)


def rates_of(scores: Floats, people: LabelledCohort) -> Row:
    return dict(
        zip(RATES, rates(people.labels, scores.argmax(axis=1), people.weights), strict=True)
    )


def _measured(true: Floats, predicted: Floats, people: LabelledCohort) -> Row:
    means = np.average(distances(true, predicted), axis=0, weights=people.weights)
    return dict(zip(DISTANCES, means, strict=True)) | rates_of(predicted, people)


def _named(choice: SvrParams) -> Row:
    kernel = f"{choice.kernel.kind} {choice.kernel.width or ''}".strip()
    return {"kernel": kernel, "C": choice.penalty, "epsilon": choice.epsilon}
