"""Gradient descent for one view's networks, on a GPU where torch sees one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ml_core.arrays import Array, Floats, Integers
from ml_core.device import device, full_precision
from ml_core.models.mcnne.network import CLASS_COUNT, Cnn, Mixture
from ml_core.progress import Progress

PUBLISHED_RATES = {"adam": 0.01, "adamax": 0.002}
_IMAGES_AT_ONCE = 32
_FEWEST_STEPS = 40  # a few epochs of a small cohort would otherwise be a few steps

MapsOf = Callable[[Tensor], Sequence[Tensor]]  # rows to each CNN's last maps


@dataclass(frozen=True)
class Schedule:
    optimiser: str
    rate: float
    epochs: int
    batch: int
    l2: float  # times the hidden layers' summed squared weights is added to the loss
    anneal: bool = False  # lower the rate to zero along the way


def on_device(values: Array) -> Tensor:
    kind = np.float32 if values.dtype.kind == "f" else np.int64
    return torch.from_numpy(np.ascontiguousarray(values, dtype=kind)).to(device())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeded, without disturbing anyone else's seed."""
    with torch.random.fork_rng(), full_precision():
        torch.manual_seed(seed)
        yield


def pretrain(
    mixture: Mixture, images: Floats, labels: Integers, schedule: Schedule, progress: Progress
) -> None:
    """Teach every CNN, the gate too, to classify time points, and keep its convolutions."""
    inputs, wanted = on_device(images)[:, None], on_device(labels)
    classifiers = []
    for cnn in mixture.cnns:
        classifier = Cnn(mixture.shape, cnn.filters, CLASS_COUNT, cnn.dropout.p, components=0)
        classifier.convolutions = cnn.convolutions
        classifiers.append(classifier.to(device()))

    def loss(rows: Tensor) -> Tensor:
        batch, labels = inputs[rows], wanted[rows]
        logits = [classifier(classifier.convolutions(batch)) for classifier in classifiers]
        return torch.stack([nn.functional.cross_entropy(z, labels) for z in logits]).sum()

    _descend(classifiers, loss, np.arange(len(labels)), schedule, progress)


@torch.no_grad()
def convolve(mixture: Mixture, images: Tensor, progress: Progress) -> list[Tensor]:
    batches = progress.each(images.split(_IMAGES_AT_ONCE), "Convolving images")
    return [torch.cat(parts) for parts in zip(*map(mixture.convolve, batches), strict=True)]


def fine_tune(
    mixture: Mixture,
    maps_of: MapsOf,
    labels: Integers,
    weights: Floats,
    rows: Integers,
    schedule: Schedule,
    progress: Progress,
) -> None:
    """Train on these rows. Convolutions stay frozen if `maps_of` looks their outputs up."""
    wanted, costs = on_device(labels), on_device(weights / weights.mean())

    def loss(batch: Tensor) -> Tensor:
        return (mixture.losses(maps_of(batch), wanted[batch]) * costs[batch]).mean()

    mixture.train()
    _descend(mixture.cnns, loss, rows, schedule, progress)
    mixture.eval()


def _descend(
    cnns: Sequence[Cnn],
    loss: Callable[[Tensor], Tensor],
    rows: Integers,
    schedule: Schedule,
    progress: Progress,
) -> None:
    size = min(schedule.batch, len(rows))
    epochs = max(schedule.epochs, _FEWEST_STEPS * size // len(rows))
    # Shuffled by the CPU, so that a GPU sees the same batches.
    order = np.concatenate([rows[torch.randperm(len(rows)).numpy()] for _ in range(epochs)])
    batches = on_device(order).split(size)
    optimiser = _optimiser(cnns, schedule)
    for step, batch in enumerate(progress.each(batches, "Training the experts")):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate * (1 - step / len(batches) if schedule.anneal else 1)
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()


def _optimiser(cnns: Sequence[Cnn], schedule: Schedule) -> torch.optim.Optimizer:
    named = [pair for cnn in cnns for pair in cnn.named_parameters()]
    groups: list[dict[str, Any]] = [
        {"params": [p for n, p in named if n == "hidden.weight"], "weight_decay": 2 * schedule.l2},
        {"params": [p for n, p in named if n != "hidden.weight"]},
    ]
    if schedule.optimiser == "adam":
        return torch.optim.Adam(groups, fused=True)
    return torch.optim.Adamax(groups)
