"""What can be chosen about MCNNE, and the paper's choices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ml_core.device import device
from ml_core.findings import InputError
from ml_core.models.mcnne.grid import IMAGE_SHAPES, VIEWS
from ml_core.models.mcnne.network import HIDDEN_UNITS, Mixture
from ml_core.models.mcnne.spectra import PEAKS, Reduction
from ml_core.models.mcnne.training import PUBLISHED_RATES, Schedule
from ml_core.models.search import Chosen, SettingsSearch

PAPER: dict[str, Any] = {
    "view": ("middle",),
    "window_s": (0.0,),
    "relative": (False,),
    "components": (0,),
    "time_points": 32,
    "pretraining_images": 6000,
    "pretraining_epochs": 2,
    "optimiser": "adamax",
    "rate": PUBLISHED_RATES["adamax"],
    "epochs": (50,),
    "batch": 22,
    "anneal": False,
    "soft_votes": False,
}
IMAGE_SETTINGS = (
    "window_s",
    "relative",
    "view",
)
NETWORK_SETTINGS = ("components", "epochs")
_PRETRAINING_BATCH = 30


@dataclass(eq=False)
class Settings(SettingsSearch):
    """The defaults are the shipped recipe. The `searched` settings hold candidates."""

    searched = IMAGE_SETTINGS + NETWORK_SETTINGS

    voxels: bool = True  # learn from voxels, not regions, if every row is a 4D scan
    view: tuple[str, ...] = ("middle", "projection")
    peak: str = "magnitude"
    window_s: tuple[float, ...] = (0.0, 20.0, 40.0, 80.0)
    relative: tuple[bool, ...] = (False, True)
    filters: tuple[int, ...] = (8, 10, 12)  # one expert for each
    components: tuple[int, ...] = (0, 20, 80)
    dropout: float = 0.5
    time_points: int = 2  # kept of each run, for pretraining
    pretraining_images: int = 1200
    pretraining_epochs: int = 1
    frozen: bool = True  # the convolutions, after any pretraining
    optimiser: str = "adam"
    rate: float = 0.003
    epochs: tuple[int, ...] = (4, 12)
    batch: int = 64
    l2: float = 0.01
    anneal: bool = True
    fusion_folds: int = 2
    soft_votes: bool = True  # three votes could give only eight different confidences

    def check(self) -> None:
        for name, allowed in {"view": VIEWS, "peak": PEAKS, "optimiser": PUBLISHED_RATES}.items():
            if not np.isin(getattr(self, name), list(allowed)).all():
                raise InputError(f"mcnne's {name} must be one of {', '.join(allowed)}.")
        if not self.filters or not set(self.filters) <= set(HIDDEN_UNITS):
            raise InputError("mcnne's filters must be one or more of 8, 10 and 12.")
        least = {"time_points": 1, "pretraining_epochs": 1, "epochs": 1, "batch": 1}
        least |= dict.fromkeys(("window_s", "components", "pretraining_images", "rate", "l2"), 0)
        for name, lowest in (least | {"fusion_folds": 2}).items():
            if np.min(getattr(self, name)) < lowest:
                raise InputError(f"mcnne's {name} must be at least {lowest}.")
        if not 0 <= self.dropout < 1:
            raise InputError("mcnne's dropout must be from 0 to under 1.")

    def reduction(self, chosen: Chosen) -> Reduction:
        window_s, relative, view = (chosen[name] for name in IMAGE_SETTINGS)
        return Reduction(self.peak, window_s, relative, self.time_points, view)

    def schedule(self) -> Schedule:
        epochs = self.chosen_["epochs"]
        return Schedule(self.optimiser, self.rate, epochs, self.batch, self.l2, self.anneal)

    def pretraining_schedule(self) -> Schedule:
        rate = PUBLISHED_RATES["adamax"]
        return Schedule("adamax", rate, self.pretraining_epochs, _PRETRAINING_BATCH, self.l2)

    def new_mixture(self, axis: str) -> Mixture:
        components = self.chosen_["components"]
        mixture = Mixture(IMAGE_SHAPES[axis], self.filters, self.dropout, components)
        return mixture.to(device()).eval()

    def describe(self, voxel_level: bool) -> str:
        source = "voxel" if voxel_level else "AAL region (the paper: each voxel)"
        window_s, relative, view = (self.chosen_[name] for name in IMAGE_SETTINGS)
        components = self.chosen_["components"]
        picture = "projection" if view == "projection" else f"{view} slice"
        experts = len(self.filters)
        networks = f"{experts} CNN experts under a gate" if experts > 1 else "one CNN"
        changes = {
            f"it averages the peak over windows of {window_s:g} s": window_s,
            "it takes peaks relative to the person's median": relative,
            "it looks through the brain, not at the first slice": view != "first",
            f"it pretrains on at most {self.pretraining_images} time points": (
                self.pretraining_images
            ),
            "it does not pretrain": not self.pretraining_images,
            f"its hidden layers read {components} principal components": components,
            "it fuses probabilities, not votes": self.soft_votes,
            "it takes the fusion tables from held-out people": True,
        }
        return (
            f"Mixture of CNN experts (Aghdam, Sharifi and Pedram, 2019). The {self.peak} of the "
            f"highest spectral peak of each {source} is drawn as a {picture} across each axis. "
            f"Each image goes to {networks}, and simple Bayes fuses the three answers. Unlike the "
            f"paper, {'; '.join(text for text, applies in changes.items() if applies)}."
        )
