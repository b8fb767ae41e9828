"""Colours and style, dark or light. Widgets that paint connect a method to `current.changed`.

Style a widget by role with `set_role`: "heading", "muted", "good", "caution" or "bad" for a
label, "primary" for a button, and "card" for a frame.
"""

import html
from dataclasses import asdict, dataclass
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from app.state.observable import Observable
from app.state.preferences import ThemeName
from ml_core.files import RESOURCES

W = TypeVar("W", bound=QWidget)

ICONS = RESOURCES / "icons"


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str  # cards, fields and tables
    raised: str  # buttons
    plot: str
    border: str
    text: str
    muted: str
    faint: str  # what is disabled
    accent: str  # selection, and the main curve
    on_accent: str
    cursor: str
    good: str
    caution: str
    bad: str
    affected: str  # the class that a model looks for; never a warning's colour
    unaffected: str
    curves: tuple[str, ...]  # told apart by people who are colour-blind


DARK = Colours(
    window="#171b21",
    surface="#1f242c",
    raised="#2b323d",
    plot="#101318",
    border="#323a46",
    text="#dfe4eb",
    muted="#97a1b0",
    faint="#5c6573",
    accent="#5cb3f0",
    on_accent="#0b1620",
    cursor="#f2c14e",
    good="#5ec79a",
    caution="#eab04c",
    bad="#f0806e",
    affected="#c79bf2",
    unaffected="#6fc3c9",
    curves=("#56b4e9", "#e69f00", "#2fbf95", "#cc79a7", "#f0e442", "#e8743b"),
)
LIGHT = Colours(
    window="#eef0f3",
    surface="#ffffff",
    raised="#e1e5eb",
    plot="#ffffff",
    border="#c6ccd6",
    text="#1c232d",
    muted="#566170",
    faint="#9aa2ae",
    accent="#0b66b0",
    on_accent="#ffffff",
    cursor="#b86e00",
    good="#14744b",
    caution="#8f5c00",
    bad="#b9321f",
    affected="#7b3fbf",
    unaffected="#1c7c84",
    curves=("#0072b2", "#b87a00", "#008763", "#b0508a", "#7a7400", "#c44f00"),
)

current = Observable(DARK)

