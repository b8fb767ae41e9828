"""The checks that only a study can make: protocols, repeated scans, and people without a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ml_core.cohort.study import Study, StudyRun
from ml_core.cohort.traits import Protocol, Traits
from ml_core.findings import Finding, InputError, error, warning
from ml_core.io.cohort.headings import KNOWN_COLUMNS, spelling_in
from ml_core.io.filenames import natural_order, stem_of
from ml_core.io.layouts.bids import entities
from ml_core.io.tables.cells import read_columns
from ml_core.quality.sketch import first_alike

REPEAT = "repeated_scan"

# What is compared: its name, its unit, and by what share two values may differ.
COMPARED = {
    "tr": ("TR", " s", 0.02),
    "echo_time_ms": ("echo time", " ms", 0.02),
    "flip_angle": ("flip angle", "°", 0.02),
    "voxel_mm": ("voxel size", " mm", 0.03),
    "volumes": ("number of volumes", "", 0.2),
    "phase_encoding": ("phase encoding", "", 0.0),
}
_RARE_SHARE = 0.25  # of a site's runs; a protocol that more of them have is one of its own
_RARE_LENGTH = 2  # runs; many sites have scanned at two lengths


def study_checks(study: Study, traits: Mapping[int, Traits]) -> dict[int, tuple[Finding, ...]]:
    """Compare the runs that have been measured. Both mappings are by a run's index."""
    found = defaultdict(list)
    for index, finding in (*_repeats(study, traits), *_deviations(study, traits)):
        found[index].append(finding)
    return {index: tuple(findings) for index, findings in found.items()}


def protocol_table(study: Study, traits: Mapping[int, Traits]) -> pd.DataFrame:
    """Return a row for each site and protocol, as text, with its number of runs."""
    counts = Counter((study.runs[index].site, each.protocol) for index, each in traits.items())
    rows = [
        {"site": site, **{name: as_words(v) for name, v in asdict(protocol).items()}, "runs": runs}
        for (site, protocol), runs in sorted(counts.most_common(), key=lambda each: each[0][0])
        if protocol != Protocol()
    ]
    return pd.DataFrame(rows, columns=["site", *asdict(Protocol()), "runs"])


def people_without_runs(study: Study) -> list[str]:
    """List those who have a `sub-` folder or a row in participants.tsv, but no run."""
    if not study.path.is_dir():
        return []
    listed = [folder.name for folder in study.path.glob("sub-*") if folder.is_dir()]
    with suppress(InputError):  # the study's own findings say why it cannot be read
        columns = read_columns(study.path / "participants.tsv", KNOWN_COLUMNS)
        listed += filter(None, columns.get(spelling_in(columns, "subject") or "", ()))

    def key(name: str) -> str:
        return name.casefold().removeprefix("sub-").lstrip("0")

    scanned = {key(run.subject) for run in study.runs}
    missing = {key(name): name for name in reversed(listed) if key(name) not in scanned}
    names = (f"sub-{name.removeprefix('sub-')}" for name in missing.values())
    return sorted(names, key=natural_order)


def as_words(value: object) -> str:
    """Write one value of a `Protocol`, without its unit."""
    if isinstance(value, tuple):
        return " × ".join(map(as_words, value))
    return f"{value:g}" if isinstance(value, float) else str(value or "")


def _repeats(study: Study, traits: Mapping[int, Traits]) -> Iterator[tuple[int, Finding]]:
    indices = sorted(traits)
    for later, earlier in first_alike([traits[index].sketch for index in indices]).items():
        copy, first = indices[later], indices[earlier]
        yield copy, error(REPEAT, f"This is a copy of the scan of {study.runs[first].name}.")
        yield first, warning(REPEAT, f"This scan is repeated as {study.runs[copy].name}.")


def _deviations(study: Study, traits: Mapping[int, Traits]) -> Iterator[tuple[int, Finding]]:
    peers: dict[object, dict[int, Protocol]] = defaultdict(dict)
    for index, each in traits.items():
        peers[_kind_of_run(study.runs[index])][index] = each.protocol
    differences = defaultdict(list)
    for protocols in peers.values():
        for field, (name, unit, tolerance) in COMPARED.items():
            values = {i: value for i, each in protocols.items() if (value := getattr(each, field))}
            rare = max(1, _RARE_SHARE * len(values))
            rare = min(rare, _RARE_LENGTH) if field == "volumes" else rare
            for index, usual in _unusual(values, tolerance, rare).items():
                own = as_words(values[index])
                differences[index].append(f"{name} {own}{unit}, not {as_words(usual)}{unit}")
    for index, said in differences.items():
        others = "its site" if study.runs[index].site else "the study"
        message = f"The protocol differs from the rest of {others}: {'; '.join(said)}."
        yield index, warning("protocol_differs", message)


def _kind_of_run(run: StudyRun) -> tuple[str | None, ...]:
    """Runs are compared only with those of the same site, task, acquisition and direction."""
    named = entities(stem_of(run.inputs.path))
    return (run.site, *map(named.get, ("task", "acq", "dir")))


def _unusual(values: Mapping[int, Any], tolerance: float, rare: float) -> dict[int, Any]:
    """Map each run whose value at most `rare` runs have to the value that most have, if any."""

    def agree(first: Any, second: Any) -> bool:
        return bool(np.allclose(first, second, rtol=tolerance) if tolerance else first == second)

    counts = Counter(values.values())
    support = {
        value: sum(n for each, n in counts.items() if agree(each, value)) for value in counts
    }
    usual = max(counts, key=lambda value: (support[value], counts[value]), default=None)
    if usual is None or 2 * support[usual] <= len(values):
        return {}
    odd = {value for value in counts if support[value] <= rare and not agree(value, usual)}
    return {index: usual for index, value in values.items() if value in odd}
