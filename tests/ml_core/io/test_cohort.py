import os
import shutil
import time

import numpy as np
import pandas as pd
import pytest

from ml_core.findings import InputError
from ml_core.io.cohort.table import inputs_of, read_cohort
from ml_core.io.companions.search import find_companions
from ml_core.io.kinds import Kind, kind_of
from ml_core.io.morphometry.reader import read_morphometry
from ml_core.io.sources import files_behind
from ml_core.values import Inputs
from tests.ml_core.io.samples import codes, save, voxels, write

SERIES = "\n".join(" ".join(["0.5"] * 116) for _ in range(3))
CLEAN = pd.DataFrame(
    {
        "subject": ["007", "=1+1", "../x"],
        "path": ["a.1D", "data/b.1D", "é c.1D"],
        "tr": [1.667, 2.0, np.nan],
        "age": [9.25, np.nan, 40.0],
        "sex": ["F", "M", "M"],
        "diagnosis": ["asd", "control", "asd"],
    }
)
SAVED = CLEAN.set_axis(["Sub ID", "Path", "TR", "AGE_AT_SCAN", "SEX", "DX_GROUP"], axis=1).assign(
    SEX=[2, 1, 1], DX_GROUP=[1.0, 2.0, 1.0], Path=["a.1D", "data\\b.1D", "é c.1D"]
)
WRITERS = {
    "clean.csv": lambda path: CLEAN.to_csv(path, index=False),
    "words.tsv": lambda path: CLEAN.assign(
        sex=["female", "Male", "m"], diagnosis=["Autism", "TD", "Asperger"]
    ).to_csv(path, sep="\t", na_rep="n/a"),
    "german.csv": lambda path: path.write_text(
        "Studie 2024;;\n\n" + SAVED.to_csv(sep=";", decimal=",", na_rep="-9999") + ";;;\n",
        "utf-8-sig",
    ),
    "book.xlsx": lambda path: SAVED.assign(**{"Sub ID": ["007", "'=1+1", "../x"]}).to_excel(
        path, startrow=2, index=False
    ),
}


