"""Fit the norms of network strength, and test them on other cohorts.

The norms come from the first cohort's comparison group. Each further cohort only tests them: a norm
is kept if each of its tails holds 2% to 12% of every such cohort's comparison group.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError
from ml_core.models.conditions import AUTISM
from ml_core.models.contract import CannotJudge
from ml_core.models.screening import RunCovariates, TrainingRange
from ml_core.progress import Progress
from ml_core.regions import AAL
from ml_core.signals.network_norms import LEVELS, NORMS, USUAL, NetworkNorms, Norm
from ml_core.signals.networks import MEASURED, NETWORKS, Estimate, Strength, network_strengths
from ml_core.signals.seed import regional_mapper
from ml_core.training.dataset import open_rows, read_tables
from ml_core.values import RegionalSeries
from ml_core.workflow.networks import measurable_series

_TAIL_SHARES = (0.02, 0.12)
_FEWEST_PEOPLE = 20
_QUICK_PEOPLE = 40


@dataclass(frozen=True, eq=False)
class _Person:
    site: str
    series: RegionalSeries
    run: RunCovariates
    strengths: Mapping[str, Strength]


def reproduce(
    cohorts: Sequence[Path], folder: Path, *, quick: bool, seed: int, progress: Progress
) -> None:
    """Write `norms.json`, and in `record.json` how the norms hold."""
    if len(cohorts) < 2:
        raise InputError("Norms need a cohort to fit them on, and at least one to test them on.")
    most = _QUICK_PEOPLE if quick else None
    groups = [_comparison_group(path, most, part) for path, part in progress.parts(cohorts)]
    fitted, kept, typical_gaps = groups[0], {}, {}
    record: dict[str, Any] = {"people": [len(group) for group in groups]}
    halves = [_halves(person.series) for person in fitted]
    for name in (network.name for network in MEASURED):
        values, *tested = (
            np.array([person.strengths[name].relative.value for person in group])
            for group in groups
        )
        norm = _fit(values)
        tails = [_tails(np.array(list(map(norm.percentile, each)))) for each in tested]
        if all(_TAIL_SHARES[0] <= share <= _TAIL_SHARES[1] for share in np.ravel(tails)):
            kept[name] = norm
        gaps = [person.strengths[name].left_less_right.value for person in fitted]
        typical_gaps[name] = round(float(np.median(gaps)), 3)
        record[name] = {
            "kept": name in kept,
            "tails_in_other_cohorts": tails,
            "tails_with_sites_left_out": _tails_by_site(values, fitted),
            **_agreement([[half[name].relative for half in pair] for pair in halves]),
        }
    limits = TrainingRange.of([person.run for person in fitted])
    assert limits.youngest is not None and limits.oldest is not None and limits.min_seconds
    norms = NetworkNorms(
        len(fitted),
        (limits.youngest, limits.oldest),
        round(limits.min_seconds),
        round(limits.min_symmetry, 4),
        kept,
        typical_gaps,
        _typical_maps(fitted),
    )
    NORMS.write(folder / "norms.json", norms)
    (folder / "record.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")


def _comparison_group(cohort: Path, most: int | None, progress: Progress) -> list[_Person]:
    """The first run of each person without a diagnosis, where it could be given a percentile."""
    table, _ = read_tables([cohort], AUTISM.column)
    table = table[table[AUTISM.column] == AUTISM.unaffected].drop_duplicates("subject")[:most]
    sites = table["site"] if "site" in table else [""] * len(table)
    people = []
    for site, (_, subject) in zip(sites, open_rows(table, "connectome", progress), strict=True):
        if not isinstance(subject, InputError) and subject.age is not None and subject.tr:
            with suppress(CannotJudge):
                series, run = measurable_series(subject)
                people.append(_Person(str(site), series, run, network_strengths(series)))
    if len(people) < _FEWEST_PEOPLE:
        raise InputError(
            f"{cohort.name} has {len(people)} usable people whose diagnosis is "
            f"{AUTISM.unaffected} and whose age and TR are known: {_FEWEST_PEOPLE} are needed."
        )
    return people


def _fit(values: Floats) -> Norm:
    return Norm(tuple(np.percentile(values, LEVELS).round(4).tolist()))


def _tails(percentiles: Floats) -> list[float]:
    """The shares of people below and above the usual range."""
    return [float(np.mean(percentiles < USUAL[0])), float(np.mean(percentiles > USUAL[1]))]


def _tails_by_site(values: Floats, people: Sequence[_Person]) -> list[float] | None:
    sites = np.array([person.site for person in people])
    norms = {site: _fit(values[sites != site]) for site in set(sites) if (sites != site).any()}
    placed = [norms[s].percentile(value) for s, value in zip(sites, values, strict=True) if norms]
    return _tails(np.array(placed)) if placed else None


def _halves(series: RegionalSeries) -> list[Mapping[str, Strength]]:
    kept = series.values if series.censored is None else series.values[~series.censored]
    return [network_strengths(RegionalSeries(half)) for half in np.array_split(kept, 2)]


def _agreement(halves: Sequence[Sequence[Estimate]]) -> dict[str, float]:
    """How well two halves of a run agree, and how often their gap lies within their intervals."""
    values = np.array([[each.value for each in pair] for pair in halves])
    reaches = np.array([[each.high - each.value for each in pair] for pair in halves])
    is_covered = np.abs(values[:, 0] - values[:, 1]) <= np.hypot(*reaches.T)
    return {
        "r_between_halves": float(np.corrcoef(values.T)[0, 1]),
        "halves_within_interval": float(is_covered.mean()),
    }


def _typical_maps(people: Sequence[_Person]) -> dict[str, tuple[float, ...]]:
    """For each network's seed, every region's mean correlation with it."""
    maps = np.full((len(people), len(NETWORKS), AAL.count), np.nan)
    for own, person in zip(maps, people, strict=True):
        mapper = regional_mapper(person.series)
        for row, network in zip(own, NETWORKS.values(), strict=True):
            row[mapper.sources] = mapper.correlate(network.seed_mm)[mapper.mask]
    means = np.nan_to_num(np.nanmean(maps, axis=0)).round(3).tolist()
    return {name: tuple(row) for name, row in zip(NETWORKS, means, strict=True)}
