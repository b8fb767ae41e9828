"""How each companion is found and read. Heavy readers are imported on first use."""

from dataclasses import dataclass, replace
from pathlib import Path

from ml_core.findings import Finding, InputError, info
from ml_core.io.filenames import is_image_name, stem_of
from ml_core.io.layouts.bids import entities
from ml_core.values import Identity, Inputs, Modality, Scan, Sex


@dataclass(frozen=True, eq=False)
class Owner:
    """What is known of the person and the run when a companion is read."""

    inputs: Inputs
    name: str
    label: str | None  # after `sub-`
    scan: Scan | None
    volume_count: int
    modality: Modality | None
    age: float | None
    sex: Sex | None
    mean_fd: float | None
    has_measures: bool


@dataclass(frozen=True, eq=False)
class Reading:
    """What a reader makes of a companion."""

    content: object = None
    findings: tuple[Finding, ...] = ()
    other_person: str | None = None  # why it seems to be someone else's
    path: Path | None = None  # what was read, if the path that was given holds more
    files: tuple[Path, ...] = ()  # where the path alone does not say
    is_needed: bool = True  # False if no answer rests on it


def find_confounds(path: Path) -> list[Path]:
    from ml_core.io.companions import bids, spm

    if not _may_be_a_run(path):
        return []
    return spm.motion_for(path) or (bids.confounds_for(path) if _is_bids(path) else [])


def read_confounds(path: Path, owner: Owner) -> Reading:
    from ml_core.io import confounds
    from ml_core.io.companions.people import other_label

    content = confounds.read_confounds(path, owner.volume_count)
    return Reading(content, content.findings, other_label(owner.label, path))


def find_morphometry(path: Path) -> list[Path]:
    from ml_core.io.companions import bids

    return bids.freesurfer_for(path) if _is_bids(path) else []


def read_morphometry(path: Path, owner: Owner) -> Reading:
    from ml_core.io.companions.people import other_person_measured
    from ml_core.io.morphometry import reader

    inputs, label = owner.inputs, owner.label
    content = reader.read_morphometry(path, inputs.row, f"sub-{label}" if label else owner.name)
    # What the user typed corrects the table, and so cannot contradict it.
    age = owner.age if inputs.age is None else None
    sex = owner.sex if inputs.sex is None else None
    return Reading(content, other_person=other_person_measured(label, age, sex, content, path))


def find_t1(path: Path) -> list[Path]:
    from ml_core.io.companions import bids, spm

    if not _may_be_a_run(path):
        return []
    return bids.t1s_for(path) if _is_bids(path) else spm.t1s_for(path)


def find_t1_in_study(owner: Owner) -> tuple[Path | None, list[Finding]]:
    from ml_core.io.dicom.studies import passed_over_t1s, t1_in

    assert owner.scan is not None
    path, study = owner.inputs.path, owner.scan.dicom_study
    series = t1_in(path, study)
    return (series.paths[0], []) if series else (None, passed_over_t1s(path, study))


def read_t1(path: Path, owner: Owner) -> Reading:
    """Check whose the T1 is. Its voxels are read when a step first needs them."""
    from ml_core.io.companions.people import other_label, other_patient
    from ml_core.io.kinds import Kind, kind_of

    if kind_of(path) is not Kind.SCAN:
        raise InputError(f"{path.name} was given as the T1, but it is not an image.")
    chosen, files, findings = t1_series(path)
    identity = owner.scan.identity if owner.scan else Identity()
    reason = other_label(owner.label, chosen) or other_patient(identity, chosen)
    return Reading(None, findings, reason, chosen, files, is_needed=not owner.has_measures)


def t1_series(path: Path) -> tuple[Path, tuple[Path, ...], tuple[Finding, ...]]:
    """Return a path to the T1 series of a DICOM folder, its files, and a finding that names it."""
    from ml_core.io.kinds import is_dicom

    if not is_dicom(path):
        return path, (), ()
    from ml_core.io.dicom.folders import find_series
    from ml_core.io.dicom.studies import given_t1

    series, *others = find_series(path)
    if others:
        series = given_t1(path)
        path = series.paths[0]
    return path, series.paths, (info("t1_found", f"The T1 is DICOM series {series.number}."),)


def find_fieldmap(path: Path) -> list[Path]:
    from ml_core.io.fieldmaps.search import fieldmaps_for

    return fieldmaps_for(path)


def find_fieldmap_in_study(owner: Owner) -> tuple[Path | None, list[Finding]]:
    from ml_core.io.dicom.fieldmaps import fieldmap_in

    assert owner.scan is not None
    series = fieldmap_in(owner.inputs.path, owner.scan)
    return series.paths[0] if series else None, []


def read_fieldmap(path: Path, owner: Owner) -> Reading:
    from ml_core.io.companions.people import other_identity, other_label
    from ml_core.io.fieldmaps import reader
    from ml_core.io.kinds import is_dicom

    run, findings = owner.scan, []
    if run is None or run.volume_count == 1:
        raise InputError("A field map corrects a BOLD run, and this input is not one.")
    if owner.inputs.sides == "mirrored":
        raise InputError("The run's sides were exchanged, so the field map's are in doubt too.")
    if is_dicom(path):
        from ml_core.io.dicom.fieldmaps import read_dicom_fieldmap

        content, series = read_dicom_fieldmap(path, owner.inputs.path, run)
        path = series.paths[0]
        findings.append(info("fieldmap_found", f"The field map is DICOM series {series.number}."))
    else:
        content = reader.read_fieldmap(path, run)
    theirs = [scan.identity for scan in content.images]
    reason = other_label(owner.label, path) or other_identity(run.identity, theirs)
    content = replace(content, is_confirmed="fieldmap" in owner.inputs.same_person)
    # Without it the run is still answered, so a doubt about it forbids nothing.
    return Reading(content, tuple(findings), reason, path, content.files, is_needed=False)


def _is_bids(path: Path) -> bool:
    return "sub" in entities(stem_of(path))


def _may_be_a_run(path: Path) -> bool:
    is_t1 = _is_bids(path) and entities(stem_of(path)).get("suffix") == "T1w"
    return is_image_name(path.name) and not is_t1
