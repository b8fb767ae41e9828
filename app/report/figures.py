"""The report's pictures of a run, which the window's own slices and plots draw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from markupsafe import Markup
from PySide6.QtGui import QImage

from app import theme
from app.report.contents import Contents
from app.report.markup import Part, encoded, figure, joined, paragraph, section
from app.state.layers import Layer
from app.state.sources import default_ids, sources
from app.state.spectra import scalograms_of
from app.views.plots.chart import Lane
from app.views.plots.lanes import RegionCurves, carpet_lane, scalogram_lane
from app.views.plots.plot import Plot
from app.views.plots.quality import motion_traces
from app.views.plots.time_plot import subject_chart
from app.views.slices.scene import Scene, render
from ml_core.anatomy.structures import STRUCTURES
from ml_core.arrays import Floats
from ml_core.findings import BoldscopeError
from ml_core.progress import SILENT
from ml_core.regions import AAL
from ml_core.report import KeyImage, Section
from ml_core.signals.connectivity import standardised
from ml_core.subject import Subject

SCENE_WIDTH = 760  # sets the size of the letters
SCALE = 2.5
PLANES_HEIGHT, TILES_HEIGHT, ONE_PLANE_HEIGHT = 290, 420, 340
LANE_HEIGHT = 70
FACELESS_CUTS = ((2, -4.0), (2, 14.0), (2, 30.0), (2, 46.0))
BESIDE_MIDLINE_MM = -4.0  # where a sagittal slice shows cortex, and not the fissure
MOSAIC_TILES = 72
FIRST_SCALOGRAM = AAL.names.index("Cingulum_Post_L")


def key_image(scene: Scene, subject: Subject) -> KeyImage:
    """Draw the screen's slices for the page, with their zoom, crosshair and measurements."""
    is_pair = scene.comparison == "side_by_side"
    is_wide = scene.enlarged is None or is_pair
    if scene.enlarged is not None:
        height = ONE_PLANE_HEIGHT
    else:
        height = TILES_HEIGHT if scene.is_tiled or is_pair else PLANES_HEIGHT
    size = SCENE_WIDTH if is_wide else SCENE_WIDTH // 2, height
    image = render(replace(scene, active_axis=None), *size, SCALE)
    has_labels = any(each.visible and each.id == "t1_labels" for each in scene.layers)
    jpeg = encoded(image, "JPEG")
    return KeyImage(jpeg, _caption(scene), is_wide, has_labels, _t1(subject), _sides(subject))


def why_outdated(image: KeyImage, subject: Subject) -> str:
    """Return why a key image may show another person or the wrong side, or nothing."""
    if image.t1 not in ("", _t1(subject)):
        return "A key image is left out, since it was taken with a T1 that is no longer used."
    if image.sides != _sides(subject):
        return "A key image is left out, since left and right were corrected after it was taken."
    return ""


def with_rejections(image: KeyImage, subject: Subject) -> KeyImage:
    """Say in the caption which of the structures in colour the reviewer has rejected."""
    titles = [each.title for each in STRUCTURES if each.key in subject.inputs.rejected]
    if not (image.has_labels and titles):
        return image
    words = f"Rejected as wrongly labelled, and left out of the results: {', '.join(titles)}."
    return replace(image, caption=f"{image.caption} {words}")


def _t1(subject: Subject) -> str:
    return subject.sources["t1"].sha256 if "t1" in subject.sources else ""


def _sides(subject: Subject) -> str:
    return f"{subject.inputs.first_side} {subject.inputs.sides == 'mirrored'}"


def network_map(contents: Contents) -> Markup:
    """Draw the map as it was on the screen, unless that could show a face or a file's name."""

    def draw(*layers: Layer) -> Markup:
        return _slices(_planes(contents, layers), PLANES_HEIGHT)

    shown, available = contents.map_layers, sources(contents.subject)
    if shown and not (contents.anonymous and any(e.path or not e.image.in_mni for e in shown)):
        return draw(*shown)
    ids = [each for each in default_ids(contents.subject, "review") if each in available]
    return _pictured(contents, ids, draw) if ids else Markup()


def draw_plots(contents: Contents) -> dict[Section, QImage]:
    """Draw the sections' plots. pyqtgraph works on the UI thread alone, so call this there."""
    subject, lanes = contents.subject, dict[Section, list[Lane]]()
    if contents.shows(Section.SIGNALS) and subject.series is not None:
        lanes[Section.SIGNALS] = _signal_lanes(contents, standardised(subject.series.values))
    if contents.has_every_check and (quality := subject.quality):
        lanes[Section.QUALITY] = [each.lane(theme.LIGHT) for each in motion_traces(quality)]
        if quality.carpet.bands:
            lanes[Section.QUALITY].append(carpet_lane(quality.carpet, theme.LIGHT))
    pictures = {}
    for name, each in lanes.items():
        plot = Plot()
        plot.resize(SCENE_WIDTH, round(LANE_HEIGHT * sum(lane.height for lane in each)) + 24)
        plot.show_chart(subject_chart(subject, each), theme.LIGHT)
        pictures[name] = plot.picture(2)
        plot.deleteLater()
    return pictures


