"""The comparisons of the MCNNE paper, on children and on all ages, in folds by person."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ml_core.experiments.mcnne.report import write_report
from ml_core.experiments.mcnne.trials import planned_trials
from ml_core.models.mcnne.estimator import Mcnne
from ml_core.progress import Progress
from ml_core.training.dataset import read_people


def reproduce(
    cohorts: Sequence[Path], folder: Path, *, quick: bool, seed: int, progress: Progress
) -> None:
    people = read_people(Mcnne(), cohorts)
    trials = planned_trials(people, quick, seed, progress.part(0, 0.05))
    scores = [trial.scores(part) for trial, part in progress.part(0.05, 1).parts(trials)]
    write_report(pd.concat(scores), folder)
