"""The comparisons of the CSLDSVR paper, site by site, in folds by person."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ml_core.evaluation import splits
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.experiments.csldsvr.comparison import RATES, Row, compare, rates_of, sensitivity
from ml_core.experiments.summaries import mean_and_sd
from ml_core.findings import InputError
from ml_core.io.tables.frames import write_table
from ml_core.models.csldsvr.estimator import Csldsvr, Edges
from ml_core.models.csldsvr.measures import DISTANCES
from ml_core.progress import Progress
from ml_core.training.cross_validation import cross_validate
from ml_core.training.dataset import Dataset, load_dataset, read_people

_PAPERS_SITES = ("NYU", "UM", "KKI", "LEUVEN", "UCLA")
_FEWEST_A_CLASS = 5


def reproduce(
    cohorts: Sequence[Path], folder: Path, *, quick: bool, seed: int, progress: Progress
) -> None:
    """On the paper's sites if the cohort has any of them, and otherwise on all of its own."""
    shipped, paper = Csldsvr(seed=seed), Csldsvr(seed=seed, **Csldsvr.recipes["paper"])
    if quick:
        paper = replace(paper, widths=(1.0,), penalties=(0.1, 10.0), epsilons=(0.01,))
    count, repeats = (3, 2) if quick else (10, 10)
    sites = _by_site(read_people(paper, cohorts))
    compared, varied, repeated = [], [], []
    for (site, people), part in progress.parts(list(sites.items())):
        dataset = load_dataset(paper, people, part.part(0, 0.05))
        folds = splits.by_person(dataset.people, count, seed)
        for number, (fold, share) in enumerate(part.part(0.05, 0.5).parts(folds), 1):
            train, test = dataset.take(fold.train), dataset.take(fold.test)
            place = {"site": site, "fold": number}
            compared += [place | row for row in compare(paper, train, test, share)]
            varied += [place | row for row in sensitivity(paper, train, test)]
        rows = _repeated(shipped, dataset, count, repeats, part.part(0.5, 1))
        repeated += [{"site": site} | row for row in rows]

    write_table(pd.DataFrame(compared).round(4), folder / "folds.csv")
    write_table(_summary(compared, ["site", "method"], DISTANCES + RATES), folder / "summary.csv")
    write_table(_summary(repeated, ["site"], RATES), folder / "shipped_recipe.csv")
    by_setting = _summary(varied, ["site", "epsilon", "C"], RATES)
    write_table(by_setting, folder / "sensitivity.csv")
    _draw(by_setting, folder / "sensitivity.png")


def _by_site(people: LabelledCohort) -> dict[str, LabelledCohort]:
    """Each site's people, less any class that is too small there to be split into folds."""
    names = np.char.upper(people.sites)
    sites = {}
    for site in [name for name in _PAPERS_SITES if name in names] or np.unique(names):
        local = people.take(np.flatnonzero(names == site))
        kept = np.bincount(local.labels, local.weights) >= _FEWEST_A_CLASS
        if kept.sum() > 1:
            sites[site or "all"] = local.take(np.flatnonzero(kept[local.labels]))
    if not sites:
        raise InputError(f"No site has {_FEWEST_A_CLASS} people in each of two classes.")
    return sites


def _repeated(
    estimator: Csldsvr, dataset: Dataset[Edges], count: int, repeats: int, progress: Progress
) -> Iterator[Row]:
    """One split of so few people is a matter of luck, so the folds are drawn several times."""
    for repeat in progress.each(range(repeats), "Judging the shipped recipe"):
        folds = splits.by_person(dataset.people, count, estimator.seed + repeat)
        held_out = cross_validate(estimator, dataset, folds)
        yield rates_of(held_out.scores, held_out.people)


def _summary(rows: list[Row], keys: list[str], measures: Sequence[str]) -> pd.DataFrame:
    summary = mean_and_sd(pd.DataFrame(rows)[[*keys, *measures]], keys)
    return summary.round(dict.fromkeys(summary.columns[len(keys) :], 4))


def _draw(by_setting: pd.DataFrame, path: Path) -> None:
    sites = list(by_setting.groupby("site", sort=False))
    figure = Figure(figsize=(1 + 3 * len(sites), 5.5), layout="constrained")
    panels = figure.subplots(len(RATES), len(sites), sharex=True, sharey="row", squeeze=False)
    for column, (site, table) in zip(panels.T, sites, strict=True):
        for axes, rate in zip(column, RATES, strict=True):
            for (epsilon, line), mark in zip(table.groupby("epsilon"), "osv^", strict=False):
                axes.semilogx(line["C"], line[f"{rate}_mean"], f"-{mark}", label=f"ε = {epsilon:g}")
            axes.set(xlabel="C", ylabel=rate.replace("_", " ").capitalize())
            axes.label_outer()
        column[0].set_title(site)
    panels[0, 0].legend()
    figure.savefig(path, dpi=120)
