"""The layers that can be made of a subject, by id, and those that each workspace opens with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from app.state.cursor import Point
from app.state.grid import Grid
from app.state.layers import Image, Layer, Levels
from app.state.own_space import Displacement, OwnSpace
from app.state.visits import visit_layer, visit_titles
from ml_core.anatomy.structures import STRUCTURES
from ml_core.arrays import Floats, zscore
from ml_core.findings import Level, Topic
from ml_core.progress import SILENT, Progress
from ml_core.quality.verdict import Verdict
from ml_core.regions import AAL, PCC_MM
from ml_core.signals.networks import network_at
from ml_core.signals.template import template, tissue_maps
from ml_core.subject import Subject
from ml_core.values import Modality, Space

if TYPE_CHECKING:
    from ml_core.anatomy.segmentation import Segmentation
    from ml_core.preprocess.derivatives import Derivatives, Step
    from ml_core.quality.measures import Maps

SCAN, ACQUIRED, ANATOMY, SEED_MAP = "scan", "acquired", "anatomy", "seed_map"
TEMPLATE_TITLE = "a standard brain, not this person’s"
WARPED_T1_TITLE = "this person’s T1, warped to a standard brain"
WEAKEST_CORRELATION = 0.3
WEAKEST_TYPICAL = 0.15  # means over whole regions and many people are lower


@dataclass(frozen=True, eq=False)
class LayerSource:
    id: str
    title: str
    in_mni: bool
    make: Callable[[], Layer]
    slow: bool = False  # reads a file or a whole run: make it in the background


def sources(subject: Subject) -> dict[str, LayerSource]:
    found = (
        *_runs(subject),
        *_summaries(subject),
        *_networks(subject),
        *_anatomies(subject),
        *(_steps(subject.derivatives) if subject.derivatives else ()),
    )
    return {source.id: source for source in found}


def default_ids(subject: Subject, workspace: str) -> tuple[str, ...]:
    """Return the layers that a workspace opens with, from the bottom. Some may be missing."""
    if workspace == "anatomy":
        has_t1 = subject.segmentation or "t1" in subject.sources
        return ("t1" if has_t1 else SCAN, "t1_labels")
    if subject.scan is None or (workspace == "review" and subject.series is not None):
        return ANATOMY, SEED_MAP
    return (SCAN,)


def seed_maps(subject: Subject, progress: Progress = SILENT) -> Callable[[Point], Layer]:
    """Reads the whole run once; each map is then quick."""
    from ml_core.workflow.denoising import seed_mapper

    mapper, sides_known = seed_mapper(subject, progress), subject.space != "unknown"

    def at(seed: Point) -> Layer:
        image = Image.of(
            mapper.correlate(seed), mapper.affine, subject.space, sides_known=sides_known
        )
        return _seed_layer(subject, image, seed)

    return at


def _seed_layer(subject: Subject, image: Image, seed: Point) -> Layer:
    region = AAL.region_at(seed) if image.in_mni else None
    title = "Seed correlation" if region is None else f"Correlation with {AAL.titles[region]}"
    partner = "the ring"
    if image.in_mni and (network := network_at(seed)):
        title, partner = network.title, network.seed_title
    what = "whole regions that rise and fall" if subject.scan is None else "what rises and falls"
    caption = f"Colour marks {what} with {partner}. It does not show damage."
    if subject.quality is not None and subject.quality.verdict is Verdict.FAIL:
        caption += " ⚠ This run failed its quality checks."
    layer = _correlation_layer(title, image, WEAKEST_CORRELATION)
    return replace(layer, caption=caption, smooth=subject.scan is not None, seed=seed)


def _correlation_layer(title: str, image: Image, weakest: float) -> Layer:
    threshold = -np.inf, weakest
    return Layer(SEED_MAP, title, image, "hot", (0.1, 0.9), threshold, opacity=0.85, unit="r")


@cache
def typical_layers(network: str) -> list[Layer]:
    """The template, under the comparison group's mean map of this network."""
    from ml_core.signals.network_norms import shipped_norms

    image = Image.of_regions(AAL, np.array(shipped_norms().typical_maps[network]))
    return [_template(), _correlation_layer("A typical map", image, WEAKEST_TYPICAL)]


