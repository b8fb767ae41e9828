"""Anatomy: the T1 and the volumes of its structures, beside the severity grade."""

from PySide6.QtWidgets import QWidget

from app.state.session import Session
from app.workspaces.base import Workspace


def _volumes(session: Session) -> QWidget:
    from app.panels.volumes import VolumesPanel

    return VolumesPanel(session)


WORKSPACE = Workspace(
    "anatomy",
    "Anatomy",
    "the T1 scan and the volumes of its structures",
    right=(("Severity",),),
    slices_share=0.5,
    lower=_volumes,
    has_image=lambda subject: subject.has_t1 or subject.segmentation is not None,
)
