"""Age, sex, diagnosis and scores, from the words and codes that studies write them in.

Cohort tables, BIDS participants, tables of brain measures and DICOM all follow these rules.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from ml_core.findings import PARTICIPANTS_UNUSABLE, Finding, InputError, Topic, error, warning
from ml_core.io.cohort.headings import spelling_in, unit_of
from ml_core.io.tables.cells import column_key, split_heading
from ml_core.io.tables.numerals import is_missing, parse_number
from ml_core.values import Identity, Sex

OLDEST_AGE = 125.0
BEST_MMSE = 30.0
PHENOTYPES = ("age", "sex", "site", "diagnosis", "subtype", "mmse", "cdr")

_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("f", "female", "woman", "girl", "w"), "F"),
    **dict.fromkeys(("m", "male", "man", "boy"), "M"),
}
_CONTROL = (
    "control", "controls", "ctrl", "hc", "nc", "tc", "td", "tdc", "healthy", "healthy control",
    "typical", "typical control", "typically developing", "neurotypical",
)  # fmt: skip
_SUBTYPES = {
    **dict.fromkeys(_CONTROL, "control"),
    **dict.fromkeys(("autism", "autistic", "autistic disorder"), "autism"),
    **dict.fromkeys(("asperger", "aspergers", "asperger's", "asperger syndrome"), "asperger"),
    **dict.fromkeys(("pdd-nos", "pdd_nos", "pdd nos", "pddnos"), "pdd-nos"),
}
_DIAGNOSES = {
    **{word: "control" if word in _CONTROL else "asd" for word in _SUBTYPES},
    **dict.fromkeys(("asd", "autism spectrum disorder"), "asd"),
    "adhd": "adhd",
}
_WORDS: dict[str, Mapping[str, str]] = {
    "sex": _SEXES,
    "diagnosis": _DIAGNOSES,
    "subtype": _SUBTYPES,
}

# Codes are known only under the headings of the studies that define them: ABIDE and ADNI.
_SEX_CODES = {"1": "M", "2": "F"}
_DSM_CODES = {"0": "control", "1": "autism", "2": "asperger", "3": "pdd-nos", "4": ""}
_CODES = {
    "dxgroup": {"1": "asd", "2": "control"},
    "dsmivtr": _DSM_CODES,
    "pdddsmivtr": _DSM_CODES,
    "ptgender": _SEX_CODES,
}
_ABIDE_COLUMNS = frozenset(("subid", "fileid", "siteid", "ageatscan", "dsmivtr", "pdddsmivtr"))
_CODE_IN_HEADING = re.compile(r"(\d)\s*[=:]\s*([^\W\d]+)|([^\W\d]+)\s*[=:]\s*(\d)")

_PER_YEAR = {
    **dict.fromkeys(("", "y", "yr", "year", "yo", "a", "jahre", "an"), 1.0),
    **dict.fromkeys(("m", "mo", "mon", "mth", "month"), 12.0),
    **dict.fromkeys(("w", "wk", "week"), 52.1775),
    **dict.fromkeys(("d", "day"), 365.25),
}
_BESIDE_A_UNIT = re.compile(r"\b(?:age|in|old|of|at|the|time|scan|mri|visit|decimal)\b|[\W_]")
_AGE = re.compile(r"[>≥]?\s*([\d.,]+)(?:\s*(?:-|–|to)\s*([\d.,]+))?\s*\+?\s*([a-z. ]*)")
_YEARS_AND_MONTHS = re.compile(r"(\d+)\s*y[a-z]*[\s,]*(\d+)\s*m[a-z]*")
_NO_VALUE_CODES = (999.0, 9999.0)
_WIDEST_AGE_RANGE = 5.0
_MOST_YEARS_APART = 1.5
_HIGHEST_SCORES = {"mmse": BEST_MMSE, "cdr": 3.0}

Description = Mapping[str, object]  # a column's entry in a BIDS sidecar


@dataclass(frozen=True)
class Phenotypes:
    """A table's facts under the names in `PHENOTYPES`, with None where a row has none."""

    columns: dict[str, list[Any]] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)  # where each column came from
    age_doubts: dict[int, Finding] = field(default_factory=dict)  # by row; an error if unusable
    findings: list[Finding] = field(default_factory=list)

    def row(self, index: int) -> dict[str, Any]:
        cells = {name: column[index] for name, column in self.columns.items()}
        return {name: cell for name, cell in cells.items() if cell is not None}