def own_space(subject: Subject) -> Callable[[], OwnSpace] | None:
    """A function that reads the person's T1 and its warp, if the run was normalised through it."""
    derivatives, t1 = subject.derivatives, subject.sources.get("t1")
    if not (derivatives and t1) or _is_anatomy_in_doubt(subject):
        return None
    # A field lies on the grid that it resamples onto, so its points go the other way.
    to_mni, from_mni = derivatives.mni_to_t1, derivatives.t1_to_mni
    if to_mni is None or from_mni is None:
        return None

    def read() -> OwnSpace:
        space = OwnSpace(Image(t1.scan(), "native"), Displacement(to_mni), Displacement(from_mni))
        assert subject.scan is not None
        for voxels, affine in (AAL.image(), (subject.scan.stored, subject.scan.affine)):
            space.lookup(Grid.of(voxels, affine))  # so that the first paint need not
        return space

    return read


def read_image(path: Path, space: Space) -> Image:
    from ml_core.io.images.scan import read_scan

    return Image(read_scan(path), space)


def _source(
    name: str, title: str, in_mni: bool, image: Callable[[], Image], slow: bool = False, **look: Any
) -> LayerSource:
    return LayerSource(name, title, in_mni, lambda: Layer(name, title, image(), **look), slow)


def _file(name: str, title: str, path: Path, space: Space) -> LayerSource:
    return _source(name, title, space == "mni", partial(read_image, path, space), slow=True)


def _runs(subject: Subject) -> Iterator[LayerSource]:
    scan, derivatives, in_mni = subject.scan, subject.derivatives, subject.space == "mni"
    if scan is None:
        return
    run = Image(scan, subject.space)
    title = "fMRI" if scan.modality is Modality.BOLD and scan.volume_count > 1 else "Scan"
    title = "Preprocessed fMRI" if derivatives else title
    yield _source(SCAN, title, in_mni, lambda: run)
    if scan.volume_count == 1:
        return
    acquired = run
    if derivatives is not None and (raw := subject.original) is not None:
        title = "Raw fMRI"
        kept = raw.stored[..., derivatives.dropped_volumes :][..., : scan.volume_count]
        acquired = Image(replace(raw, stored=kept), "native")
    yield _source(ACQUIRED, title, acquired.in_mni, lambda: acquired)
    change = partial(replace, acquired, less=acquired, lag=1)
    yield _source("change", "Change from the volume before", acquired.in_mni, change)


def _summaries(subject: Subject) -> Iterator[LayerSource]:
    scan, quality, in_mni = subject.scan, subject.quality, subject.space == "mni"
    if quality is None:
        return
    if scan is not None and (maps := quality.maps) and (raw := quality.acquired.maps):
        space: Space = "native" if subject.original else subject.space
        as_acquired = partial(
            Image.of, affine=raw.affine, space=space, sides_known=scan.sides_known
        )
        on_scan = partial(as_acquired, affine=maps.affine, space=subject.space)
        of_raw, whose = space == "mni", " of the raw run" if subject.original else ""
        yield _source("mean", f"Mean{whose} over time", of_raw, partial(as_acquired, raw.mean))
        deviations = partial(as_acquired, raw.sd)
        yield _source("sd", f"SD{whose} over time", of_raw, deviations, colour_map="viridis")
        yield LayerSource(
            "background", "Background", of_raw, partial(_background, raw, as_acquired)
        )
        yield _source("boldref", "Mean over time", in_mni, partial(on_scan, maps.mean))
        if quality.median_tsnr is not None:
            tsnr = partial(on_scan, maps.tsnr)
            is_processed = any(check.id == "tsnr_processed" for check in quality.checks)
            title = "Temporal SNR after processing" if is_processed else "Temporal SNR"
            yield _source("tsnr", title, in_mni, tsnr, colour_map="inferno", unit="tSNR")
        mask = partial(on_scan, maps.mask.view(np.uint8))
        yield _source("mask", "Brain mask", in_mni, mask, colour_map="labels", style="outline")
    if quality.coverage is not None:
        yield _source(
            "coverage",
            "Coverage by region",
            True,
            partial(Image.of_regions, AAL, 100 * quality.coverage),
            colour_map="viridis",
            levels=(0, 100),
            unit="%",
            opacity=0.6,
            caption="The share of each region that has signal.",
        )


