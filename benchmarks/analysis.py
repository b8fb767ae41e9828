"""Scalograms beside PyWavelets, and the models on an open subject."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pywt

from benchmarks.data import SHARED, mni_run
from benchmarks.measuring import median_seconds
from benchmarks.table import Row
from ml_core.models.registry import MODELS
from ml_core.models.result import Status
from ml_core.regions import AAL
from ml_core.signals.pft import frequency_grid, pft
from ml_core.subject import Subject
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject


def rows() -> Iterator[Row]:
    morphometry = SHARED / "dementia" / "freesurfer" / "ds000005-sub-01_fs7.4.1"
    subject = open_subject(Inputs(mni_run(), morphometry=morphometry, same_person=("morphometry",)))
    yield _scalograms(subject)
    yield _models(subject)


def _scalograms(subject: Subject) -> Row:
    assert subject.series and subject.tr
    tr, signals = subject.tr, subject.series.values[:, AAL.default_mode]
    hertz = frequency_grid(tr)
    scales = pywt.frequency2scale("cmor1.5-1.0", hertz * tr)

    def wavelets(method: str) -> object:
        return np.abs(pywt.cwt(signals.T, scales, "cmor1.5-1.0", tr, method)[0])

    ours = median_seconds(lambda: np.abs(pft(signals, tr, hertz)), 21)
    peer = min(median_seconds(partial(wavelets, method)) for method in ("conv", "fft"))
    return Row(
        "22 PFT scalograms",
        f"{ours * 1e3:.1f} ms ({peer / ours:.1f}×)",
        f"PyWavelets' CWT: {peer * 1e3:.1f} ms",
        "3× faster",
        peer >= 3 * ours,
    )


def _models(subject: Subject) -> Row:
    loaded = classify(subject, list(MODELS))
    if unanswered := [result.model for result in loaded if result.status is not Status.OK]:
        raise RuntimeError(f"No answer from {', '.join(unanswered)}: the time would mean nothing.")
    answered: list[float] = []
    start = time.perf_counter()
    classify(
        subject, list(MODELS), on_result=lambda _: answered.append(time.perf_counter() - start)
    )
    return Row(
        "all models on an open subject, once loaded",
        f"{answered[-1]:.2f} s; the first after {answered[0]:.2f} s",
        "",
        "3 s; the first within 1 s",
        answered[-1] <= 3 and answered[0] <= 1,
    )
