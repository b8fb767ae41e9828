"""Training of the paper's CNN on a column of principal components."""

import torch
from torch import nn

from ml_core.arrays import Array, Floats, Integers
from ml_core.device import device
from ml_core.progress import Progress

FILTERS = 16
FILTER_WIDTH = 5
HIDDEN = 384
OUTPUTS = 4
LEARNING_RATE = 3e-4
BATCH = 128


def build(inputs: int) -> nn.Sequential:
    """The paper's table, which has no activation between the full layers.

    A zero-padded 5×5 filter on a one-pixel-wide image touches only its middle column, so it is
    stored as that column.
    """
    return nn.Sequential(
        nn.Unflatten(1, (1, inputs)),
        nn.Conv1d(1, FILTERS, FILTER_WIDTH, padding="same"),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(FILTERS * inputs, HIDDEN),
        nn.Linear(HIDDEN, HIDDEN),
        nn.Linear(HIDDEN, OUTPUTS),
    )


def train(
    inputs: Floats, bands: Integers, weights: Floats, steps: int, seed: int, progress: Progress
) -> nn.Sequential:
    """Minimise weighted cross-entropy with Adam."""
    generator, place = torch.Generator().manual_seed(seed), device()
    network = _initialised(build(inputs.shape[1]), generator).to(place)
    x = torch.tensor(inputs, dtype=torch.float32, device=place)
    y = torch.tensor(bands, dtype=torch.long, device=place)
    weight = torch.tensor(weights / weights.mean(), dtype=torch.float32, device=place)
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    for _ in progress.each(range(steps), "Training the severity network"):
        rows = torch.randperm(len(x), generator=generator)[:BATCH].to(place)
        losses = nn.functional.cross_entropy(network(x[rows]), y[rows], reduction="none")
        optimiser.zero_grad()
        (losses * weight[rows]).mean().backward()
        optimiser.step()
    return network.cpu()


def folded(network: nn.Sequential) -> dict[str, Array]:
    """The filters, and the full layers multiplied into one: the same function, without torch."""
    filters, filter_bias, matrix, bias, *later = (
        parameter.detach().double().numpy() for parameter in network.parameters()
    )
    for weight, offset in zip(later[::2], later[1::2], strict=True):
        matrix, bias = weight @ matrix, weight @ bias + offset
    return {"filters": filters[:, 0], "filter_bias": filter_bias, "matrix": matrix, "bias": bias}


def _initialised(network: nn.Sequential, generator: torch.Generator) -> nn.Sequential:
    """From our own generator: other threads share torch's global one."""
    for parameter in network.parameters():
        if parameter.dim() > 1:
            nn.init.xavier_uniform_(parameter, generator=generator)
        else:
            nn.init.zeros_(parameter)
    return network
