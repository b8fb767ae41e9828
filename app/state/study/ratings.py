"""The open study's ratings. They show at once, and reach the disk in the background."""

from collections.abc import Collection, Mapping
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.jobs import Jobs, Latest
from app.state.study import tasks
from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.cohort.study import Study


class StudyRatings(QObject):
    changed = Signal()

    def __init__(self, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs, self._latest = jobs, Latest(jobs)
        self.reset(None)

    def reset(self, opened: tuple[Study, Ratings] | None) -> None:
        self._latest.cancel_all()
        self.stored = opened[1] if opened else None
        self._identities = [run.identity for run in opened[0].runs] if opened else []
        self.digests: dict[int, str] = {}  # of the files that were shown, or that are rated
        self._graded = set(filter(self.grade, range(len(self._identities))))
        if opened:
            work = partial(tasks.rated_digests, *opened)
            job = self._jobs.start("Checking ratings", work, self._take_digests, quiet=True)
            self._latest["digests"] = job

    @property
    def count(self) -> int:
        return len(self._graded)

    @property
    def notice(self) -> str:
        """Why ratings could not be read, and where they go if not to the study's file."""
        return f"{self.stored.problem} {self.stored.fallback}".strip() if self.stored else ""

    def of(self, index: int) -> Rating:
        if self.stored is None:
            return Rating()
        return self.stored.of(self._identities[index], self.digests.get(index, ""))

    def grade(self, index: int) -> Grade | None:
        """Return the run's grade, unless that was given to another file."""
        rating = self.of(index)
        return None if rating.of_another_file else rating.grade

    def set_grade(self, index: int, grade: Grade | None) -> None:
        if self.stored is not None:
            self.stored.set_grade(self._identities[index], grade, self.digests.get(index, ""))
            self._save(self.stored, index)

    def set_note(self, index: int, note: str) -> None:
        if self.stored is not None:
            self.stored.set_note(self._identities[index], note, self.digests.get(index, ""))
            self._save(self.stored, index)

    def recount(self, indices: Collection[int] | None = None) -> None:
        """Announce a change to these runs' ratings, or to any."""
        indices = range(len(self._identities)) if indices is None else indices
        self._graded.difference_update(indices)
        self._graded.update(filter(self.grade, indices))
        self.changed.emit()

    def _save(self, stored: Ratings, index: int) -> None:
        """Start a job that is never cancelled, so that closing the window waits for it."""
        self.recount([index])
        self._jobs.start(
            "Saving the rating",
            partial(tasks.save_ratings, stored),
            lambda has_news: self.recount(None if has_news else ()),
            on_failed=self._report,
            quiet=True,
        )

    def _report(self, error: Exception) -> None:
        self.recount()
        self._jobs.failed.emit(error)

    def _take_digests(self, digests: Mapping[int, str]) -> None:
        self.digests = {**digests, **self.digests}
        self.recount()