def rows_of(path):
    return [inputs_of(row) for row in read_cohort(path).to_dict("records")]


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_as_people_save_it(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert kind_of(tmp_path / name) is Kind.COHORT
    table = read_cohort(tmp_path / name)
    assert table["diagnosis"].tolist() == ["asd", "control", "asd"]
    assert table.attrs["findings"] == ()
    assert rows_of(tmp_path / name) == [
        Inputs(tmp_path / "a.1D", "007", tr=1.667, age=9.25, sex="F"),
        Inputs(tmp_path / "data" / "b.1D", "=1+1", tr=2.0, sex="M"),
        Inputs(tmp_path / "é c.1D", "../x", age=40.0, sex="M"),
    ]


def test_codes_that_differ_between_studies_are_not_guessed(tmp_path):
    CLEAN.assign(sex=[1, 2, 1], diagnosis=[0, 1, 1]).to_csv(tmp_path / "a.csv")
    table = read_cohort(tmp_path / "a.csv")
    assert table["sex"].isna().all()
    assert not table["diagnosis"].isin(["asd", "control"]).any()
    assert codes(table.attrs["findings"]) == ["sex_not_understood", "diagnosis_not_understood"]


@pytest.mark.parametrize("column", ["path", "nWBV"])
def test_a_row_of_totals_is_nobody(tmp_path, column):
    text = f"subject,{column},mmse\na,0.7,29\nb,0.8,21\nTotal,,50\n,,25\n"
    table = read_cohort(write(tmp_path / "a.csv", text))
    assert table["mmse"].tolist() == [29, 21]
    assert codes(table.attrs["findings"]) == ["rows_without_subject"]


def test_every_row_is_kept_under_a_name_of_its_own(tmp_path):
    text = "subject,path,morphometry\na,1.nii,\na,2.nii,\na (1),,fs\nb,,\n"
    rows = rows_of(write(tmp_path / "a.csv", text))
    assert len({row.name for row in rows}) == 4
    assert [row.path.name for row in rows] == ["1.nii", "2.nii", "fs", "(no path given)"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("subject,age\na,3\n", "no column path"),
        ("name,path\na,b.nii\n", "no column subject"),
        ("subject,path\n", "headings but no rows"),
        ("subject,path\na,b.nii\n,c.nii\n", "row 2 of the people has no subject"),
        ("subject,path,age\na,b.nii,old\n", "the age “old” is not a number"),
    ],
)
def test_a_table_that_cannot_be_a_cohort(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_cohort(write(tmp_path / "a.csv", text))


def test_abide_as_downloaded_equals_the_prepared_table(shared_data, tmp_path):
    prepared = pd.read_csv(shared_data / "abide" / "dparsf.csv", dtype={"subject": str})
    phenotypes = next((shared_data / "abide" / "as_downloaded").glob("*.csv"))
    shutil.copy(phenotypes, tmp_path)
    names = [os.path.basename(path).replace(".npy", "_rois_aal.1D") for path in prepared["path"]]  # noqa: PTH119
    files = [write(tmp_path / "Outputs/dparsf/filt_global/rois_aal" / name) for name in names]
    table = read_cohort(tmp_path).set_index("subject").loc[prepared["subject"]].reset_index()
    assert table["path"].tolist() == list(map(str, files))
    for name in ("site", "sex", "diagnosis", "subtype"):
        assert table[name].fillna("").tolist() == prepared[name].fillna("").tolist(), name
    for name in ("tr", "age", "mean_fd"):
        np.testing.assert_allclose(table[name], prepared[name], atol=0.006)
    write(tmp_path / "Outputs/cpac/filt_global/rois_aal" / names[0])
    with pytest.raises(InputError, match="same person"):
        read_cohort(tmp_path)


def test_abide_lists_only_the_people_who_were_downloaded(shared_data):
    table = read_cohort(next((shared_data / "abide" / "as_downloaded").glob("*.csv")))
    assert dict(zip(table["site"], table["tr"], strict=True)) == {"KKI": 2.5, "NYU": 2, "UCLA": 3}
    assert codes(table.attrs["findings"]) == ["people_without_files", "tr_by_site"]


@pytest.mark.parametrize(
    ("name", "rows", "people"),
    [
        ("oasis1/oasis_cross-sectional.csv", 436, 416),
        ("oasis1/oasis1_joined.csv", 416, 416),
        ("oasis2/oasis_longitudinal.csv", 373, 150),
    ],
)
@pytest.mark.filterwarnings("error")
def test_oasis_visits_belong_to_their_person(shared_data, name, rows, people):
    path = shared_data / "dementia" / name
    table, original = read_cohort(path), pd.read_csv(path).rename(columns=str.lower)
    assert (table["run"].nunique(), table["subject"].nunique()) == (rows, people)
    np.testing.assert_array_equal(table[["mmse", "cdr"]], original[["mmse", "cdr"]])
    last = inputs_of(table.to_dict("records")[-1])
    assert read_morphometry(last.path, last.row).age == original["age"].iloc[-1]


def test_a_table_whose_halves_are_sorted_differently_is_refused(shared_data):
    with pytest.raises(InputError, match="name two people each"):
        read_cohort(shared_data / "dementia" / "oasis1" / "OASIS_FS_ASEG.csv")


def test_adnis_volumes_take_the_scores_of_their_own_visit(tmp_path):
    merge = write(
        tmp_path / "ADNIMERGE_01Jan2024.csv",
        "RID,PTID,VISCODE,AGE,Years_bl,PTGENDER,MMSE,Hippocampus,ICV\n"
        "2,011_S_0002,m12,70,1.0,Male,-4,6900,1500000\n"
        "2,011_S_0002,bl,70,0,Male,28,7000,1500000\n"
        "3,011_S_0003,m24,80,2.1,Female,19,5000,1400000\n",
    )
    volumes = write(
        tmp_path / "UCSFFSX51.csv",
        "RID,VISCODE,VISCODE2,ST29SV\n3,v21,m24,2500\n2,v02,scmri,3500\n2,v11,m12,3400\n4,v02,sc,1\n",
    )
    table = read_cohort(volumes)
    np.testing.assert_array_equal(table["mmse"], [19, 28, np.nan, np.nan])
    np.testing.assert_array_equal(table["age"], [82.1, 70, 71, np.nan])
    assert table["sex"].tolist()[:3] == ["F", "M", "M"]
    assert read_cohort(merge)["subject"].tolist() == ["011_S_0002"] * 2 + ["011_S_0003"]


def test_raw_bids_gives_a_row_a_run(tmp_path):
    runs = [
        "sub-2/ses-a/func/sub-2_ses-a_task-rest_bold.nii.gz",
        "sub-2/ses-b/func/sub-2_ses-b_task-rest_echo-2_bold.nii.gz",
        "sub-10/func/sub-10_task-rest_bold.nii",
    ]
    others = [
        "sub-2/ses-b/func/sub-2_ses-b_task-rest_echo-1_bold.nii.gz",
        "sub-10/func/sub-10_task-rest_sbref.nii",
        "sub-10/anat/sub-10_T1w.nii",
        "derivatives/fmriprep/sub-10/func/sub-10_task-rest_desc-preproc_bold.nii.gz",
    ]
    for name in runs + others:
        write(tmp_path / name, "x")
    write(
        tmp_path / "participants.tsv", "participant_id\tage\tgroup\nsub-10\t9\tASD\nsub-2\t20\tTD"
    )
    assert kind_of(tmp_path) is Kind.COHORT
    table = read_cohort(tmp_path)
    assert table["path"].tolist() == [str(tmp_path / name) for name in runs]
    assert table[["subject", "run", "age", "diagnosis"]].to_numpy().tolist() == [
        ["sub-2", "sub-2_ses-a_task-rest", 20, "control"],
        ["sub-2", "sub-2_ses-b_task-rest", 20, "control"],
        ["sub-10", "sub-10", 9, "asd"],
    ]


def test_fmriprep_gives_the_mni_version_of_each_run(tmp_path):
    stem = tmp_path / "sub-1" / "func" / "sub-1_task-rest"
    versions = (
        "space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz",
        "space-MNI152NLin2009cAsym_desc-brain_mask.nii.gz",
        "space-MNI152NLin6Asym_desc-smoothAROMAnonaggr_bold.nii.gz",
        "space-T1w_desc-preproc_bold.nii.gz",
        "space-fsLR_den-91k_bold.dtseries.nii",
        "desc-preproc_bold.nii.gz",
    )
    files = [write(stem.with_name(f"{stem.name}_{version}"), "x") for version in versions]
    assert [row.path for row in rows_of(tmp_path)] == files[:1]


def test_a_plain_folder_lists_runs_and_nothing_else(tmp_path):
    for name in (
        "p10.nii.gz",
        "p2.nii.gz",
        "p2_T1.nii",
        "mask.nii",
        "ann/rest.nii",
        "ann/wrrest.nii",
    ):
        save(tmp_path / name)
    for number in range(3):
        save(tmp_path / "bo" / f"vol{number}.nii", voxels((3, 3, 3)))
    for name in ("site/a1.1D", "site/b.1D"):
        write(tmp_path / name, SERIES)
    write(tmp_path / "site/emptied.1D")
    write(tmp_path / "site/dfile.1D", "0 0 0 0 0 0\n" * 3)
    write(tmp_path / "notes.txt", "Scanned in May")
    write(tmp_path / "quality.csv", "subject,fd,dvars,tsnr\n1,2,3,4\n")
    assert kind_of(tmp_path) is Kind.COHORT
    found = {row.name: row.path.relative_to(tmp_path).as_posix() for row in rows_of(tmp_path)}
    assert found == {
        "p2": "p2.nii.gz",
        "p10": "p10.nii.gz",
        "ann": "ann/wrrest.nii",
        "bo": "bo",
        **{f"site/{name}": f"site/{name}.1D" for name in ("a1", "b", "emptied")},
    }


def test_a_large_folder_is_not_listed_again_for_each_person(tmp_path, monkeypatch):
    for number in range(200):
        write(tmp_path / f"sub-{number}_task-rest_timeseries.tsv", SERIES)
    time.sleep(0.1)  # a folder that has only just changed is listed anew on purpose
    listings, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listings.append(path) or scandir(path))
    rows = rows_of(tmp_path)
    assert len(rows) == 200
    for row in rows:
        assert files_behind(find_companions(row)[0].path) == [row.path]
    assert 0 < len(listings) < 10


