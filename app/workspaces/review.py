"""Review: the brain and its default mode network, beside the models' answers."""

from PySide6.QtWidgets import QWidget

from app.state.session import Session
from app.workspaces.base import Workspace


def _network(session: Session) -> QWidget:
    from app.panels.network import NetworkPanel

    return NetworkPanel(session)


WORKSPACE = Workspace(
    "review",
    "Review",
    "the network and the models’ answers",
    right=(("Diagnoses",), ("Severity",)),
    slices_share=0.54,
    beside=_network,
)