def sex_of(cell: str) -> Sex | None:
    return _SEXES.get(_plain(cell))


def recorded_age(stated: object, identity: Identity) -> tuple[float | None, list[Finding]]:
    """Return the age in years that a scan's header states, or else that its dates give."""
    age = _header_age(stated)
    if identity.birth_date is None or identity.scan_date is None:
        return age, []
    # In whole tenths, so that it neither gives the birth date away nor passes the next birthday.
    years = (
        int(10 * ((identity.scan_date - identity.birth_date).days + 0.75) / _PER_YEAR["day"]) / 10
    )
    if age is None or years <= 0 or abs(years - age) <= _MOST_YEARS_APART:
        return age or _header_age(years), []
    message = f"The scan's header gives the age as {age:g}, which its birth date contradicts."
    return age, [warning("age_conflict", message, Topic.AGE)]


def _header_age(value: object) -> float | None:
    """Years, from DICOM's `030M` or a sidecar's number. Anonymisers write 0 for no age."""
    try:
        youngest, oldest = _age_range(str(value), "", ".")
    except InputError:
        return None
    return youngest if 0 < youngest == oldest <= OLDEST_AGE else None


def middle_age(youngest: float, oldest: float, where: str) -> tuple[float | None, Finding | None]:
    """The age to use for a range. A wide one is too vague for the models' limits and norms."""
    if youngest == oldest:
        return youngest, None
    known = f"In {where}, the age is known only as {youngest:g} to {oldest:g}"
    if not 0 < oldest - youngest <= _WIDEST_AGE_RANGE:
        return None, _unusable(known)
    return (youngest + oldest) / 2, warning("age_range", f"{known}; the middle is used.", Topic.AGE)


def decode_phenotypes(
    table: Mapping[str, Iterable[object]],
    where: str,
    decimal_marks: str = "",
    sidecar: Mapping[str, object] | None = None,
) -> Phenotypes:
    """Decode the columns that a table has. `table` may be a DataFrame; `where` names its file."""
    described = {column_key(k): v for k, v in (sidecar or {}).items() if isinstance(v, dict)}
    keys = {split_heading(heading)[0] for heading in table}
    found = Phenotypes()
    for name in PHENOTYPES:
        if (heading := spelling_in(table, name)) is None:
            continue
        cells, about = _texts(table[heading]), described.get(column_key(heading), {})
        found.headings[name] = heading
        if name == "age":
            unit = _age_unit(heading, about)
            found.columns[name] = _ages(cells, unit, decimal_marks, where, found)
        elif name in _HIGHEST_SCORES:
            found.columns[name] = _scores(name, cells, decimal_marks, where, found.findings)
        else:
            codes = _stated_codes(name, heading, about) or _usual_codes(
                name, heading, cells, keys, where, found.findings
            )
            found.columns[name] = _labels(name, cells, codes, where, found.findings)
            if name == "diagnosis":
                written = _labels("group", cells, codes, where, found.findings)
                found.columns["group"] = _group_names(found.columns[name], written)
    if "age" in found.columns and "years_bl" in table:  # ADNI's AGE is the age at baseline
        since = (_number(cell, decimal_marks) for cell in _texts(table["years_bl"]))
        pairs = zip(found.columns["age"], since, strict=True)
        found.columns["age"] = [age and age + (years if years > 0 else 0) for age, years in pairs]
    if "diagnosis" in found.columns and column_key(found.headings.get("subtype", "")) in _CODES:
        both = found.columns["diagnosis"], found.columns["subtype"]
        found.columns["subtype"] = list(map(_agreed_subtype, *both))
    return found


def _texts(cells: Iterable[object]) -> list[str]:
    return [str(cell) for cell in cells]


def _number(cell: str, marks: str) -> float:
    try:
        return parse_number(cell, marks, "")
    except InputError:
        return math.nan


