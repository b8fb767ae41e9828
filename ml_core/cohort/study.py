"""A study: the runs of a cohort, in the order that it lists them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ml_core.cohort.storage import StudyFolder
from ml_core.decisions import Decisions
from ml_core.findings import Finding
from ml_core.values import Inputs


@dataclass(frozen=True, slots=True)
class StudyRun:
    subject: str
    name: str  # unique in its study; the subject's id where they have one run
    identity: str  # the same after the study is moved or its table is sorted
    inputs: Inputs
    site: str = ""
    group: str = ""  # by the study's own name for it
    decisions: Decisions | None = None  # that are stored with the study; `inputs` follows them
    undecided: Inputs | None = None

    @property
    def listed(self) -> Inputs:
        """The inputs as the study itself gives them."""
        return self.undecided or self.inputs

    def priors(self, usual: Mapping[str, float]) -> Mapping[str, float]:
        """Return the usual priors, under any that were typed for this run."""
        return {**usual, **self.decisions.priors} if self.decisions else usual


@dataclass(frozen=True, eq=False)
class Study:
    path: Path  # the folder or table that was opened
    runs: tuple[StudyRun, ...]
    findings: tuple[Finding, ...] = ()


def read_study(path: Path) -> Study:
    from ml_core.cohort.decisions import applied, read_decided
    from ml_core.cohort.settings import read_settings
    from ml_core.io.cohort.table import inputs_of, read_cohort

    path = path.absolute()
    table = read_cohort(path)
    labels = table.reindex(columns=["site", "group", "diagnosis"]).astype(object).fillna("")
    slice_order = read_settings(path).preprocessing.slice_order
    folder = StudyFolder(path)
    runs, seen, decided = [], Counter[str](), read_decided(folder)
    for cells, (site, group, diagnosis) in zip(
        table.itertuples(False), labels.to_numpy(), strict=True
    ):
        row = dict(zip(table.columns, cells, strict=True))
        inputs = replace(inputs_of(row), slice_order=slice_order)
        identity = _identity(row["subject"], inputs, folder.path)
        seen[identity] += 1
        if seen[identity] > 1:  # the same file again, perhaps with another TR or companion
            identity += f"\t{seen[identity]}"
        run = StudyRun(row["subject"], row["run"], identity, inputs, site, str(group or diagnosis))
        if identity in decided and (decisions := applied(decided[identity], inputs, folder)):
            run = replace(
                run, inputs=decisions.inputs or inputs, decisions=decisions, undecided=inputs
            )
        runs.append(run)
    return Study(path, tuple(runs), table.attrs["findings"])


def _identity(subject: str, inputs: Inputs, folder: Path) -> str:
    file = inputs.path.relative_to(folder) if inputs.path.is_relative_to(folder) else inputs.path
    return "\t".join(filter(None, (subject, file.as_posix(), inputs.row, inputs.series)))
