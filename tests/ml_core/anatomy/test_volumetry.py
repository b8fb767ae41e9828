from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ml_core.anatomy import summary
from ml_core.anatomy.norms import Covariates, Norm, SideNorm, shipped_norms
from ml_core.anatomy.structures import HIPPOCAMPUS, value_of
from ml_core.anatomy.volumetry import measure_anatomy
from ml_core.experiments.severity.calibration import fit_lines, left_out_in_turn
from ml_core.experiments.severity.norms import held_out_percentiles, unimpaired_in
from ml_core.io.cohort.table import read_cohort
from ml_core.io.morphometry.plausibility import head_size_ml
from ml_core.io.morphometry.reader import table_measures
from ml_core.values import Morphometry, Program

MEASURES = {
    "etiv": 1.5e6,
    "left-hippocampus": 3000.0,
    "right-hippocampus": 4000.0,
    "left-inf-lat-vent": 1000.0,
    "right-inf-lat-vent": 1000.0,
    "left-thalamus": 6000.0,
    "right-thalamus": 6000.0,
}
PERSON = Morphometry("someone", MEASURES, program=Program.FREESURFER_4)


def visit(years, factor, **changes):
    measures = {name: v * (factor if "hippo" in name else 1) for name, v in MEASURES.items()}
    return replace(PERSON, **{"measures": measures, "years": years, "visit": "other"} | changes)


def codes(anatomy):
    return {finding.code for finding in anatomy.findings}


def test_a_norm_recovers_the_percentiles_that_generated_it():
    rng = np.random.default_rng(0)
    ages, heads, z = rng.uniform(18, 94, 1500), rng.normal(1450, 130, 1500), rng.normal(size=1500)
    median = 8 * (heads / 1450) ** 0.5 * np.exp(-0.1 * (np.maximum(ages - 40, 0) / 30) ** 2)
    values = median * (1 + z * 0.09 * np.exp((ages - 55) / 150))
    people = [Covariates(age, "F", head) for age, head in zip(ages, heads, strict=True)]
    norm = Norm.fit(HIPPOCAMPUS, values, people)
    found = np.array(list(map(norm.percentile, values, people)))
    assert np.abs(found - 100 * stats.norm.cdf(z)).mean() < 2.5
    assert norm.percentile(norm.value_at(5, people[0]), people[0]) == pytest.approx(5)


def test_the_table_gives_sides_asymmetry_and_occupancy():
    volumes = measure_anatomy(PERSON, 75, "F").volumes
    hippocampus = volumes["hippocampus"]
    assert (hippocampus.left, hippocampus.right, hippocampus.value) == (3, 4, 7)
    assert hippocampus.asymmetry == pytest.approx(-1 / 3.5)
    assert volumes["hippocampal_occupancy"].value == pytest.approx((0.75 + 0.8) / 2)
    unsided = measure_anatomy(PERSON, 75, "F", sides_known=False).volumes["hippocampus"]
    assert (unsided.left, unsided.asymmetry, unsided.value) == (None, None, 7)


@pytest.mark.parametrize("program", [Program.FREESURFER_4, Program.FREESURFER, Program.MINDSNAP])
def test_one_small_hippocampus_is_named_although_the_total_is_usual(program):
    def anatomy(left, right):
        measures = MEASURES | {"left-hippocampus": left, "right-hippocampus": right}
        return measure_anatomy(replace(PERSON, measures=measures, program=program), 75, "F")

    even, uneven = anatomy(3550, 3650), anatomy(2800, 4200)
    assert not even.volumes["hippocampus"].is_asymmetric
    volume, said = uneven.volumes["hippocampus"], " ".join(summary.conclusions(uneven))
    assert volume.side_percentiles[0] < 5 < volume.percentile < volume.side_percentiles[1]
    assert "Small for age: left hippocampus" in said and "hippocampus (left smaller)" in said


def test_a_side_norm_recovers_a_planted_asymmetry_that_widens_with_age():
    rng = np.random.default_rng(0)
    ages, z = rng.uniform(18, 94, 800), rng.normal(size=800)
    half = (-0.04 + z * 0.05 * np.exp((ages - 55) / 60)) / 2
    pairs = rng.lognormal(1.3, 0.08, (800, 1)) * np.exp(np.c_[half, -half])
    people = [Covariates(age, "F", 1450) for age in ages]
    norm = SideNorm.fit(HIPPOCAMPUS, pairs, people)
    found = np.array(list(map(norm.asymmetry_percentile, *pairs.T, people)))
    assert np.abs(found - 100 * stats.norm.cdf(z)).mean() < 2.5
    sides = np.array(list(map(norm.percentiles, *pairs.T, people)))
    assert np.median(sides, axis=0) == pytest.approx([50, 50], abs=5)


def test_a_percentile_allows_for_age_and_head_size():
    def percentile(age, head):
        person = replace(PERSON, measures=MEASURES | {"etiv": head})
        return measure_anatomy(person, age, "F").volumes["hippocampus"].percentile

    assert percentile(25, 1.5e6) < 5 < percentile(75, 1.5e6) < percentile(75, 1.2e6)
    assert percentile(75, 1500) == percentile(75, 1.5e6)  # OASIS gives it in mL


