import gzip
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from ml_core.io.images.scan import read_scan, stream_scan
from tests.ml_core.io.samples import (
    AFFINE,
    codes,
    image,
    patch_header,
    save,
    values_of,
    voxels,
    write,
)

AXIS_ORDERS = [
    np.column_stack([axes, signs])
    for axes in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]
MIRROR = np.diag([-1.0, 1, 1, 1])


def test_all_48_axis_orders_give_the_same_scan(tmp_path):
    assert len(AXIS_ORDERS) == 48
    for order in AXIS_ORDERS:
        stored = image().as_reoriented(order)
        stored.to_filename(tmp_path / "run.nii")
        scan = read_scan(tmp_path / "run.nii")
        np.testing.assert_array_equal(values_of(scan), voxels())
        np.testing.assert_allclose(scan.affine, AFFINE)
        assert tuple(scan.grid_shape[axis] for axis in scan.file_axes) == stored.shape[:3]
        _, _, volumes = stream_scan(tmp_path / "run.nii")
        np.testing.assert_array_equal(np.stack(list(volumes), axis=-1), voxels())


@given(
    order=st.sampled_from(AXIS_ORDERS),
    angles=st.tuples(*[st.floats(-180, 180)] * 3),
    sizes=st.tuples(*[st.floats(0.5, 9)] * 3),
    shear=st.floats(-0.4, 0.4),
)
def test_a_voxel_keeps_its_place_under_any_affine(tmp_path_factory, order, angles, sizes, shear):
    affine = AFFINE.copy()
    turn = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    affine[:3, :3] = turn @ [[1, shear, 0], [0, 1, shear], [0, 0, 1]] @ np.diag(sizes)
    path = tmp_path_factory.mktemp("oblique") / "run.nii"
    image(affine=affine).as_reoriented(order).to_filename(path)
    scan = read_scan(path)
    for index in [(0, 0, 0), (4, 1, 2), (1, 5, 6)]:
        [found] = np.argwhere(scan.volume(0) == voxels()[(*index, 0)])
        np.testing.assert_allclose(
            apply_affine(scan.affine, found), apply_affine(affine, index), atol=1e-3
        )
    assert np.linalg.det(scan.affine) > 0
    np.testing.assert_allclose(sorted(scan.voxel_mm), sorted(nib.affines.voxel_sizes(affine)), 1e-5)


def test_the_marker_images_agree(shared_data):
    files = [shared_data / "formats" / "left_right" / f"mni{way}.nii.gz" for way in ("LR", "RL")]
    first, second = map(read_scan, files)
    assert not np.array_equal(*(nib.load(file).get_fdata() for file in files))
    np.testing.assert_array_equal(first.volume(0), second.volume(0))
    np.testing.assert_array_equal(first.affine, second.affine)


@pytest.mark.parametrize(
    ("sform", "qform", "expected"),
    [
        (AFFINE, None, []),
        (None, AFFINE, []),
        (AFFINE, AFFINE, []),
        (AFFINE, AFFINE + np.eye(4, k=3) * 5, ["forms_differ"]),
        (AFFINE, MIRROR @ AFFINE, ["forms_mirrored"]),
    ],
)
def test_the_sform_wins_and_a_differing_qform_is_a_finding(tmp_path, sform, qform, expected):
    stored = image()
    stored.set_qform(qform, code=int(qform is not None))
    stored.set_sform(sform, code=int(sform is not None))
    stored.to_filename(tmp_path / "run.nii")
    scan = read_scan(tmp_path / "run.nii")
    np.testing.assert_allclose(scan.affine, AFFINE)
    np.testing.assert_array_equal(values_of(scan), voxels())
    assert codes(scan) == expected


def test_an_sform_of_zeros_gives_way_to_the_qform(tmp_path):
    path = patch_header(save(tmp_path / "run.nii"), qform_code=1, srow_x=0, srow_y=0, srow_z=0)
    scan = read_scan(path)
    np.testing.assert_allclose(scan.affine, AFFINE)
    assert codes(scan) == ["form_invalid"]


@pytest.fixture(params=["no forms", "analyze"])
def sideless(request, tmp_path):
    if request.param == "no forms":
        return patch_header(save(tmp_path / "run.nii"), sform_code=0, qform_code=0)
    nib.AnalyzeImage(voxels(), AFFINE).to_filename(tmp_path / "run.hdr")
    return tmp_path / "run.hdr"


def test_sides_are_unknown_until_the_person_says(sideless):
    unknown = read_scan(sideless)
    assert not unknown.sides_known
    assert "sides_unknown" in codes(unknown)
    left, right = (read_scan(sideless, first_side=side) for side in ("left", "right"))
    assert left.sides_known and right.sides_known
    np.testing.assert_array_equal(values_of(left), voxels())
    np.testing.assert_array_equal(values_of(right), voxels()[::-1])


def test_a_file_that_knows_its_sides_is_never_mirrored(tmp_path):
    scan = read_scan(save(tmp_path / "run.nii"), first_side="right")
    np.testing.assert_array_equal(values_of(scan), voxels())
    assert codes(scan) == ["side_ignored"]


def test_only_spms_newer_matrix_settles_the_sides_of_analyze(tmp_path):
    nib.Spm2AnalyzeImage(voxels(), AFFINE).to_filename(tmp_path / "run.hdr")
    scan = read_scan(tmp_path / "run.img")
    assert scan.sides_known
    np.testing.assert_allclose(scan.affine, AFFINE)
    savemat(tmp_path / "run.mat", {"M": AFFINE})
    assert not read_scan(tmp_path / "run.img").sides_known


@pytest.mark.parametrize("pair", [(".hdr.gz", ".img.gz"), (".HDR", ".IMG")])
def test_spms_matrix_counts_where_nibabel_does_not_look(tmp_path, pair):
    nib.Spm2AnalyzeImage(voxels(), AFFINE).to_filename(tmp_path / "run.hdr")
    for ending in pair:
        plain = tmp_path / f"run{ending[:4].lower()}"
        content = plain.read_bytes()
        plain.unlink()
        packed = gzip.compress(content) if ending.endswith(".gz") else content
        (tmp_path / f"run{ending}").write_bytes(packed)
    scan = read_scan(tmp_path / f"run{pair[0]}")
    assert scan.sides_known
    np.testing.assert_array_equal(values_of(scan), voxels())
    np.testing.assert_allclose(scan.affine, AFFINE)


def test_slice_times_stay_with_their_slices_in_every_axis_order(tmp_path):
    heights = np.broadcast_to(np.arange(7.0)[:, None], (5, 6, 7, 4))
    for order in AXIS_ORDERS:
        image(heights).as_reoriented(order).to_filename(tmp_path / "run.nii")
        axis, sign = order[2]
        sidecar = {
            "SliceTiming": [0.25 * height for height in range(7)][::sign],
            "SliceEncodingDirection": "ijk"[axis],
        }
        write(tmp_path / "run.json", sidecar)
        scan = read_scan(tmp_path / "run.nii")
        assert scan.slice_axis == 2
        np.testing.assert_allclose(scan.slice_times, 0.25 * scan.volume(0)[0, 0])
