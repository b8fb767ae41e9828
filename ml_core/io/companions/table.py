"""The one table of companions: the files that go with a scan.

The command line's options, the search, the questions, fingerprints, the details dialog and a
cohort's columns are all derived from it. A new companion is one row here, and its reader.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ml_core.findings import Finding, Topic
from ml_core.io.companions import readers
from ml_core.io.companions.readers import Owner, Reading

# A dataset's list of participants has no path to give, but can be doubted or left out.
PARTICIPANTS = "participants"


@dataclass(frozen=True)
class Companion:
    name: str  # of its option, its cohort column and its entry in `Subject.sources`
    noun: str  # in a sentence
    title: str  # in the details dialog, with & before its key
    help: str
    bears_on: Topic  # what rests on it
    read: Callable[[Path, Owner], Reading]  # raises `InputError` if it cannot be used
    find: Callable[[Path], list[Path]] = lambda path: []  # by the scan's name, the best first
    # For a BOLD run in DICOM: a file of the series, and why any other was passed over.
    find_in_study: Callable[[Owner], tuple[Path | None, list[Finding]]] | None = None
    may_be_folder: bool = False
    of_runs_only: bool = False
    # Whether one that is found and cannot be used forbids the answers that rest on it.
    is_essential: Callable[[Owner], bool] = lambda owner: False


# In the order in which they are read.
COMPANIONS = {
    each.name: each
    for each in (
        Companion(
            "confounds",
            "confounds file",
            "Head motion (confoun&ds)",
            "motion, from fMRIPrep, SPM, FSL or AFNI",
            Topic.RUN,
            readers.read_confounds,
            readers.find_confounds,
            of_runs_only=True,
            is_essential=lambda owner: owner.mean_fd is None,
        ),
        Companion(
            "morphometry",
            "morphometry",
            "&Brain measures",
            "FreeSurfer output, or a table",
            Topic.ANATOMY,
            readers.read_morphometry,
            readers.find_morphometry,
            may_be_folder=True,
        ),
        Companion(
            "t1",
            "T1",
            "T&1 scan",
            "the person's T1 scan",
            Topic.ANATOMY,
            readers.read_t1,
            readers.find_t1,
            readers.find_t1_in_study,
            may_be_folder=True,
        ),
        Companion(
            "fieldmap",
            "field map",
            "Field ma&p",
            "a phase difference, a map in Hz, or an image with the opposite phase encoding",
            Topic.RUN,
            readers.read_fieldmap,
            readers.find_fieldmap,
            readers.find_fieldmap_in_study,
            may_be_folder=True,
            of_runs_only=True,
        ),
    )
}


def companion_names() -> tuple[str, ...]:
    """Return the names that `without` and `same_person` take."""
    return (*COMPANIONS, PARTICIPANTS)


def noun_of(name: str) -> str:
    return "list of participants" if name == PARTICIPANTS else COMPANIONS[name].noun