def messages_of(path):
    return " ".join(finding.message for finding in read_cohort(path).attrs["findings"])


@pytest.mark.parametrize(
    ("best", "others"),
    [
        (
            "space-MNI152NLin6Asym_desc-denoised_bold",
            ["space-MNI152NLin2009cAsym_desc-denoisedSmoothed_bold"],
        ),
        (
            "space-MNI152NLin6Asym_desc-preproc_bold",
            ["space-MNI152Lin_desc-preproc_bold", "space-MNI152NLin6Asym_desc-AROMAnonaggr_bold"],
        ),
        ("part-mag_bold", ["part-imag_bold", "part-phase_bold"]),
        ("desc-preproc_bold", ["echo-1_desc-preproc_bold", "echo-2_desc-preproc_bold"]),
        (
            "bold_space-MNI152NLin2009cAsym_preproc",
            [
                "bold_space-MNI152NLin2009cAsym_brainmask",
                "bold_space-MNI152NLin2009cAsym_variant-smoothAROMAnonaggr_preproc",
            ],
        ),
    ],
)
@pytest.mark.parametrize("inside", ["", "fmriprep", "derivatives/fmriprep-23.2"])
def test_the_plainest_version_of_a_run_is_used(tmp_path, best, others, inside):
    func = tmp_path / inside / "sub-1" / "func"
    files = [write(func / f"sub-1_task-rest_{name}.nii.gz", "x") for name in (best, *others)]
    write(tmp_path / "freesurfer/sub-1/stats/aseg.stats", "x")
    write(tmp_path / "dataset_description.json", {})
    assert kind_of(tmp_path) is Kind.COHORT
    assert [row.path for row in rows_of(tmp_path)] == files[:1]
    assert best.removeprefix("bold_").split("_")[0] in messages_of(tmp_path)


