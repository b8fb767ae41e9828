"""Prints, for several volumes, the columns of the screen that each plot's cursor fills.

It runs as a process of its own, because Qt reads the scaling only as it starts.
"""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QApplication

from app import theme
from app.chrome.plots import Plots
from app.state.session import Session
from app.views.plots.time_plot import TimePlot
from ml_core.quality.assessment import assess
from ml_core.subject import Subject
from ml_core.values import Inputs, RegionalSeries

if __name__ == "__main__":
    application = QApplication([])
    session = Session()
    series = RegionalSeries(np.random.default_rng(0).normal(size=(97, 116)), 2.0)
    quality = assess(None, "mni", series, None, None)
    session.adopt(
        Subject("s", Inputs(Path("s")), None, "mni", tr=2, raw_series=series, quality=quality)
    )
    session.open_plots.show_only(["series", "mean", "voxel", "carpet", "motion", "scalogram"])
    stack = Plots(session)
    list(stack.build())
    stack.resize(773, 640)
    stack.show()
    plots = [view.plot for view in stack.findChildren(TimePlot) if view.isVisible()]
    while not session.jobs.idle or any(plot.chart is None for plot in plots):
        application.processEvents()
    for volume in range(0, 97, 12):
        session.cursor.go_to_volume(volume)
        if volume == 48:
            session.cursor.show_span(0.45, 1)
        application.processEvents()
        # From what was really painted, where a cursor that was not wiped would show as well.
        shot = stack.backingStore().paintDevice().copy().convertedTo(QImage.Format.Format_RGB32)
        words = np.frombuffer(shot.constBits(), np.uint32).reshape(shot.height(), -1)
        for plot in plots:
            y = plot.mapTo(stack, QPoint(0, int(plot.data_area.center().y()))).y()
            row = words[round(y * stack.devicePixelRatioF())]
            print(
                ",".join(map(str, np.flatnonzero(row == QColor(theme.colours().cursor).rgb()))),
                end=" ",
            )
        print()
    session.shut_down()
