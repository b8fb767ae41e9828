"""Cross-spectra of the default mode regions, and a linear classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ml_core.arrays import Floats
from ml_core.models.coherence.cross_spectra import (
    BAND_COUNT,
    FREQUENCIES,
    coherencies,
    seed_profiles,
)
from ml_core.models.default_mode import DEFAULT_MODE, Seeds
from ml_core.models.linear.connections import ConnectionModel, Connections
from ml_core.progress import Progress
from ml_core.signals.connectivity import weighted_signals
from ml_core.subject import Subject


@dataclass(frozen=True, eq=False)
class RunCoherencies(Connections):
    coherencies: Mapping[bool, Floats]  # by whether the volumes were evened: band, seed, node


@dataclass(eq=False)
class Coherence(ConnectionModel[RunCoherencies]):
    name = "coherence"
    feature_settings = ("whole_brain", "evened", "band_weight", "like_profiles")
    searched = (*feature_settings, *ConnectionModel.searched)

    regions: tuple[int, ...] = DEFAULT_MODE  # AAL numbers
    whole_brain: tuple[bool, ...] = (False, True)  # as the regions' partners; else each other
    band_weight: tuple[float, ...] = (0.0, 0.35, 1.0)  # of each third, against the whole band
    like_profiles: tuple[bool, ...] = (False, True)  # each region's, scaled to the same size

    def __post_init__(self) -> None:
        super().__post_init__()
        self._seeds = Seeds(self.regions)

    def method(self) -> str:
        partners = "the rest of the brain" if self.chosen_["whole_brain"] else "the others"
        bands = ", in three bands" if self.chosen_["band_weight"] else ""
        return (
            f"Cross-spectra of the complex PFT are taken between each of {len(self.regions)} "
            f"default mode regions and {partners}{bands}. {self.describe_classifier()} It follows "
            "no paper."
        )

    @property
    def nodes(self) -> Sequence[int]:
        return self._seeds.nodes

    def features(self, subject: Subject, progress: Progress) -> RunCoherencies:
        series, tr = self._seeds.usable_series(subject, FREQUENCIES[-1])
        seeds = self._seeds.among_nodes
        found = {
            evened: coherencies(
                weighted_signals(series, self.nodes, normalise_volumes=evened), tr, seeds
            )
            for evened in self.evenings
        }
        matrix = np.full((len(self.nodes), len(self.nodes)), np.nan, np.float32)
        matrix[seeds], matrix[:, seeds] = found[True][0], found[True][0].T
        return RunCoherencies(matrix, subject.age, found)

    def vector(self, run: RunCoherencies) -> Floats:
        chosen = self.chosen_
        bands = [1.0, *[chosen["band_weight"]] * BAND_COUNT] if chosen["band_weight"] else [1.0]
        profiles = seed_profiles(
            run.coherencies[chosen["evened"]][: len(bands)],
            self._seeds.among_nodes,
            whole_brain=chosen["whole_brain"],
            alike=chosen["like_profiles"],
        )
        return np.ravel(profiles * np.array(bands, np.float32)[:, None, None])

    def by_connection(self, contributions: Floats) -> Floats:
        matrix = np.zeros((len(self.nodes), len(self.nodes)))
        by_band = contributions.reshape(-1, len(self.regions), len(self.nodes))
        matrix[self._seeds.among_nodes] = by_band.sum(axis=0)
        return matrix + matrix.T