def _unusable(cause: str) -> Finding:
    return error(PARTICIPANTS_UNUSABLE, f"{cause}: correct it, or give the age.", Topic.AGE)


def _age_unit(heading: str, about: Description) -> str:
    """Many sidecars give the unit only in the column's description."""
    fields = {key.casefold(): str(value) for key, value in about.items() if value}
    described = re.search(r"\bin (?:year|month|week|day)s\b", fields.get("description", "").lower())
    stated = fields.get("units") or fields.get("unit") or unit_of(heading)
    return stated or (described[0] if described else "")


def _per_year(unit: str) -> float:
    word = _BESIDE_A_UNIT.sub("", unit.casefold())
    if (count := _PER_YEAR.get(word.removesuffix("s") if len(word) > 2 else word)) is None:
        raise InputError(f"the age is in “{unit}”, which is not years, months, weeks or days")
    return count


def _age_range(cell: str, unit: str, marks: str) -> tuple[float, float]:
    """Return the range in years. A cell's unit outranks the column's, and BIDS's `89+` is 89."""
    text = cell.strip().casefold()
    if (number := _number(text, marks)) >= 0:
        text = f"{number:.10f}"  # in whatever way it was written
        marks = "."
    if both := _YEARS_AND_MONTHS.fullmatch(text):
        return (years := int(both[1]) + int(both[2]) / 12), years
    match = _AGE.fullmatch(text)
    ends = [_number(end or match[1], marks) for end in match.group(1, 2)] if match else [math.nan]
    if not match or any(map(math.isnan, ends)):
        raise InputError(f"the age “{cell}” is not a number")
    per_year = _per_year(match[3] or unit)
    youngest, oldest = (end if per_year == 1 else round(end / per_year, 4) for end in ends)
    return youngest, oldest


def _ages(
    cells: list[str], unit: str, marks: str, where: str, found: Phenotypes
) -> list[float | None]:
    read = {cell: _age(cell, unit, marks, where) for cell in set(cells)}
    stated = [cell for cell in cells if not is_missing(cell)]
    too_old = [c for c in stated if read[c][0] is None and _is_past_any_age(_number(c, marks))]
    if not unit and len(too_old) > max(1, 0.1 * len(stated)):  # then the low ones mislead too
        doubt = _unusable(f"In {where}, ages such as {too_old[0]} cannot be years")
        read |= dict.fromkeys(stated, (None, doubt))
    for row, cell in enumerate(cells):
        if finding := read[cell][1]:
            found.age_doubts[row] = finding
    return [read[cell][0] for cell in cells]


def _is_past_any_age(number: float) -> bool:
    return number > OLDEST_AGE and number not in _NO_VALUE_CODES


def _age(cell: str, unit: str, marks: str, where: str) -> tuple[float | None, Finding | None]:
    number = _number(cell, marks)
    if is_missing(cell) or number < 0:  # ADNI marks missing values with -1 and -4
        return None, None
    try:
        youngest, oldest = _age_range(cell, unit, marks)
    except InputError as problem:
        return None, _unusable(f"In {where}, {problem}")
    if number in _NO_VALUE_CODES and _per_year(unit) <= 12:
        message = f"In {where}, the age {cell} was taken as a code for no value."
        return None, warning("age_not_given", message, Topic.AGE)
    if oldest > OLDEST_AGE:
        return None, _unusable(f"In {where}, the age {cell} is not possible")
    return middle_age(youngest, oldest, where)


def _scores(
    name: str, cells: list[str], marks: str, where: str, findings: list[Finding]
) -> list[float | None]:
    highest = _HIGHEST_SCORES[name]
    numbers = {cell: _number(cell.removesuffix(f"/{highest:g}"), marks) for cell in set(cells)}
    if unread := [c for c, number in numbers.items() if not (is_missing(c) or number <= highest)]:
        message = (
            f"In {where}, the {name.upper()} “{min(unread)}” is not a score from 0 to "
            f"{highest:g}, and counts as missing."
        )
        findings.append(warning(f"{name}_not_understood", message))
    return [numbers[cell] if 0 <= numbers[cell] <= highest else None for cell in cells]


