import numpy as np
import pandas as pd
import pytest

from ml_core.evaluation.labelled import LabelledCohort


@pytest.fixture
def people():
    """Sixty people at four sites; the first twenty have two rows."""
    person = np.r_[np.arange(60), np.arange(20)]
    table = pd.DataFrame({"subject": person.astype(str), "site": (person // 15).astype(str)})
    return LabelledCohort(table, person % 2, ("control", "asd"))