_STYLE = """
QToolTip {{ background: {raised}; color: {text}; border: 1px solid {border}; padding: 4px; }}
QMainWindow::separator, QSplitter::handle {{ background: {window}; width: 4px; height: 4px; }}
QMainWindow::separator:hover, QSplitter::handle:hover {{ background: {border}; }}
QMenuBar {{ background: {window}; border-bottom: 1px solid {border}; }}
QMenuBar::item:selected {{ background: {raised}; }}
QMenu {{ background: {surface}; border: 1px solid {border}; padding: 4px 0; }}
QMenu::item {{ padding: 3px 20px 3px 10px; }}
QMenu::item:selected {{ background: {accent}; color: {on_accent}; }}
QMenu::item:disabled {{ background: transparent; color: {faint}; }}
QMenu::separator {{ height: 1px; background: {border}; margin: 4px 0; }}
QMenu::indicator {{ left: 5px; width: 12px; height: 12px; border-radius: 2px; }}
QMenu::indicator:checked {{ background: #0b66b0; image: url("{icons}/tick.png"); }}
QToolBar {{ border: none; border-bottom: 1px solid {border}; }}
QToolBar#banner {{ background: {surface}; }}
QToolButton::menu-indicator {{ image: none; }}
QStatusBar {{ border-top: 1px solid {border}; }}
QStatusBar::item {{ border: none; }}
QDockWidget {{
    font-weight: 600;
    titlebar-close-icon: url("{icons}/close.png"); titlebar-normal-icon: url("{icons}/float.png");
}}
QDockWidget::close-button, QDockWidget::float-button {{ border: none; icon-size: 16px; }}
QDockWidget::close-button:hover, QDockWidget::float-button:hover {{ background: {raised}; }}
QComboBox {{
    background: {raised}; border: 1px solid {raised}; border-radius: 3px; padding: 2px 0 2px 7px;
    combobox-popup: 0;
}}
QComboBox:hover {{ border-color: {muted}; }}
QComboBox:focus {{ border-color: {accent}; }}
QComboBox:disabled {{ background: {surface}; color: {muted}; }}
QComboBox::drop-down {{ border: none; width: 18px; }}
QComboBox::down-arrow {{ image: url("{icons}/down.png"); width: 10px; height: 10px; }}
QComboBox QAbstractItemView {{
    background: {surface}; border: 1px solid {border};
    selection-background-color: {accent}; selection-color: {on_accent};
}}
QCheckBox::indicator, QListView::indicator {{
    width: 12px; height: 12px; border: 1px solid {muted}; border-radius: 2px;
}}
QCheckBox::indicator:disabled {{ border-color: {border}; }}
QCheckBox::indicator:checked, QListView::indicator:checked {{
    background: #0b66b0; border-color: {accent}; image: url("{icons}/tick.png");
}}
QCheckBox:focus {{ color: {accent}; }}
QLineEdit {{
    background: {surface}; border: 1px solid {border}; border-radius: 3px; padding: 2px 3px;
}}
QLineEdit:focus {{ border-color: {accent}; }}
QAbstractSpinBox {{
    background: {surface}; border: 1px solid {border}; border-radius: 3px; padding: 1px 0;
}}
QAbstractSpinBox:focus {{ border-color: {accent}; }}
QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: none; width: 14px; }}
QAbstractSpinBox::up-button:hover, QAbstractSpinBox::down-button:hover {{ background: {raised}; }}
QAbstractSpinBox::up-arrow {{ image: url("{icons}/more.svg"); width: 9px; height: 9px; }}
QAbstractSpinBox::down-arrow {{ image: url("{icons}/less.svg"); width: 9px; height: 9px; }}
QAbstractSpinBox QLineEdit {{ border: none; padding: 0; }}
QDockWidget::title {{ background: {surface}; padding: 5px 8px; }}
QTabWidget::pane {{ border: none; }}
QTabBar {{ qproperty-drawBase: 0; }}
QTabBar::tab {{ color: {muted}; padding: 4px 6px; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent}; }}
QTabBar::tab:hover, QTabBar::tab:focus {{ background: {raised}; }}
QPushButton, QToolButton {{
    background: {raised}; border: 1px solid {raised}; border-radius: 3px; padding: 3px 10px;
}}
QToolButton {{ padding: 1px 5px; }}
QToolButton[autoRaise="true"] {{ background: transparent; border-color: transparent; }}
QPushButton:hover, QToolButton:hover {{ border-color: {muted}; }}
QPushButton:checked, QToolButton:checked {{ background: {border}; color: {accent}; }}
QPushButton:focus, QToolButton:focus {{ border-color: {accent}; }}
QPushButton[role="primary"] {{ background: {accent}; color: {on_accent}; font-weight: 600; }}
QPushButton[role="primary"]:focus {{ border-color: {text}; }}
QPushButton:disabled, QToolButton:disabled, QPushButton[role="primary"]:disabled {{
    background: transparent; color: {muted};
}}
QToolButton[role="tool"] {{ background: transparent; border-color: transparent; padding: 3px 7px; }}
QToolButton[role="tool"]:hover {{ background: {raised}; }}
QToolButton[role="tool"]:checked {{ background: {raised}; color: {accent}; }}
QToolButton[role="tool"]:disabled {{ color: {faint}; }}
QToolButton[role="tool"]:focus {{ border-color: {accent}; }}
QToolButton[role="primary"] {{
    background: {accent}; border-color: {accent}; color: {on_accent}; padding: 3px 7px;
}}
QToolButton[role="primary"]:hover, QToolButton[role="primary"]:focus {{ border-color: {text}; }}
QToolButton[role="tab"] {{
    background: transparent; color: {muted}; font-weight: 600; padding: 6px 16px 5px;
    border: none; border-bottom: 2px solid transparent; border-radius: 0;
}}
QToolButton[role="tab"]:hover, QToolButton[role="tab"]:focus {{ background: {raised}; }}
QToolButton[role="tab"]:checked {{ color: {text}; border-bottom-color: {accent}; }}
QToolButton[role="tab"]:disabled {{ color: {faint}; }}
QToolButton[role="help"] {{ border-radius: 8px; padding: 0 1px; color: {muted}; font-weight: 600; }}
QPushButton[role="large"] {{
    background: {surface}; border-color: {border}; border-radius: 6px; padding: 0;
}}
QPushButton[role="large"]:hover, QPushButton[role="large"]:focus {{ border-color: {accent}; }}
QPushButton[role="more"], QPushButton[role="more cautions"] {{
    background: {window}; color: {accent}; border: none; border-radius: 0; padding: 0 5px;
    text-align: left;
}}
QPushButton[role="more cautions"] {{ color: {caution}; }}
QPushButton[role="link"] {{
    background: transparent; border-color: transparent; color: {accent}; text-align: left;
    padding: 3px 2px;
}}
QPushButton[role="link"]:hover, QPushButton[role="link"]:focus {{ background: {raised}; }}
QProgressBar {{ background: {raised}; border: none; border-radius: 3px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QSlider::groove:horizontal {{ background: {border}; height: 4px; border-radius: 2px; }}
QSlider::handle:horizontal {{
    background: {muted}; width: 12px; margin: -4px 0; border-radius: 6px;
}}
QSlider::handle:horizontal:hover, QSlider::handle:horizontal:focus {{ background: {accent}; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QDialogButtonBox QPushButton {{ min-width: 56px; }}
QDialog QListWidget::item, QDialog QTreeWidget::item {{ padding: 2px; }}
QScrollArea {{ border: none; }}
QScrollArea[role="panel"] {{ border-left: 2px solid transparent; }}
QScrollArea[role="panel"]:focus {{ border-left-color: {accent}; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 9px; }}
QScrollBar:horizontal {{ height: 9px; }}
QScrollBar::handle {{
    background: {border}; border-radius: 3px; margin: 1px; min-height: 24px; min-width: 6px;
}}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QFrame[role="card"] {{ background: {surface}; border: 1px solid {border}; border-radius: 4px; }}
QFrame[role="problem"] {{ background: {surface}; border-left: 3px solid {bad}; }}
QFrame[role="question"] {{ background: {surface}; border-left: 3px solid {caution}; }}
QFrame[role="note"] {{ background: {surface}; border-left: 3px solid {accent}; }}
QToolButton[role="good"], QToolButton[role="caution"], QToolButton[role="bad"],
QToolButton[role="partial"] {{ background: transparent; padding: 2px 9px; border-radius: 10px; }}
QToolButton[role="good"] {{ color: {good}; border-color: {good}; }}
QToolButton[role="caution"] {{ color: {caution}; border-color: {caution}; }}
QToolButton[role="bad"] {{ color: {bad}; border-color: {bad}; }}
QToolButton[role="partial"] {{ border-color: {muted}; }}
#banner QToolButton:hover, #banner QToolButton:focus {{ background: {raised}; }}
QFileDialog QToolButton {{ padding: 1px; }}
QFileDialog #backButton {{ qproperty-icon: url("{icons}/back.svg"); }}
QFileDialog #forwardButton {{ qproperty-icon: url("{icons}/forward.svg"); }}
QFileDialog #toParentButton {{ qproperty-icon: url("{icons}/up.svg"); }}
QLabel[role="footer"] {{ color: {muted}; border-top: 1px solid {border}; padding-top: 2px; }}
QLabel[role="reading"] {{ background: {raised}; border: 1px solid {border}; padding: 1px 4px; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QLabel[role="good"] {{ color: {good}; }}
QLabel[role="caution"] {{ color: {caution}; }}
QLabel[role="bad"] {{ color: {bad}; }}
"""


