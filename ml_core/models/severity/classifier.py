"""The paper's last steps: PCA of the features that rMTFL kept, then the CNN or a rival."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ml_core.arrays import Array, Floats, Mask
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.progress import Progress

KINDS = ("cnn", "knn", "svm", "tree", "lda", "forest")
KEPT_VARIANCE = 0.98
_LEAST_PROBABILITY = 1e-3


def principal_axes(rows: Floats, selected: Mask) -> Floats:
    """Features by the fewest components that hold KEPT_VARIANCE of the selected features'."""
    kept = rows[:, selected]
    _, singular, axes = np.linalg.svd(kept - kept.mean(axis=0), full_matrices=False)
    count = 1 + np.searchsorted(np.cumsum(singular**2), KEPT_VARIANCE * (singular**2).sum())
    projection = np.zeros((len(selected), count))
    projection[selected] = axes[:count].T
    return projection


@dataclass(frozen=True, eq=False)
class Classifier:
    """A rival is kept as its training components and fitted on first use, which needs no pickle."""

    kind: str
    seed: int
    class_count: int
    arrays: Mapping[str, Array]

    def log_probabilities(self, rows: Floats) -> Floats:
        components = rows @ self.arrays["projection"]
        if self.kind == "cnn":
            logits = convolved(self.arrays, components)[:, : self.class_count]
            return np.asarray(special.log_softmax(logits, axis=1))
        probabilities = np.zeros((len(rows), self.class_count))
        probabilities[:, self._rival.classes_] = self._rival_probabilities(components)
        return np.asarray(np.log(np.maximum(probabilities, _LEAST_PROBABILITY)))

    def _rival_probabilities(self, components: Floats) -> Floats:
        if self.kind != "svm":
            return np.asarray(self._rival.predict_proba(components))
        margins = self._rival.decision_function(components)
        margins = margins if margins.ndim == 2 else np.column_stack([-margins, margins])
        return np.asarray(special.softmax(margins, axis=1))

    @cached_property
    def _rival(self) -> Any:
        from sklearn import discriminant_analysis, ensemble, neighbors, svm, tree

        rival = {
            "knn": neighbors.KNeighborsClassifier(),
            "svm": svm.SVC(),
            "tree": tree.DecisionTreeClassifier(random_state=self.seed),
            "lda": discriminant_analysis.LinearDiscriminantAnalysis(),
            "forest": ensemble.RandomForestClassifier(random_state=self.seed),
        }[self.kind]
        return rival.fit(self.arrays["components"], self.arrays["labels"])


@dataclass(frozen=True)
class Training:
    kind: str
    steps: int
    seed: int
    balanced: bool  # whether the CNN weighs each class alike

    def fit(
        self, rows: Floats, selected: Mask, people: LabelledCohort, progress: Progress
    ) -> Classifier:
        projection = principal_axes(rows, selected)
        components, labels, weights = rows @ projection, people.labels, people.weights
        arrays: dict[str, Array] = {"components": components, "labels": labels}
        if self.kind == "cnn":
            from ml_core.models.severity import network

            if self.balanced:
                weights = weights / np.bincount(labels, weights)[labels]
            trained = network.train(components, labels, weights, self.steps, self.seed, progress)
            arrays = network.folded(trained)
        arrays["projection"] = projection
        return Classifier(self.kind, self.seed, len(people.classes), arrays)


def convolved(network: Mapping[str, Array], components: Floats) -> Floats:
    """The logits of a network that `network.folded` gave."""
    width = network["filters"].shape[1]
    padded = np.pad(components, ((0, 0), (width // 2, width // 2)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, width, axis=1)
    maps = np.maximum(windows @ network["filters"].T + network["filter_bias"], 0)
    flat = maps.transpose(0, 2, 1).reshape(len(components), -1)
    return np.asarray(flat @ network["matrix"].T + network["bias"])
