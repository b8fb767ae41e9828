"""The shipped weights, and the code that reads them, still give the answers that were measured.

After training a shipped model again, put its new probabilities in PINNED. No floor is a target.
"""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ml_core.models.registry import MODELS
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject

GENERATED = Path(__file__).parents[2] / "stored" / "0.1.0"
SERIES = [Inputs(GENERATED / "study" / f"0{n}.npy", tr=2, age=15, sex="M") for n in range(3)]
VOLUMES = [Inputs(GENERATED / "volumes.csv", row=row) for row in ("00", "01")]

PINNED = {  # the probability of the unaffected class, for each generated input
    "consensus": [0.3383, 0.1980, 0.2629],
    "connectome": [0.5661, 0.3764, 0.4272],
    "coherence": [0.4441, 0.2865, 0.3574],
    "mcnne": [0.1499, 0.1436, 0.1818],
    "pft": [0.2177, 0.2992, 0.2576],
    "csldsvr": [0.5765, 0.3826, 0.5016],
    "severity": [0.8651, 0.7253],
}
ON_CNI = {  # the least AUC, autism against controls; and the most people of each group, for speed
    "connectome": (0.63, 200),
    "coherence": (0.59, 200),
    "csldsvr": (0.59, 200),
    "mcnne": (0.54, 200),
    "consensus": (0.62, 200),
    "pft": (0.55, 30),
}


@cache
def subject_of(inputs):
    return open_subject(inputs)


def unaffected(model, inputs):
    """None where the model gives no answer."""
    (result,) = classify(subject_of(inputs), [model], priors={"impairment": 0.2}, explain=False)
    return result.probabilities.get("low" if model == "severity" else "control")


def auc(model, people, is_affected):
    answers = pd.Series([unaffected(model, inputs) for inputs in people], dtype=float)
    answered = answers.notna().to_numpy()
    assert answered.mean() >= 0.9
    return roc_auc_score(is_affected[answered], -answers[answered])


@pytest.mark.parametrize("model", MODELS)
def test_generated_people_get_the_pinned_probabilities(model):
    answers = [unaffected(model, each) for each in (VOLUMES if model == "severity" else SERIES)]
    assert answers == pytest.approx(PINNED[model], abs=1e-3), answers


@pytest.mark.parametrize("model", [name for name in MODELS if name != "severity"])
def test_it_tells_autism_from_controls_in_a_cohort_that_it_never_saw(shared_data, model):
    floor, most = ON_CNI[model]
    table = pd.read_csv(shared_data / "cni" / "cni.csv").query("diagnosis != 'adhd'")
    table = table.groupby("diagnosis").head(most)
    people = [
        Inputs(shared_data / "cni" / row.path, tr=row.tr, age=row.age, sex=row.sex)
        for row in table.itertuples()
    ]
    assert auc(model, people, table["diagnosis"].to_numpy() == "asd") >= floor


def test_severity_tells_who_is_impaired(shared_data):
    path = shared_data / "dementia" / "oasis1" / "oasis1_joined.csv"
    table = pd.read_csv(path).dropna(subset=["mmse", "fs_global_ICV"])
    table = table.groupby(table["mmse"] < 25).head(30)
    people = [Inputs(path, row=subject) for subject in table["subject"]]
    assert auc("severity", people, table["mmse"].to_numpy() < 25) >= 0.72
