"""The volumes that were measured in a T1, and its segmentation over the slices."""

import numpy as np

from app import wording
from app.panels.base import Column, TickBox, note
from app.state.display import BaseImage, MapOverlay
from app.state.session import Session
from ml_core.preprocess.brain_volume import NWBV_ERROR, TISSUE_NAMES, BrainVolumes

T1_IMAGE = "T1"
TISSUE_MAP = "Tissue classes"
Z_90 = 1.645  # standard deviations either side of a 90% interval


def t1_image(volumes: BrainVolumes) -> BaseImage:
    return BaseImage(T1_IMAGE, volumes.t1, "native")


def tissue_map(volumes: BrainVolumes) -> MapOverlay:
    labels = volumes.segmentation.stored[..., 0]
    return MapOverlay(
        TISSUE_MAP,
        np.where(labels > 0, labels, np.float32("nan")),
        volumes.segmentation.affine,
        (min(TISSUE_NAMES), max(TISSUE_NAMES)),
        classes=TISSUE_NAMES,
        opacity=0.45,
    )


class TissueVolumes(Column):
    def __init__(self, session: Session, volumes: BrainVolumes) -> None:
        self.switch = TickBox("Show the T1’s tissue classes")
        super().__init__(_summary(volumes), self.switch)
        self._session, self._volumes = session, volumes
        self.switch.clicked.connect(self._switch)
        session.display.overlay.changed.connect(self._follow_display)
        self._follow_display()

    def _switch(self, on: bool) -> None:
        display, volumes = self._session.display, self._volumes
        display.stand_in.set(t1_image(volumes) if on else None)
        display.overlay.set(tissue_map(volumes) if on else None)

    def _follow_display(self) -> None:
        overlay = self._session.display.overlay.value
        self.switch.setChecked(overlay is not None and overlay.name == TISSUE_MAP)


def _summary(volumes: BrainVolumes) -> Column:
    if volumes.problem:
        return Column(note(f"⚠ {volumes.problem}", "caution"))
    grey, white, csf = (
        wording.number(ml, ".0f") for ml in (volumes.grey_ml, volumes.white_ml, volumes.csf_ml)
    )
    nwbv, margin = wording.number(volumes.nwbv, ".0%"), 100 * Z_90 * NWBV_ERROR
    return Column(
        note(f"Estimated nWBV {nwbv} (90% interval ±{margin:.0f})", ""),
        note(f"Roughly: grey {grey}, white {white}, CSF {csf} mL", ""),
        spacing=1,
    )
