"""The report's pictures of a BOLD run. Slices are drawn by the window's own code."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from app.report.contents import Contents
from app.report.markup import (
    ACCENT,
    CAUTION,
    GREY,
    INK,
    figure,
    joined,
    new_plot,
    plot_image,
    section,
)
from app.state.layers import Layer
from app.state.sources import SEED_MAP, WEAKEST_CORRELATION, default_layers, sources
from app.views.slices.scene import Scene, render
from ml_core.arrays import Floats, zscore
from ml_core.findings import InputError
from ml_core.quality.assessment import Quality
from ml_core.regions import AAL
from ml_core.signals.pft import frequency_grid, pft

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCENE_WIDTH = 760  # sets the size of the letters
NETWORK_CUTS = ((0, -4.0), (1, -56.0), (2, -4.0), (2, 30.0))  # cingulate, frontal and angular
FACELESS_CUTS = ((2, -4.0), (2, 14.0), (2, 30.0), (2, 46.0))
MOSAIC_TILES = 72
FLAGGED = "#f6dfc0"
FIRST_SCALOGRAM = AAL.names.index("Cingulum_Post_L")


def network_map(contents: Contents) -> Markup:
    layers = default_layers(contents.subject, "review")
    if not layers:
        return Markup()
    has_map = layers[-1].id == SEED_MAP
    scene = _planes(contents, layers)
    return section("Default mode network" if has_map else "The run", _slices(scene, 215))


def network_signals(contents: Contents) -> Markup:
    subject = contents.subject
    if subject.series is None or subject.quality is None:
        return Markup()
    values, tr = zscore(subject.series.values), subject.tr
    present = [each for each in contents.regions if np.nan_to_num(values[:, each]).any()]
    if not present:
        return Markup()
    times = np.arange(len(values)) * (tr or 1.0)
    heights = [max(8, min(len(present), 36)), *[8] * bool(tr)]
    plot = new_plot(27 * sum(heights) + 130)
    traces, *lower = plot.subplots(
        len(heights), sharex=True, height_ratios=heights, squeeze=False
    ).ravel()
    for row, region in enumerate(present):
        traces.plot(times, values[:, region] / 5 - row, color=(INK, ACCENT)[row % 2], linewidth=0.5)
    traces.set_yticks(-np.arange(len(present)), [AAL.titles[region] for region in present])
    traces.set_ylim(-len(present), 1)
    _shade_censored(traces, times, subject.quality)
    caption = "Cleaned regional signals, each on its own scale. Censored volumes are shaded."
    if tr:
        region = FIRST_SCALOGRAM if FIRST_SCALOGRAM in present else present[0]
        _scalogram(lower[0], values[:, region], tr)
        caption += (
            f" Below: the progressive Fourier transform of {AAL.titles[region]}, whose columns are"
            " the spectrum up to each time."
        )
    _label_time((traces, *lower)[-1], times, tr)
    return figure(plot_image(plot), caption)


def quality_pictures(contents: Contents) -> Markup:
    if (quality := contents.subject.quality) is None:
        return Markup()
    return joined(
        [
            section("Motion and carpet plot", _carpet(quality, contents.subject.tr)),
            section("Slices as acquired", *_mosaics(contents)),
            section("Registration", *_registration(contents)),
        ]
    )


def _planes(contents: Contents, layers: Sequence[Layer]) -> Scene:
    """An anonymous report has no sagittal or coronal slice, which could show a face."""
    scene = Scene(layers, radiological=contents.radiological)
    if layers[0].image.in_mni:
        return replace(scene, cuts=FACELESS_CUTS if contents.anonymous else NETWORK_CUTS)
    if not contents.anonymous:
        return scene
    low, high = scene.box[:, 2]
    return replace(scene, cuts=[(2, low + share * (high - low)) for share in (0.55, 0.7, 0.85)])


def _slices(scene: Scene, height: int, remark: str = "") -> Markup:
    title, meaning = scene.heading
    if scene.layers[-1].id == SEED_MAP:
        meaning += f" Red is a correlation of {WEAKEST_CORRELATION}, and yellow a strong one."
    side = "right" if scene.radiological else "left"
    sides = f"The person’s left is on the {side}."
    if not scene.sides_known:
        sides = "Left and right are not known."
    caption = " ".join(filter(None, (f"{title[:1].upper()}{title[1:]}.", meaning, remark, sides)))
    return figure(render(replace(scene, legend=False), SCENE_WIDTH, height, 2.5), caption)


def _layers(contents: Contents, *ids: str) -> list[Layer]:
    """All of them, or none."""
    available = sources(contents.subject)
    with suppress(InputError):
        if all(name in available for name in ids):
            return [available[name].make() for name in ids]
    return []


def _mosaics(contents: Contents) -> Iterator[Markup]:
    for name in ("mean", "sd", "background"):
        if layers := _layers(contents, name):
            scene = Scene(
                layers, mosaic=2, most_tiles=MOSAIC_TILES, radiological=contents.radiological
            )
            yield _slices(scene, 320)


def _registration(contents: Contents) -> Iterator[Markup]:
    if layers := _layers(contents, "boldref", "template_outline"):
        yield _slices(_planes(contents, layers), 215, "The line is the template’s outline.")
    if layers := _layers(contents, "boldref_on_t1", "t1_native"):
        epi, t1 = layers
        scene = _planes(contents, [epi, replace(t1, style="outline")])
        yield _slices(scene, 240, "The line is the edge of the T1’s white matter.")


def _carpet(quality: Quality, tr: float | None) -> Markup:
    traces = {"Movement\n(mm)": quality.framewise_displacement, "DVARS\n(× median)": quality.dvars}
    known = {title: trace for title, trace in traces.items() if trace is not None}
    times = np.arange(len(quality.dvars)) * (tr or 1.0)
    plot = new_plot(620 + 150 * len(known))
    *upper, carpet = plot.subplots(
        len(known) + 1, sharex=True, height_ratios=[1] * len(known) + [4]
    )
    for axes, (title, trace) in zip(upper, known.items(), strict=True):
        axes.plot(times[1:], trace[1:], color=CAUTION, linewidth=0.7)
        axes.set(ylabel=title, ylim=(0, None))
        _shade_censored(axes, times, quality)
    rows, half = len(quality.carpet.values), (tr or 1.0) / 2
    if rows:
        extent = -half, times[-1] + half, rows, 0
        carpet.imshow(quality.carpet.values, "gray", vmin=-2, vmax=2, aspect="auto", extent=extent)
    names, counts = zip(*quality.carpet.bands or [("", 0)], strict=True)
    ends = np.cumsum(counts)
    carpet.set_yticks(ends - np.divide(counts, 2), names)
    carpet.hlines(ends[:-1], -half, times[-1] + half, color=GREY, linewidth=0.6)
    _label_time(carpet, times, tr)
    return figure(plot_image(plot), "Censored volumes are shaded. The carpet spans ±2 SD.")


def _scalogram(axes: "Axes", signal: Floats, tr: float) -> None:
    frequencies = frequency_grid(tr, 128)
    magnitude, half = np.abs(pft(signal, tr, frequencies)[0]), frequencies[0] / 2
    extent = -tr / 2, (len(signal) - 0.5) * tr, half, frequencies[-1] + half
    axes.imshow(magnitude, origin="lower", aspect="auto", extent=extent)
    axes.set_ylabel("Frequency (Hz)")


def _shade_censored(axes: "Axes", times: Floats, quality: Quality) -> None:
    step = times[1] - times[0]
    spans = [(time - step / 2, step) for time in times[quality.flagged]]
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=FLAGGED, zorder=0)


def _label_time(axes: "Axes", times: Floats, tr: float | None) -> None:
    half = (tr or 1.0) / 2
    axes.set(xlabel="Time (s)" if tr else "Volume", xlim=(-half, times[-1] + half))
