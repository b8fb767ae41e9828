"""The pieces of a report, in the HTML that `QTextDocument` lays out. A pixel is 0.1 mm.

Every function escapes plain strings, so that a user's text stays text.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup
from PySide6.QtCore import QBuffer
from PySide6.QtGui import QImage

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
.strong {{ font-weight: bold; }}
.muted {{ color: {GREY}; }}
.small {{ color: {GREY}; font-size: 25px; }}
.caption {{ color: {GREY}; font-size: 26px; }}
.good {{ color: {GOOD}; }}
.caution {{ color: {CAUTION}; }}
.bad {{ color: {BAD}; }}
"""


def joined(parts: Iterable[str], between: str = "") -> Markup:
    return Markup.escape(between).join(part for part in parts if part)


def lines(*parts: str) -> Markup:
    return joined(parts, Markup("<br>"))


def styled(text: str, role: str) -> Markup:
    """`role` is one or more of the style sheet's classes."""
    return Markup('<span class="{}">{}</span>').format(role, text) if text else Markup()


def paragraph(text: str, role: str = "") -> Markup:
    return Markup('<p class="{}">{}</p>').format(role, text) if text else Markup()


def section(title: str, *parts: str) -> Markup:
    """Nothing, if the parts are all empty. A heading is never left at the foot of a page."""
    body = joined(parts)
    return Markup("<h2>{}</h2>{}").format(title, body) if body else Markup()


def table(
    rows: Iterable[Sequence[str]],
    shares: Sequence[float],
    *,
    headings: Sequence[str] = (),
    right: Sequence[int] = (),
    ruled: bool = True,
) -> Markup:
    """Columns as wide as `shares`; those in `right` are set flush right. Kept on one page."""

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


def inline_image(image: QImage, width: int = WIDTH) -> Markup:
    buffer = QBuffer()
    image.save(buffer, "PNG", 90)  # type: ignore[call-overload]  # light compression, for speed
    return Markup('<img width="{}" height="{}" src="data:image/png;base64,{}">').format(
        width, round(width * image.height() / image.width()), buffer.data().toBase64().toStdString()
    )


def figure(image: QImage, caption: str = "", width: int = WIDTH) -> Markup:
    """A picture that stays with its caption."""
    return table([[inline_image(image, width) + paragraph(caption, "caption")]], [1], ruled=False)


def new_plot(height: int, width: int = WIDTH) -> "Figure":
    """A Matplotlib figure that prints at its true size; `plot_image` draws it."""
    from matplotlib.figure import Figure

    inches = width / UNITS_PER_INCH, height / UNITS_PER_INCH
    return Figure(inches, dpi=UNITS_PER_INCH, layout="constrained")


def plot_image(plot: "Figure") -> QImage:
    """Drawn in the report's type and colours."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    for axes in plot.axes:
        axes.tick_params(labelsize=6.5, color=FAINT, labelcolor=GREY, length=2)
        axes.spines[:].set_color(FAINT)
        for label in (axes.xaxis.label, axes.yaxis.label):
            label.set(fontsize=7, color=GREY)
        axes.title.set(fontsize=8, color=INK)
    pixels, (width, height) = FigureCanvasAgg(plot).print_to_buffer()  # type: ignore[no-untyped-call]
    return QImage(pixels, width, height, QImage.Format.Format_RGBX8888).copy()
