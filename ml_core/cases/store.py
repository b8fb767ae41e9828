"""Keeps each case in a private file of its own, which is replaced whole or not at all."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from ml_core import cache
from ml_core.cases.case import CASE, REPORT, Case
from ml_core.files import data_folder, make_private_folder
from ml_core.findings import InputError, MachineError
from ml_core.locks import sole_writer
from ml_core.pacs.inbox import remove_expired, remove_study

Version = tuple[int, int]  # of a case's file


class CaseStore:
    """Several windows may share it: each change is made to the file's present content."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or data_folder() / "cases"

    def read(self, key: str, *, with_report: bool = True) -> Case | None:
        """Raises `InputError` for a damaged case or a later release's, which is left as it is."""
        with self._faults("read"):
            try:
                case = CASE.read(self._file(key))
            except FileNotFoundError:
                return None
            if not (with_report and case.report_file):
                return case
            try:
                report = REPORT.read(self.folder / "reports" / case.report_file)
            except FileNotFoundError:
                if self.read(key, with_report=False) == case:
                    raise
                return self.read(key)  # another window has just replaced it
            return replace(case, decisions=replace(case.decisions, report=report))

    def versions(self) -> dict[str, Version]:
        """Return a value for each case that changes whenever the case does."""
        found = {}
        with self._faults("read"), suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                if entry.name.endswith(".json") and not entry.name.startswith("."):
                    with suppress(FileNotFoundError):
                        version = entry.stat().st_mtime_ns, entry.inode()
                        found[entry.name.removesuffix(".json")] = version
        return found

    def read_changed(
        self, known: Mapping[str, Version]
    ) -> tuple[dict[str, Version], list[Case], list[str]]:
        """Return every case's version, the cases that differ from `known`, and any problems."""
        versions, problems = self.versions(), []
        cases: list[Case] = []
        for key in (key for key, version in versions.items() if known.get(key) != version):
            try:
                cases += filter(None, [self.read(key, with_report=False)])
            except InputError as problem:
                problems.append(str(problem))
        return versions, cases, problems

    def create(self, case: Case) -> None:
        """Store a case, unless it is there already."""
        with self._writing(case.key) as file:
            if not file.exists():
                CASE.write(file, replace(case, report_file="").without_report(), private=True)

    def update(self, key: str, change: Callable[[Case], Case]) -> Case | None:
        """Change a case, unless it has been forgotten."""
        with self._writing(key) as file:
            stored = self.read(key)
            if stored is None or (changed := change(stored)) == stored:
                return stored
            report = changed.decisions.report
            is_new = report != stored.decisions.report
            if is_new:  # the case names it only once it is whole
                name = f"{key}-{uuid4().hex[:8]}.json"
                REPORT.write(self.folder / "reports" / name, report, private=True)
                changed = replace(changed, report_file=name, report_status=report.status)
            CASE.write(file, changed.without_report(), private=True)
            if is_new:
                self._remove_reports(key, but=changed.report_file)
            return changed

    def forget(self, key: str, in_use: Collection[Path] = ()) -> None:
        """Remove a case and all that was cached from it. The user's own files stay.

        A study that was fetched from a PACS goes too, unless one of the paths `in_use` lies in it.
        """
        with self._writing(key) as file:
            if (case := self.read(key, with_report=False)) is None:
                return
            cache.forget(case.sha256)
            remove_study(case.inputs.path, in_use)
            file.unlink()
            self._remove_reports(key)

    def expire_inbox(self, days: float) -> None:
        """Remove old fetched studies. A signed report cannot be sent without its study."""
        _, cases, _ = self.read_changed({})
        unsent = (case for case in cases if case.report_status == "Signed")
        remove_expired(days, [path for case in unsent for path in case.decisions.paths])

    def _remove_reports(self, key: str, but: str = "") -> None:
        for file in (self.folder / "reports").glob(f"*{key}-*"):
            if file.name != but:
                file.unlink()

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    @contextmanager
    def _writing(self, key: str) -> Iterator[Path]:
        with self._faults("written"):
            make_private_folder(self.folder)
            with sole_writer(self._file(key)):
                yield self._file(key)

    @contextmanager
    def _faults(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise MachineError(
                f"The cases in {self.folder} could not be {verb}: {cause}."
            ) from error