def test_a_run_of_several_echoes_is_listed_by_the_one_nearest_30_ms(tmp_path):
    for echo, seconds in enumerate((0.009, 0.019, 0.029, 0.045), 1):
        write(tmp_path / f"sub-1/func/sub-1_task-rest_echo-{echo}_bold.nii", "x")
        write(tmp_path / f"task-rest_echo-{echo}_bold.json", {"EchoTime": seconds})
    write(tmp_path / "sub-2/anat/sub-2_T1w.nii", "x")
    assert [row.path.name for row in rows_of(tmp_path)] == ["sub-1_task-rest_echo-3_bold.nii"]
    assert "1 of the people, who have no BOLD run: sub-2" in messages_of(tmp_path)


def test_t1_may_be_a_time_point_and_what_is_passed_over_is_counted(tmp_path):
    runs = ["P01_T1_rest.nii.gz", "P02_T2.nii.gz", "P03/T1/run.nii"]
    for name in runs:
        save(tmp_path / name, voxels((3, 3, 3, 12)))
    for name in ("P01_T1.nii", "P01_brainmask.nii", "P03/anat/head.nii", "a/b/c/rest.nii"):
        save(tmp_path / name, voxels((3, 3, 3)))
    assert [row.path for row in rows_of(tmp_path)] == [tmp_path / name for name in runs]
    assert "Passed over 4 files or folders" in messages_of(tmp_path)


def test_a_numbered_id_is_no_comment(tmp_path):
    path = write(tmp_path / "a.csv", "subject,path\n# 12,a.nii\n# sub-3,b.nii\n# a note\n7,c.nii\n")
    assert [row.name for row in rows_of(path)] == ["# 12", "7"]
    assert "Passed over 1 of a.csv's rows" in messages_of(path)


def test_headings_with_units_quoted_paths_and_the_users_word(tmp_path):
    text = (
        "Subject ID\tFile (NIfTI)\tTR (ms)\tMean FD (mm)\tModality\tsame_person\twithout\n"
        "a\t'my runs/a.nii'\t800\t0.2\tMR\tt1\tconfounds, participants\n"
        'b\t"""data\\b.nii"""\t2000\t\tBOLD\t\t\n'
    )
    assert kind_of(write(tmp_path / "a.tsv", text)) is Kind.COHORT
    word = {"same_person": ("t1",), "without": ("confounds", "participants")}
    assert rows_of(tmp_path / "a.tsv") == [
        Inputs(tmp_path / "my runs/a.nii", "a", tr=0.8, mean_fd=0.2, **word),
        Inputs(tmp_path / "data/b.nii", "b", tr=2, modality="bold"),
    ]


@pytest.mark.parametrize(
    ("heading", "power_mm"),
    [("mean_fd", 0.35), ("func_mean_fd", 0.35), ("fd_mean", 0.2), ("Mean FD (Power)", 0.2)],
)
def test_mean_motion_is_converted_to_powers_scale(planted_cohort, tmp_path, heading, power_mm):
    from ml_core import open_subject

    table = tmp_path / "cohort.csv"
    table.write_text(f"subject,path,{heading}\na,{planted_cohort.with_name('0.npy')},0.2\n")
    subject = open_subject(inputs_of(read_cohort(table).iloc[0].to_dict()))
    assert subject.quality.mean_fd == pytest.approx(power_mm)
