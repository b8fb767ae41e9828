import json

import pytest

from ml_core.cohort.limits import judged_under, read_limits, write_limits
from ml_core.findings import InputError
from ml_core.quality.verdict import Limits
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.measuring import with_signals
from ml_core.workflow.opening import open_subject


def test_limits_move_with_their_study_and_a_level_left_out_keeps_its_default(tmp_path):
    write_limits(tmp_path / "cohort.csv", {"tsnr": Limits(60, None)})
    assert read_limits(tmp_path) == {"tsnr": Limits(60, None)}
    stored = {"format_version": 1, "limits": {"fd_mean": {"caution": 0.2}}}
    (tmp_path / "boldscope-limits.json").write_text(json.dumps(stored), "utf-16")
    assert read_limits(tmp_path) == {"fd_mean": Limits(0.2, 0.95)}


def test_a_study_that_cannot_be_written_gets_limits_for_this_user_and_says_so(tmp_path, home):
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "derivatives").write_text("a file, since permissions do not bind root")
    assert str(home) in write_limits(tmp_path, {"tsnr": Limits(60, 20)})
    assert read_limits(tmp_path) == {"tsnr": Limits(60, 20)}


@pytest.mark.parametrize(
    ("version", "limits", "cause"),
    [
        (2, {}, "newer"),
        (1, [], "damaged"),
        (1, {"fd_mean": {"warn": 1}}, "damaged"),
        (1, {"fd": {"fail": 1}}, "no limit to set for “fd”"),
        (1, {"wrapped_percent": {"fail": 100}}, "no limit to set"),
        (1, {"fd_mean": {"fail": "0,3"}}, "must be a number"),
        (1, {"tsnr": {"caution": 20, "fail": 40}}, "cannot be under"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(tmp_path, version, limits, cause):
    file, text = (
        tmp_path / "boldscope-limits.json",
        json.dumps({"format_version": version, "limits": limits}),
    )
    file.write_text(text)
    with pytest.raises(InputError, match=cause):
        write_limits(tmp_path, {})
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("motion", "limits", "verdicts", "status"),
    [
        (0.6, Limits(2, 3), ("fail", "pass"), "abstained"),
        (0.1, Limits(0.01, 0.05), ("pass", "fail"), "ok"),
    ],
)
def test_they_change_the_verdict_and_never_the_models_guards(
    planted_cohort, motion, limits, verdicts, status
):
    subject = open_subject(Inputs(planted_cohort.with_name("0.npy"), tr=2, mean_fd=motion))
    judged = judged_under(subject, {"fd_mean": limits})
    assert (subject.quality.verdict, judged.quality.verdict) == verdicts
    assert classify(judged, "connectome")[0].status == status
    restored = judged_under(judged, {})
    assert (restored.quality.verdict, restored.findings) == (verdicts[0], subject.findings)


def test_a_labs_limits_outlast_the_measuring_that_follows_preprocessing(planted_cohort):
    subject = open_subject(Inputs(planted_cohort.with_name("0.npy"), tr=2, mean_fd=0.1))
    again = with_signals(judged_under(subject, {"fd_mean": Limits(0.01, 0.02)}))
    assert (subject.quality.verdict, again.quality.verdict) == ("pass", "fail")
    assert "lab_limits" in [finding.code for finding in again.findings]
