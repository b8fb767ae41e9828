import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import find_peaks

from ml_core.signals.cwt import morlet
from ml_core.signals.pft import denoise, frequency_grid, invert, pft

runs = st.tuples(st.integers(2, 200), st.floats(0.3, 4), st.integers(0, 2**16))


def noise(count, seed, columns=3):
    return np.random.default_rng(seed).standard_normal((count, columns))


@given(runs)
def test_the_last_column_is_the_fourier_transform(run):
    count, tr, seed = run
    signals = noise(count, seed)
    last = pft(signals, tr, np.fft.fftfreq(count, tr))[..., -1]
    np.testing.assert_allclose(last, np.fft.fft(signals.T) * tr, atol=1e-8)


@given(runs)
def test_each_column_is_the_transform_of_the_signal_so_far(run):
    count, tr, seed = run
    signals, cut = noise(count, seed), seed % count
    column = pft(signals, tr, np.fft.fftfreq(count, tr))[..., cut]
    np.testing.assert_allclose(column, np.fft.fft(signals[: cut + 1].T, count) * tr, atol=1e-8)


@given(runs)
def test_differences_give_the_signal_back(run):
    count, tr, seed = run
    signals, hertz = noise(count, seed), frequency_grid(tr, 5)
    np.testing.assert_allclose(invert(pft(signals, tr, hertz), tr, hertz), signals, atol=1e-9)


def test_the_papers_three_tones_each_grow_only_while_they_sound():
    step, tones = 0.01, (7.5, 15, 25)
    time = np.arange(600) * step
    signal = np.sin(2 * np.pi * np.repeat(tones, 200) * time)
    hertz = np.arange(0.5, 40, 0.5)
    size = np.abs(pft(signal, step, hertz)[0])

    assert tuple(hertz[find_peaks(size[:, -1], height=0.5)[0]]) == tones
    # A unit sine that has sounded for two seconds integrates to 1.
    at_ends = size[np.searchsorted(hertz, tones)][:, [199, 399, 599]]
    np.testing.assert_allclose(at_ends, np.triu(np.ones((3, 3))), atol=1e-6)


def test_denoising_at_zero_changes_nothing():
    signal = 50 + noise(101, 0)[:, 0]
    np.testing.assert_allclose(denoise(signal, 2, 0), signal, atol=1e-9)


def test_denoising_brings_a_noisy_tone_nearer_to_the_tone():
    tone = np.sin(2 * np.pi * 0.03 * np.arange(200) * 2)
    noisy = tone + 0.7 * noise(200, 1)[:, 0]
    assert np.std(denoise(noisy, 2, 0.3) - tone) < 0.6 * np.std(noisy - tone)


def test_the_grid_stops_at_the_nyquist_frequency():
    assert frequency_grid(5.0)[-1] == pytest.approx(0.1)


def test_the_morlet_transform_peaks_at_a_tones_frequency():
    tone, hertz = np.sin(2 * np.pi * 0.05 * np.arange(300) * 2), frequency_grid(2)
    strongest = np.abs(morlet(tone, 2, hertz)[0, :, 150]).argmax()
    assert hertz[strongest] == pytest.approx(0.05, abs=0.003)


def test_denoising_several_signals_keeps_their_shape_and_treats_each_alone():
    signals = np.random.default_rng(0).normal(size=(100, 3))
    denoised = denoise(signals, 2.0, 0.3)
    assert denoised.shape == (100, 3)
    np.testing.assert_array_equal(denoised[:, 1], denoise(signals[:, 1], 2.0, 0.3))
