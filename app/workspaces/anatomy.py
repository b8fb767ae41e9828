"""Anatomy: the T1 and the volumes of its structures, beside the severity grade."""

from app.workspaces.base import Workspace

WORKSPACE = Workspace(
    "anatomy",
    "Anatomy",
    "the T1 scan and the volumes of its structures",
    right=(("Severity",),),
)