def signals(contents: Contents, plot: QImage | None) -> Part:
    if plot is None:
        return Part(paragraph("There are no cleaned regional signals.", "muted"))
    caption = "Cleaned regional signals, each on its own scale. Censored volumes are shaded."
    if contents.subject.tr:
        caption += " The progressive Fourier transform (PFT) is the spectrum up to each time."
    return Part(figure(encoded(plot), caption))


def quality_pictures(contents: Contents, plot: QImage | None) -> Markup:
    carpet = figure(encoded(plot), "Censored volumes are shaded.") if plot else ""
    return joined(
        [
            section("Motion and carpet plot", carpet),
            section("Slices as acquired", *_mosaics(contents)),
            section("Registration", *_registration(contents)),
        ]
    )


def _signal_lanes(contents: Contents, scores: Floats) -> list[Lane]:
    regions, tr = contents.regions, contents.subject.tr
    curves = RegionCurves(scores[:, regions], regions, AAL, [AAL.titles[each] for each in regions])
    lanes = [curves.lane(theme.LIGHT)]
    present = [each for each in (FIRST_SCALOGRAM, *regions) if np.isfinite(scores[:, each]).all()]
    if tr and present:
        found = scalograms_of(scores[:, present[:1]], tr, "pft", SILENT)
        title = AAL.titles[present[0]]
        lane = scalogram_lane(found.sizes[0], found.frequencies, "pft", found.unit, title)
        lanes.append(replace(lane, height=1.4))
    return lanes


def _planes(contents: Contents, layers: Sequence[Layer]) -> Scene:
    """Cut through the seed. An anonymous report has only axial slices, which show no face."""
    scene = Scene(layers, radiological=contents.radiological)
    if not contents.anonymous:
        if scene.seed is None:
            return scene
        x, y, z = scene.seed
        return replace(scene, position=(x or BESIDE_MIDLINE_MM, y, z))
    if layers[0].image.in_mni:
        return replace(scene, cuts=FACELESS_CUTS)
    low, high = scene.box[:, 2]
    return replace(scene, cuts=[(2, low + share * (high - low)) for share in (0.55, 0.7, 0.85)])


def _slices(scene: Scene, height: int, remark: str = "") -> Markup:
    image = render(scene, SCENE_WIDTH, height, SCALE)
    return figure(encoded(image, "JPEG"), f"{_caption(scene)} {remark}".strip())


def _caption(scene: Scene) -> str:
    title = scene.heading[0]
    return f"{title[:1].upper()}{title[1:]}. {sides_sentence(scene)}"


def sides_sentence(scene: Scene) -> str:
    if not scene.sides_known:
        return "Left and right are not known."
    return f"The person’s left is on the {'right' if scene.radiological else 'left'}."


def _pictured(contents: Contents, ids: Sequence[str], draw: Callable[..., Markup]) -> Markup:
    """Draw these layers if the input has them, and say so if they cannot be read."""
    available = sources(contents.subject)
    if not all(name in available for name in ids):
        return Markup()
    try:
        return draw(*(available[name].make() for name in ids))
    except (BoldscopeError, MemoryError) as error:
        why = str(error) if isinstance(error, BoldscopeError) else "There was not enough memory."
        missing = f"A picture is missing ({available[ids[-1]].title})."
        return paragraph(f"{missing} {contents.reason(why)}", "bad")


def _mosaics(contents: Contents) -> Iterator[Markup]:
    def mosaic(layer: Layer) -> Markup:
        scene = Scene([layer], mosaic=2, most_tiles=MOSAIC_TILES)
        return _slices(replace(scene, radiological=contents.radiological), TILES_HEIGHT)

    for name in ("mean", "sd", "background"):
        yield _pictured(contents, [name], mosaic)


def _registration(contents: Contents) -> Iterator[Markup]:
    def outlined(remark: str, epi: Layer, edge: Layer) -> Markup:
        scene = _planes(contents, [epi, replace(edge, style="outline")])
        return _slices(scene, PLANES_HEIGHT, f"The line is {remark}.")

    for ids, remark in (
        (("boldref", "template_outline"), "the template’s outline"),
        (("boldref_on_t1", "t1_native"), "the edge of the T1’s white matter"),
    ):
        yield _pictured(contents, ids, partial(outlined, remark))
