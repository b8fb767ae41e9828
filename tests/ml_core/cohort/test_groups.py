"""Group results under a study's atlas and strategy, against NumPy and nilearn."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from nilearn.connectome import ConnectivityMeasure
from sklearn.covariance import EmpiricalCovariance

from ml_core.cohort.folder import claim_output_folder
from ml_core.cohort.groups import compare_runs
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.ratings import Grade
from ml_core.cohort.settings import StudySettings
from ml_core.cohort.study import read_study
from ml_core.cohort.worker import Task, process_run, request_for
from ml_core.regions import AAL
from ml_core.signals.cleaning import STRATEGIES
from ml_core.values import Inputs
from ml_core.workflow.denoising import denoise_series
from ml_core.workflow.opening import open_subject

UNFILTERED = StudySettings(strategy=replace(STRATEGIES["none"], band_hz=None, censor=False))


def test_each_groups_mean_is_of_its_included_people_under_the_strategy(planted_cohort, tmp_path):
    study = read_study(planted_cohort)
    runs = (*study.runs[:8], replace(study.runs[0], subject="copy", identity="copy"))
    study = replace(study, runs=(*runs, replace(study.runs[8], subject=runs[2].subject)))
    request = request_for([], settings=UNFILTERED)
    outcomes = [process_run(Task(run.inputs, request, Outcome()))[0] for run in study.runs]
    grades = [Grade.FAIL if index == 1 else None for index in range(10)]
    with claim_output_folder(tmp_path) as folder:
        folder.journal.record([(r.identity, o) for r, o in zip(study.runs, outcomes, strict=True)])
        found, stale = (
            compare_runs(study, outcomes, {}, grades, folder.journal, AAL, key)
            for key in (request.denoising, "")
        )
    assert [index for index, each in found.decisions.items() if not each.included] == [1, 8]
    assert (stale.results, stale.awaited) == (None, 8)
    pearson = ConnectivityMeasure(EmpiricalCovariance(), kind="correlation")
    for group, members in zip(found.results.groups, ([3, 5, 7], [0, 2, 4, 6]), strict=True):
        subjects = (open_subject(study.runs[index].inputs) for index in members)
        series = [denoise_series(each, strategy=UNFILTERED.strategy).values for each in subjects]
        z = np.arctanh(pearson.fit_transform(series).clip(-0.999, 0.999))
        assert group.people == len(members)
        np.testing.assert_allclose(group.matrix, np.tanh(z.mean(axis=0)), atol=0.012)
    autistic, control = (each.matrix[found.results.seed, 42:56] for each in found.results.groups)
    assert (autistic > control + 0.2).all()  # as planted
    assert AAL.names[found.results.seed].startswith("Cingulum_Post")


def test_another_atlas_redoes_a_runs_edges_and_nothing_else_does(mni_run, tmp_path):
    labels, affine = AAL.image()
    nib.save(nib.Nifti1Image(np.where(labels <= 90, labels, 0), affine), tmp_path / "cerebrum.nii")
    request = request_for([], settings=StudySettings(atlas=tmp_path / "cerebrum.nii"))
    first, _ = process_run(Task(Inputs(mni_run), request_for([]), Outcome()))
    second, was_reused = process_run(Task(Inputs(mni_run), request, first))
    assert not was_reused
    assert [len(each.edges) for each in (first, second)] == [3 * 116 * 115 / 2, 3 * 90 * 89 / 2]
    assert process_run(Task(Inputs(mni_run), request, second))[1]


@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_run_that_the_strategy_cannot_apply_to_says_why(planted_cohort, has_earlier):
    inputs = read_study(planted_cohort).runs[0].inputs
    known = process_run(Task(inputs, request_for([]), Outcome()))[0] if has_earlier else Outcome()
    request = request_for([], settings=StudySettings(strategy=STRATEGIES["36p"]))
    outcome, _ = process_run(Task(inputs, request, known))
    assert "six motion parameters, which this run does not give" in outcome.denoised.problem
    assert (outcome.edges, outcome.failure, outcome.measures.verdict) == (b"", "", "pass")
