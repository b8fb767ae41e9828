"""Made-up results, and ways to read and press what is on screen."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLabel

from ml_core.evaluation.card import Card, Record
from ml_core.evaluation.leans import Lean
from ml_core.evaluation.zone import Zone
from ml_core.models import evidence as parts
from ml_core.models.registry import MODELS
from ml_core.models.result import MmseEstimate, Result, Status
from ml_core.regions import AAL

PRECUNEUS_R = AAL.names.index("Precuneus_R")
ANGULAR_L = AAL.names.index("Angular_L")
PERCENTILES = np.linspace(-0.98, 0.98, 99)


def card(model, auc_interval=(0.7, 0.78), counts=None, population="ABIDE I"):
    auc = sum(auc_interval) / 2
    record = Record(900, population, "sites left out", auc, auc_interval, 0.66, (0.63, 0.69), 0.02)
    if record.above_chance:
        zone = Zone(0.38, 0.62, 0.6, 0.8, 0.78, 0.82)
        leans = (Lean(0, 0.5, 400, 0.57), Lean(0.5, 0.6, 300, 0.52), Lean(0.6, 1, 200, 0.74))
        record = replace(record, sensitivity=0.68, specificity=0.64, zone=zone, leans=leans)
    counts = counts or {"control": 450, "asd": 450}
    return Card(
        model, model, "shipped", "Its method.", "Its limits.", "Terms.", counts, record, "1"
    )


def diagnosis(model, autism, findings=(), evidence=(), **about):
    return Result(
        model,
        Status.OK,
        {"control": 1 - autism, "asd": autism},
        card=card(model, **about),
        findings=findings,
        evidence=evidence,
        condition=MODELS[model].condition,
        prior=0.02,
    )


def connectome_evidence():
    """One connection stands out: Angular_L to Precuneus_R, r = 0.9 against the controls' 0.1."""
    person, controls, weights = (
        np.full((116, 116), 0.1),
        np.full((116, 116), 0.1),
        np.zeros((116, 116)),
    )
    for cell in ((ANGULAR_L, PRECUNEUS_R), (PRECUNEUS_R, ANGULAR_L)):
        person[cell], weights[cell] = 0.9, 0.5
    person[100:], person[:, 100:] = np.nan, np.nan
    regions = np.zeros(116)
    regions[[PRECUNEUS_R, ANGULAR_L]] = 0.4, -0.2
    reference = {"control": PERCENTILES, "asd": PERCENTILES + 1}
    return (
        parts.Scores({"control": -0.25, "asd": 0.25}, "asd", 0.5, reference),
        parts.RegionWeights(regions),
        parts.ConnectionWeights(weights),
        parts.Connectivity(person, controls),
    )


def grade():
    driver = parts.Driver("Hippocampus", 5400, "mm³", 3, -1.26)
    return Result(
        "severity",
        Status.OK,
        {"low": 0.25, "mild": 0.6, "moderate_or_worse": 0.15},
        card=card("severity", counts={"low": 188, "mild": 35, "moderate_or_worse": 12}),
        mmse=MmseEstimate(22.4, 17, 28),
        evidence=(parts.Drivers((driver,)),),
        condition=MODELS["severity"].condition,
    )


def all_results():
    members = (
        parts.Member("connectome", "asd", "asd", 0.7, 0.5),
        parts.Member("coherence", "control", "inconclusive", 0.55, 0.4),
        parts.Member("mcnne", "asd", "inconclusive", 0.52, 0.3),
    )
    bright_on_the_left = np.full((79, 95), 0.1)
    bright_on_the_left[:39] = 1
    experts = parts.ExpertImages(
        images={"axial": bright_on_the_left}, gate_weights={"axial": np.array([0.2, 0.7, 0.1])}
    )
    votes = {i: "asd" if AAL.names[i].endswith("_L") else "control" for i in AAL.default_mode}
    subtypes = {"control": 0.55, "autism": 0.35, "asperger": 0.1}
    return {
        "consensus": diagnosis("consensus", 0.64, evidence=(parts.Members(members),)),
        "connectome": diagnosis("connectome", 0.7, evidence=connectome_evidence()),
        "coherence": diagnosis("coherence", 0.45),
        "mcnne": diagnosis("mcnne", 0.52, evidence=(experts,), auc_interval=(0.48, 0.56)),
        "pft": diagnosis("pft", 0.45, evidence=(parts.RegionVotes(votes),)),
        "csldsvr": Result(
            "csldsvr",
            Status.OK,
            subtypes,
            card=card("csldsvr", counts=dict.fromkeys(subtypes, 9)),
            condition=MODELS["csldsvr"].condition,
            prior=0.02,
        ),
        "severity": grade(),
    }


def words(widget):
    """All the text that is on show in a widget."""
    parts = widget.findChildren(QLabel) + widget.findChildren(QAbstractButton)
    return "\n".join(part.text() for part in parts if part.isVisible()).replace("\u200b", "")


def on_show(widget, kind):
    return [child for child in widget.findChildren(kind) if child.isVisible()]


def click(widget, point=None):
    """Near the left edge by default, where a check box is sensitive too."""
    assert widget.isVisible()
    point = point or QPoint(8, widget.height() // 2)
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=point)


def choose(box, title):
    """Open a drop-down list, and pick an entry by keyboard."""
    index = box.findText(title)
    assert index >= 0, [box.itemText(row) for row in range(box.count())]
    click(box)
    for key in (Qt.Key.Key_Home, *[Qt.Key.Key_Down] * index, Qt.Key.Key_Return):
        QTest.keyClick(box.view(), key)


def value_at(layer, mm):
    """Of a map over the slices."""
    return layer.image.value_at(mm, 0)


def evidence_map(session):
    return next((layer for layer in session.layers.shown if layer.from_results), None)
