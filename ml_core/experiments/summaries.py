"""Repeated trials as a paper's table."""

import pandas as pd


def mean_and_sd(trials: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each value of `keys`, with every other column's `_mean` and `_std`."""
    summary = trials.groupby(keys, sort=False).agg(["mean", "std"])
    summary.columns = [f"{measure}_{statistic}" for measure, statistic in summary.columns]
    return summary.reset_index()
