"""Blocks of plain text and drawings, and their flow onto pages. The unit is 0.1 mm."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QFontMetricsF, QPainter

UNITS_PER_INCH = 254
INK = "#1a1d21"
GREY = "#555c66"
FAINT = "#c9ced6"
ACCENT = "#1d4f7c"


@cache
def _family() -> str:
    """The same type on every machine, even one without fonts."""
    import matplotlib

    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        QFontDatabase.addApplicationFont(str(folder / name))
    return "DejaVu Sans"


@dataclass(frozen=True)
class Style:
    size: int = 28
    bold: bool = False
    colour: str = INK

    def font(self) -> QFont:
        font = QFont(_family())
        font.setPixelSize(self.size)
        font.setBold(self.bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        font.setFeature(QFont.Tag("liga"), 0)  # so that a search finds "fi"
        return font

    def elided(self, text: str, width: float) -> str:
        line = " ".join(text.split())
        return QFontMetricsF(self.font()).elidedText(line, Qt.TextElideMode.ElideMiddle, width)

    def apply(self, painter: QPainter) -> None:
        painter.setFont(self.font())
        painter.setPen(QColor(self.colour))


BODY = Style()
STRONG = Style(bold=True)
LABEL = Style(colour=GREY)
SMALL = Style(24, colour=GREY)


class Block(Protocol):
    def height(self, width: float) -> float: ...

    def paint(self, painter: QPainter, area: QRectF) -> None: ...


@dataclass(frozen=True)
class Text:
    text: str
    style: Style = BODY
    align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft

    def height(self, width: float) -> float:
        metrics = QFontMetricsF(self.style.font())
        return metrics.boundingRect(QRectF(0, 0, width, 0), self._flags(width), self.text).height()

    def paint(self, painter: QPainter, area: QRectF) -> None:
        self.style.apply(painter)
        painter.drawText(area, self._flags(area.width()), self.text)

    def _flags(self, width: float) -> int:
        metrics = QFontMetricsF(self.style.font())
        words_fit = all(metrics.horizontalAdvance(word) <= width for word in self.text.split())
        wrap = Qt.TextFlag.TextWordWrap if words_fit else Qt.TextFlag.TextWrapAnywhere
        return int(self.align.value | wrap.value | Qt.TextFlag.TextDontClip.value)


@dataclass(frozen=True)
class Drawing:
    size: float
    draw: Callable[[QPainter, QRectF], None]

    def height(self, width: float) -> float:
        return self.size

    def paint(self, painter: QPainter, area: QRectF) -> None:
        painter.save()
        self.draw(painter, area)
        painter.restore()


@dataclass(frozen=True)
class Stack:
    blocks: Sequence[Block]
    gap: float = 6

    def height(self, width: float) -> float:
        gaps = self.gap * max(0, len(self.blocks) - 1)
        return gaps + sum(block.height(width) for block in self.blocks)

    def paint(self, painter: QPainter, area: QRectF) -> None:
        top = area.top()
        for block in self.blocks:
            height = block.height(area.width())
            block.paint(painter, QRectF(area.left(), top, area.width(), height))
            top += height + self.gap


@dataclass(frozen=True)
class Columns:
    blocks: Sequence[Block]
    shares: Sequence[float]
    gap: float = 24

    def height(self, width: float) -> float:
        return max(block.height(share) for block, share in self._with_widths(width))

    def paint(self, painter: QPainter, area: QRectF) -> None:
        left = area.left()
        for block, width in self._with_widths(area.width()):
            block.paint(painter, QRectF(left, area.top(), width, block.height(width)))
            left += width + self.gap

    def _with_widths(self, width: float) -> list[tuple[Block, float]]:
        unit = (width - self.gap * (len(self.blocks) - 1)) / sum(self.shares)
        return [(b, share * unit) for b, share in zip(self.blocks, self.shares, strict=True)]


@dataclass(frozen=True)
class Shaded:
    block: Block
    colour: str
    padding: float = 16

    def height(self, width: float) -> float:
        return self.block.height(width - 2 * self.padding) + 2 * self.padding

    def paint(self, painter: QPainter, area: QRectF) -> None:
        painter.fillRect(area, QColor(self.colour))
        inset = self.padding
        self.block.paint(painter, area.adjusted(inset, inset, -inset, -inset))


def rule(colour: str = FAINT, thickness: float = 2) -> Block:
    return Drawing(thickness, lambda painter, area: painter.fillRect(area, QColor(colour)))


@dataclass(frozen=True)
class Section(Stack):
    """A title, a rule and blocks. A page may end between the blocks."""

    def split(self, width: float, room: float) -> tuple[list[Block], list[Block]]:
        """What fits in `room`, and the rest. The title stays with the first block."""
        heights = accumulate(block.height(width) + self.gap for block in self.blocks)
        count = sum(height - self.gap <= room for height in heights)
        if count < 3:
            return [], [self]
        title, line = self.blocks[:2]
        rest = Section([title, line, *self.blocks[count:]], self.gap)
        return [Stack(self.blocks[:count], self.gap)], [rest]


def section(title: str, blocks: Sequence[Block], gap: float = 10) -> Block:
    return Section([Text(title, Style(32, True, ACCENT)), rule(ACCENT), *blocks], gap)


def facts(rows: Sequence[tuple[str, str]], shares: tuple[float, float] = (1, 2.6)) -> Block:
    return Stack([Columns([Text(name, LABEL), Text(value)], shares, 12) for name, value in rows])


def paginate(blocks: Sequence[Block], area: QRectF, gap: float) -> list[Stack]:
    """Fill pages in order."""
    pages: list[list[Block]] = [[]]
    waiting, room = deque(blocks), area.height()
    while waiting:
        block = waiting.popleft()
        height = block.height(area.width())
        if height <= room:
            pages[-1].append(block)
            room -= height + gap
            continue
        head, rest = (
            block.split(area.width(), room) if isinstance(block, Section) else ([], [block])
        )
        if not head and not pages[-1]:  # taller than a page, and cannot be split
            head, rest = rest, []
        pages[-1] += head
        pages.append([])
        waiting.extendleft(rest)
        room = area.height()
    return [Stack(page, gap) for page in pages if page]
