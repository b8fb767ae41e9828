"""A batch's output folder: one batch at a time, and nobody else's file is ever replaced."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd

from ml_core.cohort.journal import JOURNAL_NAME, Journal, open_journal
from ml_core.files import file_digest, refuse_existing, remove_unfinished, written_atomically
from ml_core.findings import Finding, InputError, warning
from ml_core.io.tables.frames import write_table
from ml_core.locks import sole_writer

RESULTS = "results.csv"
QUALITY = "quality.csv"
QC_FC = "qc_fc.csv"
SUMMARY = "run.json"
FILES = (RESULTS, QUALITY, QC_FC, SUMMARY)


class OutputFolder:
    def __init__(self, path: Path, journal: Journal) -> None:
        self.path = path
        self.journal = journal
        self.findings: list[Finding] = []

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        with self._replacing(name) as scratch:
            write_table(table, scratch)

    def write_json(self, name: str, content: Mapping[str, object]) -> None:
        self.write_text(name, json.dumps(content, indent=1) + "\n")

    def write_text(self, name: str, text: str) -> None:
        with self._replacing(name) as scratch:
            scratch.write_text(text, "utf-8")

    def withdraw(self, name: str) -> None:
        """Remove what an earlier batch wrote and this one does not, or it would seem current."""
        file = self.path / name
        with suppress(OSError):
            if self.journal.wrote(file_digest(file)):
                file.unlink()

    @contextmanager
    def _replacing(self, name: str) -> Iterator[Path]:
        file = self.path / name
        with written_atomically(file, overwrite=True) as scratch:
            yield scratch
            self.journal.record_written(file_digest(scratch))
            if file.exists() and not self.journal.wrote(digest := file_digest(file)):
                kept = file.rename(file.with_stem(f"{file.stem}-edited-{digest[:8]}"))
                message = (
                    f"{name} had been changed since it was written, and is kept as {kept.name}."
                )
                self.findings.append(warning("output_edited", message))


@contextmanager
def claim_output_folder(path: Path, files: Sequence[str] = FILES) -> Iterator[OutputFolder]:
    with ExitStack() as stack:
        try:
            if not (path / JOURNAL_NAME).exists():
                for name in files:
                    refuse_existing(path / name)
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(sole_writer(path / JOURNAL_NAME))
        except TimeoutError as error:
            raise InputError(f"Another batch is writing to {path}.") from error
        except OSError as error:
            raise InputError(f"{path} could not be written: {error.strerror}.") from error
        for name in files:
            remove_unfinished(path / name)
        yield OutputFolder(path, stack.enter_context(open_journal(path, writing=True)))