@pytest.mark.parametrize(("age", "code"), [(None, "norms_age_unknown"), (12, "norms_child")])
def test_there_is_no_percentile_without_an_adults_age(age, code):
    anatomy = measure_anatomy(PERSON, age, "F")
    assert codes(anatomy) == {code} and summary.conclusions(anatomy) == []
    assert all(volume.percentile is None for volume in anatomy.volumes.values())


def test_a_structure_that_versions_disagree_on_has_no_percentile():
    current = measure_anatomy(replace(PERSON, program=Program.FREESURFER), 75, "F")
    assert current.volumes["thalamus"].percentile is None
    assert measure_anatomy(PERSON, 75, "F").volumes["thalamus"].percentile is not None


@pytest.mark.parametrize(("a_year", "exceeds"), [(0.96, True), (0.99, False)])
def test_a_planted_change_a_year_is_found_and_judged_against_the_error(a_year, exceeds):
    anatomy = measure_anatomy(PERSON, 75, "F", [visit(1, a_year), visit(-2, a_year**-2)])
    change = anatomy.volumes["hippocampus"].change
    assert (change.per_year, change.years) == (pytest.approx(a_year - 1), 3)
    assert change.exceeds_error == exceeds
    assert [each.age for each in anatomy.visits] == [73, 75, 76]
    assert anatomy.age_curves("hippocampus").visits[1] == (75, 7, True)


def test_error_alone_exceeds_the_limit_once_in_twenty():
    noise = np.random.default_rng(0).normal(0, HIPPOCAMPUS.retest_error, (300, 2))
    pairs = (measure_anatomy(visit(0, np.exp(a)), 75, "F", [visit(2, np.exp(b))]) for a, b in noise)
    assert (
        0.02 < np.mean([each.volumes["hippocampus"].change.exceeds_error for each in pairs]) < 0.09
    )


def test_two_scans_of_one_week_give_no_rate():
    change = measure_anatomy(PERSON, 75, "F", [visit(0.02, 0.98)]).volumes["hippocampus"].change
    assert change.per_year is None and summary.change_cell(change) == "−2.0% in all"


@pytest.mark.parametrize(
    "changes",
    [{"program": Program.MINDSNAP}, {"sex": "M"}, {"measures": MEASURES | {"etiv": 1.7e6}}],
)
def test_a_visit_of_another_program_or_person_is_left_out(changes):
    anatomy = measure_anatomy(replace(PERSON, sex="F"), 75, "F", [visit(1, 0.9, **changes)])
    assert anatomy.visits == () and codes(anatomy) == {"visit_left_out"}


@pytest.mark.parametrize(
    ("percentile", "shown"), [(4.6, "4"), (5.4, "5"), (95.2, "96"), (0.5, "<1")]
)
def test_a_marked_percentile_never_reads_as_the_limit(percentile, shown):
    assert summary.whole_percentile(percentile) == shown


def test_about_one_in_twenty_unimpaired_people_falls_under_the_fifth(shared_data):
    folder = shared_data / "dementia"
    people = unimpaired_in(read_cohort(folder / "oasis1" / "oasis1_joined.csv"))
    people = [each for each in people if value_of(HIPPOCAMPUS, each.measures)]
    values = np.array([value_of(HIPPOCAMPUS, each.measures) for each in people])
    covariates = [Covariates(p.age, p.sex, head_size_ml(p.measures)) for p in people]
    assert 0.03 < np.mean(held_out_percentiles(HIPPOCAMPUS, values, covariates, 0) < 5) < 0.08
    fitted = Norm.fit(HIPPOCAMPUS, values, covariates)
    assert shipped_norms()["hippocampus"].log_median == pytest.approx(fitted.log_median, abs=2e-3)
    young = table_measures(read_cohort(next(folder.glob("freesurfer/tables/aomic/data-subc*"))))
    ranks = [measure_anatomy(each, 22, None).volumes["putamen"].percentile for each in young]
    assert np.mean(np.array(ranks) < 5) < 0.1


def test_a_person_takes_no_part_in_their_own_calibration():
    held_out = left_out_in_turn(np.arange(1.0, 6), np.array([2, 4, 6, 8, 100.0]), False)
    assert held_out[-1] == pytest.approx(10)


def test_calibration_finds_planted_lines_and_drops_a_measure_that_is_noise():
    rng = np.random.default_rng(0)
    names = ["etiv", "hippocampus", "lateral-ventricle", "amygdala"]
    ours = pd.DataFrame(rng.lognormal(9, 0.3, (12, 4)), columns=names)
    theirs = ours * [1, 1.2, 1.1, 1] - [0, 0, 900, 0]
    theirs["amygdala"] = rng.lognormal(9, 0.1, 12)
    lines, record = fit_lines(pd.concat([ours, ours[:1] * 1.03]), theirs)
    assert "amygdala" not in lines and lines["hippocampus"].factor == pytest.approx(1.2)
    assert lines["lateral-ventricle"].offset_mm3 == pytest.approx(-900, abs=1)
    assert record["hippocampus"]["second_scans"] == pytest.approx([0.03])
