"""The layers on the slices now.

What the user chose is kept as ids and looks, for each workspace, and so carries over to the next
run. The images are made afresh for each person.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from PySide6.QtCore import QObject, Signal

from app.jobs import Jobs, Latest, State
from app.state.cursor import Cursor, Point, same_place
from app.state.layers import Comparison, Layer, compared
from app.state.observable import Observable, Switch
from app.state.own_space import OwnSpace, can_warp
from app.state.preferences import Preferences, WorkspaceName
from app.state.sources import (
    ACQUIRED,
    ANATOMY,
    SCAN,
    SEED_MAP,
    LayerSource,
    default_ids,
    own_space,
    seed_maps,
    sources,
)
from app.state.user_layers import read_layer
from ml_core.findings import BoldscopeError
from ml_core.progress import Progress
from ml_core.regions import PCC_MM
from ml_core.values import Scan

if TYPE_CHECKING:
    from ml_core.subject import Subject

DIFFERENCE, OWN_SPACE = "difference", "own_space"
Look = Mapping[str, Any]  # the fields of a `Layer` that the user has changed


@dataclass
class _Choice:
    """What the user chose in one workspace."""

    # By the defaults that they replace, so that a choice for raw runs leaves other inputs alone.
    ids: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    looks: dict[str, Look] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)  # files and models' maps, of the open person
    mosaic: bool = False
    comparison: Comparison = "blend"


class LayerStack(QObject):
    changed = Signal()
    seed_moved = Signal()  # by the user

    def __init__(
        self,
        jobs: Jobs,
        cursor: Cursor,
        workspace: Observable[WorkspaceName],
        preferences: Preferences,
    ) -> None:
        super().__init__()
        self.mosaic = Switch(False)
        self.mosaic_axis = Observable[int | None](None)  # None: across the acquired slices
        self.comparison = Observable[Comparison]("blend")
        self.sources: Mapping[str, LayerSource] = {}
        self.entries: Sequence[Layer] = ()  # from the bottom, hidden ones too
        self.shown: Sequence[Layer] = ()  # those that are drawn
        self.pair: tuple[Layer, Layer] | None = None  # what `comparison` acts on
        self._jobs, self._cursor, self._workspace = jobs, cursor, workspace
        self._blind, self._nameless = preferences.blind, preferences.hide_identity
        self._subject: Subject | None = None
        self._choices = {name: _Choice() for name in get_args(WorkspaceName)}
        self._choice = self._choices[workspace.value]
        self._made: dict[str, Layer] = {}
        self._given: dict[str, Layer] = {}
        self._styled: dict[str, tuple[Layer, Look | None, Layer]] = {}
        self._making = Latest(jobs)
        self._problems: dict[str, str] = {}
        self._file_numbers = count(1)
        self._file_jobs = Latest(jobs)
        self.seed: Point | None = None  # of the seed map, which may still be on its way
        self._own_space: OwnSpace | None = None
        self._wants_own_space = False  # True until the open subject's has been asked for
        self._placed: tuple[Point, Point] | None = None  # the last point chosen there, and in MNI
        self._seed_maps: Callable[[Point], Layer] | None = None
        self._cursor_in_mni = False
        self._other_place: Point | None = None  # the crosshair's, in the space not on show
        workspace.changed.connect(self._enter_workspace)
        for state in (self._blind, self._nameless, self.comparison):
            state.changed.connect(self._update)

    @property
    def in_mni(self) -> bool:
        return bool(self.shown) and self.shown[0].image.in_mni

    @property
    def own_space(self) -> OwnSpace | None:
        """The T1's space, while Review draws its maps there. The cursor and layers stay in MNI."""
        if self._workspace.value != "review" or not self.shown or self.shown[0].id != ANATOMY:
            return None
        return self._own_space if can_warp(self.shown[1:]) else None

    @property
    def position(self) -> Point:
        """The crosshair, in the millimetres of the picture on show."""
        position = self._cursor.position.value
        if (space := self.own_space) is None:
            return position
        # The warp and its inverse differ a little, which must not move a point that was clicked.
        is_placed = self._placed is not None and self._placed[1] == position
        return self._placed[0] if self._placed and is_placed else space.from_mni(position)

    def move_to(self, mm: Iterable[float]) -> None:
        """Put the crosshair at these millimetres of the picture on show."""
        x, y, z = map(float, mm)
        if space := self.own_space:
            self._placed = (x, y, z), space.to_mni((x, y, z))
        self._cursor.move_to(self._placed[1] if space and self._placed else (x, y, z))

    def as_drawn(self, layers: Sequence[Layer]) -> Sequence[Layer]:
        """Take `shown`, with any outlines over it, to the space of the picture on show."""
        return space.layers(layers) if (space := self.own_space) else layers

    @property
    def ids(self) -> list[str]:
        """What is chosen and exists for this subject, from the bottom; some may be on their way."""
        return [each for each in self._chosen() if each in self.sources or each in self._given]

    @property
    def problem(self) -> str:
        """Why a chosen layer is missing."""
        problems = [self._problems[each] for each in self.ids if each in self._problems]
        if self.pair and self.comparison.value == "difference" and not self.get(DIFFERENCE):
            problems.append("A difference needs two images on the same grid.")
        return " ".join(problems)

    @property
    def run(self) -> Scan | None:
        """The top run on the slices, or else the subject's own that lies in their space."""
        own = (self.sources[name] for name in (SCAN, ACQUIRED) if name in self.sources)
        behind = [source.make() for source in own if source.in_mni == self.in_mni]
        scans = (layer.image.scan for layer in (*reversed(self.shown), *behind))
        return next((scan for scan in scans if scan.volume_count > 1), None)

    def get(self, name: str) -> Layer | None:
        return next((layer for layer in self.entries if layer.id == name), None)

    def follow(self, subject: Subject | None) -> None:
        """Drop whatever belonged to the last subject. The user's files stay with their person."""
        previous, self._subject = self._subject, subject
        same_person = bool(previous and subject and _person(previous) == _person(subject))
        same_run = same_person and _ingredients(previous) == _ingredients(subject)
        self.sources = {} if subject is None else sources(subject)
        self._given = {
            name: layer
            for name, layer in self._given.items()
            if same_person and not layer.from_results
        }
        for choice in self._choices.values():
            choice.added = [name for name in choice.added if same_person]
        if not same_person:
            self._file_jobs.cancel_all()
        if not same_run:
            self._start_over(previous, subject)
        self._update()

    def choose(self, ids: Iterable[str], looks: Mapping[str, Look] | None = None) -> None:
        """Show these, from the bottom, under the user's own files."""
        wanted = list(ids)
        for name, look in self._choice.looks.items():
            if name in wanted:
                self._choice.looks[name] = _without(look, "visible", "opacity", "style")
        for name, look in (looks or {}).items():
            self._choice.looks[name] = {**self._choice.looks.get(name, {}), **look}
        self._drop_results()
        self._problems.clear()
        self._set_order(wanted)

    def add(self, name: str) -> None:
        """Put one of `sources` on top, or show it alone if the others lie in another space."""
        if self.sources[name].in_mni != self.in_mni:
            self.choose([name])
            return
        self._problems.pop(name, None)
        self._choice.looks[name] = _without(self._choice.looks.get(name, {}), "visible")
        self._set_order([*(each for each in self._chosen() if each != name), name])

    def show(self, layer: Layer) -> None:
        """Put a layer of the open subject's on top, in place of any with its id."""
        if layer.image.in_mni != self.in_mni:
            self._choice.ids.pop(self._defaults, None)  # it would fall on the wrong anatomy
        self._given[layer.id] = layer
        self._choice.looks.pop(layer.id, None)
        self._choice.added = [*(each for each in self._choice.added if each != layer.id), layer.id]
        self._update()

    def add_files(self, paths: Iterable[Path]) -> None:
        """Lay files over what is on show, by their affines, in every workspace."""
        if self._subject is None:
            return
        named = [(f"file_{next(self._file_numbers)}", path) for path in paths]
        for choice in self._choices.values():
            choice.added += [name for name, _ in named]
        for name, path in named:
            task = partial(_read_file, name, path, self._subject, self.in_mni)
            self._file_jobs[name] = self._jobs.start(f"Reading {path.name}", task, self._add_file)

    def remove(self, name: str) -> None:
        if name == DIFFERENCE:
            self.comparison.set("blend")
        elif self._given.pop(name, None):
            self._update()
        elif name in self.sources:
            self._set_order([each for each in self._chosen() if each != name])

    def move(self, name: str, steps: int) -> None:
        """Move a layer up the stack, or down if `steps` is negative."""
        if name in (ids := self.ids):
            place = max(0, ids.index(name) + steps)
            ids.remove(name)
            ids.insert(place, name)
            self._set_order(ids)

    def restyle(self, name: str, **look: Any) -> None:
        self._choice.looks[name] = {**self._choice.looks.get(name, {}), **look}
        self._update()

    def reset_levels(self) -> None:
        looks = self._choice.looks
        self._choice.looks = {name: _without(look, "levels") for name, look in looks.items()}
        self._update()

    def reset(self) -> None:
        """Go back to what the workspace opens with, under the user's own files."""
        self._choice.ids.clear()
        self._choice.looks.clear()
        self._drop_results()
        self.mosaic.set(False)
        self.comparison.set("blend")
        self._update()

    def forget_choices(self) -> None:
        """Let the next input open with every workspace's own layers and looks."""
        for choice in self._choices.values():
            choice.ids.clear()
            choice.looks.clear()
            choice.mosaic, choice.comparison = False, "blend"
        self.mosaic.set(False)
        self.comparison.set("blend")
        self._update()

    def move_seed(self, mm: Point) -> None:
        """Move the seed. One map is made at a time, so a drag builds no queue."""
        if mm != self.seed:
            self.seed = mm
            self._follow_seed()
            self.seed_moved.emit()

    @property
    def _defaults(self) -> tuple[str, ...]:
        return default_ids(self._subject, self._workspace.value) if self._subject else ()

    def _chosen(self) -> list[str]:
        ids: Sequence[str] = self._choice.ids.get(self._defaults, ())
        if not ids or not (ids[0] in self.sources or ids[0] in self._given):
            ids = self._defaults
            if SEED_MAP in ids and any(layer.path for layer in self._given.values()):
                ids = [SCAN] if SCAN in self.sources else ids[:1]  # two maps would be confused
        return list(dict.fromkeys((*ids, *self._choice.added)))

    def _set_order(self, ids: list[str]) -> None:
        self._choice.ids[self._defaults] = ids
        self._update()

    def _drop_results(self) -> None:
        self._given = {name: each for name, each in self._given.items() if not each.from_results}

    def _start_over(self, previous: Subject | None, subject: Subject | None) -> None:
        self._making.cancel_all()
        for choice in self._choices.values():
            for name, look in choice.looks.items():
                made = self._made.get(name)
                if made is not None and not made.unit:  # the next run has a scale of its own
                    choice.looks[name] = _without(look, "levels", "threshold")
        self._made, self._problems, self._seed_maps = {}, {}, None
        self._own_space, self._placed, self._wants_own_space = None, None, True
        in_mni = subject is not None and subject.space == "mni"
        if subject is None or not same_place(previous, subject):
            self._cursor_in_mni, self._other_place = in_mni, None
        self.seed = PCC_MM if in_mni else None

    def _enter_workspace(self) -> None:
        left = self._choice
        left.mosaic, left.comparison = self.mosaic.value, self.comparison.value
        self._choice = self._choices[self._workspace.value]
        self.mosaic.set(self._choice.mosaic)
        self.comparison.set(self._choice.comparison)
        self._update()

    def _add_file(self, layer: Layer) -> None:
        self._given[layer.id] = layer
        if self.in_mni and not layer.image.in_mni:
            self.choose([ACQUIRED])
        else:
            self._update()

    def _update(self) -> None:
        ids = self.ids
        layers = [layer for name in ids if (layer := self._layer(name))]
        if not layers or layers[0].id != ids[0]:  # the lowest is on its way, or failed
            stand_in = self._layer(SCAN) if SCAN in self.sources else None
            fits = stand_in and all(each.image.in_mni == stand_in.image.in_mni for each in layers)
            if stand_in and fits and SCAN not in ids:
                layers.insert(0, stand_in)
        layers = [each for each in layers if not (each.from_results and self._blind.value)]
        if self._nameless.value:
            layers = [_unnamed(each) if each.path else each for each in layers]
        shown = _drawn(layers)
        self.pair = compared(shown)
        if difference := self._difference():
            layers.append(difference)
            shown = [difference, *(each for each in shown if each not in (self.pair or ()))]
        self._styled = {
            each.id: self._styled[each.id] for each in layers if each.id in self._styled
        }
        self.entries, self.shown = layers, shown
        self._carry_crosshair()
        self._ask_for_own_space()
        self.changed.emit()

    def _ask_for_own_space(self) -> None:
        if self._wants_own_space and self._subject and self._workspace.value == "review":
            self._wants_own_space = False
            if read := own_space(self._subject):
                self._start(OWN_SPACE, lambda _: read(), self._take_own_space)

    def _take_own_space(self, space: OwnSpace) -> None:
        self._own_space = space
        self._update()

    def _layer(self, name: str) -> Layer | None:
        """Return the layer as the user styled it. It stays one object while nothing changes."""
        made = self._given.get(name) or self._made.get(name) or self._make(name)
        if made is None:
            return None
        look, kept = self._choice.looks.get(name), self._styled.get(name)
        if kept is None or kept[0] is not made or kept[1] is not look:
            kept = self._styled[name] = made, look, replace(made, **look) if look else made
        return kept[2]

    def _make(self, name: str) -> Layer | None:
        source, subject = self.sources[name], self._subject
        if not source.slow:
            self._made[name] = source.make()
        elif subject is not None and name not in self._making and name not in self._problems:
            if name == SEED_MAP:
                self._start(name, partial(seed_maps, subject), self._take_seed_maps)
            else:
                self._start(name, lambda _: _with_levels(source.make()), self._take)
        return self._made.get(name)

    def _start(
        self, name: str, task: Callable[[Progress], Any], take: Callable[[Any], None]
    ) -> None:
        def ended(state: State) -> None:
            if state is State.DONE and name == SEED_MAP:
                self._follow_seed()

        def failed(error: Exception) -> None:
            is_expected = isinstance(error, BoldscopeError)
            self._problems[name] = f"{title}: {error if is_expected else 'failed.'}"
            if not is_expected:
                self._jobs.failed.emit(error)
            self._update()

        title = self.sources[name].title if name in self.sources else "The T1 as scanned"
        job = self._jobs.start(title, task, take, on_failed=failed, on_end=ended, quiet=True)
        self._making[name] = job

    def _take(self, layer: Layer) -> None:
        self._made[layer.id] = layer
        self._update()

    def _take_seed_maps(self, maps: Callable[[Point], Layer]) -> None:
        self._seed_maps, self.seed = maps, self.seed or self._cursor.position.value

    def _follow_seed(self) -> None:
        maps, seed, made = self._seed_maps, self.seed, self._made.get(SEED_MAP)
        if maps and seed and SEED_MAP not in self._making and not (made and made.seed == seed):
            self._start(SEED_MAP, lambda _: maps(seed), self._take)

    def _difference(self) -> Layer | None:
        if self.comparison.value != "difference" or self.pair is None:
            return None
        first, second = (layer.image for layer in self.pair)
        if not second.can_subtract(first):
            return None
        made = self._made.get(DIFFERENCE)
        if made is None or made.image.scan is not second.scan or made.image.less is not first:
            title = f"{self.pair[1].title} − {self.pair[0].title}"
            image = replace(second, less=first)
            self._made[DIFFERENCE] = Layer(
                DIFFERENCE, title, image, "hot_cold", caption=self.pair[1].caption
            )
        return self._layer(DIFFERENCE)

    def _carry_crosshair(self) -> None:
        """Keep a crosshair for each space, since the same millimetres may miss the head."""
        if self.shown and self.in_mni != self._cursor_in_mni:
            middle = self.shown[0].image.frame().mean(axis=0)
            place = self._other_place or (PCC_MM if self.in_mni else middle)
            self._cursor_in_mni, self._other_place = self.in_mni, self._cursor.position.value
            self._cursor.move_to(place)


