"""Made-up but plausible brain measures, for the synthetic demo. Light to import: numpy only."""

import numpy as np

from ml_core.io.morphometry_names import HEAD_SIZE
from ml_core.values import Morphometry

HEAD_MM3 = 1_500_000.0
DECLINE_STARTS_AT = 45

# One side's volume in mm³ before that age, the change in its logarithm per decade after it,
# and the logarithm's spread between people. Rounded from OASIS-1's unimpaired adults.
_PAIRED = {
    "hippocampus": (4300, -0.055, 0.08),
    "amygdala": (1720, -0.055, 0.09),
    "accumbens-area": (730, -0.09, 0.12),
    "caudate": (3650, 0.0, 0.10),
    "putamen": (5600, -0.05, 0.09),
    "pallidum": (1750, -0.035, 0.10),
    "thalamus": (6900, -0.045, 0.06),
    "ventraldc": (4100, -0.03, 0.06),
    "cerebral-cortex": (245_000, -0.04, 0.04),
    "cerebral-white-matter": (230_000, -0.045, 0.05),
    "lateral-ventricle": (7000, 0.28, 0.35),
    "inf-lat-vent": (430, 0.22, 0.30),
    "cerebellum-white-matter": (14_400, -0.04, 0.10),
}
_UNPAIRED = {
    "3rd-ventricle": (1000, 0.19, 0.20),
    "4th-ventricle": (1700, 0.05, 0.25),
    "wm-hypointensities": (2000, 0.29, 0.35),
    "csf": (1100, 0.08, 0.20),
    "cc_anterior": (1000, -0.055, 0.17),
    "cc_posterior": (940, 0.0, 0.16),
}


def typical_morphometry(age: float, rng: np.random.Generator) -> Morphometry:
    """An unimpaired adult of this age, as FreeSurfer would measure them."""
    decades = max(0.0, age - DECLINE_STARTS_AT) / 10
    head = float(np.exp(rng.normal(0, 0.07)))
    measures = {HEAD_SIZE: HEAD_MM3 * head}
    for structure, (young, change, spread) in (_PAIRED | _UNPAIRED).items():
        volume = young * head * np.exp(change * decades + rng.normal(0, spread))
        for side in ("",) if structure in _UNPAIRED else ("left-", "right-"):
            measures[side + structure] = float(volume * np.exp(rng.normal(0, spread / 3)))
    return Morphometry("synthetic", measures, age)
