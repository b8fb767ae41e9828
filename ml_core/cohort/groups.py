"""A study's group results: who is included, each group's mean matrix, and QC-FC."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats, Integers
from ml_core.cohort.checks import study_checks
from ml_core.cohort.inclusion import Decision, decide
from ml_core.cohort.journal import Journal
from ml_core.cohort.limits import LabLimits
from ml_core.cohort.outcome import Denoised, Outcome
from ml_core.cohort.outliers import NO_GROUP
from ml_core.cohort.qc_fc import STAGES, QcFc, qc_fc, unpacked_z
from ml_core.cohort.ratings import Grade
from ml_core.cohort.study import Study
from ml_core.findings import Finding
from ml_core.progress import SILENT, Progress
from ml_core.regions import PCC_MM, Atlas
from ml_core.signals.connectivity import from_edges

EVERYONE = "Everyone"


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    people: int
    matrix: Floats  # mean r, through Fisher's z; NaN where under half of them have both regions


@dataclass(frozen=True, eq=False)
class GroupResults:
    atlas: Atlas
    seed: int  # the region that holds the posterior cingulate, or lies nearest to it
    everyone: Group
    groups: tuple[Group, ...]  # only `everyone`, in a study without groups
    qc_fc: QcFc | None

    @property
    def pairs(self) -> tuple[Integers, ...]:
        """The two regions of each edge."""
        return np.triu_indices(self.atlas.count, 1)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What is known of a study's runs only by taking them together. Runs go by their index."""

    findings: Mapping[int, tuple[Finding, ...]]
    decisions: Mapping[int, Decision]  # of those that have been checked in full
    results: GroupResults | None
    awaited: int  # included runs that have not been denoised under the study's settings


def compare_runs(
    study: Study,
    outcomes: Sequence[Outcome],
    lab: LabLimits,
    grades: Sequence[Grade | None],
    journal: Journal | None,
    atlas: Atlas,
    denoising: str,
    progress: Progress = SILENT,
) -> Comparison:
    """Check the runs against each other, decide on each, and average those that are included.

    A person counts once, with their first included run. `denoising` is the key of the settings.
    """
    measured = {i: each for i, each in enumerate(outcomes) if each.measures.verdict or each.failure}
    findings = study_checks(study, {i: each.measures.traits for i, each in measured.items()})
    decisions = {}
    for index, outcome in progress.each(list(measured.items()), "Comparing the runs"):
        denoised = outcome.denoised if outcome.denoised.key == denoising else Denoised()
        if not (outcome.measures.is_final or outcome.failure or denoised.problem):
            continue  # a raw run that has only been opened
        decisions[index] = decide(
            outcome.measures,
            lab,
            grades[index],
            findings.get(index, ()),
            denoised=denoised.checks,
            problem=denoised.problem if outcome.measures.verdict else outcome.failure,
        )
    awaited = []

    def people() -> Iterator[tuple[str, float | None, bytes]]:
        seen = set()
        for index in (index for index, each in decisions.items() if each.included):
            progress.check()
            run, outcome = study.runs[index], outcomes[index]
            is_current = outcome.denoised.key == denoising
            if not (edges := journal and is_current and journal.edges(run.identity, outcome)):
                awaited.append(index)
            elif run.subject not in seen:
                seen.add(run.subject)
                yield run.group or NO_GROUP, outcome.measures.mean_fd, edges

    results = group_results(people(), atlas)
    return Comparison(findings, decisions, results, len(awaited))


def group_results(
    people: Iterable[tuple[str, float | None, bytes]], atlas: Atlas
) -> GroupResults | None:
    """Average each person's `packed_edges` by group, one at a time. Each comes with its mean FD."""
    sums: dict[str, Floats] = {}  # of z, of those who have the edge, and of all
    cleaned = list(STAGES).index("cleaned")

    def with_motion() -> Iterator[tuple[float, bytes]]:
        for group, motion, edges in people:
            z, known = (each.reshape(len(STAGES), -1)[cleaned] for each in unpacked_z(edges))
            sums[group] = sums.get(group, 0) + np.array([z, known, np.ones_like(z)])
            if motion is not None:
                yield motion, edges

    motion = qc_fc(with_motion(), atlas)
    if not sums:
        return None
    everyone = _mean(EVERYONE, np.sum(list(sums.values()), axis=0))
    groups = tuple(_mean(name, sums[name]) for name in sorted(sums))
    nearest = int(np.linalg.norm(atlas.centres - PCC_MM, axis=1).argmin())
    seed = nearest if (inside := atlas.region_at(PCC_MM)) is None else inside
    return GroupResults(
        atlas, seed, everyone, (everyone,) if set(sums) == {NO_GROUP} else groups, motion
    )


def _mean(name: str, sums: Floats) -> Group:
    z, known, people = sums
    r = np.tanh(z / np.where(2 * known >= people, known, np.nan))
    return Group(name, int(people[0]), from_edges(r, diagonal=1.0))
