"""A doubt about an input stands beside each answer that rests on it, in `classify --json`."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from ml_core.io.confounds import MOTION_COLUMNS
from ml_core.regions import AAL


@pytest.fixture
def series(shared_data):
    table = pd.read_csv(shared_data / "abide" / "dparsf.csv")
    return np.load(shared_data / "abide" / table.path[0]).astype(float)


@pytest.fixture
def doubts(boldscope):
    """Classify, and give the codes that stand beside the model's answer."""

    def classify(path, *options, model="connectome"):
        [result] = json.loads(
            boldscope("classify", path, "--model", model, "--json", *options).out
        )["results"]
        assert result["status"] == "ok", result["reason"]
        return {each["code"] for each in result["findings"] if each["level"] == "warning"}

    return classify


@pytest.mark.parametrize(
    ("sidecar", "options", "expected"),
    [
        ('{"RepetitionTime": 2}', (), set()),
        ('{"RepetitionTime": 2000}', (), {"tr_milliseconds"}),
        ('{"RepetitionTime": 3}', ("--tr", 2), {"tr_overridden"}),
        ('{"RepetitionTime": 3,', ("--tr", 2), {"sidecar_unreadable"}),
    ],
)
def test_the_tr(doubts, series, tmp_path, sidecar, options, expected):
    np.save(tmp_path / "a.npy", series)
    (tmp_path / "a.json").write_text(sidecar)
    assert doubts(tmp_path / "a.npy", *options) - {"resembles_training"} == expected


def test_a_sidecars_impossible_tr(doubts, series, tmp_path):
    table = pd.DataFrame(series, pd.Index(2 * np.arange(len(series)), name="time (s)"), AAL.names)
    table.to_csv(tmp_path / "a.csv")
    (tmp_path / "a.json").write_text('{"RepetitionTime": 0.001}')
    assert "tr_implausible" in doubts(tmp_path / "a.csv")


def test_volumes_missing_from_a_series(doubts, series, tmp_path):
    series[40:43] = np.nan
    np.save(tmp_path / "a.npy", series)
    assert "volumes_interpolated" in doubts(tmp_path / "a.npy", "--tr", 2)


def test_volumes_missing_from_a_folder(doubts, mni_run, tmp_path):
    for number, volume in enumerate(nib.four_to_three(nib.load(mni_run).slicer[..., :110])):
        if number != 50:
            volume.to_filename(tmp_path / f"vol{number}.nii")
    assert "volumes_missing" in doubts(tmp_path, "--tr", 2)


def test_a_gap_in_the_motion_trace(doubts, series, tmp_path):
    np.save(tmp_path / "a.npy", series)
    motion = np.random.default_rng(0).normal(0, 1e-4, (len(series), 6))
    motion[30] = np.nan
    pd.DataFrame(motion, columns=MOTION_COLUMNS).to_csv(
        tmp_path / "m.csv", index=False, na_rep="n/a"
    )
    assert "motion_interpolated" in doubts(
        tmp_path / "a.npy", "--tr", 2, "--confounds", tmp_path / "m.csv"
    )


def test_anatomy_from_another_visit(doubts, freesurfer_subject, tmp_path):
    (func := tmp_path / "sub-01" / "ses-2" / "func").mkdir(parents=True)
    run = func / "sub-01_ses-2_task-rest_bold.nii"
    nib.Nifti1Image(np.ones((4, 4, 4, 40), np.int16), np.diag([3, 3, 3, 1])).to_filename(run)
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "sub-01" / "sub-01_sessions.tsv").write_text(
        "session_id\tage\nses-1\t70\nses-2\t78\n"
    )
    shutil.copytree(
        freesurfer_subject, tmp_path / "derivatives" / "freesurfer" / "sub-01_ses-1.long.sub-01"
    )
    assert "anatomy_other_visit" in doubts(run, "--tr", 2, model="severity")


def test_a_doubt_about_the_visits_is_said_once(boldscope, tmp_path):
    (table := tmp_path / "visits.csv").write_text(
        "subject,age,eTIV,Left-Hippocampus,Right-Hippocampus,visit,date\n"
        "a,70,1499000,3900,3900,1,2020-01-31\na,72,1499000,3400,3400,2,2002-01-31\n"
    )
    assert boldscope("volumes", table, "--row", "a 2").err.count("contradict") == 1
