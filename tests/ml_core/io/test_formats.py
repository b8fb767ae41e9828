import shutil

import h5py
import nibabel as nib
import numpy as np
import pytest

from ml_core.findings import ChoiceNeeded, InputError
from ml_core.io.images.scan import read_scan, stream_scan
from ml_core.io.kinds import Kind, kind_of
from tests.ml_core.io.samples import (
    AFFINE,
    assert_matches,
    codes,
    image,
    patch_header,
    save,
    values_of,
    voxels,
)

REAL_IMAGES = {
    "nifti/example4d.nii.gz": 2.0,
    "nifti/example_nifti2.nii.gz": 2.0,
    "nifti/functional.nii": 2.0,
    "nifti/anatomical.nii": None,
    "nifti/zstat1.nii.gz": None,
    "nifti/filtered_func_data.nii.gz": None,
    "afni/example4d+orig.HEAD": 3.0,
    "afni/example4d+orig.BRIK.gz": 3.0,
    "afni/scaled+tlrc.BRIK": None,
    "afni/TT_N27_EZ_LR+tlrc.HEAD": None,
    "analyze/avg152T1.hdr.gz": None,
    "analyze/avg152T1.img.gz": None,
    "mgh/test.mgz": None,  # its time step is 2 ms
    "parrec/phantom_EPI_asc_CLEAR_2_1.PAR": 2.0,
    "parrec/phantom_EPI_asc_CLEAR_2_1.REC": 2.0,
}


@pytest.mark.parametrize(("name", "tr"), REAL_IMAGES.items())
def test_real_images_match_nibabel(shared_data, name, tr):
    path = shared_data / "formats" / name
    assert kind_of(path) is Kind.SCAN
    scan = read_scan(path)
    reference = nib.load(path)
    assert_matches(scan, nib.Nifti1Image(reference.get_fdata(), reference.affine))
    assert scan.tr == tr


def test_minc_1_keeps_time_first(shared_data):
    path = shared_data / "formats" / "other" / "minc1_4d.mnc"
    reference = nib.load(path)
    time_last = np.moveaxis(reference.get_fdata(), 0, -1)
    assert_matches(read_scan(path), nib.Nifti1Image(time_last, reference.affine))


def test_minc_2_opens_with_its_tr(tmp_path):
    with h5py.File(tmp_path / "run.mnc", "w") as file:
        for name, step, start in zip(
            ("xspace", "yspace", "zspace", "time"), (2, 3, 4, 2.5), (-5, -9, -7, 0), strict=True
        ):
            axis = file.create_dataset(f"minc-2.0/dimensions/{name}", data=0)
            axis.attrs.update(step=step, start=start, units=np.bytes_("s" * (name == "time")))
        group = file.create_group("minc-2.0/image/0")
        group["image"], group["image-min"], group["image-max"] = voxels().T, 0.0, 1.0
        group["image"].attrs["dimorder"] = np.bytes_("time,zspace,yspace,xspace")
    scan = read_scan(tmp_path / "run.mnc")
    assert_matches(scan, image())
    assert scan.tr == 2.5


@pytest.mark.parametrize(
    ("written", "opened", "kind"),
    [
        ("run.nii.gz", "run.nii.gz", nib.Nifti2Image),
        ("run.nii.bz2", "run.nii.bz2", nib.Nifti1Image),
        ("RUN.NII.GZ", "RUN.NII.GZ", nib.Nifti1Image),
        ("run.v1.2.nii", "run.v1.2.nii", nib.Nifti1Image),
        ("run.hdr", "run.img", nib.Nifti1Pair),
        ("run.img", "run.hdr", nib.Nifti2Pair),
        ("静息 état/sujet 1.nii.gz", "静息 état/sujet 1.nii.gz", nib.Nifti1Image),
    ],
)
def test_every_container_gives_the_same_scan(tmp_path, written, opened, kind):
    save(tmp_path / written, kind=kind)
    scan = read_scan(tmp_path / opened)
    assert_matches(scan, image())
    assert (scan.tr, scan.findings) == (2.0, ())


def test_a_pair_with_only_its_voxels_compressed(tmp_path):
    save(tmp_path / "run.hdr", kind=nib.Nifti1Pair)
    save(tmp_path / "other" / "run.img.gz", kind=nib.Nifti1Pair).replace(tmp_path / "run.img.gz")
    (tmp_path / "run.img").unlink()
    assert_matches(read_scan(tmp_path / "run.img.gz"), image())


def test_mgz_keeps_its_tr_in_milliseconds(tmp_path):
    stored = nib.MGHImage(voxels(), AFFINE)
    stored.header["tr"] = 1500
    stored.to_filename(tmp_path / "run.mgz")
    scan = read_scan(tmp_path / "run.mgz")
    assert_matches(scan, image())
    assert scan.tr == 1.5


@pytest.mark.parametrize(
    ("shape", "count"), [((5, 6, 7), 1), ((5, 6, 7, 1), 1), ((5, 6, 7, 1, 3), 3), ((5, 6, 1, 3), 3)]
)
def test_shapes(tmp_path, shape, count):
    scan = read_scan(save(tmp_path / "run.nii", voxels(shape)))
    np.testing.assert_array_equal(values_of(scan), voxels(shape).reshape(*shape[:3], count))
    assert scan.tr == (2.0 if count > 1 else None)