def _plain(word: str) -> str:
    return normalize("NFKC", word).casefold().strip(" .")


def _code(cell: str) -> str:
    """Lower case, and `1` for the `1.0` that a column with gaps is saved as."""
    return cell.casefold().removesuffix(".0").removesuffix(",0")


def _stated_codes(name: str, heading: str, about: Description) -> dict[str, str]:
    """Read the codes from a BIDS sidecar's levels, or a heading such as `Sex (1=M, 2=F)`."""
    levels = about.get("Levels")
    if not isinstance(levels, dict):
        pairs = _CODE_IN_HEADING.findall(unit_of(heading))
        levels = {code or late_code: word or early for code, word, early, late_code in pairs}
    meanings = {
        _code(code): str(level.get("Description") if isinstance(level, dict) else level)
        for code, level in levels.items()
    }
    return {c: m for c, m in meanings.items() if (sex_of(m) if name == "sex" else c.isdigit())}


def _usual_codes(
    name: str, heading: str, cells: list[str], keys: set[str], where: str, findings: list[Finding]
) -> Mapping[str, str]:
    key = split_heading(heading)[0]
    as_abide = key == "dxgroup" or (name == "sex" and "dxgroup" in keys)
    codes = _SEX_CODES if as_abide and name == "sex" else _CODES.get(key, {})
    used = {code for code in map(_code, set(cells)) if code.isdigit()}
    if not as_abide or not used:
        return codes
    if not used <= set(codes):
        return {}  # such as 0 and 1, where 1 may mean either
    if len(keys & _ABIDE_COLUMNS) < 2 and not keys & {"subid", "fileid"}:
        meaning = " and ".join(f"{code} as {word}" for code, word in codes.items())
        message = (
            f"In {where}, column {heading} was read as ABIDE codes it, {meaning}: "
            "write the words if your study differs."
        )
        findings.append(warning(f"{name}_codes_assumed", message))
    return codes


def _labels(
    name: str, cells: list[str], codes: Mapping[str, str], where: str, findings: list[Finding]
) -> list[str | None]:
    words = _WORDS.get(name, {})
    written = {c: codes.get(_code(c), c) for c in set(cells) if not is_missing(c)}
    # Oslo and OSLO are one site, which must not be split as two: the commonest spelling stands.
    spellings = {
        _plain(written[c]): written[c]
        for c, _ in Counter(cells).most_common()[::-1]
        if c in written
    }
    usual = {key: normalize("NFC", word) for key, word in spellings.items()} | dict(words)
    meanings = {cell: usual[_plain(word)] for cell, word in written.items() if word}
    unread = sorted(cell for cell, meaning in meanings.items() if meaning not in words.values())
    # A diagnosis column with none of our words is about some other condition.
    is_ours = name == "sex" or {"asd", "autism"} & set(meanings.values())
    if words and unread and (is_ours or meanings[unread[0]][0].isdigit()):
        known = "F or M" if name == "sex" else ", ".join(sorted(set(words.values())))
        message = f"In {where}, the {name} “{unread[0]}” was not understood: write {known}."
        if name != "sex" and not meanings[unread[0]][0].isdigit():
            message = f"In {where}, “{unread[0]}” is taken as a group of its own, beside {known}."
        findings.append(warning(f"{name}_not_understood", message))
    if name == "sex":
        meanings = {cell: meaning for cell, meaning in meanings.items() if cell not in unread}
    return [meanings.get(cell) for cell in cells]


def _group_names(diagnoses: list[str | None], written: list[str | None]) -> list[str | None]:
    """Call each diagnosis by the study's own word, unless it uses several, such as HC and TD."""
    words = Counter(diagnosis for diagnosis, _ in set(zip(diagnoses, written, strict=True)))
    pairs = zip(diagnoses, written, strict=True)
    return [word if words[diagnosis] == 1 else diagnosis for diagnosis, word in pairs]


def _agreed_subtype(diagnosis: str | None, subtype: str | None) -> str | None:
    """Some of ABIDE's DSM-IV codes contradict its DX_GROUP, which wins."""
    if diagnosis == "control":
        return "control"
    return None if subtype == "control" else subtype
