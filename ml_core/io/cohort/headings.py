"""The names that studies give to the columns of a cohort table, each in order of preference."""

from collections.abc import Iterable

from ml_core.io.tables.cells import column_key

SPELLINGS = {
    "subject": (
        "subject", "participant_id", "subject_id", "subjid", "sub_id", "participant", "ptid",
        "oasis_id", "id", "rid",
    ),
    "path": ("path", "file_path", "file", "filename", "bold"),
    "tr": ("tr", "repetition_time", "tr_s", "tr (s)"),
    "age": ("age", "age_at_scan", "age_years", "age (years)", "age_at_first_scan_years"),
    "sex": ("sex", "m/f", "ptgender", "gender"),
    "site": ("site", "site_id"),
    "diagnosis": ("diagnosis", "dx_group", "dx", "group"),
    "subtype": ("subtype", "dsm_iv_tr", "pdd_dsm_iv_tr"),
    "mean_fd": ("mean_fd", "func_mean_fd", "fd_mean"),
    "mmse": ("mmse", "mmscore"),
    "cdr": ("cdr", "cdglobal"),
    "t1": ("t1", "t1w"),
    "confounds": ("confounds",),
    "morphometry": ("morphometry",),
}  # fmt: skip
ABIDE_FILE = "file_id"
KNOWN_COLUMNS = (*(name for names in SPELLINGS.values() for name in names), ABIDE_FILE, "years_bl")


def spelling_in(columns: Iterable[str], name: str) -> str | None:
    """The column that holds `name`, of a table that was read with `KNOWN_COLUMNS`."""
    present = set(columns)
    return next((spelling for spelling in SPELLINGS[name] if spelling in present), None)


def is_cohort_heading(row: list[str]) -> bool:
    """Whether a row names both people and their files."""
    keys = set(map(column_key, row))
    files = (*SPELLINGS["path"], ABIDE_FILE, "dx_group")
    return all(keys & set(map(column_key, names)) for names in (SPELLINGS["subject"], files))
