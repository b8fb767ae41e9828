"""One run's connections, in each form that the regression may read."""

import numpy as np

from ml_core.arrays import Floats
from ml_core.models.connectome.tangent import TangentSpace
from ml_core.signals.connectivity import UPPER_REGIONS, correlations, fisher_z, to_edges
from ml_core.values import RegionalSeries


class Edges:
    """A value for each pair of `UPPER_REGIONS`; NaN where one was not covered."""

    def __init__(self, series: RegionalSeries, age: float | None) -> None:
        self.age = age
        self._matrices = {
            evened: correlations(series, UPPER_REGIONS, evened=evened).astype(np.float32)
            for evened in (False, True)
        }
        self._forms: dict[tuple[bool, float], Floats] = {}

    @property
    def correlations(self) -> Floats:
        """What a person is shown."""
        return to_edges(self._matrices[False])

    def read(self, evened: bool, shrinkage: float) -> Floats:
        """The logarithm of the shrunk matrix or, at 1, Fisher's z. Kept, since folds share it."""
        if (evened, shrinkage) not in self._forms:
            matrix = self._matrices[evened]
            self._forms[evened, shrinkage] = (
                TangentSpace(np.eye(len(matrix)), shrinkage).vector(matrix)
                if shrinkage < 1
                else fisher_z(to_edges(matrix))
            )
        return self._forms[evened, shrinkage]
