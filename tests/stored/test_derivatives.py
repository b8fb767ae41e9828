"""A run that an earlier release preprocessed into a folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from ml_core.preprocess.derivatives import read_derivatives
from ml_core.preprocess.settings import Settings
from ml_core.values import Inputs
from ml_core.workflow.opening import open_subject

BOLD = "sub-01_task-rest_space-MNI152NLin6Asym_desc-preproc_bold.nii.gz"


def test_its_record_vouches_for_its_files(stored):
    (record,) = stored.glob("derivatives/**/*_record.json")
    content = json.loads(record.read_text())
    derivatives = read_derivatives(record, content["key"], Settings(drop_volumes=0))
    assert derivatives.bold == record.with_name(BOLD)
    assert {file.name for file in derivatives.files} == {Path(n).name for n in content["sha256"]}
    assert [each.code for each in derivatives.findings] == [f["code"] for f in content["findings"]]


def test_it_opens_in_mni_space_with_its_confounds_and_the_same_series(stored):
    subject = open_subject(Inputs(next(stored.glob(f"derivatives/**/{BOLD}"))))
    assert (subject.space, subject.tr, subject.volume_count) == ("mni", 2, 8)
    assert subject.inputs.confounds.name == "sub-01_task-rest_desc-confounds_timeseries.tsv"
    raw = subject.raw_series.values
    then = pd.read_csv("derivative-signals.csv").to_numpy()
    np.testing.assert_allclose(raw - raw.mean(axis=0), then - then.mean(axis=0), atol=1e-3)


def test_preprocessing_into_it_again_replaces_nothing(stored, boldscope):
    before = {file: file.read_bytes() for file in stored.glob("derivatives/**/*.*")}
    boldscope("preprocess", BOLD, "-o", "derivatives", "--drop-volumes", 0)
    assert {file: file.read_bytes() for file in before} == before
