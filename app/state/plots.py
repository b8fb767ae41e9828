"""Which plots are open. Quality has a choice of its own."""

from collections.abc import Iterable

from app.state.display import Display
from app.state.observable import Observable
from app.state.preferences import Preferences, WorkspaceName


class OpenPlots(Observable[tuple[str, ...]]):
    """The names of the plots that are open in the workspace on show."""

    def __init__(
        self, preferences: Preferences, workspace: Observable[WorkspaceName], display: Display
    ) -> None:
        super().__init__(())
        self._preferences, self._workspace, self._display = preferences, workspace, display
        for state in (workspace, preferences.plots, preferences.quality_plots):
            state.changed.connect(self._follow)
        self._follow()

    def toggle(self, name: str) -> None:
        self._chosen.set(tuple(sorted({*self.value} ^ {name})))

    def show_only(self, names: Iterable[str]) -> None:
        self._display.all_scalograms.set(False)
        self._chosen.set(tuple(sorted(names)))

    @property
    def _chosen(self) -> Observable[tuple[str, ...]]:
        in_quality = self._workspace.value == "quality"
        return self._preferences.quality_plots if in_quality else self._preferences.plots

    def _follow(self) -> None:
        self.set(self._chosen.value)
