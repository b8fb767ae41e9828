"""Correlation matrices as vectors in the tangent space at a reference (Varoquaux et al. 2010)."""

from collections.abc import Callable

import numpy as np

from ml_core.arrays import Floats
from ml_core.signals.connectivity import to_edges


class TangentSpace:
    """Every matrix, the reference too, is first shrunk towards the identity."""

    def __init__(self, reference: Floats, shrinkage: float) -> None:
        self.reference = reference
        self._shrinkage = shrinkage
        self._whitening = _of_eigenvalues(self._shrunk(reference), lambda values: values**-0.5)

    def vector(self, correlation: Floats) -> Floats:
        """One value for each pair of regions; NaN where either region is."""
        whitened = self._whitening @ self._shrunk(self._completed(correlation)) @ self._whitening
        tangent = _of_eigenvalues(whitened, np.log)
        return to_edges(np.where(np.isnan(correlation), np.nan, tangent)).astype(np.float32)

    def _shrunk(self, matrix: Floats) -> Floats:
        return np.asarray((1 - self._shrinkage) * matrix + self._shrinkage * np.eye(len(matrix)))

    def _completed(self, correlation: Floats) -> Floats:
        """Missing regions follow the others as they do in the reference. Zeros would bias all."""
        seen = np.isfinite(np.diag(correlation))
        if seen.all():
            return correlation
        block = np.ix_(seen, seen)
        follows = np.linalg.solve(
            self._shrunk(self.reference[block]), self._shrunk(self.reference)[seen]
        )
        difference = correlation[block] - self.reference[block]
        return np.asarray(self.reference + follows.T @ difference @ follows)


def _of_eigenvalues(matrix: Floats, function: Callable[[Floats], Floats]) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    # A reference averaged over people who miss different regions can fall just short of positive.
    return np.asarray((vectors * function(np.maximum(values, 1e-6))) @ vectors.T)
