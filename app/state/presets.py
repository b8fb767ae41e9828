"""Ready-made stacks of layers: the pictures that a run is usually judged by."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.cursor import Point
from app.state.grid import Grid, transformed
from app.state.layers import Comparison
from app.state.session import Session
from app.state.sources import ACQUIRED, ANATOMY, SCAN, SEED_MAP
from app.state.stack import Look
from ml_core.findings import BoldscopeError, Level, Topic, bearing_on
from ml_core.quality.verdict import CheckResult, Picture
from ml_core.signals.networks import NETWORKS

HALF: Look = {"opacity": 0.5}
EDGES: Look = {"style": "outline", "colour": "#ff6b57"}
OF_THE_SCAN = ("run", "regional_series")
SUBTLE_STEPS = ("motion", "slice_timing")  # whose before and after look alike
PLOT_SETS = {
    "motion": ("Motion and carpet", ("motion", "carpet")),
    "spikes": ("Spikes", ("motion", "spikes")),
    "voxel": ("Voxel", ("voxel", "spectrum")),
    "connectivity": ("Denoising", ("connectivity",)),
    "cleaned": ("Cleaned carpet", ("motion", "cleaned_carpet")),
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
    Picture.DISTORTION: ("displacement", None),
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
    seed: Point | None = None  # of a network


def presets(session: Session) -> dict[str, Preset]:
    """Return the presets whose layers the subject has, in one space: the first of each id."""
    sources, found = session.layers.sources, dict[str, Preset]()
    for preset in _candidates(session):
        if all(name in sources for name in preset.layers):
            spaces = {sources[name].in_mni for name in preset.layers}
            if len(spaces) == 1:
                found.setdefault(preset.id, preset)
    return found


def show_preset(session: Session, name: str) -> bool:
    """Show a preset. Returns False if the subject has no such picture."""
    if (preset := presets(session).get(name)) is None:
        return False
    stack = session.layers
    stack.comparison.set(preset.comparison)
    stack.choose(preset.layers, preset.looks)
    stack.mosaic_axis.set(None)
    stack.mosaic.set(preset.mosaic)
    session.display.enlarged.set(None)
    if preset.seed is not None and preset.seed != stack.seed:
        stack.move_seed(preset.seed)
        session.cursor.move_to(preset.seed)
    _leave_empty_change(session)
    return True


def shown_preset(session: Session) -> Preset | None:
    stack = session.layers
    ids = tuple(name for name in stack.ids if name in stack.sources)
    same = (each for each in presets(session).values() if each.layers == ids)
    return next((each for each in same if each.seed in (None, stack.seed)), None)


def listed_presets(session: Session) -> list[Preset]:
    """Review lists the networks and the scan; the other workspaces list all but the other seeds."""
    found = presets(session).values()
    if session.workspace.value == "review":
        return [each for each in found if each.id.startswith("network") or each.id in OF_THE_SCAN]
    return [each for each in found if not each.id.startswith("network_")]


def show_check(session: Session, check: CheckResult) -> None:
    """Show a check's picture at its worst volume, or at the next worst if that is on show."""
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
    now = session.cursor.volume.value
    if not show_preset(session, preset):
        session.layers.reset()
        plots = plots or "motion"
    session.open_plots.show_only(PLOT_SETS[plots][1] if plots else ())
    if volumes := check.volumes:
        volume = volumes[(volumes.index(now) + 1) % len(volumes) if now in volumes else 0]
        session.cursor.go_to_volume(volume)
        if check.slice is not None and quality and quality.slice_spikes is not None:
            go_to_slice(session, int(quality.slice_spikes[:, volume].argmax()))


