"""Mixture of CNN experts (Aghdam, Sharifi and Pedram, 2019)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch

from ml_core.arrays import Floats, Integers
from ml_core.evaluation.people import People
from ml_core.findings import Finding, InputError
from ml_core.models.contract import CannotJudge, Estimator, Learned
from ml_core.models.mcnne import fusion, training
from ml_core.models.mcnne.grid import IMAGE_SHAPES, VIEWS, region_painter, split_images
from ml_core.models.mcnne.network import HIDDEN_UNITS, Mixture
from ml_core.models.mcnne.spectra import Reduction, Spectra
from ml_core.models.result import Evidence, Status
from ml_core.progress import SILENT, Progress
from ml_core.regions import REGION_COUNT
from ml_core.signals.connectivity import UPPER_REGIONS
from ml_core.subject import Subject

Mixtures = dict[str, Mixture]
_LARGEST_Z = 3.0


@dataclass(frozen=True, eq=False)
class Run:
    regions: Spectra
    voxels: Spectra | None


@dataclass(eq=False)
class Mcnne(Estimator[Run]):
    name = "mcnne"
    label_column = "diagnosis"
    class_order = ("control", "asd")
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "shipped": {},
        "paper": {
            "view": "middle",
            "window_s": 0.0,
            "standardise": False,
            "time_points": 32,
            "pretraining_images": 6000,
            "pretraining_epochs": 3,
            "optimiser": "adamax",
            "rate": 0.002,
            "epochs": 50,
            "batch": 22,
            "l2": 0.01,
            "anneal": False,
            "soft_votes": False,
        },
    }
    limits = ""

    voxels: bool = True
    view: str = "projection"
    peak: str = "magnitude"
    window_s: float = 40.0
    standardise: bool = True
    filters: tuple[int, ...] = (8, 10, 12)
    dropout: float = 0.5
    time_points: int = 4
    pretraining_images: int = 900
    pretraining_epochs: int = 1
    optimiser: str = "adam"
    rate: float = 0.001
    epochs: int = 4
    batch: int = 64
    l2: float = 0.01
    anneal: bool = True
    soft_votes: bool = True
    fusion_folds: int = 2

    def __post_init__(self) -> None:
        self.voxel_level_: bool | None = None

    def method(self) -> str:
        return ""

    def features(self, subject: Subject, progress: Progress) -> Run:
        series, tr = subject.series, subject.tr
        reduction = Reduction(self.peak, self.window_s, self.standardise, self.time_points)
        regions = reduction.of_signals(series.values[:, UPPER_REGIONS], tr)
        if subject.scan is None and self.voxel_level_:
            reason = "This model was trained on voxels: open the 4D scan, not its regional series."
            raise CannotJudge(reason, Status.NEEDS_INPUT)
        if subject.scan is None or not self.voxels or self.voxel_level_ is False:
            return Run(regions, None)
        voxels = reduction.of_voxels(subject.scan, tr, subject.confounds, self.view, progress)
        return Run(regions, voxels)

    def fit(self, features: Sequence[Run], people: People, progress: Progress) -> None:
        pretrained = self.pretrain(features, people, progress.part(0, 0.3))
        self.fine_tune(pretrained, features, people, progress.part(0.3, 1))

    def pretrain(self, runs: Sequence[Run], people: People, progress: Progress) -> Mixtures:
        """The first half of `fit`: networks whose convolutions have learned from time points."""
        self.voxel_level_ = all(run.voxels for run in runs)
        if not self.pretraining_images:
            return {}
        pool = np.random.default_rng(self.seed).permutation(len(runs) * self.time_points)
        rows, times = np.divmod(pool[: self.pretraining_images], self.time_points)
        sample = [self._spectra(runs[r]).time_points[t] for r, t in zip(rows, times, strict=True)]
        images = self._images(np.nan_to_num(sample))
        rate = training.PUBLISHED_RATES["adamax"]
        schedule = training.Schedule("adamax", rate, self.pretraining_epochs, 30, self.l2)
        with training.repeatable(self.seed):
            mixtures = {name: self._mixture(name) for name in IMAGE_SHAPES}
            for name, part in _by_view(progress):
                training.pretrain(mixtures[name], images[name], people.labels[rows], schedule, part)
        return mixtures

    def fine_tune(
        self, pretrained: Mixtures, runs: Sequence[Run], people: People, progress: Progress
    ) -> None:
        """The second half of `fit`. Variants that read the same images can share the first."""
        self.voxel_level_ = all(run.voxels for run in runs)
        peaks = np.ma.masked_invalid([self._spectra(run).peaks for run in runs])
        self.mean_ = peaks.mean(axis=0).filled(0)
        self.spread_ = np.maximum(peaks.std(axis=0).filled(1), 1e-3)
        images = self._images(self._inputs(runs))
        weights = people.weights / np.bincount(people.labels, people.weights)[people.labels]
        weights *= people.weights.sum() / 2
        self.mixtures_: Mixtures = {}
        unseen = []
        with training.repeatable(self.seed):
            for name, part in _by_view(progress):
                self.mixtures_[name], probabilities = self._fit_view(
                    name, pretrained.get(name), images[name], people, weights, part
                )
                unseen.append(probabilities)
        self.matrices_ = fusion.label_matrices(np.array(unseen), people.labels, weights)

    def _fit_view(self, name, pretrained, images, people, weights, progress):
        from sklearn.model_selection import StratifiedGroupKFold
        inputs = training.on_device(images)
        schedule = training.Schedule(
            self.optimiser, self.rate, self.epochs, self.batch, self.l2, self.anneal
        )
        frozen = training.convolve(self._mixture(name, pretrained), inputs, progress.part(0, 0.3)) if pretrained else None

        def trained(rows, part):
            mixture = self._mixture(name, pretrained)
            if frozen and self.standardise:
                for cnn, maps in zip(mixture.cnns, frozen, strict=True):
                    cnn.standardise_like(maps[rows])
            maps_of = (lambda b: [m[b] for m in frozen]) if frozen else (lambda b: mixture.convolve(inputs[b]))
            training.fine_tune(mixture, maps_of, people.labels, weights, rows, schedule, part)
            return mixture, maps_of

        unseen = np.zeros((len(people), 2))
        folds = StratifiedGroupKFold(self.fusion_folds, shuffle=True, random_state=self.seed)
        for seen, held in folds.split(unseen, people.labels, people.subjects):
            mixture, maps_of = trained(seen, progress)
            with torch.no_grad():
                unseen[held] = mixture.opinion(maps_of(training.on_device(held)))[0].cpu().numpy()
        return trained(np.arange(len(people)), progress)[0], unseen

    def scores(self, features: Sequence[Run]) -> Floats:
        probabilities, _ = self._opinions(self._inputs(features))
        ballots = probabilities if self.soft_votes else fusion.votes(probabilities)
        return fusion.fused_scores(ballots, self.matrices_)

    def learned(self): ...
    def restore(self, learned): ...

    def _mixture(self, name: str, pretrained: Mixture | None = None) -> Mixture:
        mixture = Mixture(IMAGE_SHAPES[name], self.filters, self.dropout)
        if pretrained:
            mixture.take_convolutions(pretrained)
        return mixture.to(training.device())

    def _spectra(self, run: Run) -> Spectra:
        return run.voxels if self.voxel_level_ and run.voxels else run.regions

    def _inputs(self, runs: Sequence[Run]) -> Floats:
        """Peaks, a row a run. What was not covered takes the training mean, which is neutral."""
        peaks = np.array([self._spectra(run).peaks for run in runs])
        peaks = np.where(np.isnan(peaks), self.mean_, peaks)
        if not self.standardise:
            return peaks
        return np.clip((peaks - self.mean_) / self.spread_, -_LARGEST_Z, _LARGEST_Z)

    def _images(self, inputs: Floats) -> dict[str, Floats]:
        inputs = inputs.astype(np.float32)
        return split_images(inputs if self.voxel_level_ else (region_painter(self.view) @ inputs.T).T)

    @torch.no_grad()
    def _opinions(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Class probabilities [view, row, class] and gate weights [view, row, expert]."""
        opinions = []
        with training.repeatable(self.seed):
            for name, images in self._images(inputs).items():
                mixture = self.mixtures_[name]
                maps = training.convolve(mixture, training.on_device(images), SILENT)
                opinions.append([part.cpu().numpy() for part in mixture.opinion(maps)])
        probabilities, gates = zip(*opinions, strict=True)
        return np.array(probabilities), np.array(gates)


def _by_view(progress: Progress) -> list[tuple[str, Progress]]:
    count = len(IMAGE_SHAPES)
    return [(name, progress.part(i / count, (i + 1) / count)) for i, name in enumerate(IMAGE_SHAPES)]
