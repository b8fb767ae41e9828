import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from ml_core import formats
from ml_core.findings import Finding, Topic, warning
from ml_core.formats import DamagedFile, Format, NewerFormat


@dataclass(frozen=True)
class Visit:
    path: Path
    age: float
    findings: tuple[Finding, ...] = ()


VISIT = Format("visit", Visit)


def test_a_value_comes_back_with_its_types(tmp_path):
    visit = Visit(Path("caf\udce9/山田.nii"), np.float32(7.5), (warning("a", "b", Topic.AGE),))
    VISIT.write(tmp_path / "visit.json", visit)
    read = VISIT.read(tmp_path / "visit.json")
    assert read == visit
    assert read.findings[0].bears_on[0] is Topic.AGE
    assert math.isnan(VISIT.decode(VISIT.encode(Visit(Path(), math.nan)), "it").age)


def test_each_version_takes_the_steps_after_it(monkeypatch):
    steps = (
        lambda stored: stored | {"months": stored["days"] / 30},
        lambda stored: stored | {"age": stored["months"] / 12},
    )
    monkeypatch.setattr(formats, "MIGRATIONS", {"visit": steps})
    for version, age in enumerate(('"days": 720', '"months": 24', '"age": 2'), 1):
        text = f'{{"format_version": {version}, "path": "a", {age}}}'
        assert VISIT.decode(text, "it") == Visit(Path("a"), 2)
    with pytest.raises(NewerFormat, match=r"visit\.json was written by a newer"):
        VISIT.decode('{"format_version": 4}', "visit.json")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe\x00",
        b"[1]",
        b'{"path": "a", "age": 1}',
        b'{"format_version": "1", "path": "a", "age": 1}',
        b'{"format_version": 1, "path": 3, "age": 1}',
        b'{"format_version": 1, "path": "a", "age": "old"}',
    ],
)
def test_a_damaged_file_is_named(content):
    with pytest.raises(DamagedFile, match=r"visit\.json is damaged"):
        VISIT.decode(content, "visit.json")