def _drawn(layers: list[Layer]) -> list[Layer]:
    """Keep the visible layers in the lowest one's space. A model's map replaces the seed map."""
    shown = [layer for layer in layers if layer.visible]
    shown = [layer for layer in shown if layer.image.in_mni == shown[0].image.in_mni]
    explains = any(layer.from_results for layer in shown)
    return [layer for layer in shown if not (explains and layer.id == SEED_MAP)]


def _unnamed(layer: Layer) -> Layer:
    """Hide a file's name, which may be the person's."""
    return replace(layer, title="Your image", caption="")


def _person(subject: Subject) -> tuple[object, ...]:
    return subject.name, subject.inputs.path, subject.inputs.series, subject.inputs.row


def _ingredients(subject: Subject | None) -> tuple[object, ...]:
    if subject is None:
        return ()
    errors = [finding for finding in subject.findings if finding.bears_on]
    return (
        subject.inputs,
        subject.scan,
        subject.series,
        subject.quality,
        subject.segmentation,
        errors,
    )


def _without(look: Look, *names: str) -> Look:
    return {name: value for name, value in look.items() if name not in names}


def _with_levels(layer: Layer) -> Layer:
    """Work out the contrast and frame now, so that the first paint need not."""
    _ = layer.shown_levels, layer.image.frame()
    return layer


def _read_file(name: str, path: Path, subject: Subject, in_mni: bool, progress: Progress) -> Layer:
    return _with_levels(read_layer(name, path, subject, "mni" if in_mni else "native"))
