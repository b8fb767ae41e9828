"""Ready-made stacks of layers: the pictures that a run is usually judged by."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from app.state.grid import Grid, transformed
from app.state.layers import Comparison
from app.state.session import Session
from app.state.sources import ACQUIRED, ANATOMY, SCAN, SEED_MAP
from app.state.stack import Look
from ml_core.quality.verdict import CheckResult, Picture

HALF: Look = {"opacity": 0.5}
EDGES: Look = {"style": "outline", "colour": "#ff6b57"}
SUBTLE_STEPS = ("motion", "slice_timing")  # whose before and after look alike
PLOT_SETS = {
    "motion": ("Motion and carpet", ("motion", "carpet")),
    "spikes": ("Spikes", ("motion", "spikes")),
    "voxel": ("Voxel", ("voxel", "spectrum")),
    "connectivity": ("Denoising", ("connectivity",)),
    "regions": ("Regions", ("series", "scalogram")),
}
# A preset, and a set of plots. Without plots, the slices get all the room.
CHECK_PICTURES = {
    Picture.MOTION: ("change", "motion"),
    Picture.CARPET: ("acquired", "motion"),
    Picture.SPIKES: ("acquired", "spikes"),
    Picture.MEAN: ("mean", None),
    Picture.SD: ("sd", None),
    Picture.BACKGROUND: ("background", None),
    Picture.TSNR: ("tsnr", None),
    Picture.TEMPLATE: ("template", None),
    Picture.T1: ("t1_outline", None),
    Picture.COVERAGE: ("coverage", None),
    Picture.CONNECTIVITY: ("network", "connectivity"),
}


@dataclass(frozen=True)
class Preset:
    id: str
    title: str
    layers: tuple[str, ...]  # from the bottom
    mosaic: bool = False
    comparison: Comparison = "blend"
    looks: Mapping[str, Look] = field(default_factory=dict)


def presets(session: Session) -> dict[str, Preset]:
    """Those whose layers the open subject has, in one space. The first with an id is used."""
    sources, found = session.layers.sources, dict[str, Preset]()
    for preset in _candidates(session):
        if all(name in sources for name in preset.layers):
            spaces = {sources[name].in_mni for name in preset.layers}
            if len(spaces) == 1:
                found.setdefault(preset.id, preset)
    return found


def show_preset(session: Session, name: str) -> bool:
    """False if the subject has no such picture."""
    if (preset := presets(session).get(name)) is None:
        return False
    stack = session.layers
    stack.comparison.set(preset.comparison)
    stack.choose(preset.layers, preset.looks)
    stack.mosaic_axis.set(None)
    stack.mosaic.set(preset.mosaic)
    session.display.enlarged.set(None)
    return True


def shown_preset(session: Session) -> Preset | None:
    stack = session.layers
    ids = tuple(name for name in stack.ids if name in stack.sources)
    return next((each for each in presets(session).values() if each.layers == ids), None)


def show_check(session: Session, check: CheckResult) -> None:
    """The picture that shows it, at its worst volume; if that is on show, at its next."""
    preset, plots = CHECK_PICTURES[check.picture]
    session.workspace.set("quality")
    quality = session.subject.quality if session.subject else None
    faults = {each.id for each in quality.checks if each.is_beyond_limit} if quality else ()
    if check.id == "largest_step":
        preset = "change"
    elif check.id == "input_errors" and "t1_fit" in faults:
        preset = "t1_outline"
    if preset == "t1_outline" and preset not in presets(session):
        preset = "t1"
    if not show_preset(session, preset):
        session.layers.reset()
        plots = plots or "motion"
    session.show_plots(PLOT_SETS[plots][1] if plots else ())
    if volumes := check.volumes:
        now = session.cursor.volume.value
        volume = volumes[(volumes.index(now) + 1) % len(volumes) if now in volumes else 0]
        session.cursor.go_to_volume(volume)
        if check.slice is not None and quality and quality.slice_spikes is not None:
            go_to_slice(session, int(quality.slice_spikes[:, volume].argmax()))


def acquired_slice(session: Session) -> int | None:
    """The slice of the run as acquired that the crosshair is in, if it is in that space."""
    stack, slicing = session.layers, _slicing(session)
    if slicing is None or stack.sources[ACQUIRED].in_mni != stack.in_mni:
        return None
    voxel = slicing[0].voxel_at(session.cursor.position.value)
    return voxel[slicing[1]] if voxel else None


def go_to_slice(session: Session, index: int) -> None:
    """Of the run as acquired, which is put on show if no run is."""
    stack = session.layers
    if (slicing := _slicing(session)) is None:
        return
    has_run = any(layer.image.volume_count > 1 for layer in stack.shown)
    if not has_run or stack.sources[ACQUIRED].in_mni != stack.in_mni:
        show_preset(session, "acquired")
    grid, axis = slicing
    voxel = transformed(grid.inverse, session.cursor.position.value)
    voxel[axis] = index
    session.cursor.move_to(transformed(grid.affine, voxel))


def _slicing(session: Session) -> tuple[Grid, int] | None:
    quality = session.subject.quality if session.subject else None
    maps = quality.acquired.maps if quality and ACQUIRED in session.layers.sources else None
    return (Grid.of(maps.mean, maps.affine), maps.slice_axis) if maps else None


def _candidates(session: Session) -> Iterator[Preset]:
    yield Preset("network", "Default mode network", (ANATOMY, SEED_MAP))
    yield Preset("network", "Seed correlation", ("boldref", SEED_MAP))
    yield Preset("run", "The scan", (SCAN,))
    yield Preset("labels", "T1 with its structures", ("t1", "t1_labels"))
    yield Preset("labels", "T1 with its structures", (SCAN, "t1_labels"))
    yield Preset("acquired", "Every slice, as acquired", (ACQUIRED,), mosaic=True)
    yield Preset("change", "Change between volumes", ("change",), mosaic=True)
    yield Preset("mean", "Mean", ("mean",), mosaic=True)
    yield Preset("sd", "Standard deviation", ("sd",), mosaic=True)
    yield Preset("background", "Background", ("background",), mosaic=True)
    yield Preset("tsnr", "Temporal SNR", ("tsnr",), mosaic=True)
    yield Preset("mask", "Brain mask", ("boldref", "mask"))
    yield Preset("template", "Fit to the template", ("boldref", "template_outline"))
    derivatives = session.subject.derivatives if session.subject else None
    fusions = [
        ("EPI over the T1", "t1_native", "boldref_on_t1"),
        ("EPI over the anatomy", ANATOMY, "boldref"),
        ("EPI over the T1, by their headers", "t1", "mean"),
    ]
    if derivatives is not None and derivatives.t1 is None:  # any T1 was rejected: show why
        fusions.append(fusions.pop(1))
    for title, t1, epi in fusions:
        yield Preset("t1", title, (t1, epi), looks={epi: HALF})
        if t1 != "t1":  # a raw T1's edges are mostly noise
            yield Preset("t1_outline", "T1’s edges over the EPI", (epi, t1), looks={t1: EDGES})
    yield Preset("coverage", "Coverage by region", ("boldref", "coverage"))
    yield Preset("coverage", "Coverage by region", (ANATOMY, "coverage"))
    yield Preset("regional_series", "Regional signals", (ANATOMY, "regional_series"))
    for step in derivatives.steps if derivatives else ():
        pair = f"{step.name}_before", f"{step.name}_after"
        how: Comparison = "difference" if step.name in SUBTLE_STEPS else "side_by_side"
        yield Preset(f"step_{step.name}", step.title, pair, comparison=how)
    for name, title in (("smoothed", "Smoothed run"), ("denoised", "QMFT-denoised run")):
        yield Preset(name, title, (SCAN, name), comparison="side_by_side")
