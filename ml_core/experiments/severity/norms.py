"""Fitting the norms of the volumes, and judging them on people left out."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ml_core.anatomy.norms import FORMAT_VERSION, Covariates, Norm
from ml_core.anatomy.structures import STRUCTURES, Structure, value_of
from ml_core.anatomy.volumetry import USUAL
from ml_core.arrays import Floats
from ml_core.io.morphometry.plausibility import head_size_ml
from ml_core.io.morphometry.reader import table_measures
from ml_core.values import Morphometry

FOLDS = 10
_YOUNG_ADULT = 22  # the age of those whose table gives none
_LEAST_PEOPLE = 50
_OLDER = 60


def unimpaired_in(cohort: pd.DataFrame) -> list[Morphometry]:
    """No CDR above 0 and no MMSE under 25. OASIS did not test its young people."""
    scores = cohort.reindex(columns=["cdr", "mmse"]).astype(float)
    people = table_measures(cohort[~((scores["cdr"] > 0) | (scores["mmse"] < 25))])
    return [each for each in people if each.age is not None and head_size_ml(each.measures)]


def write_norms(
    people: Sequence[Morphometry], young_adults: Sequence[Morphometry], path: Path, seed: int
) -> dict[str, Any]:
    """`young_adults` are healthy and measured by a current FreeSurfer. Returns the record."""
    norms, record = {}, {}
    for structure in STRUCTURES:
        values, covariates = _measured(structure, people)
        if len(values) < _LEAST_PEOPLE:
            continue
        norm = Norm.fit(structure, values, covariates)
        percentiles = held_out_percentiles(structure, values, covariates, seed)
        older = percentiles[[each.age >= _OLDER for each in covariates]]
        record[structure.key] = {"held_out": _tails(percentiles), "from_60": _tails(older)}
        values, covariates = _measured(structure, young_adults)
        if len(values) >= _LEAST_PEOPLE:
            norm = norm.with_version_shift(values, covariates)
            for name, own in (("unshifted", norm), ("shifted", norm.for_current_freesurfer())):
                found = np.array(list(map(own.percentile, values.tolist(), covariates)))
                record[structure.key][f"current_freesurfer_{name}"] = _tails(found)
        norms[structure.key] = asdict(norm)
    stored = {"format_version": FORMAT_VERSION, "norms": norms}
    path.write_text(json.dumps(stored, indent=1) + "\n", "utf-8")
    return record


def held_out_percentiles(
    structure: Structure, values: Floats, people: Sequence[Covariates], seed: int
) -> Floats:
    folds = np.random.default_rng(seed).permutation(len(values)) % FOLDS
    norms = [
        Norm.fit(structure, values[folds != f], [people[at] for at in np.flatnonzero(folds != f)])
        for f in range(FOLDS)
    ]
    rows = zip(folds, values, people, strict=True)
    return np.array([norms[fold].percentile(value, person) for fold, value, person in rows])


def _measured(
    structure: Structure, people: Sequence[Morphometry]
) -> tuple[Floats, list[Covariates]]:
    having = [each for each in people if value_of(structure, each.measures)]
    return np.array([value_of(structure, each.measures) for each in having]), [
        Covariates(each.age or _YOUNG_ADULT, each.sex, head_size_ml(each.measures))
        for each in having
    ]


def _tails(percentiles: Floats) -> dict[str, float]:
    count = len(percentiles)
    under, over = np.sum(percentiles < USUAL[0]), np.sum(percentiles > USUAL[1])
    return {"n": count, "under_5th": under / max(count, 1), "over_95th": over / max(count, 1)}
