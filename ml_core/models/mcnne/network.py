"""The paper's convolutional networks, their gate and their competitive loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

HIDDEN_UNITS = {8: 300, 10: 400, 12: 500}  # by the number of filters
GATE_FILTERS = 8
CLASS_COUNT = 2
_ROWS_A_COMPONENT = 4


class Cnn(nn.Module):
    """Three convolutions with pooling, then one hidden layer.

    With `components`, the hidden layer reads that many principal components of the last maps.
    """

    def __init__(
        self, shape: tuple[int, int], filters: int, outputs: int, dropout: float, components: int
    ) -> None:
        super().__init__()
        self.filters = filters
        layers: list[nn.Module] = []
        across, up = shape
        for channels in (1, filters, filters):
            # Pooling before the ReLU gives the same values from a quarter of the work.
            layers += [nn.Conv2d(channels, filters, 3), nn.MaxPool2d(2), nn.ReLU()]
            across, up = (across - 2) // 2, (up - 2) // 2
        self.convolutions = nn.Sequential(*layers, nn.Flatten())
        self.convolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        width = filters * across * up
        self.whitening = Whitening(width, components) if components else nn.Identity()
        self.hidden = nn.Linear(components or width, HIDDEN_UNITS[filters])
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(HIDDEN_UNITS[filters], outputs)

    def forward(self, maps: Tensor) -> Tensor:
        """Logits, from the convolutions' outputs."""
        logits: Tensor = self.output(self.dropout(self.hidden(self.whitening(maps)).relu()))
        return logits


class Whitening(nn.Module):
    """Leading principal components at a like scale.

    Brains differ little beside their common outline, and most in a few broad patterns that say
    nothing of the class. Gradient descent on the plain maps overfits those before the rest.
    """

    centre: Tensor
    basis: Tensor

    def __init__(self, width: int, components: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("basis", torch.zeros(width, components))

    def fit(self, maps: Tensor) -> None:
        maps = maps.cpu().double()  # so that a GPU finds the same components
        centre, spread = maps.mean(dim=0), maps.std(dim=0)
        spread += spread.mean() + 1e-9  # so that a unit that seldom fires is not blown up
        count = min(self.basis.shape[1], len(maps) // _ROWS_A_COMPONENT + 1, len(centre))
        _, sizes, axes = torch.svd_lowrank((maps - centre) / spread, count, niter=4)
        variances = sizes**2 / len(maps)
        scales = (variances + variances.median() + 1e-6).rsqrt() * axes.sum(dim=0).sign()
        self.centre.copy_(centre)
        self.basis[:, :count] = axes * scales / spread[:, None]

    def forward(self, maps: Tensor) -> Tensor:
        return (maps - self.centre) @ self.basis


class Mixture(nn.Module):
    """The experts of one view, then their gate. A single expert is the paper's simple CNN."""

    def __init__(
        self, shape: tuple[int, int], filters: Sequence[int], dropout: float, components: int = 0
    ) -> None:
        super().__init__()
        self.shape = shape
        self.experts = [Cnn(shape, count, CLASS_COUNT, dropout, components) for count in filters]
        self.gate = []
        if len(filters) > 1:
            self.gate = [Cnn(shape, GATE_FILTERS, len(filters), dropout, components)]
        self.cnns = self.experts + self.gate
        self.registered = nn.ModuleList(self.cnns)

    def take_convolutions(self, pretrained: "Mixture") -> None:
        """Copy them from a mixture that has at least these experts."""
        by_filters = {cnn.filters: cnn for cnn in pretrained.experts}
        sources = [by_filters[cnn.filters] for cnn in self.experts] + pretrained.gate
        for cnn, source in zip(self.cnns, sources, strict=False):
            cnn.convolutions.load_state_dict(source.convolutions.state_dict())

    def whiten(self, maps: Sequence[Tensor]) -> None:
        for cnn, part in zip(self.cnns, maps, strict=True):
            if isinstance(cnn.whitening, Whitening):
                cnn.whitening.fit(part)

    def convolve(self, images: Tensor) -> list[Tensor]:
        return [cnn.convolutions(images[:, None]) for cnn in self.cnns]

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The experts' logits [row, expert, class] and the gate's [row, expert]."""
        logits = [cnn(part) for cnn, part in zip(self.cnns, maps, strict=True)]
        experts = torch.stack(logits[: len(self.experts)], dim=1)
        return experts, logits[-1] if self.gate else torch.zeros_like(experts[:, :, 0])

    def losses(self, maps: Sequence[Tensor], labels: Tensor) -> Tensor:
        experts, gate = self(maps)
        if not self.gate:
            return nn.functional.cross_entropy(experts[:, 0], labels, reduction="none")
        wanted = torch.stack([1 - labels, labels], dim=1)
        return competitive_losses(experts.softmax(dim=2), gate, wanted)

    def predict(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Class probabilities (equation 2) and gate weights (equation 4)."""
        experts, gate = self(maps)
        weights = gate.softmax(dim=1)
        return (weights[:, :, None] * experts.softmax(dim=2)).sum(dim=1), weights


def competitive_losses(outputs: Tensor, gate_logits: Tensor, wanted: Tensor) -> Tensor:
    """Each row's -log Σ gᵢ exp(-½‖d - yᵢ‖²), whose gradient steps are equations 5 to 7."""
    errors = (wanted[:, None] - outputs).square().sum(dim=2)
    return -(gate_logits.log_softmax(dim=1) - errors / 2).logsumexp(dim=1)