def _background(maps: Maps, as_image: Callable[[Floats], Image]) -> Layer:
    """Burn out the head, so that ghosts and stripes show in the air around it."""
    image = as_image(maps.mean)
    brain = np.abs(maps.mean[maps.mask])
    typical = float(np.median(brain)) if brain.size else 1.0
    levels: Levels = (0, typical or 1)
    caption = "Faint signal is brought out. The air should be dark and even."
    return Layer(
        "background", "Background of the mean", image, "stretched", levels, caption=caption
    )


def _networks(subject: Subject) -> Iterator[LayerSource]:
    in_mni = subject.space == "mni"
    if subject.volume_count > 1 and subject.quality is not None:
        title = "Default mode network" if in_mni else "Seed correlation"
        yield LayerSource(SEED_MAP, title, in_mni, lambda: seed_maps(subject)(PCC_MM), slow=True)
    if (series := subject.series or subject.raw_series) is not None:
        yield _source(
            "regional_series",
            "Regional signals at this volume",
            True,
            lambda: Image.of_regions(series.atlas, zscore(series.values)),
            colour_map="diverging",
            levels=(-3, 3),
            unit="SD",
            opacity=0.75,
            caption="Each region’s signal against its own mean. It does not show damage.",
        )


def _anatomies(subject: Subject) -> Iterator[LayerSource]:
    derivatives = subject.derivatives
    if subject.space == "mni" and (subject.scan is not None or subject.raw_series is not None):
        is_known = subject.scan is None or subject.synthetic
        make = _template if is_known else partial(_anatomy, subject)
        yield LayerSource(
            ANATOMY, "T1 in MNI space, or the template", True, make, slow=not is_known
        )
        yield LayerSource(
            "template", "MNI template", True, lambda: replace(_template(), id="template")
        )
        yield LayerSource(
            "template_outline", "Template outline", True, _template_outline, slow=True
        )
    if (segmentation := subject.segmentation) is not None:
        in_mni = segmentation.t1 is subject.scan and subject.space == "mni"
        space: Space = "mni" if in_mni else "native"
        yield _source("t1", "T1", in_mni, partial(Image, segmentation.t1, space))
        yield LayerSource(
            "t1_labels", "Structures", in_mni, partial(labels_layer, segmentation, space)
        )
        for name, (title, other) in visit_titles(subject).items():
            aligned = partial(visit_layer, name, title, other, segmentation, in_mni)
            yield LayerSource(name, title, in_mni, aligned, slow=True)
    elif t1 := subject.sources.get("t1"):
        space = "mni" if _is_named_mni(t1.path) else "native"
        yield _source("t1", "T1", space == "mni", lambda: Image(t1.scan(), space), slow=True)
    if derivatives is not None and derivatives.t1_native and derivatives.boldref_on_t1:
        yield _file("t1_native", "T1 without the face", derivatives.t1_native, "native")
        yield _file("boldref_on_t1", "Mean EPI, coregistered", derivatives.boldref_on_t1, "native")


def labels_layer(segmentation: Segmentation, space: Space = "native") -> Layer:
    """The structures of the table of volumes, in its colours."""
    names, colours = {}, {}
    for structure in (each for each in STRUCTURES if each.colour):
        has_sides = structure.paired and segmentation.t1.sides_known
        for label, side in zip(structure.labels, cycle((", left", ", right"))):
            names[label], colours[label] = (
                structure.title + (side if has_sides else ""),
                structure.colour,
            )
    image = Image(segmentation.labels, space)
    return Layer(
        "t1_labels", "Structures", image, "labels", opacity=0.5, classes=names, colours=colours
    )


