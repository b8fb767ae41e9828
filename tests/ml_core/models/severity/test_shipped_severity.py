import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ml_core.anatomy.calibration import shipped_lines
from ml_core.anatomy.segmentation import Segmentation
from ml_core.findings import Topic, error
from ml_core.io.cohort.table import read_cohort
from ml_core.io.morphometry.reader import read_morphometry, table_measures
from ml_core.models.evidence import Drivers
from ml_core.models.registry import folder_of
from ml_core.models.severity import metrics
from ml_core.models.severity.forecast import SCORES
from ml_core.models.stored import Model
from ml_core.models.summary import describe
from ml_core.progress import SILENT
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry, Program, Scan
from ml_core.workflow.demo import typical_morphometry
from ml_core.workflow.opening import morphometry_subject

HEALTHY = typical_morphometry(72, np.random.default_rng(1)).measures


@pytest.fixture(scope="module")
def model():
    return Model.load(folder_of("severity"))


def person(measures=HEALTHY, age=72, **more):
    found = Morphometry("someone", measures) if measures else None
    return Subject("someone", Inputs(Path()), age=age, sex="F", morphometry=found, **more)


def from_t1(measures, error_factor=1):
    errors = {name: error_factor * line.error for name, line in shipped_lines().items()}
    kept = {
        k: v
        for k, v in measures.items()
        if k.removeprefix("left-").removeprefix("right-") in errors
    }
    ours = Morphometry("t1", kept, program=Program.MINDSNAP, errors=errors)
    scan = Scan("t1", np.zeros((2, 2, 2, 1)), np.eye(4))
    return person(None, segmentation=Segmentation(scan, scan, ours))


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
        (person(age=12), "under 50"),
        (person(age=49.9, mmse=20), "under 50"),
        (person(age=720), "720 years"),
        (person({name: value / 1000 for name, value in HEALTHY.items()}), "check the unit"),
        (person(scaled(etiv=1e-3)), "check the unit"),
        (person(scaled(putamen=1e-3)), "Putamen lies"),
        (person({"nwbv": 74.3}), "check the unit"),
        (person(without("etiv")), "intracranial volume"),
        (person(HEALTHY | {"left-hippocampus": 0.0}), "both hippocampi"),
        (person(without("vent")), "5 of the 17"),
        (from_t1(scaled(putamen=1e-3)), "Putamen lies"),
    ],
)
def test_it_abstains(model, subject, reason):
    result = model.predict(subject)
    assert (result.status, result.probabilities, result.mmse) == ("abstained", {}, None)
    assert reason in result.reason


def test_without_anatomy_it_says_what_it_needs(model):
    result = model.predict(person(None))
    assert result.status == "needs_input" and "FreeSurfer" in result.reason
    refused = person(findings=(error("t1_mismatch", "It is another's.", Topic.ANATOMY),))
    assert model.predict(refused).reason == "It is another's." and refused.anatomy is None


@pytest.mark.parametrize(
    ("subject", "code"),
    [
        (person(age=50), "severity_under_60"),
        (person(age=None), "severity_age_unknown"),
        (person(without("cc_", "csf")), "severity_measures_missing"),
    ],
)
def test_it_answers_with_a_doubt(model, subject, code):
    result = model.predict(subject)
    assert codes(result) == {code}
    assert result.mmse.estimate == pytest.approx(model.predict(person()).mmse.estimate, abs=1)


def test_a_t1s_error_widens_the_forecast_and_draws_it_towards_the_middle(model):
    exact, usual, rough = (model.predict(from_t1(ATROPHIED, by)) for by in (0.01, 1, 4))
    assert exact.probability > usual.probability > rough.probability > 0.5
    assert usual.label != "low" and model.predict(from_t1(HEALTHY)).label == "low"
    assert codes(usual) == {"severity_from_t1"}
    healthy = model.predict(from_t1(HEALTHY, 4))
    assert healthy.mmse.low < model.predict(person()).mmse.low


def test_each_route_to_a_grade_has_its_own_record(model):
    given, ours = model.predict(person({"nwbv": 0.7})), model.predict(from_t1(HEALTHY))
    assert codes(given) == {"severity_from_nwbv"}
    assert given.card.record.auc < model.card.record.auc >= ours.card.record.auc


