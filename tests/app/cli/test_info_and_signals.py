"""The readers' results as `info` and `signals` give them."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from ml_core.regions import AAL
from tests.ml_core.io.samples import patch_header, save, write
from tests.ml_core.io.test_orientation import AXIS_ORDERS

NOT_SCANS = {
    "other/row_major.dconn.nii": "CIFTI",
    "motion/*.par": "head motion",
    "motion/*.1D": "head motion",
    "motion/*.tsv": "confounds",
    "motion/*.json": "JSON",
    "bids/*/*.json": "JSON",
    "bids/*/participants.tsv": "lists a study's people",
    "bids/*": "no BOLD runs",
    "dicom": "--series",
}


@pytest.fixture
def info(boldscope):
    def run(*arguments):
        result = boldscope("info", *arguments, "--json")
        assert (result.status, result.err) == (0, "")
        facts = json.loads(result.out)
        return facts | {"codes": [finding["code"] for finding in facts["findings"]]}

    return run


@pytest.fixture
def signals(boldscope, tmp_path):
    def run(*arguments):
        output = tmp_path / "signals.tsv"
        result = boldscope("signals", *arguments, "--raw", "--overwrite", "-o", output)
        assert result.status == 0, result.err
        return pd.read_csv(output, sep="\t")

    return run


@pytest.fixture(scope="module")
def marked_run(mni_run):
    """Two volumes of a real run, with the left of the second made brighter."""
    run = nib.as_closest_canonical(nib.load(mni_run).slicer[..., :1])
    values = np.repeat(run.get_fdata(dtype=np.float32), 2, axis=3)
    values[:30, ..., 1] *= 1.1
    return nib.Nifti1Image(values, run.affine)


def assert_the_left_is_brighter(table):
    gain = table.iloc[1] / table.iloc[0]
    np.testing.assert_allclose(gain[["Precentral_L", "Precentral_R"]], [1.1, 1], rtol=1e-4)


def test_the_same_signals_in_other_axis_orders(signals, marked_run, tmp_path):
    marked_run.to_filename(tmp_path / "run.nii")
    expected = signals(tmp_path / "run.nii")
    assert_the_left_is_brighter(expected)
    for order in AXIS_ORDERS[4::7]:  # each permutation; the scans of all 48 are compared elsewhere
        marked_run.as_reoriented(order).to_filename(tmp_path / "run.nii")
        np.testing.assert_allclose(signals(tmp_path / "run.nii"), expected, rtol=1e-5)


def test_no_region_is_named_until_the_sides_are_known(
    boldscope, info, signals, marked_run, tmp_path
):
    path = tmp_path / "run.hdr"
    stored = nib.Spm99AnalyzeImage(marked_run.get_fdata(dtype=np.float32), marked_run.affine)
    stored.to_filename(path)
    stored.header["origin"][:3] = 1 - marked_run.affine[:3, 3] / 3  # nibabel's is a voxel off
    path.write_bytes(stored.header.binaryblock)
    path.with_suffix(".mat").unlink()
    facts = info(path)
    assert facts["space"] == "unknown" and "sides_unknown" in facts["codes"]
    assert boldscope("signals", path, "--raw", "-o", tmp_path / "a.tsv").status == 2
    assert_the_left_is_brighter(signals(path, "--first-side", "left"))


def test_every_real_sample_opens_or_is_named(boldscope, info, shared_data):
    formats = shared_data / "formats"
    named = {file: cause for pattern, cause in NOT_SCANS.items() for file in formats.glob(pattern)}
    for file, cause in named.items():
        result = boldscope("info", file)
        assert result.status == 2 and cause in result.err and file.name in result.err
    scans = [f for f in formats.glob("*/*") if f not in named and f.parent.name != "licences"]
    assert len(scans) >= 26
    for file in scans:
        shape = info(file)["shape"]
        reference = nib.load(next(file.glob("*.nii")) if file.is_dir() else file)
        assert np.prod(shape) == np.prod(reference.shape), file


def test_a_dicom_series_is_chosen_by_number(info, shared_data):
    facts = info(shared_data / "formats" / "dicom", "--series", "6")
    assert (facts["shape"], facts["tr"], facts["age"]) == ([64, 64, 35, 2], 3, 33)
    assert facts["voxel_mm"] == pytest.approx([3.25, 3.25, 3.6])


def test_the_tr_and_how_it_was_settled(info, tmp_path):
    path = save(tmp_path / "我的 données" / "sub-1" / "func" / "sub-1_task-rest_bold.nii", step=0)
    assert info(path)["tr"] is None
    assert info(path, "--tr", "2.5")["tr"] == 2.5
    patch_header(path, pixdim=[1, 2, 3, 4, 1, 1, 1, 1])
    write(path.parents[2] / "task-rest_bold.json", {"RepetitionTime": 2})
    facts = info(path)
    assert facts["tr"] == 2 and "tr_conflict" in facts["codes"]


def test_signals_can_be_read_again_with_their_gaps(signals, tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 116))
    values[:, [0, 115]] = np.nan
    np.save(tmp_path / "turned.npy", values.T)
    table = signals(tmp_path / "turned.npy")
    assert table.columns.tolist() == list(AAL.names)
    np.testing.assert_allclose(table, values, rtol=1e-6)
    saved = (tmp_path / "signals.tsv").rename(tmp_path / "saved.tsv")
    pd.testing.assert_frame_equal(signals(saved), table)
