"""The menu items and keys for reviewing a study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from app.commands import Command
from app.dialogs.export import ask_where, may_write
from app.panels.subjects.export import ExportDialog
from app.panels.subjects.limits import LimitsDialog
from app.panels.subjects.overview import StudyOverview
from app.panels.subjects.rating import GRADE_KEYS, RatingBox
from app.panels.subjects.settings import SettingsDialog
from app.state.study import tasks
from app.state.study.state import StudyState

TABLES = "Cohort tables (*.csv *.tsv *.txt *.xlsx *.xls *.ods);;All files (*)"


class StudyCommands:
    def __init__(self, state: StudyState, box: RatingBox, parent: QWidget) -> None:
        self._state, self._session = state, state.session
        self._box = box
        self._parent = parent

    def table(self, focus: Callable[[QWidget], None], filter_field: QWidget) -> list[Command]:
        state, box, blind = self._state, self._box, self._session.preferences.blind
        study = partial(Command, "Study", enabled=lambda: state.study is not None)
        moving, rating = partial(study, group="move"), partial(study, group="rate")
        results = partial(study, group="results")
        export = partial(study, group="export")
        table = partial(export, submenu="Save a list o&f")
        grades = [
            rating(
                f"Rate &{grade}" if grade else "&Clear the rating",
                partial(state.rate, grade),
                (key,),
                enabled=lambda: state.cursor.shows_current,
            )
            for grade, key in (*GRADE_KEYS.items(), (None, "U"))
        ]
        return [
            Command("Study", "&Open a study folder…", self.choose_folder),
            Command("Study", "Open a cohort &table…", self.choose_table),
            study("Clo&se the study", state.close),
            moving("&Next run", partial(state.cursor.step, 1), ("N",)),
            moving("Pre&vious run", partial(state.cursor.step, -1), ("P",)),
            moving("F&ilter the list", partial(focus, filter_field), ("Ctrl+F",)),
            *grades,
            rating("T&ype a note", partial(focus, box.note), ("T",)),
            Command(
                "Study",
                "&Blind rating",
                blind.toggle,
                ("Ctrl+B",),
                checked=lambda: blind.value,
                group="rate",
            ),
            results("Chec&k the study", self.check_all, enabled=self._can_start),
            results(
                "Run the models on &all",
                state.run_on_all,
                ("Ctrl+Shift+R",),
                enabled=self._can_start,
            ),
            results("&Groups and protocols…", self.show_overview),
            results("Sho&w a batch’s results…", self._choose_batch),
            results("S&ettings…", self.edit_settings),
            results("&Limits…", self.edit_limits),
            export("E&xport the study…", self.export, enabled=self._can_start),
            table("&Ratings…", self._export_ratings),
            table("&Quality…", self._export_quality),
            table("&Models’ results…", self._export_results, enabled=self._can_export_results),
        ]

    def check_all(self) -> None:
        self._state.run_on_all(quality_only=True)

    def export(self) -> None:
        self._box.save_note()
        if (stored := self._state.ratings.stored) is not None:
            ExportDialog(self._state, stored.folder, self._parent).open()

    def show_overview(self) -> None:
        shown = (each for each in self._parent.findChildren(StudyOverview) if each.isVisible())
        overview = next(shown, None) or StudyOverview(self._state, self._parent)
        overview.show()
        overview.activateWindow()

    def edit_settings(self) -> None:
        SettingsDialog(self._state, self._parent).open()

    def _can_start(self) -> bool:
        return self._state.study is not None and not self._state.batch_running

    def edit_limits(self) -> None:
        LimitsDialog(self._state, self._parent).open()

    def choose_folder(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self._parent, "Open a study folder"):
            self._state.open(Path(chosen))

    def choose_table(self) -> None:
        chosen, _ = QFileDialog.getOpenFileName(self._parent, "Open a cohort table", "", TABLES)
        if chosen:
            self._state.open(Path(chosen))

    def _choose_batch(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self._parent, "The batch’s output folder"):
            self._state.recall(Path(chosen))

    def _ask_where(self, title: str, name: str) -> Path | None:
        path, study = ask_where(self._parent, title, name), self._state.study
        if path is None or study is None:
            return None
        files = {study.path}.union(*(run.inputs.files for run in study.runs))
        return path if may_write(self._session, path, files) else None

    def _export_ratings(self) -> None:
        self._box.save_note()
        study, ratings = self._state.study, self._state.ratings.stored
        if study and ratings and (path := self._ask_where("Export ratings", "ratings.tsv")):
            work = partial(tasks.export_ratings, study, ratings, path)
            self._session.save("Exporting ratings", path, work)

    def _can_export_results(self) -> bool:
        is_blind = self._session.preferences.blind.value
        return not is_blind and any(outcome.answers for outcome in self._state.outcomes)

    def _export_results(self) -> None:
        if path := self._ask_where("Export results", "results.csv"):
            outcomes = list(zip(self._state.runs, self._state.outcomes, strict=True))
            work = partial(tasks.export_results, outcomes, self._session.model_names, path)
            self._session.save("Exporting results", path, work)

    def _export_quality(self) -> None:
        if path := self._ask_where("Export quality", "quality.csv"):
            outcomes = list(zip(self._state.runs, self._state.outcomes, strict=True))
            work = partial(tasks.export_quality, outcomes, self._state.limits, path)
            self._session.save("Exporting quality", path, work)
