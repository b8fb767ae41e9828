"""What the report says about brain volumes and the severity grade."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from markupsafe import Markup
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from app import theme, wording
from app.report.contents import OLDEST_STATED_AGE, Contents, stated_age
from app.report.figures import sides_sentence
from app.report.markup import (
    WIDTH,
    Part,
    encoded,
    figure,
    inline_image,
    joined,
    paragraph,
    section,
    styled,
    table,
)
from app.report.pages import report_font
from app.state.layers import Image, Layer
from app.state.sources import labels_layer
from app.views.anatomy.bands import LINES, draw_bands
from app.views.anatomy.charts import charted, draw_age_curves, draw_percentile
from app.views.slices.scene import Scene, render
from ml_core.anatomy import summary as volumes
from ml_core.anatomy.structures import HIPPOCAMPUS, LATERAL_VENTRICLES, STRUCTURES
from ml_core.anatomy.volumetry import Anatomy, Volume
from ml_core.models import summary
from ml_core.models.result import Result
from ml_core.report import Section

_TYPE = 24  # pixels, in charts
_CHART_HEIGHT = 450
_TRACK = 190, 30


def brain_volumes(contents: Contents) -> Part:
    if (anatomy := _anatomy(contents)) is None:
        sentence = "Brain volumes: not measured."
        return Part(paragraph(sentence, "muted"), [sentence], _slices(contents))
    method = f"{volumes.head_size_line(anatomy)}. {volumes.source_line(anatomy)}"
    body = (
        _volumes(anatomy),
        paragraph(f"{method} {volumes.key_line(anatomy)}", "small"),
        _curves(anatomy),
        section("Visits", _visits(contents, anatomy)),
    )
    return Part(joined(body), volumes.conclusions(anatomy), _slices(contents), anatomy.findings)


def severity(contents: Contents) -> Part:
    results = list(contents.answers(Section.SEVERITY).values())
    if not results:
        return Part(paragraph("No model has answered.", "muted"))
    body = joined(_grade(contents, result) for result in results)
    return Part(body, [_grade_sentence(results[0])] if results[0].mmse else [])


def _grade_sentence(result: Result) -> str:
    title = summary.reading_title(result)
    grade = f"{title[0].lower()}{title[1:]}."
    if result.mmse and result.mmse.measured is not None:
        return f"Dementia severity: {grade} {summary.grade_caveat(result)}".strip()
    words = f"{grade} {summary.impaired_chance(result)}. {summary.grade_caveat(result)}"
    return f"Dementia severity, estimated from anatomy: {words}".strip()


def _grade(contents: Contents, result: Result) -> Markup:
    if result.mmse is None:
        return paragraph(f"{summary.reading_title(result)}. {contents.why_no_answer(result)}")
    bands = _painted(WIDTH // 2, round(LINES * 42), 27, partial(draw_bands, result=result))
    words = [
        paragraph(styled(summary.reading_title(result), "lead strong")),
        paragraph(f"{summary.estimate_sentence(result)} {summary.impaired_chance(result)}."),
    ]
    notes = summary.grade_prior(result), summary.grade_record(result), wording.SEVERITY_NOTE
    body = (
        table([[joined(words), inline_image(bands, WIDTH // 2 - 20)]], [1, 1], ruled=False),
        paragraph(summary.grade_caveat(result), "caution"),
        paragraph(" ".join(filter(None, notes))),
        paragraph(result.card.record.sentence() + "." if result.card else "", "small"),
    )
    return joined(body)


def _anatomy(contents: Contents) -> Anatomy | None:
    """An anonymous report must not give away a great age by the person's place on a curve."""
    subject = contents.subject
    if contents.anonymous and subject.age is not None and subject.age > OLDEST_STATED_AGE + 1:
        subject = replace(subject, age=OLDEST_STATED_AGE + 1)
    return subject.anatomy


