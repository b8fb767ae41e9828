"""ADNI keeps brain measures and clinical scores in separate tables, which are joined here."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from ml_core.findings import Finding, info
from ml_core.io.cohort.headings import KNOWN_COLUMNS, spelling_in
from ml_core.io.tables.cells import column_key
from ml_core.io.tables.frames import only_table, read_table

_CLINICAL = ("mmse", "age", "years_bl", "ptgender", "dx", "site")
_SCREENING = ("sc", "scmri")  # the screening scan belongs with the baseline's scores


def with_clinical_columns(table: pd.DataFrame, path: Path, findings: list[Finding]) -> pd.DataFrame:
    """A UCSF FreeSurfer table, with each visit's scores from the ADNIMERGE beside it."""
    visits = _visits(table)
    if not visits or spelling_in(table, "mmse"):
        return table
    merge_file = only_table(path.parent, "adnimerge")
    if merge_file in (None, path):
        return table
    merge = read_table(merge_file, KNOWN_COLUMNS)
    rows = defaultdict(list)
    for index, visit in enumerate(_visits(merge)):
        rows[visit].append(index)
    matches = [rows[visit][0] if len(rows[visit]) == 1 else -1 for visit in visits]
    columns = [name for name in _CLINICAL if name in merge and name not in table]
    clinical = merge[columns].reindex(matches).fillna("").reset_index(drop=True)
    joined = len(matches) - matches.count(-1)
    message = f"{joined} of {len(matches)} rows took their visit's scores from {merge_file.name}."
    findings.append(info("adni_joined", message))
    whole = pd.concat([table, clinical], axis=1)
    whole.attrs = table.attrs
    return whole


def _visits(table: pd.DataFrame) -> list[tuple[str, str]]:
    names = {column_key(name): name for name in table}
    visit = names.get("viscode2", names.get("viscode"))
    if "rid" not in table or visit is None:
        return []
    return [
        (person.lstrip("0"), "bl" if code.lower() in _SCREENING else code.lower())
        for person, code in zip(table["rid"], table[visit], strict=True)
    ]
