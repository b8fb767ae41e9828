"""Review: the brain and its default mode network, beside the models' answers."""

from app.workspaces.base import Workspace

WORKSPACE = Workspace(
    "review",
    "Review",
    "the network and the models’ answers",
    right=(("Diagnoses",), ("Severity",)),
    slices_share=0.54,
)
