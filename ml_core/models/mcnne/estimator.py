"""Mixture of CNN experts (Aghdam, Sharifi and Pedram, 2019)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, ClassVar

import numpy as np
import torch

from ml_core.arrays import Floats
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.findings import Finding, warning
from ml_core.models.contract import CannotJudge, Estimator, FittedState
from ml_core.models.evidence import ExpertImages, Note, Part, RegionWeights
from ml_core.models.limits import DESIGNED_ON_ABIDE
from ml_core.models.linear.connections import search_objective
from ml_core.models.linear.ridge import KernelRidgeSolver, RidgeParams
from ml_core.models.mcnne import axes, training
from ml_core.models.mcnne.grid import IMAGE_SHAPES, region_painter, split_images
from ml_core.models.mcnne.settings import IMAGE_SETTINGS, NETWORK_SETTINGS, PAPER, Settings
from ml_core.models.mcnne.spectra import Norms, Reduction, Spectra, brain_signals
from ml_core.models.result import Cause, Status
from ml_core.models.screening import refuse_rescaled, usable_series
from ml_core.models.search import Chosen, coordinate_search
from ml_core.progress import Progress
from ml_core.regions import AAL
from ml_core.signals.connectivity import UPPER_REGIONS
from ml_core.subject import Subject

_PATH = (np.arange(6)[:, None] + 0.5) / 6  # from the usual brain to this one
_PROXY = RidgeParams(penalty=4.0)


@dataclass(frozen=True, eq=False)
class RunSpectra:
    regions: Mapping[Reduction, Spectra]
    voxels: Mapping[Reduction, Spectra]  # empty unless they were read


@dataclass(eq=False)
class Mcnne(Settings, Estimator[RunSpectra]):
    name = "mcnne"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"shipped": {}, "paper": PAPER}

    def __post_init__(self) -> None:
        self.check()
        self.voxel_level_: bool | None = None  # settled by the training cohort

    def method(self) -> str:
        return self.describe(bool(self.voxel_level_))

    @property
    def limits(self) -> str:
        return (
            "Reads how strongly each part of the brain fluctuates beside the others. Head motion, "
            "the head coil and smoothing change that too, and signals that were rescaled region by "
            f"region have lost it. The lower cerebellum is not read. {DESIGNED_ON_ABIDE}"
        )

    def features(self, subject: Subject, progress: Progress) -> RunSpectra:
        series = usable_series(subject)
        assert series.tr is not None
        refuse_rescaled(subject)
        reductions, signals = self._reductions(), series.values[:, UPPER_REGIONS]
        regions = {each: each.of_signals(signals, series.tr) for each in reductions}
        if subject.scan is None and self.voxel_level_:
            reason = "This model was trained on voxels: open the 4D scan, not its regional series."
            raise CannotJudge(reason, Status.NEEDS_INPUT)
        if subject.scan is None or not self.voxels or self.voxel_level_ is False:
            return RunSpectra(regions, {})
        brain = brain_signals(subject.scan, series, subject.confounds, progress.part(0, 0.5))
        turns = progress.part(0.5, 1).each(reductions, "Finding each voxel's peak")
        return RunSpectra(regions, {each: each.of_voxels(*brain, series.tr) for each in turns})

    def _reductions(self) -> list[Reduction]:
        """Every candidate or, once fitted, the chosen one."""
        if self.voxel_level_ is not None:
            return [self.reduction(self.chosen_)]
        readings = product(*(self.candidates[name] for name in IMAGE_SETTINGS))
        return [self.reduction(dict(zip(IMAGE_SETTINGS, each, strict=True))) for each in readings]

    def fit(
        self, features: Sequence[RunSpectra], people: LabelledCohort, progress: Progress
    ) -> None:
        pretrained = self.pretrain(features, people, progress.part(0, 0.4))
        self.fine_tune(pretrained, features, people, progress.part(0.4, 1))

    def pretrain(
        self, runs: Sequence[RunSpectra], people: LabelledCohort, progress: Progress
    ) -> axes.Mixtures:
        """The first half of `fit`: choose the images, and teach convolutions their time points."""
        self.voxel_level_ = all(run.voxels for run in runs)
        self._choose_images(runs, people, progress.part(0, 0.3))
        if not self.pretraining_images:
            return {}
        pool = np.random.default_rng(self.seed).permutation(len(runs) * self.time_points)
        rows, times = np.divmod(pool[: self.pretraining_images], self.time_points)
        sample = [self._spectra(runs[r]).time_points[t] for r, t in zip(rows, times, strict=True)]
        images = self._images(np.nan_to_num(sample))
        with training.seeded(self.seed):
            return axes.pretrain(self, images, people.labels[rows], progress.part(0.3, 1))

    def _choose_images(
        self, runs: Sequence[RunSpectra], people: LabelledCohort, progress: Progress
    ) -> None:
        """By a linear proxy, since a set of networks for every candidate would take hours."""

        def objective(trial: Chosen) -> float:
            self.chosen_ = {**self.chosen_, **trial}
            peaks = np.array([self._spectra(run).peaks for run in runs])
            if not self.voxel_level_:
                peaks = peaks[:, region_painter(trial["view"]).sum(axis=0) > 0]
            vectors = Norms.of(peaks).deviations(peaks)
            solver = KernelRidgeSolver(vectors, np.full(len(runs), np.nan), people, self.seed)
            return search_objective(people, solver.held_out(_PROXY))

        chosen = coordinate_search(
            {name: self.candidates[name] for name in IMAGE_SETTINGS}, objective, progress
        )
        self.chosen_ = {**self.chosen_, **chosen}

    def fine_tune(
        self,
        pretrained: axes.Mixtures,
        runs: Sequence[RunSpectra],
        people: LabelledCohort,
        progress: Progress,
    ) -> None:
        """The second half of `fit`. Variants that read the same images can share the first."""
        self.voxel_level_ = all(run.voxels for run in runs)
        self.norms_ = Norms.of(np.array([self._spectra(run).peaks for run in runs]))
        images = self._images(self._inputs(runs))
        candidates = {name: self.candidates[name] for name in NETWORK_SETTINGS}
        fits = len(self.components) + len(self.epochs) - 1
        parts = (part for _, part in progress.parts(range(fits)))

        @cache
        def trained(components: int, epochs: int) -> tuple[axes.Axes, Floats]:
            self.chosen_ = {**self.chosen_, "components": components, "epochs": epochs}
            with training.seeded(self.seed):
                return axes.fine_tune(self, pretrained, images, people, self.seed, next(parts))

        def objective(trial: Chosen) -> float:
            networks, unseen = trained(**trial)
            fused = networks.fused(unseen, soft=self.soft_votes)
            return search_objective(people, np.diff(fused)[:, 0])

        chosen = coordinate_search(candidates, objective, progress.quiet, rounds=1)
        self.axes_, _ = trained(**chosen)
        self.chosen_ = {**self.chosen_, **chosen}

    def scores(self, features: Sequence[RunSpectra]) -> Floats:
        probabilities, _ = self.axes_.predict(self._images(self._inputs(features)))
        return self.axes_.fused(probabilities, soft=self.soft_votes)

    def held_out_values(self, features: Sequence[RunSpectra]) -> dict[str, Floats]:
        """Each axis's own probability of the second class, and how unusual the person is."""
        probabilities, _ = self.axes_.predict(self._images(self._inputs(features)))
        unusual = [self.norms_.outlier_score(self._spectra(run).peaks) for run in features]
        by_axis = zip(IMAGE_SHAPES, probabilities[..., 1], strict=True)
        values = {f"{axis}_{self.condition.classes[1]}": each for axis, each in by_axis}
        return values | {"outlier_score": np.array(unusual)}

    def further_figures(
        self, people: LabelledCohort, values: Mapping[str, Floats]
    ) -> dict[str, float]:
        near = values["outlier_score"] <= Norms.OUTLIER_LIMIT
        return {"Share of rows near enough to the training data": float(near.mean())}

    def screen(self, subject: Subject, features: RunSpectra) -> tuple[Finding, ...]:
        outlier_score = self.norms_.outlier_score(self._spectra(features).peaks)
        if not outlier_score <= Norms.OUTLIER_LIMIT:
            raise CannotJudge(
                "The strength of the signal across the brain is far from that of any training "
                "scan.",
                cause=Cause.IMPLAUSIBLE,
            )
        if outlier_score > 1:
            message = "The strength of the signal across the brain is unlike most training scans."
            return (warning("unusual_amplitudes", message),)
        return ()

    def evidence(self, subject: Subject, features: RunSpectra, progress: Progress) -> list[Part]:
        inputs = self._inputs([features])
        images = self._images(inputs)
        probabilities, gates = self.axes_.predict(images)
        progress(0.3, "Finding what drove the result")
        outputs = ", ".join(
            f"{axis} {share:.2f}"
            for axis, share in zip(IMAGE_SHAPES, probabilities[:, 0, 1], strict=True)
        )
        return [
            ExpertImages(
                {axis: stack[0] for axis, stack in images.items()},
                dict(zip(IMAGE_SHAPES, gates[:, 0], strict=True)),
            ),
            RegionWeights(self._region_weights(inputs[0])),
            Note(f"Uncalibrated support for {self.condition.noun} from each image: {outputs}."),
        ]

    def _region_weights(self, inputs: Floats) -> Floats:
        """Integrated gradients: shares of the score's distance from the usual brain's."""
        change = inputs - self.norms_.mean
        slopes = self.axes_.slopes(self._images(self.norms_.mean + _PATH * change)).mean(axis=0)
        regions = region_painter(self.chosen_["view"]).T
        weights = np.zeros(AAL.count)
        weights[list(UPPER_REGIONS)] = (
            regions @ (slopes * change) if self.voxel_level_ else regions @ slopes * change
        )
        return weights

    def learned(self) -> FittedState:
        arrays = {
            f"{axis}.{name}": tensor.cpu().numpy()
            for axis, mixture in self.axes_.mixtures.items()
            for name, tensor in mixture.state_dict().items()
        }
        arrays |= {"mean": self.norms_.mean, "spread": self.norms_.spread}
        arrays["label_matrices"] = self.axes_.label_matrices
        return FittedState(arrays, {"voxel_level": self.voxel_level_, "limit": self.norms_.limit})

    def restore(self, learned: FittedState) -> None:
        arrays = learned.arrays
        self.voxel_level_ = learned.facts["voxel_level"]
        self.norms_ = Norms(arrays["mean"], arrays["spread"], learned.facts["limit"])
        mixtures = {axis: self.new_mixture(axis) for axis in IMAGE_SHAPES}
        for axis, mixture in mixtures.items():
            mixture.load_state_dict(
                {name: torch.tensor(arrays[f"{axis}.{name}"]) for name in mixture.state_dict()}
            )
        self.axes_ = axes.Axes(mixtures, arrays["label_matrices"])
        region_painter(self.chosen_["view"])  # models are loaded ahead, so this is made ahead too

    def _spectra(self, run: RunSpectra) -> Spectra:
        return (run.voxels if self.voxel_level_ else run.regions)[self.reduction(self.chosen_)]

    def _inputs(self, runs: Sequence[RunSpectra]) -> Floats:
        return self.norms_.winsorise(np.array([self._spectra(run).peaks for run in runs]))

    def _images(self, inputs: Floats) -> dict[str, Floats]:
        inputs = inputs.astype(np.float32)
        if self.voxel_level_:
            return split_images(inputs)
        return split_images((region_painter(self.chosen_["view"]) @ inputs.T).T)
