"""What can be chosen about MCNNE, and the paper's choices."""

from dataclasses import dataclass
from typing import Any

from ml_core.findings import InputError
from ml_core.models.mcnne.grid import IMAGE_SHAPES, VIEWS
from ml_core.models.mcnne.network import HIDDEN_UNITS, Mixture
from ml_core.models.mcnne.spectra import PEAKS, Reduction
from ml_core.models.mcnne.training import PUBLISHED_RATES, Schedule, device

PAPER: dict[str, Any] = {
    "view": "middle",
    "window_s": 0.0,
    "relative": False,
    "components": 0,
    "time_points": 32,
    "pretraining_images": 6000,
    "pretraining_epochs": 2,
    "optimiser": "adamax",
    "rate": PUBLISHED_RATES["adamax"],
    "epochs": 50,
    "batch": 22,
    "anneal": False,
    "soft_votes": False,
}
_PRETRAINING_BATCH = 30


@dataclass(eq=False)
class Settings:
    """The defaults are the shipped recipe."""

    voxels: bool = True  # learn from voxels, not regions, if every row is a 4D scan
    view: str = "projection"
    peak: str = "magnitude"
    window_s: float = 40.0
    relative: bool = True
    filters: tuple[int, ...] = (8, 10, 12)  # one expert for each
    components: int = 80
    dropout: float = 0.5
    time_points: int = 2  # kept of each run, for pretraining
    pretraining_images: int = 1200
    pretraining_epochs: int = 1
    frozen: bool = True  # the convolutions, after any pretraining
    optimiser: str = "adam"
    rate: float = 0.003
    epochs: int = 4
    batch: int = 64
    l2: float = 0.01
    anneal: bool = True
    fusion_folds: int = 2
    soft_votes: bool = True

    def check(self) -> None:
        for name, allowed in {"view": VIEWS, "peak": PEAKS, "optimiser": PUBLISHED_RATES}.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"mcnne's {name} must be one of {', '.join(allowed)}.")
        if not self.filters or not set(self.filters) <= set(HIDDEN_UNITS):
            raise InputError("mcnne's filters must be one or more of 8, 10 and 12.")
        least = {"time_points": 1, "pretraining_epochs": 1, "epochs": 1, "batch": 1}
        least |= dict.fromkeys(("window_s", "components", "pretraining_images", "rate", "l2"), 0)
        for name, lowest in (least | {"fusion_folds": 2}).items():
            if getattr(self, name) < lowest:
                raise InputError(f"mcnne's {name} must be at least {lowest}.")
        if not 0 <= self.dropout < 1:
            raise InputError("mcnne's dropout must be from 0 to under 1.")

    def reduction(self) -> Reduction:
        return Reduction(self.peak, self.window_s, self.relative, self.time_points)

    def schedule(self) -> Schedule:
        return Schedule(self.optimiser, self.rate, self.epochs, self.batch, self.l2, self.anneal)

    def pretraining_schedule(self) -> Schedule:
        rate = PUBLISHED_RATES["adamax"]
        return Schedule("adamax", rate, self.pretraining_epochs, _PRETRAINING_BATCH, self.l2)

    def new_mixture(self, axis: str) -> Mixture:
        mixture = Mixture(IMAGE_SHAPES[axis], self.filters, self.dropout, self.components)
        return mixture.to(device()).eval()

    def describe(self, voxel_level: bool) -> str:
        source = "voxel" if voxel_level else "AAL region (the paper: each voxel)"
        picture = "projection" if self.view == "projection" else f"{self.view} slice"
        experts = len(self.filters)
        networks = f"{experts} CNN experts under a gate" if experts > 1 else "one CNN"
        changes = {
            f"it averages the peak over windows of {self.window_s:g} s": self.window_s,
            "it takes peaks relative to the person's median": self.relative,
            "it looks through the brain, not at the first slice": self.view != "first",
            f"it pretrains on at most {self.pretraining_images} time points": (
                self.pretraining_images
            ),
            "it does not pretrain": not self.pretraining_images,
            f"its hidden layers read {self.components} principal components": self.components,
            "it fuses probabilities, not votes": self.soft_votes,
            "it takes the fusion tables from held-out people": True,
        }
        return (
            f"Mixture of CNN experts (Aghdam, Sharifi and Pedram, 2019). The {self.peak} of the "
            f"highest spectral peak of each {source} is drawn as a {picture} across each axis. "
            f"Each image goes to {networks}, and simple Bayes fuses the three answers. Unlike the "
            f"paper, {'; '.join(text for text, applies in changes.items() if applies)}."
        )
