from pathlib import Path

import pytest

from ml_core.io.companions.search import find_companions
from ml_core.io.sources import files_behind
from ml_core.values import Inputs
from tests.ml_core.io.samples import codes, save, voxels, write

RAW = "sub-1/func/sub-1_task-rest_bold.nii.gz"
VISIT = "sub-1/ses-b/func/sub-1_ses-b_task-rest_bold.nii.gz"
PREPARED = "derivatives/fmriprep/sub-1/func/sub-1_task-rest_run-1"
STRANGERS = (
    "sub-10/anat/sub-10_T1w.nii.gz",
    "sub-01/anat/sub-01_T1w.nii.gz",
    "sub-1/anat/sub-2_T1w.nii.gz",
    "sub-1/anat/sub-1_T2w.nii.gz",
    "sub-1/func/sub-10_task-rest_desc-confounds_timeseries.tsv",
    "sub-1/func/sub-1_task-motor_desc-confounds_timeseries.tsv",
    "derivatives/freesurfer/sub-10/stats/aseg.stats",
    "derivatives/freesurfer/fsaverage/stats/aseg.stats",
    f"{PREPARED}0_desc-confounds_timeseries.tsv",
)

# The scan, other files that lie about, and the confounds, T1 and morphometry that belong to it.
LAYOUTS = {
    "nothing of this person's": (RAW, [], None, None, None),
    "raw BIDS": (
        RAW,
        ["derivatives/fmriprep/sub-1/func/sub-1_task-rest_desc-confounds_timeseries.tsv"],
        None,
        "sub-1/anat/sub-1_T1w.nii.gz",
        "derivatives/freesurfer-7.4/sub-1",
    ),
    "a visit": (
        VISIT,
        [
            "sub-1/ses-a/anat/sub-1_ses-a_T1w.nii",
            "derivatives/freesurfer/sub-1_ses-a/stats/aseg.stats",
        ],
        None,
        "sub-1/ses-b/anat/sub-1_ses-b_T1w.nii",
        "derivatives/freesurfer/sub-1_ses-b",
    ),
    "one other visit": (VISIT, [], None, "sub-1/ses-a/anat/sub-1_ses-a_T1w.nii", None),
    "two other visits": (
        VISIT,
        [f"sub-1/ses-{visit}/anat/sub-1_ses-{visit}_T1w.nii" for visit in "ac"],
        None,
        None,
        None,
    ),
    "fMRIPrep": (
        f"{PREPARED}_space-MNI152NLin2009cAsym_res-2_desc-preproc_bold.nii.gz",
        ["derivatives/fmriprep/sub-1/anat/sub-1_space-MNI152NLin2009cAsym_desc-preproc_T1w.nii.gz"],
        f"{PREPARED}_desc-confounds_timeseries.tsv",
        "derivatives/fmriprep/sub-1/anat/sub-1_desc-preproc_T1w.nii.gz",
        "derivatives/fmriprep/sourcedata/freesurfer/sub-1",
    ),
    "fMRIPrep 1.0": (
        f"{PREPARED}_bold_space-MNI152NLin2009cAsym_preproc.nii.gz",
        [],
        f"{PREPARED}_bold_confounds.tsv",
        "sub-1/anat/sub-1_T1w.nii.gz",
        "derivatives/freesurfer/sub-1",
    ),
    "fMRIPrep 1.0's T1": (
        f"{PREPARED}_bold_space-MNI152NLin2009cAsym_preproc.nii.gz",
        [
            "derivatives/fmriprep/sub-1/anat/sub-1_T1w_brainmask.nii.gz",
            "derivatives/fmriprep/sub-1/anat/sub-1_T1w_space-MNI152NLin2009cAsym_preproc.nii.gz",
        ],
        None,
        "derivatives/fmriprep/sub-1/anat/sub-1_T1w_preproc.nii.gz",
        None,
    ),
    "XCP-D": (
        "xcp_d/sub-1/func/sub-1_task-rest_space-MNI152NLin6Asym_desc-denoised_bold.nii.gz",
        ["xcp_d/sub-1/func/sub-1_task-rest_desc-filtered_motion.tsv"],
        "xcp_d/sub-1/func/sub-1_task-rest_motion.tsv",
        None,
        None,
    ),
    "a contrast agent": (
        RAW,
        ["sub-1/anat/sub-1_ce-gad_T1w.nii.gz"],
        None,
        "sub-1/anat/sub-1_run-2_T1w.nii.gz",
        None,
    ),
    "FreeSurfer's longitudinal stream": (
        VISIT,
        [
            "derivatives/freesurfer/sub-1/stats/aseg.stats",
            "derivatives/freesurfer/sub-1_ses-a.long.sub-1/stats/aseg.stats",
        ],
        None,
        None,
        "derivatives/freesurfer/sub-1_ses-b.long.sub-1",
    ),
    "its base is no visit": (
        VISIT,
        [
            f"derivatives/freesurfer/sub-1{visit}/stats/aseg.stats"
            for visit in ("", "_ses-a.long.sub-1", "_ses-c.long.sub-1")
        ],
        None,
        None,
        None,
    ),
    "SPM on BIDS": (
        "sub-1/func/swrasub-1_task-rest_bold.nii",
        ["sub-1/anat/c1sub-1_T1w.nii", "sub-1/anat/msub-1_T1w.nii"],
        "sub-1/func/rp_asub-1_task-rest_bold.txt",
        "sub-1/anat/sub-1_T1w.nii",
        None,
    ),
    "SPM": (
        "p07/func/swrarest.nii",
        ["p07/func/rp_atask.txt", "p07/anat/c1t1.nii", "p07/anat/wmt1.nii", "p07/anat/y_t1.nii"],
        "p07/func/rp_arest.txt",
        "p07/anat/t1.nii",
        None,
    ),
    "a study's folders, by number": ("func/p07.nii", ["anat/p08.nii"], None, None, None),
    "a study's folders, by name": ("func/ann.nii", ["anat/bo_t1.nii"], None, None, None),
    "a study's folders, one T1": (
        "func/p07.nii",
        ["func/p08.nii", "anat/t1.nii"],
        None,
        None,
        None,
    ),
    "a shared year": ("func/2024_p07.nii", ["anat/2024_p08_t1.nii"], None, None, None),
    "a shared id": ("func/wp07_rest.nii", [], None, "anat/p07_t1.nii", None),
    "names that look prefixed": ("sam.nii", ["rp_am.txt", "t1.nii"], None, None, None),
    "DPARSF": (
        "FunImgARW/S1/wrarest.nii",
        ["T1Img/S2/mprage.nii", "RealignParameter/S2/rp_arest.txt"],
        "RealignParameter/S1/rp_arest.txt",
        "T1Img/S1/mprage.nii",
        None,
    ),
    "FEAT": (
        "a.feat/filtered_func_data.nii.gz",
        [],
        "a.feat/mc/prefiltered_func_data_mcf.par",
        None,
        None,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_this_persons_files_are_attached(tmp_path, layout):
    scan, others, *expected = LAYOUTS[layout]
    confounds, t1, morphometry = expected
    stats = morphometry and f"{morphometry}/stats/aseg.stats"
    for name in filter(None, (scan, *others, *STRANGERS, confounds, t1, stats)):
        write(tmp_path / name, "x")
    found, findings = find_companions(Inputs(tmp_path / scan))
    attached = [found.confounds, found.t1, found.morphometry]
    assert attached == [name and tmp_path / name for name in expected]
    assert sum(code.endswith("_found") for code in codes(findings)) == sum(map(bool, expected))


def test_a_folder_of_spm_volumes_gets_its_motion_and_t1(tmp_path):
    for number in range(4, 9):
        save(tmp_path / "fM00223" / f"wfM00223_00{number}.nii", voxels((3, 3, 3)))
    motion = write(tmp_path / "fM00223" / "rp_fM00223_004.txt", "x")
    t1 = write(tmp_path / "sM00223" / "sM00223_002.hdr", "x")
    found, _ = find_companions(Inputs(tmp_path / "fM00223"))
    assert (found.confounds, found.t1) == (motion, t1)


def test_a_relative_path_finds_its_dataset(tmp_path, monkeypatch):
    scan, t1 = write(tmp_path / RAW, "x"), write(tmp_path / "sub-1/anat/sub-1_T1w.nii", "x")
    monkeypatch.chdir(t1.parent)
    assert find_companions(Inputs(Path("../func", scan.name)))[0].t1 == t1


def test_what_the_person_gives_is_kept(tmp_path):
    write(tmp_path / "sub-1/anat/sub-1_T1w.nii.gz", "x")
    write(tmp_path / "participants.tsv", "participant_id\tage\tsex\nsub-1\t30\tF\n")
    scan = write(tmp_path / RAW, "x")
    given = Inputs(scan, t1=tmp_path / "mine.nii", age=0, sex="M")
    for inputs in (given, Inputs(scan, find_companions=False)):
        assert find_companions(inputs) == (inputs, ())


@pytest.mark.parametrize(
    ("rows", "described", "age", "sex"),
    [
        ("sub-01\t50\tM\nsub-1\t30.5\tfemale\nsub-10\t70\tM", {}, 30.5, "F"),
        ("1\t89+\tm", {}, 89, "M"),
        ("sub-1\t20-25\tn/a", {}, 22.5, None),
        ("sub-1\t30\t1", {}, 30, None),
        (
            "sub-1\t126\t1",
            {"age": {"Units": "months"}, "sex": {"Levels": {"1": "Female"}}},
            10.5,
            "F",
        ),
        ("sub-1\t30\tF\nsub-1\t44\tF", {}, None, "F"),
        ("sub-2\t30\tF", {}, None, None),
    ],
)
def test_age_and_sex(tmp_path, rows, described, age, sex):
    write(tmp_path / "participants.tsv", f"participant_id\tAge\tSex\n{rows}\n")
    write(tmp_path / "participants.json", described)
    found, _ = find_companions(Inputs(write(tmp_path / f"{PREPARED}_bold.nii", "x")))
    assert (found.age, found.sex) == (age, sex)


def test_the_visits_age_wins_and_an_edit_is_seen(tmp_path):
    inputs = Inputs(write(tmp_path / VISIT, "x"))
    for age in (30, 31.5):
        write(tmp_path / "participants.tsv", f"participant_id\tage\nsub-1\t{age}\n")
        assert find_companions(inputs)[0].age == age
    write(tmp_path / "sub-1/sub-1_sessions.tsv", "session_id\tage\nses-a\t32\nses-b\t35\n")
    assert find_companions(inputs)[0].age == 35


def test_a_broken_list_of_participants_does_not_stop_the_scan(tmp_path):
    write(tmp_path / "participants.tsv")
    found, findings = find_companions(Inputs(write(tmp_path / RAW, "x")))
    assert (found.age, codes(findings)) == (None, ["participants_unreadable"])


def test_real_datasets(shared_data, mni_run, tmp_path):
    assert find_companions(Inputs(mni_run))[0].confounds == next(mni_run.parent.glob("*.tsv"))
    raw = next((shared_data / "scans" / "studyforrest_philips_raw").glob("*_bold.nii.gz"))
    assert find_companions(Inputs(raw))[0].t1.name == "sub-02_T1w.nii.gz"
    for file in (shared_data / "formats" / "bids" / "7t_trt").iterdir():
        write(tmp_path / file.name, file.read_text())
    run = write(tmp_path / "sub-02/ses-1/func/sub-02_ses-1_task-rest_acq-fullbrain_bold.nii", "x")
    found, _ = find_companions(Inputs(run))
    assert (found.age, found.sex) == (23, "F")
    assert files_behind(run) == [run, tmp_path / "task-rest_acq-fullbrain_bold.json"]


def test_both_halves_of_a_pair_are_behind_it(tmp_path):
    files = [write(tmp_path / f"run.{suffix}", "x") for suffix in ("hdr", "img", "mat")]
    write(tmp_path / "run2.img", "x")
    assert sorted(files_behind(files[0])) == files
