"""Whether a companion is another person's, by its label, its DICOM tags, or its age and sex."""

from collections.abc import Sequence
from pathlib import Path

from ml_core.io.access import is_folder
from ml_core.io.filenames import is_image_name
from ml_core.io.kinds import holds_dicom
from ml_core.io.layouts.bids import entities, person_label, read_sidecars, sidecar_identity
from ml_core.values import Identity, Morphometry, Sex

_LEAST_AGE_GAP = 5.0
_LEAST_AGE_RATIO = 1.5  # visits of one study can be a decade apart


def other_label(label: str | None, path: Path) -> str | None:
    """Why the file at `path` is not of the person with this `sub-` label, if it is not."""
    return _mismatch(label, person_label(path))


def other_patient(identity: Identity, scan: Path) -> str | None:
    """Why a scan's DICOM tags or sidecar are not this patient's. What is blank tells nothing."""
    if not (identity.name or identity.id or identity.birth_date):
        return None
    return other_identity(identity, identities_in(scan))


def identities_in(scan: Path) -> list[Identity]:
    """Read whose a scan is, from its sidecar or from each of its DICOM series."""
    if is_image_name(scan.name) or (is_folder(scan) and not holds_dicom(scan)):
        return [sidecar_identity(read_sidecars(scan)[0])]
    from ml_core.io.dicom.folders import find_series

    return [series.header.identity for series in find_series(scan)]


def other_identity(identity: Identity, theirs: Sequence[Identity]) -> str | None:
    """Say which of the name, id and birth date differs. What is blank tells nothing."""
    for fact, title in (("name", "name"), ("id", "id"), ("birth_date", "birth date")):
        values = {
            str(value).casefold() for one in (identity, *theirs) if (value := getattr(one, fact))
        }
        if len(values) > 1:
            return f"it records another patient {title} than the scan"
    return None


def other_person_measured(
    label: str | None, age: float | None, sex: Sex | None, morphometry: Morphometry, path: Path
) -> str | None:
    """Why these brain measures are not of the person with this label, age and sex."""
    name = morphometry.name.partition(".long.")[0].partition("/")[0]
    theirs = entities(name.lower()).get("sub")
    if theirs is None and label and label.isdigit() and name.isdigit():
        theirs = label if int(name) == int(label) else name  # a spreadsheet drops the zeros
    own = name if name == label else None
    if reason := _mismatch(label, theirs or own or person_label(path)):
        return reason
    if sex and morphometry.sex and sex != morphometry.sex:
        return f"it gives the sex as {morphometry.sex}, and the scan's records as {sex}"
    if age is not None and morphometry.age is not None:
        younger, older = sorted((age, morphometry.age))
        if older > max(younger + _LEAST_AGE_GAP, younger * _LEAST_AGE_RATIO):
            return f"it gives the age as {morphometry.age:.0f}, and the scan's records as {age:.0f}"
    return None


def _mismatch(ours: str | None, theirs: str | None) -> str | None:
    if ours and theirs and ours.casefold() != theirs.casefold():
        return f"it is labelled sub-{theirs}, and the scan sub-{ours}"
    return None
