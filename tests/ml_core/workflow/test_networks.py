import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ml_core.regions import AAL
from ml_core.signals.networks import MEASURED, NETWORKS, network_strengths
from ml_core.values import Inputs, RegionalSeries
from ml_core.workflow.demo import network_signals
from ml_core.workflow.networks import measure_networks
from ml_core.workflow.opening import open_subject

DMN = list(NETWORKS["default_mode"].regions)


def signals(seed=0, volumes=150):
    return network_signals(np.random.default_rng(seed), volumes)


@pytest.fixture
def measured(tmp_path):
    def measure(values, **options):
        np.save(tmp_path / "series.npy", values)
        inputs = Inputs(tmp_path / "series.npy", **{"tr": 2, "age": 20} | options)
        return measure_networks(open_subject(inputs))

    return measure


def test_strength_is_the_mean_fisher_z_less_that_of_all_five_after_the_mean_signal():
    values = signals()
    frame = pd.DataFrame(values[:, :90]).apply(lambda column: column / column.std())
    design = np.column_stack([np.ones(len(frame)), frame.mean(axis=1)])
    r = (frame - design @ np.linalg.lstsq(design, frame)[0]).corr()
    z = np.arctanh(r.where(~np.eye(90, dtype=bool)))
    means = np.array([np.nanmean(z.iloc[[*n.regions], [*n.regions]]) for n in MEASURED])
    found = [each.relative.value for each in network_strengths(RegionalSeries(values)).values()]
    assert found == pytest.approx(means - means.mean())


def test_nine_intervals_in_ten_hold_the_strength_of_an_endless_run():
    endless = signals(volumes=15_000)
    truth = network_strengths(RegionalSeries(endless))["default_mode"].relative.value
    runs = [network_strengths(RegionalSeries(run)) for run in np.split(endless, 100)]
    held = [(own := run["default_mode"].relative).low <= truth <= own.high for run in runs]
    assert np.mean(held) == pytest.approx(0.9, abs=0.07)


def test_a_network_that_is_cut_apart_is_weaker_than_usual_and_on_that_side(measured):
    values = signals()
    values[:, DMN] += 0.4 * values[:, DMN].mean(axis=1, keepdims=True)
    whole = measured(values).by_name["default_mode"]
    for shift, region in enumerate(DMN[0::2], 1):
        assert AAL.names[region].endswith("_L")
        values[:, region] = np.roll(values[:, region], 23 * shift)
    cut = measured(values).by_name["default_mode"]
    assert whole.percentile.value > 20 and cut.percentile.value < 5 and cut.is_unusual
    assert cut.strength.left_less_right.high < whole.strength.left_less_right.low


@pytest.mark.parametrize(
    ("options", "volumes", "cause"),
    [
        ({"age": 76}, 150, "ages 6 to 56"),
        ({"age": 4}, 150, "ages 6 to 56"),
        ({"age": None}, 150, "age is unknown"),
        ({}, 60, "120 s"),
    ],
)
def test_outside_the_norms_there_is_a_strength_and_no_percentile(measured, options, volumes, cause):
    result = measured(signals(volumes=volumes), **options).by_name["default_mode"]
    assert result.percentile is None and cause in result.reason
    assert result.strength.relative.low < result.strength.relative.high


def test_a_missing_region_costs_only_its_own_networks_percentile(measured):
    values = signals()
    values[:, DMN[2]] = 0
    found = measured(values).by_name
    assert found["default_mode"].percentile is None and found["sensorimotor"].percentile


@pytest.mark.parametrize(
    ("spoil", "options"),
    [
        (lambda values: np.random.default_rng(0).normal(size=values.shape), {}),
        (lambda values: values[:, np.random.default_rng(0).permutation(116)], {}),
        (lambda values: values * ~np.isin(np.arange(116), DMN[:4]), {}),
        (lambda values: values[:20], {}),
        (lambda values: values, {"mean_fd": 3}),
    ],
)
def test_a_run_that_cannot_be_trusted_gets_no_strength(measured, spoil, options):
    found = measured(spoil(signals()), **options)
    assert found.reason and not found.by_name
    assert set(found.to_json()["networks"]["default_mode"].values()) == {None}


def test_censored_volumes_do_not_count():
    values, censored = signals(), np.arange(150) % 25 == 0
    calm = RegionalSeries(values, censored=censored)
    jolted = replace(calm, values=values + 3 * np.outer(censored, np.isin(np.arange(116), DMN)))
    first, second = (network_strengths(each)["default_mode"].relative for each in (calm, jolted))
    assert second.value == pytest.approx(first.value, abs=0.02)


def test_the_command_needs_no_output_and_can_write_the_map_too(boldscope, tmp_path):
    np.save(path := tmp_path / "series.npy", signals())
    command = "network", path, "--tr", 2, "--age", 20
    assert boldscope(*command).out.startswith("Default mode network: ")
    printed = json.loads(boldscope(*command, "--json", "-o", tmp_path / "map.nii").out)
    assert list(printed) == ["networks"] and (tmp_path / "map.nii").exists()
    own = printed["networks"]["default_mode"]
    assert list(own) == ["strength", "interval", "percentile"]
    assert own["interval"][0] < own["strength"] < own["interval"][1]
    assert boldscope(*command, "--seed", 0, 0, 0).status == 2


def test_the_shipped_norms_hold_in_a_cohort_that_they_never_saw(shared_data):
    table = pd.read_csv(shared_data / "cni" / "cni.csv").query("diagnosis == 'control'")
    people = (Inputs(shared_data / "cni" / r.path, tr=r.tr, age=r.age) for r in table.itertuples())
    found = [measure_networks(open_subject(each)).to_json()["networks"] for each in people]
    placed = pd.DataFrame([{name: n["percentile"] for name, n in each.items()} for each in found])
    placed = placed.dropna(axis=1, how="all")
    assert "default_mode" in placed and placed.notna().all(axis=None)
    assert all(0.02 <= share <= 0.12 for share in (*(placed < 5).mean(), *(placed > 95).mean()))


def test_norms_are_withheld_where_another_cohort_differs(boldscope, tmp_path):
    for cohort, first_seed in (("fitted", 0), ("other", 100)):
        rows = ["subject,path,tr,age,diagnosis"]
        for seed in range(first_seed, first_seed + 21):
            values = signals(seed, 100)
            if cohort == "other":
                values[:, DMN] += values[:, DMN].mean(axis=1, keepdims=True)
            np.save(tmp_path / f"{seed}.npy", values)
            rows.append(f"{seed},{seed}.npy,2,{10 + seed % 9},control")
        (tmp_path / f"{cohort}.csv").write_text("\n".join(rows))
    cohorts = tmp_path / "fitted.csv", tmp_path / "other.csv"
    assert boldscope("reproduce", "networks", *cohorts, "-o", tmp_path / "out").status == 0
    record, norms = (
        json.loads((tmp_path / "out" / f"{n}.json").read_text()) for n in ("record", "norms")
    )
    assert record["default_mode"]["tails_in_other_cohorts"][0][1] > 0.5
    assert "default_mode" not in norms["strength"] and norms["ages"] == [10, 18]
