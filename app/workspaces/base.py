"""What a workspace declares. Its file is imported before the first paint, so it must be light."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from app.state.preferences import WorkspaceName
from app.state.session import Session
from ml_core.subject import Subject

Tabs = tuple[str, ...]  # the titles of panels that share one place, the front one first


@dataclass(frozen=True)
class Workspace:
    """The slices above a lower half, between side panels. Other panels open on request."""

    name: WorkspaceName
    title: str
    purpose: str  # follows the title in the menu and the tooltip
    left: tuple[Tabs, ...] = ()  # from the top down
    right: tuple[Tabs, ...] = ()
    slices_share: float = 0.5  # of the centre's height
    lower: Callable[[Session], QWidget] | None = None  # made on first entry; None: the time plots
    beside: Callable[[Session], QWidget] | None = None  # a column at the right of a network's map
    has_image: Callable[[Subject], bool] = lambda subject: True  # if not, `lower` takes the centre
