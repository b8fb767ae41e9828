"""Brain volume from a plain T1, for people who have no FreeSurfer output."""

from dataclasses import dataclass

from ml_core.findings import Finding
from ml_core.values import Scan

TISSUE_NAMES = {1: "CSF", 2: "Grey matter", 3: "White matter"}  # the values of a segmentation
NWBV_ERROR = 0.02


@dataclass(frozen=True, eq=False)
class BrainVolumes:
    """What a T1 says about atrophy. With a `problem`, the numbers are not to be used."""

    nwbv: float  # grey and white matter as a share of the skull's volume, on OASIS's scale
    grey_ml: float
    white_ml: float
    csf_ml: float
    t1: Scan  # corrected for its bias field, in the head's own coordinates
    segmentation: Scan  # on the grid of `t1`; 0 or a key of TISSUE_NAMES
    problem: str = ""
    findings: tuple[Finding, ...] = ()
