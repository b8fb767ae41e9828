"""Quality: the checks of a run and the pictures that show them, beside a study's list."""

from app.workspaces.base import Workspace

WORKSPACE = Workspace(
    "quality",
    "Quality",
    "whether the scan can be trusted",
    left=(("Subjects",),),
    right=(("Quality", "Layers"),),
    slices_share=0.52,
)