def colours() -> Colours:
    return current.value


def apply(name: ThemeName) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    chosen = DARK if name == "dark" else LIGHT
    application.setPalette(_palette(chosen))
    application.setStyleSheet(_STYLE.format(icons=ICONS.as_posix(), **asdict(chosen)))
    current.set(chosen)


def icon(name: str, colour: str = "") -> QIcon:
    """One of our line drawings, in the theme's colour for text unless another is given."""
    drawing = (ICONS / f"{name}.svg").read_bytes()
    pixmap = QPixmap()
    pixmap.loadFromData(drawing.replace(b"currentColor", (colour or colours().text).encode()))
    made, faded = QIcon(pixmap), QPixmap(pixmap.size())
    faded.fill(Qt.GlobalColor.transparent)
    with QPainter(faded) as painter:
        painter.setOpacity(0.35)
        painter.drawPixmap(0, 0, pixmap)
    made.addPixmap(faded, QIcon.Mode.Disabled)
    return made


def small_font() -> QFont:
    """Return the font of axes and legends."""
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * 0.86)
    return font


def large_font(factor: float) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setWeight(QFont.Weight.DemiBold)
    return font


def set_role(widget: W, role: str) -> W:
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)
    return widget


def plain_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """A label that never reads its text as markup."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def plain_tip(text: str) -> str:
    """Tooltips guess at markup, so give them markup that says exactly `text`."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def _palette(chosen: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(chosen.raised), QColor(chosen.window))
    for colour, roles in (
        (chosen.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (chosen.surface, (role.Base, role.ToolTipBase)),
        (chosen.window, (role.AlternateBase,)),
        (chosen.muted, (role.PlaceholderText,)),
        (chosen.accent, (role.Highlight, role.Link, role.Accent)),
        (chosen.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = QColor(chosen.muted)
    faded.setAlphaF(0.65)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    return palette
