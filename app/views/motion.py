"""The two measures that flag a volume: framewise displacement and DVARS."""

import numpy as np

from app.state.session import Session
from app.views.lanes import Lane, LanePlot
from ml_core.quality import rules
from ml_core.quality.assessment import Quality


class MotionView(LanePlot):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Motion and DVARS", time_axis=False)

    def lanes_of(self, quality: Quality) -> list[Lane]:
        limit = rules.DVARS_LIMIT if quality.maps else rules.REGIONAL_DVARS_LIMIT
        change = np.append(np.nan, quality.dvars[1:])  # the first volume has none before it
        dvars = Lane("DVARS (× median)", {"dvars_over_median": change}, limit)
        if quality.framewise_displacement is None:
            return [dvars]
        displacement = {"framewise_displacement_mm": quality.framewise_displacement}
        return [Lane("Motion, FD (mm)", displacement, rules.FD_LIMIT_MM), dvars]
