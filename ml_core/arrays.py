"""Short names for array types, and z-scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Box = tuple[slice, ...]  # a range of voxels along each axis


def zscore(values: Floats, axis: int = 0) -> Floats:
    """Mean 0 and variance 1 along `axis`. What is constant becomes 0, and NaN stays NaN."""
    centred = values - values.mean(axis, dtype=np.float64, keepdims=True)
    # By the range, since rounding leaves a constant column a tiny spread of its own.
    constant = np.ptp(values, axis, keepdims=True) == 0
    return np.asarray(centred / np.where(constant, np.inf, centred.std(axis, keepdims=True)))
