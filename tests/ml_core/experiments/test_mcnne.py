from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ml_core.experiments.mcnne import report, trials
from ml_core.models.mcnne import training
from ml_core.models.mcnne.estimator import Mcnne
from ml_core.progress import SILENT
from ml_core.training.dataset import read_people


@pytest.fixture(scope="module")
def plan(planted_cohort):
    return trials.planned_trials(read_people(Mcnne(), [planted_cohort]), True, 0, SILENT)


def test_a_cohort_with_few_children_is_judged_as_a_whole(plan):
    assert {trial.population for trial in plan} == {trials.EVERYONE}
    tested = np.concatenate([trial.fold.test for trial in plan[:5]])
    assert sorted(tested) == list(range(48))


def test_a_trial_scores_every_variant_on_the_people_held_out(plan, monkeypatch):
    monkeypatch.setattr(training, "_FEWEST_STEPS", 1)
    brief = replace(plan[0].estimator, epochs=(1,), pretraining_images=4)
    scores = replace(plan[0], estimator=brief).scores(SILENT)
    assert set(scores["subject"]) == set(plan[0].dataset.people.subjects[plan[0].fold.test])
    by_variant = scores.groupby(["optimiser", "variant"])["axial"].mean()
    assert len(by_variant) == by_variant.nunique() == 10


def test_the_report_gives_means_over_folds_and_paired_t_tests(plan, tmp_path):
    rng = np.random.default_rng(0)
    asd, folds = np.arange(100) % 2, np.arange(100) // 20
    tables = [
        pd.DataFrame(
            {
                "recipe": "paper",
                "population": "all",
                "variant": name,
                "optimiser": changes["optimiser"],
            }
            | {"fold": folds, "asd": asd}
            | {
                output: rng.normal(size=100) + (asd - 0.5) * (2 if name == trials.MIXTURE else 0)
                for output in ("fused", "sagittal", "coronal", "axial")
            }
        )
        for name, changes in plan[0].variants
    ]
    report.write_report(pd.concat(tables), tmp_path)

    ours, rival = (((tables[i]["fused"] > 0) == asd).groupby(folds).mean() for i in (0, 4))
    summary = pd.read_csv(tmp_path / "summary.csv").iloc[0]
    assert (summary["variant"], summary["accuracy_mean"]) == ("mixture", pytest.approx(ours.mean()))
    tests = pd.read_csv(tmp_path / "t_tests.csv").set_index(["optimiser", "measure", "against"])
    p = tests.loc[("adam", "accuracy", "no pretraining"), "p"]
    assert p == pytest.approx(stats.ttest_rel(ours, rival).pvalue, abs=1e-4)
