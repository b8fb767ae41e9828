"""The `stats` files of FreeSurfer 5 to 8 and FastSurfer."""

import glob
import math
from dataclasses import dataclass
from pathlib import Path

from ml_core.findings import Finding, InputError, Topic, error, info, warning
from ml_core.io.access import folder_entries, read_text
from ml_core.io.morphometry.names import measure_name
from ml_core.io.morphometry.plausibility import implausible
from ml_core.io.morphometry.visits import LONGITUDINAL, person_and_visit
from ml_core.values import Morphometry

# In order of preference. FastSurfer writes the later ones.
_VOLUME_FILES = ("aseg.stats", "aseg.VINN.stats", "aseg+DKT.stats", "aseg+DKT.VINN.stats")
_CORTEX_FILES = ("aparc.stats", "aparc.DKTatlas.stats", "aparc.DKTatlas.mapped.stats")
_T1_FILES = ("nu.mgz", "orig_nu.mgz", "orig.mgz", "T1.mgz", "norm.mgz")
_LABEL_FILES = ("aseg.mgz", "aparc.DKTatlas+aseg.deep.mgz", "aseg.auto_noCCseg.mgz")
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
        except ValueError as cause:
            raise InputError(f"{self.path} is damaged: {cause}.") from cause
        return {name: value for name, value in values.items() if math.isfinite(value)}


def volume_file_in(folder: Path) -> Path | None:
    """The table of structure volumes in a subject's folder or its `stats` folder."""
    files = (place / name for place in (folder / "stats", folder) for name in _VOLUME_FILES)
    return next((file for file in files if file.is_file()), None)


def is_template(folder: Path) -> bool:
    """Whether a subject's folder is the base of FreeSurfer's longitudinal stream."""
    if LONGITUDINAL in folder.name:
        return False
    visits = folder.parent.glob(f"*{LONGITUDINAL}{glob.escape(folder.name)}")
    return (folder / "base-tps").is_file() or any(visits)


def visit_folders(subjects: Path) -> list[Path]:
    """A FreeSurfer folder for each visit: the longitudinal one if any, and no templates."""
    folders = [Path(entry) for entry in folder_entries(subjects)]
    parts = (folder.name.split(LONGITUDINAL) for folder in folders)
    replaced = {name for names in parts if len(names) > 1 for name in names}
    return [
        folder
        for folder in folders
        if folder.name not in replaced and volume_file_in(folder)
        if LONGITUDINAL in folder.name or not (folder / "base-tps").is_file()
    ]


def other_visit_folders(folder: Path) -> list[Path]:
    """Return the person's other folders from the same stream, since the two streams differ."""

    def series_of(each: Path) -> tuple[str, bool]:
        return person_and_visit(each.name)[0].casefold(), LONGITUDINAL in each.name

    if not person_and_visit(folder.name)[1]:
        return []
    beside = (Path(entry) for entry in folder_entries(folder.parent) if entry.name != folder.name)
    alike = (each for each in beside if series_of(each) == series_of(folder))
    return sorted(each for each in alike if person_and_visit(each.name)[1] and volume_file_in(each))


def images_in(folder: Path) -> tuple[Path, Path] | None:
    """A subject's conformed T1 and its labels."""
    t1, labels = (
        next((file for name in names if (file := folder / "mri" / name).is_file()), None)
        for names in (_T1_FILES, _LABEL_FILES)
    )
    return (t1, labels) if t1 and labels else None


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
    home = folder.parent if folder.name == "stats" else None
    name = volumes.subject or (home.name if home else path.stem)
    if home and is_template(home):
        message = (
            "This FreeSurfer folder is the template that averages a person's visits, not one of "
            "them: open a folder with .long. in its name."
        )
        findings.append(error("morphometry_template", message, Topic.ANATOMY))
    return Morphometry(
        name,
        measures,
        findings=tuple(dict.fromkeys([*findings, *implausible(measures)])),
        visit=person_and_visit(name)[1],
        folder=home,
    )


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
