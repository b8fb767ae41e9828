"""Confusion, ROC and calibration plots of held-out predictions."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ml_core.evaluation.metrics import Predictions, area_under

_LINE_STYLES = ("-", "--", "-.", ":")


def draw_confusion(axes: Axes, predictions: Predictions) -> None:
    counts = predictions.confusion(predictions.weights)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{counts[row, column]:.0f}\n{share:.0%}"
        colour = "white" if share > 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    names = [name.replace("_", " ") for name in predictions.people.classes]
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Class-weighted decision", ylabel="True class")


def draw_roc(axes: Axes, predictions: Predictions) -> None:
    for label, style in zip(predictions.judged_classes, _LINE_STYLES, strict=False):
        if curve := predictions.roc(label, predictions.weights):
            name = f"{predictions.people.classes[label]}: AUC {area_under(curve):.2f}"
            axes.plot(*curve, style, label=name)
    _finish_square(axes, "False positive rate", "True positive rate")


def draw_calibration(axes: Axes, predictions: Predictions) -> None:
    for label, style in zip(predictions.judged_classes, _LINE_STYLES, strict=False):
        stated, observed, mass = predictions.reliability(label, predictions.weights)
        axes.plot(stated, observed, style, label=predictions.people.classes[label])
        axes.scatter(stated, observed, s=10 + 400 * mass)
    _finish_square(axes, "Stated probability (dot area: people)", "Observed share")


def save_plots(predictions: Predictions, folder: Path, title: str) -> None:
    drawings = {"confusion": draw_confusion, "roc": draw_roc, "calibration": draw_calibration}
    for name, draw in drawings.items():
        figure = Figure(figsize=(5.5, 5), layout="constrained")
        axes = figure.subplots()
        draw(axes, predictions)
        axes.set_title(title)
        figure.savefig(folder / f"{name}.png", dpi=120)


def _finish_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1, zorder=0)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel=up, aspect="equal")
    axes.legend(loc="lower right")
