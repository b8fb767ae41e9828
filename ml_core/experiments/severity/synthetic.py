"""A made-up table in ADNI's layout and of the paper's size. No real person is in it."""

import numpy as np
import pandas as pd

from ml_core.io.morphometry.names import ADNI_COLUMNS
from ml_core.models.severity.forecast import TOP

MONTHS = (6, 12, 18, 24, 36, 48)
PEOPLE = 167  # with six visits each, about the paper's 1,000 rows
_TYPICAL = {"TA": 2.5, "TS": 0.6, "CV": 6000.0, "SA": 2200.0, "SV": 3500.0}
_VOLUMES = ("ST10CV", *(f"ST{n}SV" for n in (29, 88, 12, 71, 16, 75, 53, 112, 61, 120, 11, 70)))
COLUMNS = (*(name for name, ours in ADNI_COLUMNS.items() if ours[1:3] == "h_"), *_VOLUMES)
_AFFECTED = ("hippocampus", "amygdala", "_entorhinal_thickness", "_middletemporal_thickness")
PLANTED = tuple(name for name in COLUMNS if ADNI_COLUMNS[name].endswith(_AFFECTED))


def synthetic_adni_table(people: int, seed: int) -> pd.DataFrame:
    """Only the PLANTED columns shrink with the disease. The rest differ by person, and by noise."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), len(MONTHS))
    months = np.tile(MONTHS, people)
    onset = -np.log1p(-(rng.permutation(people) + 0.5) / people) * 6.5
    lost = np.minimum(onset[person] * (0.8 + months / 100), TOP)
    lasting = rng.normal(0, 0.06, (people, len(COLUMNS))) + rng.normal(0, 0.03, (people, 1))
    logs = lasting[person] + rng.normal(0, 0.02, (len(person), len(COLUMNS)))
    logs -= 0.012 * np.outer(lost, np.isin(COLUMNS, PLANTED))
    typical = [1.5e6 if name == "ST10CV" else _TYPICAL[name[-2:]] for name in COLUMNS]
    clinical = {
        "RID": person + 1,
        "PTID": [f"000_S_{number + 1:04}" for number in person],
        "VISCODE": [f"m{month:02}" for month in months],
        "AGE": rng.uniform(60, 88, people).round(1)[person],
        "Years_bl": months / 12,
        "PTGENDER": rng.choice(["Female", "Male"], people)[person],
        "MMSE": np.clip(np.round(TOP - lost + rng.normal(0, 1, len(person))), 0, TOP).astype(int),
    }
    measures = pd.DataFrame(np.round(typical * np.exp(logs), 3), columns=COLUMNS)
    return pd.concat([pd.DataFrame(clinical), measures], axis=1)