class CheckPictures(QObject):
    """Shows a check's picture for one run. The next run opens with what was on show before."""

    left = Signal()  # another run has been opened

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._before: tuple[Preset | None, tuple[str, ...]] | None = None  # and the plots
        self._shown: list[str] = []  # the layers of the check's picture
        self._is_still_shown = False
        session.layers.changed.connect(self._note_shown)
        session.opened.connect(self._restore)
        self._run = session.subject.inputs if session.subject else None

    def show(self, check: CheckResult) -> None:
        session = self._session
        session.workspace.set("quality")
        if self._before is None or not self._is_still_shown:
            self._before = shown_preset(session), session.open_plots.value
        show_check(session, check)
        self._shown, self._is_still_shown = session.layers.ids, True
        self._run = session.subject.inputs if session.subject else None

    def _note_shown(self) -> None:
        session = self._session
        is_same_run = session.subject is not None and session.subject.inputs is self._run
        if is_same_run and session.workspace.value == "quality":
            self._is_still_shown = session.layers.ids == self._shown

    def _restore(self) -> None:
        session = self._session
        if self._before and self._is_still_shown and session.workspace.value == "quality":
            preset, plots = self._before
            session.layers.reset()
            if preset is not None:
                show_preset(session, preset.id)
            session.open_plots.show_only(plots)
        self._before = None
        _leave_empty_change(session)
        self.left.emit()


def _leave_empty_change(session: Session) -> None:
    """Go to the largest movement, since the first volume has no change to show."""
    quality = session.subject.quality if session.subject else None
    if quality and "change" in session.layers.ids and session.cursor.volume.value == 0:
        moved = quality.framewise_displacement
        session.cursor.go_to_volume(int((quality.dvars if moved is None else moved).argmax()))


def acquired_slice(session: Session) -> int | None:
    """Return the acquired slice that the crosshair is in, if the raw run's space is on show."""
    stack, slicing = session.layers, _slicing(session)
    if slicing is None or stack.sources[ACQUIRED].in_mni != stack.in_mni:
        return None
    voxel = slicing[0].voxel_at(session.cursor.position.value)
    return voxel[slicing[1]] if voxel else None


def go_to_slice(session: Session, index: int) -> None:
    """Move the crosshair to an acquired slice, and show the raw run if no run is on show."""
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


def _has_t1_in_mni(session: Session) -> bool:
    """Return True if the layer `ANATOMY` is the person's own T1, and not the template."""
    subject, shown = session.subject, session.layers.get(ANATOMY)
    if shown is not None:
        return not shown.image.is_template
    if subject is None or subject.scan is None:
        return False
    if any(each.level is Level.ERROR for each in bearing_on(subject.findings, [Topic.ANATOMY])):
        return False
    if subject.derivatives is not None:
        return subject.derivatives.t1 is not None
    return _is_normalised(subject.inputs.path, subject.inputs.t1)


@lru_cache(maxsize=1)
def _is_normalised(run: Path, t1: Path | None) -> bool:
    """Look once for each opened run whether its T1 is named as being in MNI space."""
    from ml_core.io.companions.bids import normalised_t1_for

    with suppress(BoldscopeError):
        return bool((t1 and "_space-MNI" in t1.name) or normalised_t1_for(run))
    return False


def _candidates(session: Session) -> Iterator[Preset]:
    for network in NETWORKS.values():
        name = "network" if network.name == "default_mode" else f"network_{network.name}"
        yield Preset(name, network.title, (ANATOMY, SEED_MAP), seed=network.seed_mm)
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
    yield Preset("t2star", "T2* map", ("t2star",), mosaic=True)
    yield Preset("displacement", "Distortion that was corrected", ("boldref", "displacement"))
    yield Preset("mask", "Brain mask", ("boldref", "mask"))
    yield Preset("template", "Fit to the template", ("boldref", "template_outline"))
    derivatives = session.subject.derivatives if session.subject else None
    has_own_t1 = _has_t1_in_mni(session)
    fusions = [
        ("EPI over the T1", "t1_native", "boldref_on_t1"),
        ("EPI over the T1" if has_own_t1 else "EPI over the template", ANATOMY, "boldref"),
        ("EPI over the T1, by their headers", "t1", "mean"),
    ]
    if derivatives is not None and derivatives.t1 is None:  # any T1 was rejected: show why
        fusions.append(fusions.pop(1))
    for title, t1, epi in fusions:
        yield Preset("t1", title, (t1, epi), looks={epi: HALF})
        if t1 == "t1_native" or (t1 == ANATOMY and has_own_t1):  # a raw T1's edges are noise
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
