"""One class and one registry line add a model, and nothing that shows it assumes autism."""

import json
import subprocess
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from app.cli.dispatch import main
from app.panels.results.card import ModelCard
from app.panels.results.diagnoses import DiagnosesPanel
from app.panels.results.why.panel import WhyPanel
from ml_core.models.conditions import Condition
from ml_core.models.contract import Estimator, FittedState
from ml_core.models.evidence import RegionWeights
from ml_core.models.registry import MODELS, Entry
from ml_core.models.screening import usable_series
from ml_core.values import Inputs
from ml_core.workflow.demo import network_signals
from ml_core.workflow.opening import open_subject
from tests.app.panels.samples import words

TREMOR = Condition(
    "tremor",
    "Tremor",
    "tremor",
    "tremor",
    "have tremor",
    {"still": "Still", "shaky": "Tremor"},
    0.1,
)


class Amplitudes(Estimator):
    name = "amplitudes"
    limits = "It is made up."

    def method(self):
        return "The nearer class mean of the regions' amplitudes."

    def features(self, subject, progress):
        return np.log(usable_series(subject).values.std(axis=0))

    def fit(self, features, people, progress):
        self.means_ = np.array(
            [np.array(features)[people.labels == c].mean(axis=0) for c in (0, 1)]
        )

    def scores(self, features):
        return -((np.array(features)[:, None] - self.means_) ** 2).sum(axis=2)

    def learned(self):
        return FittedState({"means": self.means_}, {})

    def restore(self, learned):
        self.means_ = learned.arrays["means"]

    def evidence(self, subject, features, progress):
        return [RegionWeights((features - self.means_.mean(axis=0)) * np.diff(self.means_.T)[:, 0])]


ENTRY = Entry("amplitudes", "Amplitudes", "Regional amplitudes", f"{__name__}:Amplitudes", TREMOR)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The trained model, and `new.npy`: a person with tremor whom it has not seen."""
    folder, rng = tmp_path_factory.mktemp("shaky"), np.random.default_rng(0)
    names = [*range(24), "new"]
    labels = ["shaky", "still"] * 12 + ["shaky"]
    for name, label in zip(names, labels, strict=True):
        gains = np.where((np.arange(116) < 2) & (label == "shaky"), 4, 1)
        np.save(folder / f"{name}.npy", network_signals(rng, 120) * gains)
    table = pd.DataFrame({"subject": names, "path": [f"{n}.npy" for n in names], "tr": 2})
    table.assign(diagnosis=labels)[:-1].to_csv(folder / "cohort.csv", index=False)
    table[-1:].to_csv(folder / "new.csv", index=False)
    with mock.patch.dict(MODELS, amplitudes=ENTRY):
        assert main(["train", "amplitudes", f"{folder}/cohort.csv", "-o", f"{folder}/model"]) == 0
        yield folder


def speaks_of_tremor(text):
    return "tremor" in text.lower() and "autis" not in text.lower() and "asd" not in text.lower()


def test_the_terminal_and_the_json(boldscope, folder):
    command = "classify", folder / "new.npy", "--tr", 2, "--model", folder / "model"
    printed = boldscope(*command, "--json").out
    [result] = json.loads(printed)["results"]
    assert (result["reading"], result["prior"]) == ("shaky", 0.1)
    assert speaks_of_tremor(printed)
    assert speaks_of_tremor(boldscope(*command).out)


def test_a_batch(boldscope, folder, tmp_path):
    # Workers in this process, since no other has the registry's new line.
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **local) as cluster:
        options = "--model", folder / "model", "--scheduler", cluster.scheduler_address
        assert boldscope("batch", folder / "new.csv", "-o", tmp_path / "b", *options).status == 0
    [row] = pd.read_csv(tmp_path / "b" / "results.csv").to_dict("records")
    assert row["label"] == "shaky"
    assert "autis" not in str(row).lower() and "asd" not in str(row)


def test_the_pdf(qapp, boldscope, folder, tmp_path):
    options = "--tr", 2, "--model", folder / "model", "-o", tmp_path / "report.pdf"
    assert boldscope("report", folder / "new.npy", *options).status == 0
    read = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], encoding="utf-8")
    assert speaks_of_tremor(read)


def test_the_panels(show, session, settle, folder):
    model = str(folder / "model")
    session.preferences.model_folders.set((model,))
    diagnoses, why = show(DiagnosesPanel), show(WhyPanel)
    session.adopt(open_subject(Inputs(folder / "new.npy", tr=2)), {})
    session.run_models([model])
    settle()
    result = session.results.by_model[model]
    card = ModelCard(result, result.card, diagnoses)
    card.show()
    for shown in (diagnoses.rows[model], why, card):
        assert speaks_of_tremor(words(shown)), words(shown)
