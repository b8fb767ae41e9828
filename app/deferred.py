"""The plots and panels, which the window imports on a thread once the slices are on screen."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from app.chrome.plots import Plots
from app.panels.layers.panel import LayersPanel
from app.panels.network import NetworkPanel
from app.panels.quality.panel import QualityPanel
from app.panels.results.diagnoses import DiagnosesPanel
from app.panels.results.severity import SeverityPanel
from app.panels.results.why.panel import WhyPanel
from app.panels.subjects.panel import SubjectsPanel
from app.report.commands import ReportCommands
from app.report.desk import ReportDesk
from app.state.session import Session
from app.state.study.state import StudyState
from app.views.drawing import colour_table
from ml_core.regions import AAL

__all__ = [
    "PANELS",
    "NetworkPanel",
    "Plots",
    "ReportCommands",
    "ReportDesk",
    "StudyState",
    "SubjectsPanel",
    "warm_up",
]

PANELS: dict[str, Callable[[Session], QWidget]] = {
    "Diagnoses": DiagnosesPanel,
    "Severity": SeverityPanel,
    "Quality": QualityPanel,
    "Layers": LayersPanel,
    "Why": WhyPanel,
}


def warm_up() -> None:
    """Read from disk now what would otherwise hold up a first click."""
    _ = AAL.centres
    colour_table("viridis")
    colour_table("diverging")
