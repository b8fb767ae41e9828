import pytest
from PySide6.QtCore import QPoint, Qt

from app.chrome.overflow import MoreBelow
from app.panels.base import Panel, text


class Caveats(Panel):
    def refresh(self):
        self.labels = [
            text(f"Caveat {n}, which is long enough to wrap. " * 2, "caution") for n in range(5)
        ]
        self.body.add(*self.labels)


@pytest.mark.parametrize("height", range(100, 150, 9))
def test_no_caveat_is_cut_and_the_rest_is_a_click_away(session, qtbot, height):
    qtbot.addWidget(panel := Caveats(session, "Caveats"))
    panel.resize(260, height)
    panel.show()
    more = panel.findChild(MoreBelow)
    qtbot.waitUntil(more.isVisible, timeout=60_000)
    qtbot.wait(1)
    tops = [label.mapTo(panel.scroller, QPoint(0, 0)).y() for label in panel.labels]
    for top, label in zip(tops, panel.labels, strict=True):
        assert not top < more.y() < top + label.height() - 1
    assert "cautions" in more.text()
    qtbot.mouseClick(more, Qt.MouseButton.LeftButton)
    assert panel.scroller.verticalScrollBar().value() > 0
    assert more.isHidden()
