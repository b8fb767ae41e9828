"""Label enhancement: a diagnosis becomes a distribution over the classes, by fuzzy C-means."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ml_core.arrays import Floats, Integers

# Among thousands of connections everyone is equally far from every centre, and all memberships
# come out the same. So the clusters are found among a few principal components.
_COMPONENTS = 5
_CLUSTERS = 6
FUZZIFIER = 1.5
_NEIGHBOURS_SHARE = 0.25  # under a half, so a person's own diagnosis always stays the largest


def memberships(points: Floats, centres: Floats) -> Floats:
    squared = np.maximum(cdist(points, centres, "sqeuclidean"), 1e-300)
    return np.asarray(softmax(-np.log(squared) / (FUZZIFIER - 1), axis=1))


def fuzzy_c_means(points: Floats, count: int, seed: int) -> Floats:
    """The clusters' centres."""
    from sklearn.cluster import kmeans_plusplus

    centres: Floats = kmeans_plusplus(points, count, random_state=seed)[0]
    for _ in range(300):
        pull = memberships(points, centres) ** FUZZIFIER
        previous, centres = centres, pull.T @ points / pull.sum(axis=0)[:, None]
        if np.allclose(centres, previous, rtol=0, atol=1e-6):
            break
    return centres


@dataclass(frozen=True, eq=False)
class Enhancer:
    components: Floats
    centres: Floats
    association: Floats  # class by cluster

    @staticmethod
    def fit(centred: Floats, labels: Integers, class_count: int, seed: int) -> "Enhancer":
        from sklearn.utils.extmath import randomized_svd

        components = randomized_svd(centred, _COMPONENTS, random_state=seed)[2]
        points = (centred @ components.T).astype(float)
        centres = fuzzy_c_means(points, min(_CLUSTERS, len(points)), seed)
        association = np.eye(class_count)[labels].T @ memberships(points, centres)
        association /= association.sum(axis=0)
        association /= np.maximum(association.sum(axis=1, keepdims=True), 1e-12)
        return Enhancer(components, centres, association)

    def distributions(self, centred: Floats, labels: Integers) -> Floats:
        """Each person's diagnosis, softened by the diagnoses in the clusters they belong to."""
        member = memberships(centred @ self.components.T, self.centres)
        composed = np.minimum(member[:, None], self.association).max(axis=2)  # fuzzy max-min
        own = np.eye(len(self.association))[labels]
        mixed = (1 - _NEIGHBOURS_SHARE) * own + _NEIGHBOURS_SHARE * composed
        return np.asarray(softmax(mixed, axis=1))
