"""Lays a report's HTML out on A4 pages. Needs a Qt application, but no display."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import shiboken6
from markupsafe import Markup
from PySide6.QtCore import QBuffer, QEventLoop, QMarginsF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QFont,
    QFontDatabase,
    QImage,
    QPageSize,
    QPainter,
    QPdfWriter,
    QTextCursor,
    QTextDocument,
    QTextFormat,
)

import ml_core
from app.report.markup import STYLE_SHEET, UNITS_PER_INCH, WIDTH
from ml_core.progress import Progress

A4 = QSize(2100, 2970)
LEFT, TOP, BOTTOM = 150, 100, 2800  # the footer lies below BOTTOM
GAP = 24
_BREAK = QTextFormat.PageBreakFlag.PageBreak_AlwaysBefore


class Pages:
    """`banner` heads every page; `footer` is given the page's number and the count of pages.

    Use it in a `with` block, which deletes its documents on their own thread. Their layouts hold
    timers, and stopping those from another thread can stop one of the window's timers instead.
    """

    def __init__(self, banner: Markup, body: Markup, footer: Callable[[int, int], Markup]) -> None:
        QEventLoop()  # Qt's layout starts timers, and complains on a thread that never had a loop
        self._banner, self._body, self._footer = _document(banner), _document(body), footer
        self._top = TOP + self._banner.size().height() + GAP
        self._height = BOTTOM - GAP - self._top
        self._body.setPageSize(QSizeF(WIDTH, self._height))
        _keep_together(self._body)

    def __enter__(self) -> "Pages":
        return self

    def __exit__(self, *_: object) -> None:
        for document in (self._banner, self._body):
            shiboken6.delete(document)

    def pdf(self, title: str) -> bytes:
        # Into memory, because Qt would not tell us of a failed write to a file.
        buffer = QBuffer()
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        writer = QPdfWriter(buffer)
        writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
        writer.setPageMargins(QMarginsF())
        writer.setResolution(UNITS_PER_INCH)
        writer.setCreator(f"boldscope {ml_core.__version__}")
        writer.setTitle(title)
        with QPainter(writer) as painter:
            painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
            for page in range(self._body.pageCount()):
                if page:
                    writer.newPage()
                self._paint(painter, page)
        return bytes(buffer.data().data())

    def pictures(self, width: int, progress: Progress) -> list[QImage]:
        """Paint each page, this many pixels wide."""
        pictures, scale = [], width / A4.width()
        for page in progress.each(range(self._body.pageCount()), "Painting the pages"):
            pictures.append(QImage(A4 * scale, QImage.Format.Format_RGB32))
            pictures[-1].fill(Qt.GlobalColor.white)
            with QPainter(pictures[-1]) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.scale(scale, scale)
                self._paint(painter, page)
        return pictures

    def _paint(self, painter: QPainter, page: int) -> None:
        _paint(painter, self._banner, TOP)
        # One unit short at each end, or a line of the next or last page would lie hidden here.
        part = QRectF(0, page * self._height + 1, WIDTH, self._height - 2)
        _paint(painter, self._body, self._top, part)
        footer = _document(self._footer(page + 1, self._body.pageCount()))
        _paint(painter, footer, BOTTOM)
        shiboken6.delete(footer)


def report_font() -> QFont:
    font = QFont(_family())
    font.setPixelSize(28)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setFeature(QFont.Tag("liga"), 0)  # so that a search finds "fi"
    return font


def _document(html: Markup) -> QTextDocument:
    document = QTextDocument(defaultFont=report_font(), documentMargin=0, useDesignMetrics=True)
    document.setDefaultStyleSheet(STYLE_SHEET)
    document.setHtml(f"<body>{html}</body>")
    document.setTextWidth(WIDTH)
    return document


def _keep_together(document: QTextDocument) -> None:
    """Start a new page before a table or heading that the page's end would cut."""
    layout, height = document.documentLayout(), document.pageSize().height()
    part = document.rootFrame().begin()
    heading = None
    while not part.atEnd():
        table, block = part.currentFrame(), part.currentBlock()
        part += 1
        if table is None and (block.blockFormat().headingLevel() or not block.text()):
            heading = block if block.text() else heading
            continue
        area = layout.frameBoundingRect(table) if table else layout.blockBoundingRect(block)
        top = layout.blockBoundingRect(heading).top() if heading else area.top()
        end = area.bottom() if table else area.top() + block.layout().lineAt(0).rect().bottom()
        if top // height != end // height and end - top < 0.75 * height:
            if heading:
                style = heading.blockFormat()
                style.setPageBreakPolicy(_BREAK)
                QTextCursor(heading).setBlockFormat(style)
            elif table:
                frame_style = table.frameFormat()
                frame_style.setPageBreakPolicy(_BREAK)
                table.setFrameFormat(frame_style)
        heading = None


def _paint(
    painter: QPainter, document: QTextDocument, top: float, part: QRectF | None = None
) -> None:
    part = part or QRectF(0, 0, WIDTH, document.size().height())
    painter.save()
    painter.translate(LEFT, top - part.top())
    document.drawContents(painter, part)
    painter.restore()


@cache
def _family() -> str:
    """Load our own type, so that it is the same on every machine, even one without fonts."""
    import matplotlib

    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        QFontDatabase.addApplicationFont(str(folder / name))
    return "DejaVu Sans"
