"""The names that studies give to the columns of a cohort table, each in order of preference."""

from collections.abc import Iterable

from ml_core.io.tables.cells import column_key, split_heading

_AGES = ("age", "age_at_scan", "age_at_first_scan", "scan_age", "age_at_mri", "age_at_visit")
_AGE_UNITS = (
    "years", "year", "yrs", "yr", "y", "months", "month", "mos", "mo",
    "weeks", "wks", "days", "m", "mths", "w", "d",
)  # fmt: skip
# The unit that a column's name states. The NIMH Data Archive counts in months.
_UNIT_IN_NAME = {
    **{f"{age}_{word}{u}": u for u in _AGE_UNITS for age in _AGES for word in ("", "in_")},
    "interview_age": "months",
    "tr_s": "s",
    "tr_ms": "ms",
}
SPELLINGS = {
    "subject": (
        "subject", "participant_id", "subject_id", "subjid", "sub_id", "participant", "ptid",
        "oasis_id", "id", "rid",
    ),
    "path": ("path", "file_path", "file", "filename", "bold"),
    "tr": ("tr", "repetition_time", "tr_s", "tr_ms"),
    "age": (*_AGES, *(name for name in _UNIT_IN_NAME if "age" in name)),
    "sex": ("sex", "m/f", "ptgender", "gender"),
    "site": ("site", "site_id"),
    "diagnosis": ("diagnosis", "dx_group", "dx", "group"),
    "subtype": ("subtype", "dsm_iv_tr", "pdd_dsm_iv_tr"),
    "mean_fd": ("mean_fd", "func_mean_fd", "fd_mean"),
    "mmse": ("mmse", "mmscore"),
    "cdr": ("cdr", "cdglobal"),
    "t1": ("t1", "t1w"),
}  # fmt: skip
ABIDE_FILE = "file_id"
KNOWN_COLUMNS = (*(name for names in SPELLINGS.values() for name in names), ABIDE_FILE, "years_bl")

_KEYS = {name: [column_key(each) for each in names] for name, names in SPELLINGS.items()}
_UNIT_OF_KEY = {column_key(name): unit for name, unit in _UNIT_IN_NAME.items()}


def spelling_in(columns: Iterable[str], name: str) -> str | None:
    """The heading of the column that holds `name`. One without a remark in brackets comes first."""
    headings = list(columns)[::-1]
    present = {split_heading(heading)[0]: heading for heading in headings}
    present |= {column_key(heading): heading for heading in headings}
    return next((present[key] for key in _KEYS.get(name, [name]) if key in present), None)


def unit_of(heading: str) -> str:
    """What a heading says of its unit or codes: `months` for `age_months` and `Age (months)`."""
    key, remark = split_heading(heading)
    return _UNIT_OF_KEY.get(key, remark)


def is_cohort_heading(row: list[str]) -> bool:
    """Whether a row names both people and their files."""
    names_files = spelling_in(row, "path") or {"fileid", "dxgroup"} & set(map(column_key, row))
    return bool(names_files and spelling_in(row, "subject"))
