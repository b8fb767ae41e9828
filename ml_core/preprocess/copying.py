"""Copies a preprocessed run into another dataset, under that dataset's name for it."""

import json
import os
import re
import shutil
from pathlib import Path, PurePosixPath

from ml_core.files import file_digest
from ml_core.io.filenames import full_path
from ml_core.preprocess.derivatives import Derivatives
from ml_core.preprocess.naming import Names
from ml_core.preprocess.writer import write_json

_WHOSE = re.compile(r"^(?:(?:sub|ses|task|acq|ce|rec|dir|run|echo|part)-[^_]+_)+")


def copy_derivatives(derivatives: Derivatives, root: Path, names: Names) -> None:
    """Copy every file, and write a record that vouches for the copies."""
    record = json.loads(derivatives.record.read_text("utf-8"))
    folder, moved = (root / names.record).parent, {}
    for name in record["sha256"]:
        source = full_path(derivatives.record.parent / name)
        target = root / _renamed(source, names)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        if target.name.endswith("_bold.json"):
            write_json(target, json.loads(target.read_text("utf-8")) | {"TaskName": names.task})
        moved[name] = Path(os.path.relpath(target, folder)).as_posix()
    record["outputs"] = {role: moved[name] for role, name in record["outputs"].items()}
    record["sha256"] = {name: file_digest(folder / name) for name in moved.values()}
    write_json(root / names.record, record)


def _renamed(file: Path, names: Names) -> PurePosixPath:
    folder, ending = file.parent.name, _WHOSE.sub("", file.name)
    return names.of_t1(ending) if folder == "anat" else names.of_run(folder, ending)
