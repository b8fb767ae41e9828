"""The pieces of a report, in the HTML that `QTextDocument` lays out. A pixel is 0.1 mm.

Every function escapes plain strings, so that a user's text stays text.
"""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup
from PySide6.QtCore import QBuffer, QByteArray
from PySide6.QtGui import QImage, QImageReader

from ml_core.findings import Finding

WIDTH = 1800  # of the text on an A4 page
UNITS_PER_INCH = 254
INK, GREY, FAINT, ACCENT = "#1a1d21", "#555c66", "#c9ced6", "#1d4f7c"
GOOD, CAUTION, BAD = "#14602e", "#7a4a00", "#9b1c1c"

STYLE_SHEET = f"""
body {{ color: {INK}; }}
p {{ margin: 6px 0; white-space: pre-wrap; }}
h2 {{ font-size: 34px; color: {ACCENT}; margin: 34px 0 8px 0; }}
table {{ margin: 6px 0; }}
td, th {{ white-space: pre-wrap; }}
table.ruled {{ border-collapse: collapse; }}
table.ruled td, table.ruled th {{ padding: 7px 14px 7px 0; border-bottom: 2px solid {FAINT}; }}
th {{ color: {GREY}; font-size: 25px; font-weight: normal; }}
.title {{ font-size: 50px; font-weight: bold; }}
.lead {{ font-size: 32px; }}
.signed {{ margin: 30px 0 10px 0; }}
.strong {{ font-weight: bold; }}
.muted {{ color: {GREY}; }}
.small {{ color: {GREY}; font-size: 25px; }}
.caption {{ color: {GREY}; font-size: 26px; }}
.good {{ color: {GOOD}; }}
.caution {{ color: {CAUTION}; }}
.bad {{ color: {BAD}; }}
"""


@dataclass(frozen=True)
class Part:
    """A section of the report, and what it gives to the first page."""

    body: Markup
    sentences: Sequence[str] = ()  # for the impression
    picture: Markup = field(default_factory=Markup)
    doubts: Sequence[Finding] = ()  # besides the subject's and the models'


def joined(parts: Iterable[str], between: str = "") -> Markup:
    return Markup.escape(between).join(part for part in parts if part)


def lines(*parts: str) -> Markup:
    return joined(parts, Markup("<br>"))


def styled(text: str, role: str) -> Markup:
    """Set the text in one or more of the style sheet's classes."""
    return Markup('<span class="{}">{}</span>').format(role, text) if text else Markup()


def paragraph(text: str, role: str = "") -> Markup:
    return Markup('<p class="{}">{}</p>').format(role, text) if text else Markup()


def section(title: str, *parts: str) -> Markup:
    """Put the parts under a heading, or return nothing if they are all empty."""
    body = joined(parts)
    return Markup("<h2>{}</h2>{}").format(title, body) if body else Markup()


def on_new_page(sections: Markup) -> Markup:
    return sections.replace(Markup("<h2>"), Markup('<h2 style="page-break-before: always">'), 1)


def table(
    rows: Iterable[Sequence[str]],
    shares: Sequence[float],
    *,
    headings: Sequence[str] = (),
    right: Sequence[int] = (),
    ruled: bool = True,
) -> Markup:
    """Make columns as wide as `shares`, with those in `right` set flush right."""

    def row(tag: str, cells: Sequence[str]) -> Markup:
        cell = Markup('<{0} width="{1:.0%}" align="{2}" valign="top">{3}</{0}>')
        return Markup("<tr>{}</tr>").format(
            joined(
                cell.format(tag, share / sum(shares), "right" if index in right else "left", text)
                for index, (text, share) in enumerate(zip(cells, shares, strict=True))
            )
        )

    head = Markup("<thead>{}</thead>").format(row("th", headings)) if headings else ""
    return Markup('<table class="{}" width="100%" cellspacing="0">{}{}</table>').format(
        "ruled" if ruled else "", head, joined(row("td", cells) for cells in rows)
    )


def shaded(content: str, colour: str = "#eef3f8") -> Markup:
    return Markup(
        '<table width="100%" cellspacing="0" cellpadding="20" bgcolor="{}"><tr><td>{}</td></tr>'
        "</table>"
    ).format(colour, content)


def encoded(image: QImage, kind: str = "PNG") -> bytes:
    """Encode a chart as PNG, or slices as JPEG, which keeps a stored report small."""
    buffer = QBuffer()
    image.save(buffer, kind, 92 if kind == "JPEG" else 70)  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def inline_image(image: bytes, width: int = WIDTH) -> Markup:
    buffer = QBuffer()
    buffer.setData(QByteArray(image))
    size = QImageReader(buffer).size()
    return Markup('<img width="{}" height="{}" src="data:image;base64,{}">').format(
        width, round(width * size.height() / size.width()), b64encode(image).decode()
    )


def captioned(image: bytes, caption: str, width: int = WIDTH) -> Markup:
    return inline_image(image, width) + paragraph(caption, "caption")


def figure(image: bytes, caption: str = "") -> Markup:
    """Make a picture that stays on one page with its caption."""
    return table([[captioned(image, caption)]], [1], ruled=False)
