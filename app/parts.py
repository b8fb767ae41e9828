"""What the first slices can do without. The window imports this module on a thread."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from app.chrome.plots import Plots
from app.panels.diagnoses import DiagnosesPanel
from app.panels.quality import QualityPanel
from app.panels.severity import SeverityPanel
from app.panels.subjects import SubjectsPanel
from app.panels.why import WhyPanel
from app.state.session import Session
from app.views.colour_maps import colour_table
from ml_core.signals.atlas import region_centres

__all__ = ["PANELS", "Plots", "SubjectsPanel", "warm_up"]

PANELS: dict[str, Callable[[Session], QWidget]] = {
    "Diagnoses": DiagnosesPanel,
    "Severity": SeverityPanel,
    "Quality": QualityPanel,
    "Why": WhyPanel,
}


def warm_up() -> None:
    """Read from disk now what would otherwise hold up a first click."""
    region_centres()
    colour_table("viridis")
    colour_table("diverging")
