"""The voxels and regional series that the plots show."""

import numpy as np

from app.state.session import Session
from app.state.sources import SCAN
from ml_core.arrays import Floats
from ml_core.values import RegionalSeries, Scan


def run_at_crosshair(session: Session) -> Scan | None:
    """The top run on the slices, or else the subject's own that lies in their space."""
    stack = session.layers
    own = (source for name, source in stack.sources.items() if name in (SCAN, "acquired"))
    behind = [source.make() for source in own if source.in_mni == stack.in_mni]
    images = (layer.image for layer in (*reversed(stack.shown), *behind))
    return next((each.scan for each in images if each.scan.volume_count > 1), None)


def shown_series(session: Session) -> RegionalSeries | None:
    """Cleaned or raw as the person chose; raw where nothing could be cleaned."""
    subject = session.subject
    if subject is None:
        return None
    return (subject.series if session.display.cleaned.value else None) or subject.raw_series


def standard_scores(values: Floats) -> Floats:
    """Each column in standard deviations from its mean. A flat or incomplete column is NaN."""
    spread = values.std(axis=0)
    flat = spread <= 1e-9 * np.abs(values).max(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(flat, np.nan, spread))