def test_everything_follows_the_prior_by_bayes_rule(model):
    result = model.predict(person(scaled(hippocampus=0.8, inf=1.8)))
    rare, common = result.at_prior(0.05), result.at_prior(0.9)

    def odds(each):
        return each.probability / (1 - each.probability)

    assert result.prior == 0.5 and odds(common) == pytest.approx(9 * odds(result))
    assert (rare.label, common.label) == ("low", "mild")
    assert common.mmse.estimate <= 24 < 25 <= rare.mmse.estimate
    assert common.mmse.low < rare.mmse.low
    assert common.at_prior(0.5).probabilities == pytest.approx(result.probabilities)
    assert common.at_prior(0.5).mmse.estimate == pytest.approx(result.mmse.estimate)


def test_a_measured_score_gives_the_grade_and_does_not_move_the_estimate(model):
    plain, scored = model.predict(person()), model.predict(person(mmse=15))
    assert scored.probabilities == plain.probabilities and scored.to_json()["mmse_measured"] == 15
    assert (scored.to_json()["grade"], scored.reading) == ("moderate_or_worse", "low")
    assert describe(scored).split(maxsplit=1)[1].startswith("Moderate or worse: MMSE 15, measured")
    assert "does not rule impairment out" in describe(plain)


def test_healthy_adults_from_a_newer_freesurfer_are_graded_low(model, shared_data):
    folder = shared_data / "dementia" / "freesurfer"
    table = read_cohort(next((folder / "tables" / "aomic").glob("data-subcortical*")))
    labels = [model.predict(person(each.measures, 50)).label for each in table_measures(table)]
    assert len(labels) == 226 and labels.count("low") >= 0.95 * 226
    for subject in folder.glob("*_fs*"):
        assert model.predict(person(read_morphometry(subject).measures, None)).label == "low"


def test_the_command_line_gives_the_mmse(boldscope, freesurfer_subject):
    ran = boldscope("classify", freesurfer_subject, "--model", "severity", "--json")
    [result] = json.loads(ran.out)["results"]
    low, high = result["mmse_interval"]
    assert result["label"] == "low" and 25 <= low < result["mmse"] <= high == 30


def test_a_grade_is_borderline_where_low_is_the_likeliest_band_but_not_likely(model):
    result = model.predict(person(scaled(hippocampus=0.8, inf=1.8)))
    just_over = 1 / (1 + result.probability / (1 - result.probability) * 0.49 / 0.51)
    split = result.at_prior(just_over)
    assert (split.label, split.reading) == ("low", "inconclusive")
    assert "Borderline" in describe(split)


def test_training_people_get_their_held_out_grade_from_any_of_their_tables(model, shared_data):
    folder = shared_data / "dementia" / "oasis1"
    table = read_cohort(folder / "oasis1_joined.csv").dropna(subset=["mmse"]).query("age >= 50")
    subjects = [morphometry_subject(Inputs(Path()), each) for each in table_measures(table)]
    results = [model.predict(each, explain=False) for each in subjects]
    assert all(result.held_out for result in results)
    impaired, graded = table["mmse"].to_numpy() < 25, np.array([r.label != "low" for r in results])
    healthy = ((table["age"] > 60) & (table["cdr"] == 0)).to_numpy()
    assert graded[impaired].mean() == pytest.approx(
        model.card.further_figures[metrics.CAUGHT], abs=0.05
    )
    assert graded[impaired].mean() >= 0.7 and graded[healthy].mean() <= 0.2
    for name, row in (
        ("OASIS_FS_ASEG.csv", "OAS1_0003"),
        ("oasis_cross-sectional.csv", "OAS1_0003_MR1"),
    ):
        own = morphometry_subject(Inputs(Path()), read_morphometry(folder / name, row))
        assert model.predict(own).held_out
    known = subjects[2]
    assert not model.predict(
        person({"nwbv": known.morphometry.measures["nwbv"]}, known.age)
    ).held_out
    alike = {name: 1.01 * value for name, value in known.morphometry.measures.items()}
    assert not model.predict(person(alike, known.age)).held_out
