"""Fits the norms of the volumes, and judges them on people left out."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ml_core.anatomy.norms import FORMAT_VERSION, Covariates, Norm, SideNorm
from ml_core.anatomy.structures import STRUCTURES, Structure, value_of
from ml_core.anatomy.volumetry import USUAL, USUAL_ASYMMETRY, is_unusual
from ml_core.arrays import Floats, Integers
from ml_core.io.morphometry.plausibility import head_size_ml
from ml_core.io.morphometry.reader import table_measures
from ml_core.values import Morphometry

FOLDS = 10
_YOUNG_ADULT = 22  # the age of those whose table gives none
_LEAST_PEOPLE = 50
_OLDER = 60

T = TypeVar("T")


def unimpaired_in(cohort: pd.DataFrame) -> list[Morphometry]:
    """Return those with no CDR above 0 and no MMSE under 25. OASIS did not test its young."""
    scores = cohort.reindex(columns=["cdr", "mmse"]).astype(float)
    people = table_measures(cohort[~((scores["cdr"] > 0) | (scores["mmse"] < 25))])
    return [each for each in people if each.age is not None and head_size_ml(each.measures)]


def write_norms(
    people: Sequence[Morphometry], young_adults: Sequence[Morphometry], path: Path, seed: int
) -> dict[str, Any]:
    """`young_adults` are healthy and measured by a current FreeSurfer. Returns the record."""
    norms, sides, record = {}, {}, {}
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
        if structure.paired and (fitted := _fit_sides(structure, people, young_adults, seed)):
            sides[structure.key], record[structure.key]["sides"] = asdict(fitted[0]), fitted[1]
    stored = {"format_version": FORMAT_VERSION, "norms": norms, "sides": sides}
    path.write_text(json.dumps(stored, indent=1) + "\n", "utf-8")
    return record


def _fit_sides(
    structure: Structure,
    people: Sequence[Morphometry],
    young_adults: Sequence[Morphometry],
    seed: int,
) -> tuple[SideNorm, dict[str, Any]] | None:
    """Return the norm of a structure's sides, and how it holds in people left out."""
    pairs, covariates = _both_sides(structure, people)
    if len(pairs) < _LEAST_PEOPLE:
        return None
    folds, norms = _fit_folds(SideNorm.fit, structure, pairs, covariates, seed)
    record = {"held_out": _side_tails([norms[fold] for fold in folds], pairs, covariates)}
    norm = SideNorm.fit(structure, pairs, covariates)
    pairs, covariates = _both_sides(structure, young_adults)
    if len(pairs) >= _LEAST_PEOPLE:
        norm = norm.with_version_shift(pairs, covariates)
        shifted = [norm.for_current_freesurfer()] * len(pairs)
        record["current_freesurfer_shifted"] = _side_tails(shifted, pairs, covariates)
    return norm, record


def _side_tails(
    norms: Sequence[SideNorm], pairs: Floats, people: Sequence[Covariates]
) -> dict[str, float]:
    rows = list(zip(norms, pairs.tolist(), people, strict=True))
    sides = np.ravel(
        [norm.percentiles(left, right, person) for norm, (left, right), person in rows]
    )
    ranks = [norm.asymmetry_percentile(left, right, person) for norm, (left, right), person in rows]
    marked = [is_unusual(rank, USUAL_ASYMMETRY) for rank in ranks]
    return _tails(sides) | {"asymmetry_marked": float(np.mean(marked))}


def held_out_percentiles(
    structure: Structure, values: Floats, people: Sequence[Covariates], seed: int
) -> Floats:
    folds, norms = _fit_folds(Norm.fit, structure, values, people, seed)
    rows = zip(folds, values, people, strict=True)
    return np.array([norms[fold].percentile(value, person) for fold, value, person in rows])


def _fit_folds(
    fit: Callable[[Structure, Floats, Sequence[Covariates]], T],
    structure: Structure,
    values: Floats,
    people: Sequence[Covariates],
    seed: int,
) -> tuple[Integers, list[T]]:
    """Return each person's fold, and for each fold a norm from the others."""
    folds = np.random.default_rng(seed).permutation(len(values)) % FOLDS
    others = (np.flatnonzero(folds != fold) for fold in range(FOLDS))
    return folds, [fit(structure, values[kept], [people[at] for at in kept]) for kept in others]


def _measured(
    structure: Structure, people: Sequence[Morphometry], side: str = ""
) -> tuple[Floats, list[Covariates]]:
    having = [each for each in people if value_of(structure, each.measures)]
    return np.array([value_of(structure, each.measures, side) for each in having], float), [
        Covariates(each.age or _YOUNG_ADULT, each.sex, head_size_ml(each.measures))
        for each in having
    ]


def _both_sides(
    structure: Structure, people: Sequence[Morphometry]
) -> tuple[Floats, list[Covariates]]:
    sided = [each for each in people if value_of(structure, each.measures, "left")]
    (left, covariates), (right, _) = (_measured(structure, sided, s) for s in ("left", "right"))
    return np.column_stack([left, right]), covariates


def _tails(percentiles: Floats) -> dict[str, float]:
    count = len(percentiles)
    under, over = np.sum(percentiles < USUAL[0]), np.sum(percentiles > USUAL[1])
    return {"n": count, "under_5th": under / max(count, 1), "over_95th": over / max(count, 1)}
