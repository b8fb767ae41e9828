"""The manual in the window."""

import re
from pathlib import Path

from PySide6.QtCore import QPoint, QUrl
from PySide6.QtGui import QImage, QTextDocument

from app.dialogs.help import MANUAL

APP = Path(__file__).parents[3] / "app"


def first_line(manual):
    return manual.page.cursorForPosition(QPoint(40, 6)).block().text()


def test_a_request_opens_its_page_at_its_heading(user):
    heading = re.findall(r"^## (.+)$", (MANUAL / "viewer.md").read_text("utf-8"), re.M)[2]
    user.session.messages.help_requested.emit(f"viewer#{heading.lower().replace(' ', '-')}")
    assert first_line(user.window.manual) == heading


def test_help_opens_the_walk_throughs_with_pictures_that_are_drawn_unscaled(user):
    user.choose("Help", "Manual")
    document = user.window.manual.page.document()
    assert document.toPlainText().startswith("Walk-throughs")
    picture = document.find("\ufffc").charFormat().toImageFormat()
    drawn = document.resource(QTextDocument.ResourceType.ImageResource, QUrl(picture.name()))
    assert drawn.width() == picture.width() < QImage(MANUAL / picture.name()).width()


def test_links_and_search_lead_from_page_to_page(user):
    user.choose("Help", "Manual")
    manual = user.window.manual
    assert manual.contents.count() == len(list(MANUAL.rglob("*.md")))
    manual.page.anchorClicked.emit(QUrl("validation/pft.md"))
    assert "DenseNet" in manual.page.toPlainText()
    user.type(manual.search, "qt_scale_factor")
    manual.search.returnPressed.emit()
    assert manual.page.textCursor().selectedText() == "QT_SCALE_FACTOR"


def test_every_page_that_the_program_asks_for_exists():
    source = "".join(path.read_text("utf-8") for path in APP.rglob("*.py"))
    asked = re.findall(
        r'(?:help_button\([\w.]+, |help_requested.emit\(|page: str = )"(.+?)"', source
    )
    assert asked
    for page, _, heading in (each.partition("#") for each in asked):
        text = (MANUAL / f"{page}.md").read_text("utf-8").lower()
        assert f"# {heading}" in re.sub(r"(?<!#) ", "-", text)
