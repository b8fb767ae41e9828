"""The three axes' mixtures: their training, and their Bayes fusion (equations 8 to 10)."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from ml_core.arrays import Floats, Integers
from ml_core.device import full_precision
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.models.mcnne import training
from ml_core.models.mcnne.grid import IMAGE_SHAPES
from ml_core.models.mcnne.network import CLASS_COUNT, Mixture
from ml_core.models.mcnne.settings import Settings
from ml_core.progress import SILENT, Progress


def votes(probabilities: Floats) -> Floats:
    """One for the most probable class, zero for the other."""
    return np.asarray(np.eye(probabilities.shape[-1])[probabilities.argmax(axis=-1)])


def label_matrices(probabilities: Floats, labels: Integers, weights: Floats) -> Floats:
    """P(true class | vote) as [view, true, vote], from probabilities [view, row, class].

    Every cell starts at one, so that no view can veto a class.
    """
    truth = np.eye(probabilities.shape[-1])[labels] * weights[:, None]
    confusion = 1 + truth.T @ votes(probabilities)
    return np.asarray(confusion / confusion.sum(axis=1, keepdims=True))


def fused_scores(shares: Floats, matrices: Floats) -> Floats:
    """The log of equation 10, [row, class]. A vote may be split between the classes."""
    return np.asarray(np.log(shares @ matrices.transpose(0, 2, 1)).sum(axis=0))


Images = Mapping[str, Floats]  # by axis, [row, across, up]
Mixtures = Mapping[str, Mixture]


@dataclass(frozen=True, eq=False)
class Axes:
    mixtures: Mixtures
    label_matrices: Floats

    @torch.no_grad()
    def predict(self, images: Images) -> tuple[Floats, Floats]:
        """Class probabilities [axis, row, class] and gate weights [axis, row, expert]."""
        outputs = []
        with full_precision():
            for axis, mixture in self.mixtures.items():
                maps = training.convolve(mixture, training.on_device(images[axis]), SILENT)
                outputs.append([part.cpu().numpy() for part in mixture.predict(maps)])
        probabilities, gates = zip(*outputs, strict=True)
        return np.array(probabilities), np.array(gates)

    def fused(self, probabilities: Floats, *, soft: bool) -> Floats:
        shares = probabilities if soft else votes(probabilities)
        return fused_scores(shares, self.label_matrices)

    def slopes(self, images: Images) -> Floats:
        """How the softly fused log odds change with each pixel, [row, pixel]."""
        inputs = [training.on_device(images[axis]).requires_grad_() for axis in self.mixtures]
        tables = training.on_device(self.label_matrices)
        odds = []
        with full_precision():
            for mixture, image, table in zip(self.mixtures.values(), inputs, tables, strict=True):
                support = mixture.predict(mixture.convolve(image))[0] @ table.T
                odds.append(support.log().diff())
            slopes = torch.autograd.grad(torch.cat(odds).sum(), inputs)
        return torch.cat([slope.flatten(1) for slope in slopes], dim=1).cpu().numpy()


def pretrain(settings: Settings, images: Images, labels: Integers, progress: Progress) -> Mixtures:
    mixtures = {axis: settings.new_mixture(axis) for axis in IMAGE_SHAPES}
    schedule = settings.pretraining_schedule()
    for axis, part in progress.parts(list(IMAGE_SHAPES)):
        training.pretrain(mixtures[axis], images[axis], labels, schedule, part)
    return mixtures


def fine_tune(
    settings: Settings,
    pretrained: Mixtures,
    images: Images,
    people: LabelledCohort,
    seed: int,
    progress: Progress,
) -> tuple[Axes, Floats]:
    """Train each axis on everyone, and first on folds, whose errors give the fusion tables.

    Also gives those folds' class probabilities, [axis, row, class].
    """
    from ml_core.evaluation import splits

    weights = people.weights / np.bincount(people.labels, people.weights)[people.labels]
    weights *= people.weights.sum() / CLASS_COUNT
    folds = splits.by_person(people, settings.fusion_folds, seed)
    folds.append(splits.Fold(np.arange(len(people)), np.arange(0)))
    mixtures, unseen = {}, np.zeros((len(IMAGE_SHAPES), len(people), CLASS_COUNT))
    for index, (axis, part) in enumerate(progress.parts(list(IMAGE_SHAPES))):
        start = settings.new_mixture(axis)
        if pretrained:
            start.take_convolutions(pretrained[axis])
        inputs = training.on_device(images[axis])
        maps = training.convolve(start, inputs, part.part(0, 0.4))
        start.whiten(maps)
        for fold, share in part.part(0.4, 1).parts(folds):
            mixture = mixtures[axis] = copy.deepcopy(start)
            maps_of = _looked_up(maps) if settings.frozen else _computed(mixture, inputs)
            training.fine_tune(
                mixture, maps_of, people.labels, weights, fold.train, settings.schedule(), share
            )
            if len(fold.test):
                with torch.no_grad():
                    output, _ = mixture.predict(maps_of(training.on_device(fold.test)))
                unseen[index, fold.test] = output.cpu().numpy()
    return Axes(mixtures, label_matrices(unseen, people.labels, weights)), unseen


def _looked_up(maps: list[torch.Tensor]) -> training.MapsOf:
    return lambda rows: [part[rows] for part in maps]


def _computed(mixture: Mixture, images: torch.Tensor) -> training.MapsOf:
    return lambda rows: mixture.convolve(images[rows])
