import numpy as np
import pytest
from scipy.signal import periodogram

from ml_core.signals.spectrum import power_spectrum


@pytest.mark.parametrize("shape", [(100,), (101, 3)])
def test_the_spectrum_is_scipys_periodogram_up_to_nyquist(shape):
    signal = 1000 + np.random.default_rng(0).normal(size=shape).cumsum(axis=0)
    hertz, expected = periodogram(signal, 1 / 0.8, "hann", detrend="linear", axis=0)
    found = power_spectrum(signal, 0.8)
    np.testing.assert_allclose(found[0], hertz[1:])
    np.testing.assert_allclose(found[1], expected[1:], rtol=1e-6)


def test_a_gap_leaves_a_tone_where_it_is():
    tone = np.sin(2 * np.pi * 0.05 * 2 * np.arange(100))
    tone[40] = np.nan
    hertz, power = power_spectrum(tone, 2)
    assert hertz[power.argmax()] == pytest.approx(0.05)
