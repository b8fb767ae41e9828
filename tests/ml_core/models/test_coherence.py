import numpy as np
import pytest
from scipy import signal

from ml_core.models.coherence.cross_spectra import coherencies
from ml_core.models.evidence import ConnectionWeights, RegionWeights, Scores
from ml_core.workflow.classifying import classify


def test_coherencies_match_welchs_estimate():
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(3000, 3))
    signals[2:, 1] += signals[:-2, 0]  # 4 s late: in phase when slow, opposed when fast
    _, cross = signal.csd(
        signals.T[:, None], signals.T, 0.5, "boxcar", 25, 20, nfft=50, detrend=False
    )
    bands = [cross[..., part].real.sum(axis=-1) for part in np.s_[1:10, 1:4, 4:7, 7:10]]
    expected = np.array([band / np.sqrt(np.outer(*[np.diag(band)] * 2)) for band in bands])
    found = coherencies(signals, 2.0, [0, 2])
    assert np.allclose(found, expected[:, [0, 2]], atol=0.01)
    assert found[1, 0, 1] > 0.5 > 0 > found[3, 0, 1]


def test_only_the_default_modes_connections_weigh_and_they_add_up_to_the_score(subject_of):
    [result] = classify(subject_of(age=12), "coherence")
    regions, connections = result.part(RegionWeights).values, result.part(ConnectionWeights).values
    assert regions.sum() == pytest.approx(result.part(Scores).score, abs=1e-4)
    assert connections[0, 1] == 0 != connections[0, 34]
