"""Finds a run's field map in its BIDS dataset."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

import numpy as np

from ml_core.arrays import Floats
from ml_core.findings import InputError, NoneChosen
from ml_core.io.access import folder_entries
from ml_core.io.companions.bids import named_files, run_of
from ml_core.io.fieldmaps.parts import family_of, labels_in
from ml_core.io.fieldmaps.readout import are_opposite, encoding_of
from ml_core.io.filenames import image_names, natural_order, split_name, stem_of
from ml_core.io.images.formats import open_image
from ml_core.io.layouts.bids import dataset_root, entities, is_bold_name, read_sidecars

# Those that measure the field come first. A magnitude alone is found so that the gap is reported.
_SUFFIXES = (
    "phasediff", "phase1", "fieldmap", "epi", "bold", "sbref", "phase2", "magnitude1", "magnitude"
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class _File:
    path: Path
    named: Mapping[str, str]
    metadata: Mapping[str, object]

    @classmethod
    def at(cls, path: Path) -> "_File":
        return cls(path, entities(stem_of(path)), read_sidecars(path)[0])

    @cached_property
    def direction(self) -> Floats | None:
        """Its phase encoding in the world, since files may store their axes in different orders."""
        if (encoding := encoding_of(self.metadata)) is None:
            return None
        try:
            return np.asarray(open_image(self.path).affine[:3, encoding[0]] * encoding[1])
        except InputError:
            return None

    def opposes(self, other: "_File") -> bool:
        if self.direction is None or other.direction is None:
            return False
        return are_opposite(self.direction, other.direction)

    @property
    def targets(self) -> list[str]:
        """The names of the files that it is intended for."""
        return [PureWindowsPath(each).name for each in labels_in(self.metadata, "IntendedFor")]


def fieldmaps_for(path: Path) -> list[Path]:
    """Return one file of the field map that is meant for this run. The reader finds the rest.

    Raises `NoneChosen` if the session has field maps and none can be taken for this run's.
    """
    if not (is_bold_name(path.name) and _is_raw(path)):
        return []
    run, own = _File.at(path), run_of(stem_of(path))
    person = dataset_root(path) / f"sub-{run.named['sub']}"
    beside = (file for file, _ in named_files(path.parent, run.named["sub"], (".nii",)))
    paths = [*(file for file in beside if run_of(stem_of(file)) != own), *_in_fmap_folders(person)]
    files = [_File.at(file) for file in paths if _is_raw(file)]
    visit = [file for file in files if file.named.get("ses") in (None, run.named.get("ses"))]
    maps = [file for file in visit if file.named["suffix"] not in ("bold", "sbref")]

    sources = labels_in(run.metadata, "B0FieldSource")
    named = [file for file in visit if sources & labels_in(file.metadata, "B0FieldIdentifier")]
    intended = [f for f in files if own in (run_of(split_name(name)[0]) for name in f.targets)]
    if named or intended:
        return [_best(named or intended, run)]
    taken = {family_of(stem_of(file.path)) for file in maps if _is_for_others(file, person)}
    free = [file for file in maps if family_of(stem_of(file.path)) not in taken]
    count = len({family_of(stem_of(file.path)) for file in free})
    if sources and (count != 1 or any("B0FieldIdentifier" in file.metadata for file in free)):
        raise NoneChosen("no file has the B0FieldIdentifier that the run's B0FieldSource names.")
    if count > 1:
        raise NoneChosen(f"the session has {count}, and none is marked as this run's: choose one.")
    if taken and not free:
        raise NoneChosen("those of the session are intended for other scans.")
    return [_best(free, run)] if free else _opposite_run(visit, run)


def _in_fmap_folders(person: Path) -> Iterator[Path]:
    for folder in (person / "fmap", *sorted(person.glob("ses-*/fmap"))):
        names = [entry.name for entry in folder_entries(folder)] if folder.is_dir() else []
        yield from (folder / name for name in sorted(image_names(names), key=natural_order))


def _is_raw(file: Path) -> bool:
    """True for a run or a part of a field map that no program has worked on."""
    named = entities(stem_of(file))
    is_derived = not file.name.startswith("sub-") or {"space", "desc"} & {*named}
    return named.get("suffix") in _SUFFIXES and named.get("part", "mag") == "mag" and not is_derived


def _best(files: list[_File], run: _File) -> Path:
    """Choose the file to start from: of a pair, the image that can be paired with the run."""

    def rank(file: _File) -> tuple[bool, int]:
        is_echo_planar = file.named["suffix"] in ("epi", "bold", "sbref")
        return is_echo_planar and not file.opposes(run), _SUFFIXES.index(file.named["suffix"])

    return min(files, key=rank).path


def _is_for_others(file: _File, person: Path) -> bool:
    """True if it is intended for files that exist. Other names are left over from a renaming."""
    return bool(file.targets) and any(each.name in file.targets for each in person.rglob("sub-*"))


def _opposite_run(files: list[_File], run: _File) -> list[Path]:
    """Return the session's run that is encoded the other way, best of the same task and number."""
    others = [
        file
        for file in files
        if file.named["suffix"] == "bold"
        and all(file.named.get(key) == run.named.get(key) for key in ("ses", "echo"))
        and run.opposes(file)
    ]
    others.sort(key=lambda f: [f.named.get(k) != run.named.get(k) for k in ("task", "acq", "run")])
    return [file.path for file in others[:1]]