@pytest.mark.parametrize("dtype", [">i2", "<u2", ">f4", ">f8", "i1", "<i4"])
def test_scaled_values_in_either_byte_order_stay_in_their_type(tmp_path, dtype):
    stored = (voxels() % 100).astype(dtype)
    header = nib.Nifti1Header(endianness=">" if dtype[0] == ">" else "<")
    header.set_data_dtype(dtype)
    nib.Nifti1Image(stored, AFFINE, header).to_filename(tmp_path / "run.nii")
    scan = read_scan(patch_header(tmp_path / "run.nii", scl_slope=0.5, scl_inter=-30))
    np.testing.assert_array_equal(values_of(scan), stored * 0.5 - 30)
    assert scan.stored.dtype == np.dtype(dtype).newbyteorder("=")


@pytest.mark.parametrize("slope", [np.nan, 0, np.inf])
def test_a_slope_that_is_no_number_means_no_scaling(tmp_path, slope):
    path = patch_header(save(tmp_path / "run.nii"), scl_slope=slope, scl_inter=np.nan)
    np.testing.assert_array_equal(values_of(read_scan(path)), voxels())


def test_nan_and_infinity_are_missing_not_zero(tmp_path):
    values = -voxels()
    values[0, 0, 0, :3] = np.nan, np.inf, -np.inf
    scan = read_scan(save(tmp_path / "run.nii", values))
    np.testing.assert_array_equal(values_of(scan), np.where(np.isfinite(values), values, np.nan))
    assert scan.findings[0].message.startswith("3 of 840 values")


def test_metres_become_millimetres(tmp_path):
    stored = image(affine=np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE)
    stored.header.set_xyzt_units("meter", "sec")
    stored.to_filename(tmp_path / "run.nii")
    assert_matches(read_scan(tmp_path / "run.nii"), image())


def save_volumes(folder, pattern, numbers, **options):
    for number in numbers:
        save(folder / pattern.format(number), np.full((3, 4, 5), number, np.int16), **options)


@pytest.mark.parametrize("pattern", ["{}.nii", "vol{}.nii.gz", "f07-0003-{0:05}-{0:06}-01.nii"])
def test_a_folder_of_volumes_is_a_series_in_numeric_order(tmp_path, pattern):
    save_volumes(tmp_path, pattern, range(1, 121 if pattern == "{}.nii" else 13), step=1)
    save(tmp_path / "mean.nii", voxels((3, 4, 5)))
    assert kind_of(tmp_path) is Kind.SCAN
    scan = read_scan(tmp_path)
    assert scan.stored[0, 0, 0].tolist() == list(range(1, len(list(tmp_path.iterdir()))))
    assert scan.tr is None


def test_volumes_keep_their_own_scaling_and_their_shared_tr(tmp_path):
    save_volumes(tmp_path, "vol{}.nii", range(1, 5), step=2.5)
    patch_header(tmp_path / "vol2.nii", scl_slope=0.25, scl_inter=1)
    first, count, volumes = stream_scan(tmp_path)
    assert [volume[0, 0, 0] for volume in volumes] == [1, 1.5, 3, 4]
    assert (count, first.tr) == (4, 2.5)


def test_a_gap_in_the_numbering_is_a_finding(tmp_path):
    save_volumes(tmp_path, "vol{}.nii", [*range(1, 6), *range(7, 12)])
    assert "volumes_missing" in codes(read_scan(tmp_path))


def test_two_runs_in_a_folder_give_a_choice(tmp_path):
    save_volumes(tmp_path, "f{}.nii", range(1, 4))
    save_volumes(tmp_path, "wrf{}.nii", range(1, 6))
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    assert raised.value.choices == ("f*.nii", "wrf*.nii")
    assert read_scan(tmp_path, series="wrf*.nii").volume_count == 5


def test_a_volume_on_another_grid_is_refused(tmp_path):
    save_volumes(tmp_path, "vol{}.nii", range(1, 6))
    save_volumes(tmp_path, "vol{}.nii", [4], affine=np.diag([-1, 1, 1, 1]) @ AFFINE)
    with pytest.raises(InputError, match=r"vol4\.nii is not a single volume on the grid"):
        read_scan(tmp_path)


@pytest.mark.parametrize("pattern", ["sub-{:02}.nii", "patient{}.nii", "{}_T1w.nii"])
def test_peoples_images_are_not_joined_into_a_series(tmp_path, pattern):
    save_volumes(tmp_path, pattern, range(1, 7))
    assert kind_of(tmp_path) is Kind.COHORT


@pytest.mark.parametrize(("shape", "intent"), [((5, 6, 7, 1, 3), 1007), ((5, 6, 7, 3), 2006)])
def test_a_warp_is_refused_by_name(tmp_path, shape, intent):
    path = patch_header(save(tmp_path / "1Warp.nii", voxels(shape)), intent_code=intent)
    with pytest.raises(InputError, match="vector image"):
        read_scan(path)


def test_afnis_slice_times_and_its_files_without_a_matrix(shared_data, tmp_path):
    original = shared_data / "formats" / "afni" / "example4d+orig.HEAD"
    attributes = original.read_text().split("\n\n")
    old = tmp_path / original.name
    old.write_text("\n\n".join(each for each in attributes if "IJK_TO_DICOM" not in each))
    shutil.copy(original.with_suffix(".BRIK.gz"), tmp_path)
    scan = read_scan(old)
    assert_matches(scan, nib.load(original))
    assert scan.slice_times == tuple(nib.load(original).header.info["TAXIS_OFFSETS"])