def _is_anatomy_in_doubt(subject: Subject) -> bool:
    errors = (each for each in subject.findings if each.level is Level.ERROR)
    return any(Topic.ANATOMY in each.bears_on for each in errors)


def _is_named_mni(path: Path) -> bool:
    return "_space-MNI" in path.name


@cache
def _template() -> Layer:
    return Layer(ANATOMY, TEMPLATE_TITLE, Image(template(), "mni", is_template=True))


def _anatomy(subject: Subject) -> Layer:
    """The person's own T1 where it is in MNI space and is not in doubt."""
    from ml_core.io.companions.bids import normalised_t1_for
    from ml_core.signals.space import judge_space

    if _is_anatomy_in_doubt(subject):
        return _template()
    given, derivatives, title = subject.sources.get("t1"), subject.derivatives, WARPED_T1_TITLE
    if derivatives is not None:
        path = derivatives.t1
        return Layer(ANATOMY, title, read_image(path, "mni")) if path else _template()
    with subject.source.held() if subject.source else nullcontext():
        path = normalised_t1_for(subject.inputs.path)
        if given is not None and (path is None or _is_named_mni(given.path)):
            image = Image(given.scan(), "mni")
            if _is_named_mni(given.path) or judge_space(image.scan) == "mni":
                return Layer(ANATOMY, title, image)
        return Layer(ANATOMY, title, read_image(path, "mni")) if path else _template()


@cache
def _template_outline() -> Layer:
    """The brain's surface and the ventricles, which a BOLD image shows too."""
    from scipy import ndimage

    grey, white, _, _ = tissue_maps()
    image = Image.of(ndimage.gaussian_filter(grey + white, 0.8), template().affine, "mni")
    image = replace(image, is_template=True)
    look: dict[str, Any] = {"threshold": (-np.inf, 0.5), "style": "outline", "colour": "#ff6b57"}
    return Layer("template_outline", "Template outline", image, **look)


def _steps(derivatives: Derivatives) -> Iterator[LayerSource]:
    for step in derivatives.steps:
        for when, make in (("before", _before), ("after", _after)):
            name, in_mni = f"{step.name}_{when}", step.space == "mni"
            title = f"{step.title}, {when}"
            yield LayerSource(name, title, in_mni, partial(make, name, step), slow=True)
    for name, title, run in (
        ("smoothed", "Smoothed run", derivatives.smoothed),
        ("denoised", "QMFT-denoised run", derivatives.denoised),
    ):
        if run is not None:
            yield _file(name, title, run, "mni")
    if derivatives.displacement and derivatives.unwarping:
        farthest = max(round(derivatives.unwarping.farthest_mm), 2)
        yield _source(
            "displacement",
            "Displacement by distortion",
            True,
            partial(read_image, derivatives.displacement, "mni"),
            slow=True,
            colour_map="diverging",
            levels=(-farthest, farthest),
            threshold=(-1, 1),
            unit="mm",
            opacity=0.7,
            caption="How far the signal lay from its place, along the direction of phase encoding.",
        )
    if derivatives.t2star:
        t2star = partial(_in_milliseconds, derivatives.t2star)
        look: dict[str, Any] = {"colour_map": "viridis", "levels": (0, 100), "unit": "ms"}
        yield _source("t2star", "T2*", True, t2star, slow=True, **look)


def _in_milliseconds(path: Path) -> Image:
    return Image(replace(read_image(path, "mni").scan, slope=1000.0), "mni")


def _after(name: str, step: Step) -> Layer:
    return Layer(name, "After", read_image(step.after, step.space), caption=f"{step.title}.")


def _before(name: str, step: Step) -> Layer:
    """Make the earlier image, in the later one's contrast unless their units differ widely."""
    before, after = (read_image(path, step.space) for path in (step.before, step.after))
    is_alike = 0.5 < np.ptp(before.natural_levels) / np.ptp(after.natural_levels) < 2
    return Layer(name, "Before", before, levels=after.natural_levels if is_alike else None)
