"""MCNNE's held-out scores as the paper's tables: means over folds, and t-tests between them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import roc_auc_score

from ml_core.experiments.mcnne.trials import FUSED, MIXTURE, SIMPLE, UNPRETRAINED
from ml_core.experiments.summaries import mean_and_sd
from ml_core.io.tables.frames import write_table
from ml_core.models.mcnne.grid import IMAGE_SHAPES

_STUDY = ["recipe", "population"]
_KEYS = [*_STUDY, "optimiser", "variant", "output"]
_TESTED = ("accuracy", "sensitivity", "specificity", "auc")


def write_report(scores: pd.DataFrame, folder: Path) -> None:
    folds = figures_by_fold(scores)
    summary = mean_and_sd(folds.drop(columns="fold"), _KEYS)
    write_table(scores, folder / "scores.csv")
    write_table(summary.round(4), folder / "summary.csv")
    write_table(pd.DataFrame(t_tests(folds)).round(4), folder / "t_tests.csv")
    _draw(summary, folder / "accuracy.png")


def figures_by_fold(scores: pd.DataFrame) -> pd.DataFrame:
    long = scores.melt(
        [*_KEYS[:-1], "fold", "asd"], [FUSED, *IMAGE_SHAPES], var_name="output", value_name="score"
    )
    groups = long.groupby([*_KEYS, "fold"], sort=False)[["asd", "score"]]
    return groups.apply(_figures).reset_index()


def _figures(fold: pd.DataFrame) -> pd.Series:
    asd = fold["asd"] == 1
    right = (fold["score"] > 0) == asd
    auc = roc_auc_score(asd, fold["score"]) if asd.nunique() == 2 else np.nan
    return pd.Series([right.mean(), right[asd].mean(), right[~asd].mean(), auc], _TESTED)


def t_tests(folds: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """The fused mixture against the best of each group of rivals, paired by fold."""
    for (recipe, population), table in folds.groupby(_STUDY, sort=False):
        if UNPRETRAINED not in set(table["variant"]):  # the mixture had no rivals here
            continue
        for measure in _TESTED:
            wide = table.pivot(index="fold", columns=_KEYS[2:], values=measure)
            for optimiser, other in (("adam", "adamax"), ("adamax", "adam")):
                rivals = {
                    "best single axis": [(optimiser, MIXTURE, axis) for axis in IMAGE_SHAPES],
                    "best simple CNN": [(optimiser, name, FUSED) for name in SIMPLE],
                    "no pretraining": [(optimiser, UNPRETRAINED, FUSED)],
                    "the other optimiser": [(other, MIXTURE, FUSED)],
                }
                for rival, columns in rivals.items():
                    best = wide[columns].mean().idxmax()
                    gains = (wide[optimiser, MIXTURE, FUSED] - wide[best]).dropna()
                    yield {
                        "recipe": recipe,
                        "population": population,
                        "optimiser": optimiser,
                        "measure": measure,
                        "against": rival,
                        "rival": ", ".join(best),
                        "difference": gains.mean(),
                        "p": stats.ttest_1samp(gains, 0).pvalue if gains.std() > 0 else np.nan,
                    }


def _draw(summary: pd.DataFrame, path: Path) -> None:
    shown = summary[(summary["output"] == FUSED) | (summary["variant"] == MIXTURE)]
    groups = list(shown.groupby(_STUDY, sort=False))
    figure = Figure(figsize=(6.5 * len(groups), 6), layout="constrained")
    panels = figure.subplots(1, len(groups), squeeze=False)[0]
    for axes, ((recipe, population), table) in zip(panels, groups, strict=True):
        names = (
            table["variant"] + ", " + table["output"] + " (" + table["optimiser"].str.title() + ")"
        )
        axes.errorbar(table["accuracy_mean"], names, xerr=table["accuracy_std"], fmt="o")
        axes.axvline(0.5, color="0.7", linewidth=1, zorder=0)
        axes.invert_yaxis()
        axes.set(
            title=f"{recipe.title()} recipe, {population}",
            xlabel="Accuracy: mean and SD over folds",
        )
    figure.savefig(path, dpi=120)
