"""Default mode signals through the PFT: cross-spectra, and the paper's DenseNet vote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import InputError
from ml_core.models.contract import CannotJudge, FittedState
from ml_core.models.linear.connections import ConnectionModel, Connections
from ml_core.models.linear.ridge import as_two_classes
from ml_core.models.pft import weights
from ml_core.models.pft.cross_spectra import BAND_COUNT, FREQUENCIES, coherencies, seed_profiles
from ml_core.models.pft.leak import Pictures, leak_figures
from ml_core.models.pft.scalograms import SECONDS, TRANSFORMS, Scalograms
from ml_core.models.pft.vote import Voters, balanced_sample
from ml_core.models.result import Evidence
from ml_core.models.screening import usable_series
from ml_core.progress import SILENT, Progress
from ml_core.regions import AAL
from ml_core.signals.connectivity import (
    UPPER_REGIONS,
    regress_global_signal,
    standardised,
    weighted_signals,
)
from ml_core.subject import Subject

PAPER_PEOPLE = 82
_DECIDERS = ("cross_spectra", "vote")


@dataclass(frozen=True, eq=False)
class RunCoherencies(Connections):
    coherencies: Mapping[bool, Floats]  # by whether the volumes were evened: band, seed, node
    scalograms: Scalograms


@dataclass(eq=False)
class Pft(ConnectionModel[RunCoherencies]):
    name = "pft"
    reading = ("whole_brain", "evened", "band_weight", "like_profiles")
    searched = (*reading, *ConnectionModel.searched)
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "shipped": {},
        "paper": {"decided_by": "vote", "keep_mean_signal": True},
    }

    regions: tuple[int, ...] = tuple(index + 1 for index in AAL.default_mode)  # AAL numbers
    decided_by: str = "cross_spectra"
    whole_brain: tuple[bool, ...] = (False, True)  # as the regions' partners; else each other
    band_weight: tuple[float, ...] = (0.0, 0.35, 1.0)  # of each third, against the whole band
    like_profiles: tuple[bool, ...] = (False, True)  # each region's, scaled to the same size
    transform: str = "pft"  # of the vote's scalograms
    keep_mean_signal: bool = False  # in the vote's scalograms
    neighbours: int = 1
    voters: int = PAPER_PEOPLE  # the most people whose scalograms are kept for the vote

    def __post_init__(self) -> None:
        super().__post_init__()
        known = [number for number in range(1, AAL.count + 1) if number in self.regions]
        for setting, is_valid, wanted in (
            ("regions", 0 < len(known) == len(self.regions), "different AAL numbers, 1 to 116"),
            ("decided_by", self.decided_by in _DECIDERS, " or ".join(_DECIDERS)),
            ("transform", self.transform in TRANSFORMS, " or ".join(TRANSFORMS)),
            ("neighbours", self.neighbours in (1, 3, 5), "1, 3 or 5"),
            ("voters", self.voters >= 6, "6 or more"),
        ):
            if not is_valid:
                raise InputError(f"The setting {setting} takes {wanted}.")
        self._seeds = [number - 1 for number in known]

    def method(self) -> str:
        vote = (
            f"{self.transform.upper()} scalograms of {len(self.regions)} default mode regions pass "
            f"through DenseNet-201, and each takes the class of its {self.neighbours} nearest "
            f"among those of up to {self.voters} training people"
        )
        if self.decided_by == "vote":
            return f"As published, but judged on unseen people: {vote}. The regions then vote."
        partners = "the rest of the brain" if self.chosen_["whole_brain"] else "the others"
        bands = ", in three bands" if self.chosen_["band_weight"] else ""
        return (
            "Cross-spectra of the complex PFT are taken between each default mode region and "
            f"{partners}{bands}. {self.describe_classifier()} In the paper, {vote}; that vote is "
            "run and shown, but does not count."
        )

    @property
    def candidates(self) -> dict[str, tuple[Any, ...]]:
        """Where the vote decides, there is nothing to choose."""
        count = 1 if self.decided_by == "vote" else None
        return {name: values[:count] for name, values in super().candidates.items()}

    @cached_property
    def nodes(self) -> Sequence[int]:
        return sorted({*UPPER_REGIONS, *self._seeds})

    @cached_property
    def _seed_nodes(self) -> list[int]:
        return [self.nodes.index(region) for region in self._seeds]

    def features(self, subject: Subject, progress: Progress) -> RunCoherencies:
        usable_series(subject)
        series = usable_series(subject, self._seeds)
        tr = series.tr or 0.0
        if (seconds := len(series.values) * tr) < SECONDS:
            raise CannotJudge(f"The run lasts {seconds:.0f} s; this model needs {SECONDS:.0f} s.")
        if 2 * tr * FREQUENCIES[-1] >= 1:
            raise CannotJudge(f"A TR of {tr:g} s is too slow to show {FREQUENCIES[-1]:g} Hz.")
        weights.trunk(progress)  # so that missing weights stop a training before it starts

        seeds = self._seed_nodes
        found = {
            evened: coherencies(weighted_signals(series, self.nodes, evened=evened), tr, seeds)
            for evened in (False, True)
        }
        matrix = np.full((len(self.nodes), len(self.nodes)), np.nan, np.float32)
        matrix[seeds], matrix[:, seeds] = found[True][0], found[True][0].T
        if self.keep_mean_signal:
            scalograms = Scalograms(standardised(series.values[:, self._seeds]), tr)
        else:
            scalograms = Scalograms(regress_global_signal(series, self.nodes)[:, seeds], tr)
        return RunCoherencies(matrix, subject.age, found, scalograms)

    def vector(self, run: RunCoherencies) -> Floats:
        chosen = self.chosen_
        bands = [1.0, *[chosen["band_weight"]] * BAND_COUNT] if chosen["band_weight"] else [1.0]
        profiles = seed_profiles(
            run.coherencies[chosen["evened"]][: len(bands)],
            self._seed_nodes,
            whole_brain=chosen["whole_brain"],
            alike=chosen["like_profiles"],
        )
        return np.ravel(profiles * np.array(bands, np.float32)[:, None, None])

    def by_connection(self, contributions: Floats) -> Floats:
        matrix = np.zeros((len(self.nodes), len(self.nodes)))
        by_band = contributions.reshape(-1, len(self._seeds), len(self.nodes))
        matrix[self._seed_nodes] = by_band.sum(axis=0)
        return matrix + matrix.T

    def fit(
        self, features: Sequence[RunCoherencies], people: LabelledCohort, progress: Progress
    ) -> None:
        super().fit(features, people, progress.part(0, 0.5))
        # DenseNet is slow, and a fold whose cross-spectra decide never needs it.
        self._training = features, people
        self.voters_: Voters | None = None
        if self.decided_by == "vote":
            self._voters(progress.part(0.5, 1))

    def scores(self, features: Sequence[RunCoherencies]) -> Floats:
        if self.decided_by != "vote":
            return super().scores(features)
        counts = np.array([np.bincount(self._votes(run, SILENT), minlength=2) for run in features])
        return as_two_classes(np.log((counts[:, 1] + 1) / (counts[:, 0] + 1)))

    def learned(self) -> FittedState:
        common, voters = super().learned(), self._voters(SILENT)
        arrays = {"voters.features": voters.features, "voters.labels": voters.labels}
        return FittedState({**common.arrays, **arrays}, common.facts)

    def restore(self, learned: FittedState) -> None:
        super().restore(learned)
        self.voters_ = Voters(learned.arrays["voters.features"], learned.arrays["voters.labels"])

    def evidence(self, subject: Subject, features: RunCoherencies, progress: Progress) -> Evidence:
        votes = self._votes(features, progress)
        regions = np.array(self._seeds)[features.scalograms.covered].tolist()
        note = f"In the paper's DenseNet vote, {votes.sum()} of {len(votes)} regions say autism."
        evidence = Evidence()
        if self.decided_by != "vote":
            evidence = super().evidence(subject, features, progress)
            note += " It does not count towards this answer: see its record on the model card."
        return replace(
            evidence,
            region_votes={r: self.class_order[v] for r, v in zip(regions, votes, strict=True)},
            notes=(note, *evidence.notes),
        )

    def held_out_values(self, features: Sequence[RunCoherencies]) -> dict[str, Floats]:
        return {} if self.decided_by == "vote" else super().held_out_values(features)

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        return {} if self.decided_by == "vote" else super().further_figures(people, values)

    def cohort_figures(
        self, features: Sequence[RunCoherencies], people: LabelledCohort, progress: Progress
    ) -> dict[str, float]:
        rows = balanced_sample(people, min(self.voters, PAPER_PEOPLE), self.seed)
        voters = self._voters_among(features, people, rows, progress)
        counts = [features[row].scalograms.covered.sum() for row in rows]
        pictures = Pictures.of(counts, people.labels[rows])
        return leak_figures(voters, pictures, self.neighbours, self.seed)

    def _voters(self, progress: Progress) -> Voters:
        if self.voters_ is None:
            runs, people = self._training
            rows = balanced_sample(people, self.voters, self.seed)
            self.voters_ = self._voters_among(runs, people, rows, progress)
        return self.voters_

    def _voters_among(
        self,
        runs: Sequence[RunCoherencies],
        people: LabelledCohort,
        rows: Integers,
        progress: Progress,
    ) -> Voters:
        features = [
            runs[row].scalograms.features(self.transform, SILENT)
            for row in progress.each(rows.tolist(), "Passing scalograms through DenseNet")
        ]
        return Voters.of(features, people.labels[rows])

    def _votes(self, run: RunCoherencies, progress: Progress) -> Integers:
        features = run.scalograms.features(self.transform, progress)
        return self._voters(SILENT).votes(features, self.neighbours)
