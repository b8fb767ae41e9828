"""The `stats` files of FreeSurfer 5 to 8 and FastSurfer."""

import math
from dataclasses import dataclass
from pathlib import Path

from ml_core.findings import Finding, InputError, info, warning
from ml_core.io.access import read_text
from ml_core.io.morphometry.names import measure_name
from ml_core.values import Morphometry

# In order of preference. FastSurfer writes the later ones.
_VOLUME_FILES = ("aseg.stats", "aseg.VINN.stats", "aseg+DKT.stats", "aseg+DKT.VINN.stats")
_CORTEX_FILES = ("aparc.stats", "aparc.DKTatlas.stats", "aparc.DKTatlas.mapped.stats")
_CORTEX_COLUMNS = {
    "ThickAvg": "thickness",
    "ThickStd": "thicknessstd",
    "GrayVol": "volume",
    "SurfArea": "area",
}


@dataclass(frozen=True)
class _Stats:
    path: Path
    header: dict[str, str]
    totals: dict[str, str]  # the `# Measure` lines
    rows: list[dict[str, str]]

    @property
    def subject(self) -> str:
        return self.header.get("subjectname", "")

    def measures(self, cells: dict[str, str]) -> dict[str, float]:
        """The cells that hold a brain measure, under our names."""
        named = {name: cell for key, cell in cells.items() if (name := measure_name(key))}
        try:
            values = {name: float(cell) for name, cell in named.items()}
        except ValueError as error:
            raise InputError(f"{self.path} is damaged: {error}.") from error
        return {name: value for name, value in values.items() if math.isfinite(value)}


def volume_file_in(folder: Path) -> Path | None:
    """The table of structure volumes in a subject's folder or its `stats` folder."""
    files = (place / name for place in (folder / "stats", folder) for name in _VOLUME_FILES)
    return next((file for file in files if file.is_file()), None)


def read_stats(path: Path) -> Morphometry:
    """Read a volumes file, and the same person's cortical files beside it."""
    volumes = _parse(path)
    structures = {row["StructName"]: row.get("Volume_mm3", "nan") for row in volumes.rows}
    measures = volumes.measures(structures) | volumes.measures(volumes.totals)
    if not volumes.measures(structures):
        # Another file of the stats folder was chosen, such as lh.aparc.stats.
        beside = volume_file_in(path.parent)
        # brainvol.stats alone does not name its subject.
        if (
            beside is None
            or beside == path
            or not (path.name == "brainvol.stats" or volumes.subject == _parse(beside).subject)
        ):
            raise InputError(f"{path} lists no subcortical volumes: open a whole aseg.stats.")
        return read_stats(beside)
    findings: list[Finding] = []
    for side in ("lh", "rh"):
        cortex, doubts = _read_cortex(volumes, side)
        measures |= cortex
        findings += doubts
    folder = path.resolve().parent
    name = volumes.subject or (folder.parent.name if folder.name == "stats" else path.stem)
    return Morphometry(name, measures, findings=tuple(dict.fromkeys(findings)))


def _read_cortex(volumes: _Stats, side: str) -> tuple[dict[str, float], list[Finding]]:
    files = (volumes.path.with_name(f"{side}.{name}") for name in _CORTEX_FILES)
    path = next((file for file in files if file.is_file()), None)
    if path is None:
        return {}, []
    stats = _parse(path)
    if stats.subject and volumes.subject and stats.subject != volumes.subject:
        message = f"{path.name} was left out: it is of {stats.subject}, not {volumes.subject}."
        return {}, [warning("morphometry_mixed_people", message)]
    cells = {
        f"{side}_{row['StructName']}_{measure}": row[column]
        for row in stats.rows
        for column, measure in _CORTEX_COLUMNS.items()
        if column in row
    }
    dkt = info("morphometry_dkt", "Cortical measures are of the DKT atlas, not Desikan-Killiany.")
    return stats.measures(cells), [dkt] if "DKT" in path.name else []


def _parse(path: Path) -> _Stats:
    lines = read_text(path).splitlines()
    header: dict[str, str] = {}
    totals: dict[str, str] = {}
    rows = []
    for line in filter(None, map(str.strip, lines)):
        if not line.startswith("#"):
            rows.append(line.split())
            continue
        key, _, rest = " ".join(line[1:].split()).partition(" ")
        fields = [field.strip() for field in rest.split(",")]
        if key == "Measure" and len(fields) >= 4:
            totals[fields[1]] = fields[-2]
        header[key] = rest
    columns = header.get("ColHeaders", "").split()
    if "StructName" not in columns:
        return _Stats(path, header, totals, [])
    stated_rows = header.get("NRows", str(len(rows)))
    if stated_rows != str(len(rows)) or any(len(row) != len(columns) for row in rows):
        raise InputError(f"{path} is cut short or damaged: its table is not as its header says.")
    return _Stats(path, header, totals, [dict(zip(columns, row, strict=True)) for row in rows])
