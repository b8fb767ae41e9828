"""Opens the echoes of a run as one series, weighted by how fast each voxel's signal decays."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path

import numpy as np

from ml_core.arrays import Array, Floats
from ml_core.findings import Topic, info, warning
from ml_core.io.access import files_matching
from ml_core.io.filenames import full_path, image_names, natural_order, stem_of
from ml_core.io.images.source import ImageSource
from ml_core.io.layouts.bids import seconds_in
from ml_core.values import Modality, Scan

T2STAR_SECONDS = (0.002, 0.5)
DROPOUT_SHARES = (0.2, 0.4)  # of an echo's usual signal, between which its weight fades
FITTED_VOLUMES = 10  # so few that the first slices need not wait for the whole run
_ECHO = re.compile(r"_echo-?(\d+)(?=[_.]|$)|_e(\d)(?=\.|$)")  # as BIDS and dcm2niix name it


def without_echo(name: str) -> str:
    return _ECHO.sub("", name)


def echo_files(path: Path) -> list[Path]:
    """Return the files whose names differ from this one only in the echo's number."""
    if not _ECHO.search(path.name):
        return [path]
    alike = files_matching(path.parent, name_of_echoes, name_of_echoes(path.name))
    names = sorted(image_names([file.name for file in alike]), key=natural_order)
    by_stem = {stem_of(file): file for file in map(path.with_name, names)} | {stem_of(path): path}
    return list(by_stem.values())


def name_of_echoes(name: str) -> str:
    """Return what the names of one run's echoes share."""
    return _ECHO.sub("_echo", stem_of(Path(name)))


def fit_t2star(means: Floats, times: Sequence[float]) -> Floats:
    """Fit T2* in seconds to the echoes' mean images, by a line through their logarithms.

    An echo counts in proportion to its signal, so one that has sunk into noise counts little.
    """
    signal = np.maximum(means, 1e-6 * max(float(means.max()), 1e-20))
    weights = signal / signal.sum(axis=0)
    lags = _column(times) - (weights * _column(times)).sum(axis=0)
    rate = -(weights * lags * np.log(signal)).sum(axis=0) / (weights * lags**2).sum(axis=0)
    return np.asarray(1 / rate.clip(1 / T2STAR_SECONDS[1], 1 / T2STAR_SECONDS[0]))


def echo_weights(means: Floats, times: Sequence[float]) -> Floats:
    """Weight each echo by TE·exp(−TE/T2*), which gives the most BOLD contrast. They sum to 1.

    Echoes after the second fade out where they have lost most of the signal that they have
    elsewhere in the head, since what is left is mostly noise.
    """
    weights = _column(times) * np.exp((min(times) - _column(times)) / fit_t2star(means, times))
    head = means[0] >= means[0].mean()
    for weight, mean in zip(weights[2:], means[2:], strict=True):
        weight *= np.interp(mean / max(float(np.median(mean[head])), 1e-20), DROPOUT_SHARES, (0, 1))
    return np.asarray(weights / weights.sum(axis=0))


def _column(times: Sequence[float]) -> Floats:
    return np.array(times, np.float32).reshape(-1, 1, 1, 1)


def combined_echoes(echoes: Sequence[ImageSource], chosen: ImageSource) -> ImageSource:
    """Combine the echoes. If they do not match, return `chosen` alone, with the reason."""
    if len(echoes) < 2 or not is_run(chosen):
        return chosen
    if problem := echo_mismatch(echoes):
        return one_echo(chosen, problem)
    times = _echo_times(echoes)
    echoes, times = [echoes[times.index(time)] for time in sorted(times)], sorted(times)
    first = echoes[0]

    def fill(volumes: Iterable[Array]) -> Iterator[Array]:
        count = min(FITTED_VOLUMES, first.volume_count)
        total = sum(np.nan_to_num(each) for each in islice(echo_volumes(echoes), count))
        weights = echo_weights(np.asarray(total), times)
        for values, volume in zip(echo_volumes(echoes), volumes, strict=False):
            volume[...] = as_stored((weights * values).sum(axis=0), first)
            yield volume

    listed = ", ".join(f"{time * 1000:.4g}" for time in times)
    message = f"The run's {len(times)} echoes ({listed} ms) were combined by their T2*."
    own = (finding for echo in echoes for finding in echo.findings)
    return replace(
        first,
        name=without_echo(first.name),
        fill=fill,
        metadata={**first.metadata, "EchoTime": times},
        findings=(*dict.fromkeys(own), info("echoes_combined", message)),
        files=tuple(dict.fromkeys(full_path(file) for echo in echoes for file in echo.files)),
        echoes=tuple(echoes),
    )


def is_run(source: ImageSource) -> bool:
    return source.volume_count > 1 and source.modality in (Modality.BOLD, Modality.UNKNOWN)


def one_echo(chosen: ImageSource, problem: str) -> ImageSource:
    message = f"Only one echo is used, since the run's echoes cannot be combined: {problem}"
    return chosen.with_findings(warning("echoes_not_combined", message, Topic.RUN))


def echo_volumes(echoes: Sequence[ImageSource]) -> Iterator[Floats]:
    """Yield each time point's real values as (echo, z, y, x), keeping only one in memory."""
    streams = [echo.fill(repeat(echo.empty_volumes(1)[0], echo.volume_count)) for echo in echoes]
    slopes, intercepts = _column([e.slope for e in echoes]), _column([e.intercept for e in echoes])
    for volumes in zip(*streams, strict=True):
        yield np.array(volumes, np.float32) * slopes + intercepts


def as_stored(values: Floats, like: ImageSource | Scan) -> Floats:
    """Put real values on the scale, and within the range, of the type that `like` stores."""
    values = (values - like.intercept) / like.slope
    dtype = like.stored.dtype if isinstance(like, Scan) else like.dtype
    if dtype.kind == "f":
        return values
    limits = np.iinfo(dtype)
    return np.asarray(np.rint(np.nan_to_num(values)).clip(limits.min, limits.max))


def _echo_times(echoes: Sequence[ImageSource]) -> list[float]:
    return [seconds_in(echo.metadata, "EchoTime") or 0.0 for echo in echoes]


def echo_mismatch(echoes: Sequence[ImageSource]) -> str:
    """Say why these images cannot be the echoes of one run, or return "" if they can."""
    first, times = echoes[0], _echo_times(echoes)
    for echo, time in zip(echoes, times, strict=True):
        if not time:
            return f"the EchoTime of {echo.name} is not recorded."
        if echo.volume_count != first.volume_count:
            return (
                f"{first.name} has {first.volume_count} volumes, and {echo.name} has "
                f"{echo.volume_count}."
            )
        if echo.grid != first.grid or not np.allclose(echo.affine, first.affine, atol=0.01):
            return f"{first.name} and {echo.name} lie on different grids."
        if echo.identity != first.identity:
            return f"{first.name} and {echo.name} record different patients or dates."
    return "two of them have the same EchoTime." if len(set(times)) < len(times) else ""
