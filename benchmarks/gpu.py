"""Answers and training on a GPU, beside the same machine's CPU. No rows without a GPU."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.data import SHARED
from benchmarks.table import Row
from ml_core.anatomy import mindsnap
from ml_core.anatomy.conform import conform, normalise_intensity
from ml_core.arrays import Array, Floats
from ml_core.evaluation import splits
from ml_core.io.cohort.table import inputs_of
from ml_core.io.images.scan import read_scan
from ml_core.models.pft import weights
from ml_core.models.stored import affected_log_odds
from ml_core.progress import SILENT
from ml_core.training.dataset import Dataset, load_dataset, read_people
from ml_core.training.train import SETTLED, make_estimator
from ml_core.workflow import classifying
from ml_core.workflow.opening import open_subject

ABIDE = SHARED / "abide" / "dparsf.csv"
CNI = SHARED / "cni" / "cni.csv"  # new people: training people get a stored answer
OASIS = SHARED / "dementia" / "oasis1" / "oasis1_joined.csv"
T1 = SHARED / "t1_volumetry" / "OAS1_0001_MR1_brain.nii.gz"
ANSWERED = 8
TRAINED = 240


def rows() -> Iterator[Row]:
    if torch.cuda.is_available():
        yield _answers()
        yield _segmentation()
        yield _training("mcnne", ABIDE)
        yield _training("severity", OASIS)


def _answers() -> Row:
    table = read_people(make_estimator("pft"), [CNI]).table[:ANSWERED]
    subjects = [open_subject(inputs_of(row)) for row in table.to_dict("records")]

    def answers(count: int = ANSWERED) -> Floats:
        results = [classifying.classify(each, ["mcnne", "pft"]) for each in subjects[:count]]
        return np.array([[each.probabilities["asd"] for each in pair] for pair in results])

    (gpu, fast), (cpu, slow) = (_timed(on, answers, partial(answers, 1)) for on in (True, False))
    gap = np.abs(gpu - cpu).max()
    return Row(
        f"mcnne and pft for {ANSWERED} people, {torch.cuda.get_device_name()}",
        f"{fast:.1f} s; probabilities within {gap:.0e}",
        f"CPU: {slow:.1f} s",
        "within 0.01",
        bool(gap <= 0.01),
    )


def _segmentation() -> Row:
    head = conform(read_scan(T1))
    cube = normalise_intensity(head.cube)

    def classes(size: int | None = None) -> Array:
        box = (slice(0, size),) * 3 if size else head.box
        return mindsnap.predict(cube[:size, :size, :size], box)[0]

    (gpu, fast), (cpu, slow) = (_timed(on, classes, partial(classes, 32)) for on in (True, False))
    differing, brain = np.count_nonzero(gpu != cpu), np.count_nonzero(cpu)
    return Row(
        "label a 1 mm T1",
        f"{fast:.1f} s; {differing} of {brain:,} voxels differ",
        f"CPU: {slow:.1f} s",
        "under 2% differ, as a CPU may use bfloat16",
        bool(differing < 0.02 * brain),
    )


def _training(model: str, cohort: Path) -> Row:
    """Dropout draws other numbers on a GPU, so the yardstick is a CPU run with another seed."""
    estimator = make_estimator(model, SETTLED)
    people = read_people(estimator, [cohort])
    dataset = load_dataset(estimator, people.take(np.arange(min(len(people), TRAINED))))
    gpu, fast = _timed(True, partial(_held_out, model, dataset, 0))
    cpu, slow = _timed(False, partial(_held_out, model, dataset, 0))
    reseeded, _ = _timed(False, partial(_held_out, model, dataset, 1))
    across, between_seeds = np.corrcoef([cpu, gpu, reseeded])[0, 1:]
    return Row(
        f"train {model} on 70% of {len(dataset.people)} people, and score the rest",
        f"{fast:.1f} s; r = {across:.3f} with the CPU's scores",
        f"CPU: {slow:.1f} s; r = {between_seeds:.3f} between seeds",
        "r within 0.05 of that between seeds",
        bool(across >= between_seeds - 0.05),
    )


def _held_out(model: str, dataset: Dataset[Any], seed: int) -> Floats:
    estimator, fold = make_estimator(model, SETTLED, seed=seed), splits.holdout(dataset.people, 0)
    train = dataset.take(fold.train)
    estimator.fit(train.features, train.people, SILENT)
    return affected_log_odds(estimator.scores(dataset.take(fold.test).features))


def _timed(
    on_gpu: bool, work: Callable[[], Floats], warm_up: Callable[[], object] = lambda: None
) -> tuple[Floats, float]:
    # Loaded models stay on the device that they were loaded onto.
    classifying._loaded.cache_clear()
    weights._loaded.cache_clear()
    with mock.patch("torch.cuda.is_available", return_value=on_gpu):
        warm_up()
        start = time.perf_counter()
        return work(), time.perf_counter() - start
