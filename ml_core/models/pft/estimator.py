"""The PFT paper's chain: default mode scalograms, DenseNet-201, then an SVM or neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ml_core.arrays import Floats, Integers, Mask
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.evaluation.metrics import auc_of
from ml_core.findings import Finding, InputError
from ml_core.models.contract import CannotJudge, Estimator, FittedState
from ml_core.models.default_mode import DEFAULT_MODE, SECONDS, Seeds
from ml_core.models.evidence import Note, Part, RegionVotes, RegionWeights
from ml_core.models.limits import two_group_limits
from ml_core.models.linear.controls import Controls
from ml_core.models.linear.ridge import as_two_classes
from ml_core.models.pft.leak import Pictures, leak_figures
from ml_core.models.pft.scalograms import TRANSFORMS, Scalograms, projected
from ml_core.models.pft.svm import Svm, SvmSolver
from ml_core.models.pft.vote import Voters, balanced_sample
from ml_core.models.screening import refuse_rescaled
from ml_core.models.search import coordinate_search
from ml_core.progress import Progress
from ml_core.regions import AAL
from ml_core.signals.connectivity import correlations, regress_global_signal, to_edges
from ml_core.subject import Subject

PAPER_PEOPLE = 82
PAPER: dict[str, Any] = {
    "pixels": 224,
    "highest_hz": 0.125,
    "one_scale": False,
    "keep_mean_signal": True,
    "classifier": "knn",
}
_CLASSIFIERS = ("svm", "knn")
_BAND_HZ = 0.09  # what the TR must be able to show


@dataclass(frozen=True, eq=False)
class RunPictures:
    signals: Floats  # time by picture
    tr: float
    covered: Mask  # which of the regions have a signal, and so a picture
    features: Floats  # DenseNet's, a row a picture: pooled for the SVM, projected for neighbours
    edges: Floats  # the run's correlations, by which it is screened


@dataclass(eq=False)
class Pft(Estimator[RunPictures]):
    name = "pft"
    searched = ("cost",)
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"shipped": {}, "paper": PAPER}

    regions: tuple[int, ...] = DEFAULT_MODE  # AAL numbers
    transform: str = "pft"
    pixels: int = 64  # 180 s of this band hold under 20 independent frequencies
    highest_hz: float = 0.1
    one_scale: bool = True
    keep_mean_signal: bool = False
    classifier: str = "svm"
    cost: tuple[float, ...] = (0.3, 0.1, 1.0)  # the SVM's C
    neighbours: int = 1
    voters: int = PAPER_PEOPLE  # the most people whose pictures are kept as neighbours

    def __post_init__(self) -> None:
        for setting, is_valid, wanted in (
            ("transform", self.transform in TRANSFORMS, " or ".join(TRANSFORMS)),
            ("pixels", 48 <= self.pixels <= 448, "48 to 448"),
            ("highest_hz", 0.02 <= self.highest_hz <= 0.125, "0.02 to 0.125"),
            ("classifier", self.classifier in _CLASSIFIERS, " or ".join(_CLASSIFIERS)),
            ("cost", min(self.cost) > 0, "numbers above 0"),
            ("neighbours", self.neighbours in (1, 3, 5), "1, 3 or 5"),
            ("voters", self.voters >= 6, "6 or more"),
        ):
            if not is_valid:
                raise InputError(f"The setting {setting} takes {wanted}.")
        self._seeds = Seeds(self.regions)
        self.scalograms = Scalograms(self.transform, self.pixels, self.highest_hz, self.one_scale)

    def method(self) -> str:
        scale = "on one scale" if self.one_scale else "each on its own scale"
        decision = (
            "Each picture's maps are averaged, and a linear SVM weighs all of a person's together."
            if self.classifier == "svm"
            else f"Each picture takes the class of its {self.neighbours} nearest among those of up "
            f"to {self.voters} training people, and the regions vote."
        )
        return (
            f"{self.transform.upper()} scalograms of {len(self.regions)} default mode regions, "
            f"{self.pixels} pixels square and {scale}, pass through DenseNet-201. {decision} "
            "The paper classifies single pictures, and tests on people whom it also trained on."
        )

    @property
    def limits(self) -> str:
        return f"It reads the first {SECONDS:.0f} s of a run. {two_group_limits(self.condition)}"

    @property
    def candidates(self) -> dict[str, tuple[Any, ...]]:
        return super().candidates if self.classifier == "svm" else {}

    def signals(self, subject: Subject) -> tuple[Floats, float]:
        """Time by region, NaN for one with no signal; and the TR."""
        series, tr = self._seeds.usable_series(subject, _BAND_HZ)
        signals = series.values[:, self._seeds.regions]
        if self.keep_mean_signal:
            return signals, tr
        # That regression gives every column the same size; this gives each its own back.
        shapes = regress_global_signal(series, self._seeds.nodes)[:, self._seeds.among_nodes]
        return shapes * (shapes * signals).mean(axis=0), tr

    def features(self, subject: Subject, progress: Progress) -> RunPictures:
        signals, tr = self.signals(subject)
        if self.one_scale:
            refuse_rescaled(subject)
        if not (covered := np.isfinite(signals[0])).any():
            raise CannotJudge("The default mode regions hold nothing but the global signal.")
        maps = self.scalograms.maps(signals[:, covered], tr, progress)
        features = maps.mean(axis=(1, 2)) if self.classifier == "svm" else projected(maps)
        assert subject.series is not None
        edges = to_edges(correlations(subject.series, self._seeds.nodes, normalise_volumes=True))
        return RunPictures(signals[:, covered], tr, covered, features, edges.astype(np.float32))

    def fit(
        self, features: Sequence[RunPictures], people: LabelledCohort, progress: Progress
    ) -> None:
        self.controls_ = Controls.of(np.array([run.edges for run in features]), people)
        if self.classifier == "knn":
            rows = balanced_sample(people, self.voters, self.seed)
            self.voters_ = Voters.of([features[row].features for row in rows], people.labels[rows])
            return
        solver = SvmSolver(_by_region(features), people, self.seed)
        self.chosen_ = coordinate_search(
            self.candidates, lambda trial: auc_of(people, solver.held_out(**trial)), progress
        )
        self.svm_ = solver.solve(**self.chosen_)

    def scores(self, features: Sequence[RunPictures]) -> Floats:
        if self.classifier == "svm":
            return as_two_classes(self.svm_.scores(_by_region(features)))
        counts = np.array([np.bincount(self._votes(run), minlength=2) for run in features])
        return as_two_classes(np.log((counts[:, 1] + 1) / (counts[:, 0] + 1)))

    def learned(self) -> FittedState:
        own = self.svm_.arrays() if self.classifier == "svm" else self.voters_.arrays()
        return FittedState(own | self.controls_.arrays(), {})

    def restore(self, learned: FittedState) -> None:
        self.controls_ = Controls.from_arrays(learned.arrays)
        if self.classifier == "svm":
            self.svm_ = Svm.from_arrays(learned.arrays)
        else:
            self.voters_ = Voters.from_arrays(learned.arrays)

    def screen(self, subject: Subject, features: RunPictures) -> tuple[Finding, ...]:
        self.controls_.screen(features.edges)
        return ()

    def evidence(self, subject: Subject, features: RunPictures, progress: Progress) -> list[Part]:
        if self.classifier == "svm":
            weights = np.zeros(AAL.count)
            weights[self._seeds.regions] = self.svm_.by_region(_by_region([features]))[0]
            return [RegionWeights(weights)]
        votes, classes = self._votes(features), self.condition.classes
        regions = np.array(self._seeds.regions)[features.covered].tolist()
        return [
            RegionVotes({r: classes[vote] for r, vote in zip(regions, votes, strict=True)}),
            Note(f"{votes.sum()} of {len(votes)} regions vote for {self.condition.noun}."),
        ]

    def cohort_figures(
        self, features: Sequence[RunPictures], people: LabelledCohort, progress: Progress
    ) -> dict[str, float]:
        """The paper's vote, split as it did and by person: on pictures of this model's size."""
        rows = balanced_sample(people, PAPER_PEOPLE, self.seed)
        runs, labels = [features[row] for row in rows], people.labels[rows]
        as_published = replace(self.scalograms, one_scale=False)
        sample = [
            run.features
            if self.classifier == "knn"
            else projected(as_published.maps(run.signals, run.tr, progress.quiet))
            for run in progress.each(runs, "Repeating the paper's split")
        ]
        pictures = Pictures.of([len(each) for each in sample], labels)
        return leak_figures(Voters.of(sample, labels), pictures, self.neighbours, self.seed)

    def _votes(self, run: RunPictures) -> Integers:
        return self.voters_.votes(run.features, self.neighbours)


def _by_region(runs: Sequence[RunPictures]) -> Floats:
    """[person, region, channel], with NaN for a region that has no picture."""
    shape = len(runs), len(runs[0].covered), runs[0].features.shape[1]
    features = np.full(shape, np.nan, np.float32)
    for row, run in zip(features, runs, strict=True):
        row[run.covered] = run.features
    return features
