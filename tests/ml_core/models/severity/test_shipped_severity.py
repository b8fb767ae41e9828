import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ml_core.findings import warning
from ml_core.io.cohort.table import read_cohort
from ml_core.io.morphometry.names import FAILED_QC
from ml_core.io.morphometry.reader import read_morphometry, table_measures
from ml_core.models.evidence import Drivers
from ml_core.models.registry import folder_of
from ml_core.models.severity import metrics
from ml_core.models.severity.scale import SCORES
from ml_core.models.stored import Model
from ml_core.preprocess.brain_volume import BrainVolumes
from ml_core.progress import SILENT
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry
from ml_core.workflow.demo import typical_morphometry

HEALTHY = typical_morphometry(72, np.random.default_rng(1)).measures


@pytest.fixture(scope="module")
def model():
    return Model.load(folder_of("severity"))


def person(measures=HEALTHY, age=72, **more):
    found = Morphometry("someone", measures) if measures else None
    return Subject("someone", Inputs(Path()), age=age, sex="F", morphometry=found, **more)


def from_t1(nwbv, problem=""):
    return person(None, brain_volumes=BrainVolumes(nwbv, 600, 450, 200, None, None, problem))


def scaled(**factors):
    def factor(name):
        return next((by for part, by in factors.items() if part in name), 1)

    return {name: value * factor(name) for name, value in HEALTHY.items()}


def without(*parts):
    return {name: v for name, v in HEALTHY.items() if not any(part in name for part in parts)}


def codes(result):
    return {finding.code for finding in result.findings}


ATROPHIED = scaled(hippocampus=0.55, amygdala=0.6, inf=4, lateral=2, cortex=0.85)


def test_atrophy_lowers_the_grade_and_is_named_as_the_reason(model):
    healthy, ill = model.predict(person()), model.predict(person(ATROPHIED))
    assert (healthy.label, healthy.findings) == ("low", ())
    assert healthy.mmse.estimate > 27
    assert ill.label != "low" and ill.mmse.estimate <= 24
    assert sum(ill.probabilities.values()) == pytest.approx(1)
    drivers = {driver.name: driver for driver in ill.part(Drivers).drivers}
    assert drivers["Hippocampus"].percentile < 1 and drivers["Temporal horns"].percentile > 99
    assert drivers["Hippocampus"].mmse_points < 0
    both = ATROPHIED["left-hippocampus"] + ATROPHIED["right-hippocampus"]
    assert (drivers["Hippocampus"].value, drivers["Hippocampus"].unit) == (both / 1000, "mL")


def test_the_drivers_shares_add_up_to_the_distance_from_an_average_brain(model):
    grader = model.estimator.graders_["regional"]
    brain = model.estimator.features(person(ATROPHIED), SILENT)
    nothing_known = replace(brain, inputs={}, age=None, sex=None)
    distance = (grader.chances(brain) - grader.chances(nothing_known)) @ SCORES
    assert grader.shares(brain).sum() == pytest.approx(distance, rel=0.03)


def test_the_same_hippocampus_ranks_higher_at_a_greater_age(model):
    columns = model.estimator.graders_["regional"].columns
    ranks = [
        columns.percentiles(model.estimator.features(person(age=age), SILENT))[0]
        for age in (50, 70, 90)
    ]
    assert ranks[0] + 10 < ranks[1] < ranks[2] - 10


def test_a_larger_head_with_the_same_proportions_gets_the_same_grade(model):
    larger = {name: 1.2 * value for name, value in HEALTHY.items()}
    assert model.predict(person(larger)).probabilities == pytest.approx(
        model.predict(person()).probabilities
    )


@pytest.mark.parametrize(
    ("subject", "reason"),
    [
        (person(age=12), "adults only"),
        (person(age=720), "720 years"),
        (person({name: value / 1000 for name, value in HEALTHY.items()}), "check the unit"),
        (person(scaled(etiv=1e-3)), "check the unit"),
        (person(scaled(putamen=1e-3)), "Putamen lies"),
        (person({"nwbv": 74.3}), "check the unit"),
        (person(without("etiv")), "intracranial volume"),
        (person(HEALTHY | {"left-hippocampus": 0.0}), "both hippocampi"),
        (person(without("vent")), "5 of the 17"),
        (from_t1(0.75, "It could not be aligned."), "could not be aligned"),
        (from_t1(0.35), "standard deviations"),
    ],
)
def test_it_abstains(model, subject, reason):
    result = model.predict(subject)
    assert (result.status, result.probabilities, result.mmse) == ("abstained", {}, None)
    assert reason in result.reason


def test_without_anatomy_it_says_what_it_needs(model):
    result = model.predict(person(None))
    assert result.status == "needs_input" and "FreeSurfer" in result.reason
    refused = person(None, findings=(warning("t1_unusable", "The T1 is too coarse."),))
    assert model.predict(refused).reason == "The T1 is too coarse."


@pytest.mark.parametrize(
    ("subject", "code"),
    [
        (person(age=18), "severity_under_60"),
        (person(age=None), "severity_age_unknown"),
        (person(without("cc_", "csf")), "severity_measures_missing"),
    ],
)
def test_it_answers_with_a_doubt(model, subject, code):
    result = model.predict(subject)
    assert codes(result) == {code}
    assert result.mmse.estimate == pytest.approx(model.predict(person()).mmse.estimate, abs=0.7)


def test_a_grade_from_a_t1_has_its_own_record_and_a_wider_spread(model):
    given, estimated = model.predict(person({"nwbv": 0.7})), model.predict(from_t1(0.7))
    assert codes(given) == codes(estimated) == {"severity_from_nwbv"}
    assert estimated.mmse.low < given.mmse.low
    assert estimated.card.record.auc < given.card.record.auc < model.card.record.auc
    assert "T1" in estimated.card.record.protocol
    assert 0.85 <= estimated.card.further_figures[metrics.COVERED] <= 0.95
    assert model.predict(from_t1(0.82)).mmse.estimate > estimated.mmse.estimate + 2


def test_freesurfers_volumes_win_over_a_t1(model):
    both = replace(from_t1(0.62), morphometry=person().morphometry)
    assert model.predict(both).mmse == model.predict(person()).mmse


def test_healthy_adults_from_a_newer_freesurfer_are_graded_low(model, shared_data):
    folder = shared_data / "dementia" / "freesurfer"
    table = read_cohort(next((folder / "tables" / "aomic").glob("data-subcortical*")))
    labels = [model.predict(person(each.measures, 22)).label for each in table_measures(table)]
    assert len(labels) == 226 and labels.count("low") >= 0.95 * 226
    for subject in folder.glob("*_fs*"):
        assert model.predict(person(read_morphometry(subject).measures, None)).label == "low"


def test_the_command_line_gives_the_mmse(boldscope, freesurfer_subject):
    ran = boldscope("classify", freesurfer_subject, "--model", "severity", "--json")
    [result] = json.loads(ran.out)["results"]
    low, high = result["mmse_interval"]
    assert result["label"] == "low" and 25 <= low < result["mmse"] <= high == 30


def test_a_segmentation_that_adni_rates_as_failed_gets_no_grade(model):
    failed = Morphometry("someone", HEALTHY, findings=(warning(FAILED_QC, "It failed."),))
    assert model.predict(replace(person(), morphometry=failed)).status == "abstained"
