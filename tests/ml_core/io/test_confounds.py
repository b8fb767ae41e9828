import numpy as np
import pandas as pd
import pytest

from ml_core.findings import InputError
from ml_core.io.confounds import MOTION_COLUMNS, read_confounds
from tests.ml_core.io.samples import codes

MOTION = np.cumsum(np.random.default_rng(0).normal(size=(30, 6)), 0) * np.repeat([0.05, 1e-3], 3)
STEPS = np.abs(np.diff(MOTION, axis=0))
FD = np.r_[0, STEPS[:, :3].sum(axis=1) + 50 * STEPS[:, 3:].sum(axis=1)]
FRAME = pd.DataFrame(MOTION, columns=MOTION_COLUMNS)
MM, DEGREES = MOTION[:, :3], np.degrees(MOTION[:, 3:])
AFNI = np.column_stack([DEGREES[:, [2, 0, 1]], MM[:, [2, 0, 1]]])

WRITERS = {
    "desc-confounds_timeseries.tsv": lambda path: FRAME.assign(
        framewise_displacement=np.r_[np.nan, FD[1:]], state="awake"
    ).to_csv(path, sep="\t", index=False, na_rep="n/a"),
    "with_units.csv": lambda path: pd.DataFrame(np.column_stack([MM, DEGREES])).to_csv(
        path,
        index=False,
        header=[f"{name} ({'mm' if 'trans' in name else 'deg'})" for name in MOTION_COLUMNS],
    ),
    "from_r.csv": lambda path: FRAME.to_csv(path, index=False, header=[f"V{n}" for n in "123456"]),
    "bold_confounds.tsv": lambda path: FRAME.to_csv(
        path, sep="\t", index=False, header=["X", "Y", "Z", "RotX", "RotY", "RotZ"]
    ),
    "german.csv": lambda path: FRAME.iloc[:, ::-1].to_csv(path, sep=";", decimal=","),
    "rp_rest.txt": lambda path: np.savetxt(path, MOTION, "%16.7e"),
    "rest_mcf.par": lambda path: np.savetxt(path, MOTION[:, [3, 4, 5, 0, 1, 2]], delimiter="  "),
    "renamed_fsl.txt": lambda path: np.savetxt(path, MOTION[:, [3, 4, 5, 0, 1, 2]]),
    "dfile.r01.1D": lambda path: np.savetxt(path, AFNI, header="3dvolreg output"),
    "nine.1D": lambda path: np.savetxt(path, np.c_[np.arange(30), AFNI, np.ones((30, 2))]),
    "Movement_Regressors.txt": lambda path: np.savetxt(path, np.c_[MM, DEGREES, MOTION]),
    "FD_Power.txt": lambda path: np.savetxt(path, FD),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_program_gives_the_same_displacement(tmp_path, name):
    WRITERS[name](tmp_path / name)
    confounds = read_confounds(tmp_path / name, 30)
    np.testing.assert_allclose(confounds.framewise_displacement, FD, atol=1e-6)
    with pytest.raises(InputError, match="has 30 rows, but the scan has 29 volumes"):
        read_confounds(tmp_path / name, 29)


def test_the_displacement_equals_fmripreps_own(shared_data):
    path = shared_data / "formats" / "motion" / "test_desc-confounds_regressors.tsv"
    table = pd.read_csv(path, sep="\t")
    confounds = read_confounds(path, 30)
    expected = table["framewise_displacement"].fillna(0)
    # In two rows of this sample, the column does not follow from the sample's own motion.
    differing = ~np.isclose(confounds.framewise_displacement, expected, atol=1e-6)
    assert np.flatnonzero(differing).tolist() == [1, 11]
    np.testing.assert_allclose(confounds.columns["white_matter"], table["white_matter"])


@pytest.mark.parametrize(
    ("name", "mm_a_unit"), [("sub-HAPPYTEST_mcf.par", 50), ("dfile.r01.1D", 50 * np.pi / 180)]
)
def test_real_motion_files_have_their_rotations_first(shared_data, name, mm_a_unit):
    path = shared_data / "formats" / "motion" / name
    steps = np.abs(np.diff(np.loadtxt(path), axis=0))
    expected = steps @ np.repeat([mm_a_unit, 1], 3)
    np.testing.assert_allclose(
        read_confounds(path, len(steps) + 1).framewise_displacement[1:], expected
    )


def test_a_table_without_motion_says_so(shared_data):
    confounds = read_confounds(shared_data / "formats" / "motion" / "confounds_test.tsv", 5)
    assert confounds.framewise_displacement is None
    assert codes(confounds) == ["confounds_without_motion"]


def test_missing_motion_in_the_first_row_is_no_jump(tmp_path):
    (FRAME + 0.5).drop(index=0).reindex(range(30)).to_csv(tmp_path / "a.csv", na_rep="n/a")
    confounds = read_confounds(tmp_path / "a.csv", 30)
    np.testing.assert_allclose(confounds.framewise_displacement, np.r_[0, 0, FD[2:]])
    assert codes(confounds) == ["motion_interpolated"]


def test_unnamed_columns_in_an_unknown_unit_are_not_guessed(tmp_path):
    np.savetxt(tmp_path / "motion.txt", AFNI)
    with pytest.raises(InputError, match="which columns are rotations"):
        read_confounds(tmp_path / "motion.txt", 30)
