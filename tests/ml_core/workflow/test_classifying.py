"""The guards that every model passes through, and the ways to name models and priors."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from ml_core.findings import InputError, Topic, error, warning
from ml_core.models.registry import MODELS, folder_of
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import network_signals
from ml_core.workflow.opening import open_subject

OF_RUNS = [name for name, entry in MODELS.items() if entry.reads is Topic.RUN]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    path = tmp_path_factory.mktemp("person") / "series.npy"
    np.save(path, network_signals(np.random.default_rng(99), 120))
    return path


@pytest.fixture(scope="module")
def subject(series):
    return open_subject(Inputs(series, tr=2, age=30))


@pytest.mark.parametrize("topic", [Topic.RUN, Topic.AGE])
def test_an_error_forbids_every_answer_that_rests_on_it(subject, topic):
    *results, severity = classify(subject.with_findings([error("made_up", "Wrong.", topic)]))
    assert [each.model for each in results] == OF_RUNS
    for result in results:
        assert (result.status, result.reason, result.reading) == ("abstained", "Wrong.", None)
    assert (severity.status, severity.applies) == ("needs_input", False)


def test_a_doubt_stands_beside_the_answer_and_an_error_elsewhere_does_not(subject):
    doubt, elsewhere = warning("odd", "Odd.", Topic.RUN), error("t1", "Wrong.", Topic.ANATOMY)
    [result] = classify(subject.with_findings([doubt, elsewhere]), "consensus")
    assert result.status == "ok"
    assert (result.findings.count(doubt), elsewhere in result.findings) == (1, False)


def test_a_fault_of_the_machine_fails_only_what_rests_on_it(subject):
    broken = replace(subject, failures=(error("disk", "The disk is full.", Topic.RUN),))
    consensus, severity = classify(broken, ["consensus", "severity"])
    assert (consensus.status, consensus.reason) == ("failed", "The disk is full.")
    assert (consensus.is_final, severity.status) == (False, "needs_input")


def test_censored_volumes_do_not_count_as_length(subject):
    censored = replace(subject.series, censored=np.arange(120) % 2 == 0)
    [result] = classify(replace(subject, series=censored), "connectome")
    assert (result.status, "120 s" in result.reason) == ("abstained", True)


def test_one_name_is_one_model(subject):
    assert [each.model for each in classify(subject, "pft")] == ["pft"]


def test_a_prior_moves_the_chance_and_not_the_reading(subject):
    [usual], [mine] = (classify(subject, "csldsvr", priors=p) for p in (None, {"autism": 0.3}))
    assert (usual.prior, mine.prior) == (0.02, 0.3)
    assert (mine.probabilities, mine.reading) == (usual.probabilities, usual.reading)
    assert usual.probability_at() < mine.probability_at() == usual.at_prior(0.3).probability_at()
    with pytest.raises(InputError, match="prior"):
        classify(subject, "csldsvr", priors={"autism": 2})


def test_the_json_has_the_runs_quality_and_each_reading(boldscope, series):
    answer = json.loads(boldscope("classify", series, "--tr", 2, "--json").out)
    assert answer["quality"] in ("pass", "caution")
    for result in answer["results"][:-1]:
        zone, chance = result["record"]["zone"], 1 - result["probabilities"]["control"]
        is_inside = zone is None or zone["low"] < chance < zone["high"]
        assert result["reading"] == ("inconclusive" if is_inside else result["label"])


def test_a_folder_named_like_a_shipped_model_is_never_passed_over(
    boldscope, series, tmp_path, monkeypatch
):
    shutil.copytree(folder_of("connectome"), tmp_path / "pft")
    monkeypatch.chdir(tmp_path)
    refused = boldscope("classify", series, "--tr", 2, "--model", "pft")
    assert (refused.status, "./pft" in refused.err) == (2, True)
    done = boldscope("classify", series, "--tr", 2, "--model", "./pft", "--json")
    assert json.loads(done.out)["results"][0]["model"] == "connectome"