def _slices(contents: Contents) -> Markup:
    """Cut through the hippocampi and the ventricles. An anonymous report shows the brain alone."""
    if (segmentation := contents.subject.segmentation) is None:
        return Markup()
    hippocampus, ventricle = map(segmentation.place_of, (HIPPOCAMPUS, LATERAL_VENTRICLES))
    if hippocampus is None or ventricle is None:
        return Markup()
    t1 = segmentation.brain() if contents.anonymous else segmentation.t1
    labels, keys = labels_layer(segmentation), contents.subject.inputs.rejected
    rejected = {label for each in STRUCTURES if each.key in keys for label in each.labels}
    kept = {label: name for label, name in labels.classes.items() if label not in rejected}
    layers = [Layer("t1", "T1", Image(t1, "native")), replace(labels, classes=kept)]
    cuts = [(0, hippocampus[0]), (1, hippocampus[1]), (2, hippocampus[2]), (2, ventricle[2])]
    scene = Scene(layers, cuts=cuts, radiological=contents.radiological, legend=False)
    caption = f"The T1, with the measured structures in colour. {sides_sentence(scene)}"
    return figure(encoded(render(scene, 760, 178, 2.5), "JPEG"), caption)


def _volumes(anatomy: Anatomy) -> Markup:
    rows = [_row(volume) for volume in anatomy.volumes.values()]
    headings, shares = [*volumes.HEADINGS, ""], [5.2, 2.3, 2.3, 1.2, 1.9, 2.2, 1.8, 2.4]
    if volumes.has_change(anatomy):
        headings, shares = [*headings, volumes.CHANGE_HEADING], [*shares, 1.8]
    rows = [row[: len(headings)] for row in rows]
    return table(rows, shares, headings=headings, right=range(1, len(headings)))


def _row(volume: Volume) -> list[str]:
    name, *cells, percentile = volumes.cells(volume)
    role = "strong bad" if volume.suggests_atrophy else "strong" if volume.is_unusual else ""
    colour = volume.structure.colour or "white"
    swatch = Markup('<span style="color: {}">■</span> ').format(colour)
    track = inline_image(
        _painted(*_TRACK, _TYPE, partial(draw_percentile, volume=volume)), _TRACK[0]
    )
    change = volumes.change_cell(volume.change)
    return [swatch + styled(name, role), *cells, styled(percentile, role), track, change]


def _curves(anatomy: Anatomy) -> Markup:
    if not (keys := charted(anatomy)[:3]):
        return Markup()

    def draw(painter: QPainter, area: QRectF, colours: theme.Colours) -> None:
        width = area.width() / len(keys)
        for at, key in enumerate(keys):
            cell = QRectF(at * width, _TYPE, width - _TYPE, area.height() - _TYPE)
            draw_age_curves(painter, cell, anatomy, key, colours)

    caption = "Shaded: unimpaired adults of this sex and head size, from OASIS-1."
    if any(volume.error for volume in anatomy.volumes.values()):
        caption += " Bars hold the measurement’s error, 9 times in 10."
    if anatomy.visits:
        caption += " Hollow points are other visits."
    return figure(_painted(WIDTH, _CHART_HEIGHT, _TYPE, draw), caption)


def _visits(contents: Contents, anatomy: Anatomy) -> Markup:
    if not anatomy.visits:
        return Markup()
    keys = charted(anatomy) or list(anatomy.volumes)[:3]
    headings, *rows = volumes.visit_rows(anatomy, keys)
    for number, (visit, row) in enumerate(zip(anatomy.visits, rows, strict=True), 1):
        if contents.anonymous:
            row[:2] = str(number), volumes.NOTHING if visit.age is None else stated_age(visit.age)
        if visit.is_open:
            row[:] = (styled(cell, "strong") for cell in row)
    shares = [1.4, 0.7, *[1.6] * len(keys), 0.8][: len(headings)]
    return table(rows, shares, headings=headings, right=range(1, len(headings)))


def _painted(width: int, height: int, type_size: int, draw: Callable[..., None]) -> bytes:
    """Paint at twice the page's resolution, in the light theme's colours."""
    image = QImage(2 * width, 2 * height, QImage.Format.Format_RGB32)
    image.fill(QColor("white"))
    font = report_font()
    font.setPixelSize(type_size)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(2, 2)
        painter.setFont(font)
        draw(painter, QRectF(0, 0, width, height), colours=theme.LIGHT)
    return encoded(image)
