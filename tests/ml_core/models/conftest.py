import numpy as np
import pandas as pd
import pytest

from ml_core.evaluation.labelled import LabelledCohort
from ml_core.values import Inputs
from ml_core.workflow.demo import network_signals
from ml_core.workflow.opening import open_subject


@pytest.fixture
def people_of():
    def make(labels, **columns):
        table = pd.DataFrame({"subject": np.arange(len(labels)).astype(str)} | columns)
        return LabelledCohort(table, np.asarray(labels), ("control", "asd"))

    return make


@pytest.fixture
def subject_of(tmp_path):
    def make(values=None, **facts):
        if values is None:
            values = network_signals(np.random.default_rng(99), 120)
        np.save(tmp_path / "series.npy", values)
        return open_subject(Inputs(tmp_path / "series.npy", **{"tr": 2.0} | facts))

    return make


@pytest.fixture(scope="session")
def real(shared_data):
    """One person of NYU, whose TR is 2 s."""
    return np.load(shared_data / "abide" / "dparsf" / "NYU_0050953.npy").astype(float)
