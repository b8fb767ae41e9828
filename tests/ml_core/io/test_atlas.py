import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from ml_core.files import RESOURCES
from ml_core.findings import InputError
from ml_core.io.atlas import read_atlas
from ml_core.regions import AAL

AFFINE = np.array([[-10.0, 0, 0, 35], [0, 10, 0, -50], [0, 0, 10, 0], [0, 0, 0, 1]])
NAMES = ("Right insula", "Left insula", "Précuneus")


def image(folder, labels=(2, 300, 70_000), affine=AFFINE, dtype=np.int32):
    voxels = np.zeros((8, 8, 4), dtype)
    voxels[0, 5, 1], voxels[7, 5, 1], voxels[4, 0, 3] = labels
    nib.Nifti1Image(voxels, affine).to_filename(folder / "mine.nii.gz")
    return folder / "mine.nii.gz"


def named(folder, text, labels=(2, 300, 70_000)):
    (folder / "names.txt").write_text(text, "utf-8")
    return read_atlas(image(folder, labels), folder / "names.txt")


def test_labels_may_be_large_and_have_gaps(tmp_path):
    atlas = read_atlas(str(image(tmp_path)))
    assert (atlas.name, atlas.names) == ("mine", ("2", "300", "70000"))
    assert [atlas.region_at(mm) for mm in ((35, 0, 10), (-35, 0, 10), (0, 0, 0))] == [0, 1, None]
    in_memory = read_atlas(nib.Nifti1Image(nib.load(image(tmp_path)).get_fdata(), AFFINE))
    np.testing.assert_array_equal(in_memory.image()[0], atlas.image()[0])
    np.testing.assert_allclose(atlas.volumes_mm3, 1000)
    np.testing.assert_allclose(atlas.centres[2], (-5, -50, 30), atol=2)


@pytest.mark.parametrize(
    "text",
    [
        "index\tname\n2\tRight insula\n300\tLeft insula\n70000\tPrécuneus\n",
        "My atlas\n\nNetwork;Name;Index\n7;Précuneus;70000\n1;Left insula;300\n1;Right insula;2\n",
        "index,id,label\n0,2.0,Right insula\n1,300.0,Left insula\n2,70000.0,Précuneus\n",
        "# A colour table\n0 Unknown 0 0 0 0\n2 Right insula 1 2 3 0\n300 Left insula 4 5 6 0\n"
        "70000 Précuneus 7 8 9 0\n",
        "Right insula\nLeft insula\nPrécuneus\n",
        "name\nBackground\nRight insula\nLeft insula\nPrécuneus\n",
        "network,name\nSal,Right insula\nSal,Left insula\nDefault,Précuneus\n",
    ],
    ids=["BIDS", "Excel", "pandas", "FreeSurfer", "list", "nilearn", "unnumbered"],
)
def test_names_are_matched_to_labels_however_the_table_was_saved(tmp_path, text):
    atlas = named(tmp_path, text)
    assert (atlas.names, atlas.pairs, atlas.findings) == (NAMES, ((1, 0),), ())


def test_a_table_that_counts_from_zero_is_not_read_one_off(tmp_path):
    atlas = named(tmp_path, "index,name\n0,a\n1,b\n2,c\n", labels=(1, 2, 3))
    assert atlas.names == ("a", "b", "c") and "one was added" in atlas.findings[0].message


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("BA 2\nBA 3\nBA 1\n", ("BA 2", "BA 3", "BA 1")),
        ("Insula\nArea 4\nLobule 6\n", ("Insula", "Area 4", "Lobule 6")),
        ("1 Area 4\n2 Area 6\n3 Area 17\n", ("Area 4", "Area 6", "Area 17")),
        ("index name\n3 Area 17\n1 Area 4\n2 Crus 1\n", ("Area 4", "Crus 1", "Area 17")),
        ("1 BA 4 9 9 9 0\n2 BA 6 8 8 8 0\n3 BA 1 7 7 7 0\n", ("BA 4", "BA 6", "BA 1")),
        ("1 BA 4 9 9 9\n2 BA 6 8 8 8\n3 BA 1 7 7 7\n", ("BA 4", "BA 6", "BA 1")),
        ("b\t2\nc\t3\na\t1\n", ("a", "b", "c")),
        ("0,Background\n1,a\n2,b\n", ("a", "b", "3")),
    ],
)
def test_a_number_in_a_name_is_not_its_label(tmp_path, text, names):
    assert named(tmp_path, text, labels=(1, 2, 3)).names == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [("0,a\n1,b\n2,c\n3,d\n", "background or label 1"), ("Area 2\nV 3\nCrus 1\n", "part of")],
)
def test_numbers_that_could_be_read_two_ways_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        named(tmp_path, text, labels=(1, 2, 3))


def test_names_may_be_a_list_and_must_be_on_their_side(tmp_path):
    assert read_atlas(image(tmp_path), ["Background", *NAMES]).names == NAMES
    with pytest.raises(InputError, match=r"mirrored.*such as Left insula"):
        read_atlas(image(tmp_path), ["Left insula", "Right insula", "Précuneus"])


def test_a_spoilt_atlas_is_refused_and_a_resampled_one_is_not(shared_data):
    sound = nib.load(next((shared_data / "atlas" / "schaefer").glob("*100Parcels*.gz")))
    labels, affine = sound.get_fdata(), sound.affine

    def resampled(order):
        coarse = ndimage.affine_transform(labels, 1.5 * np.eye(3), 0, (61, 73, 61), order=order)
        return nib.Nifti1Image(coarse.round(), affine @ np.diag([1.5, 1.5, 1.5, 1]))

    assert read_atlas(resampled(0)).count == 100
    moved = nib.affines.from_matvec(np.eye(3), [0, 9, 8]) @ affine
    spoilt = {
        "mirrored": nib.Nifti1Image(labels[::-1], affine),
        "shifted.* 11 mm": nib.Nifti1Image(labels, moved),
        "interpolated": resampled(1),
        "not in MNI space": shared_data / "t1_volumetry" / "aomic" / "sub-0001_aseg.mgz",
    }
    for cause, atlas in spoilt.items():
        with pytest.raises(InputError, match=cause):
            read_atlas(atlas)


def test_missing_and_repeated_names_keep_their_columns_apart(tmp_path):
    atlas = named(tmp_path, "index,name\n2,insula\n300,insula\n")
    assert atlas.names == ("insula_2", "insula_300", "70000")
    assert [finding.code for finding in atlas.findings] == ["atlas_labels_unnamed"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("index,name\n2,\n300,\n70000,\n", "without a name"),
        ("a\nb\n", "2 names, but the image has 3"),
        ("1,a\n2,b\n3,c\n", "another atlas"),
        ("2,a\n2,b\n300,c\n70000,d\n", "label 2 two names"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        named(tmp_path, text)


def test_what_is_no_mni_atlas_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a label image"):
        read_atlas(image(tmp_path, (0.5, 1, 2), dtype=np.float32))
    with pytest.raises(InputError, match="form no regions"):
        read_atlas(RESOURCES / "template" / "t1.nii.gz")
    with pytest.raises(InputError, match="0 labels"):
        read_atlas(image(tmp_path, (0, 0, 0)))
    with pytest.raises(InputError, match="not in MNI space"):
        read_atlas(image(tmp_path, affine=np.diag([30.0, 30, 30, 1])))


def test_schaefer_knows_its_default_mode_and_refuses_its_siblings_names(shared_data):
    small_image, small, _, large = sorted((shared_data / "atlas" / "schaefer").glob("Sch*"))
    atlas = read_atlas(small_image, small)
    assert atlas.count == 100 and all("Default" in atlas.names[i] for i in atlas.default_mode)
    assert all(
        (x < 0) == ("_LH_" in n) for n, (x, *_) in zip(atlas.names, atlas.centres, strict=True)
    )
    with pytest.raises(InputError, match="another atlas"):
        read_atlas(small_image, large)


def test_aal_read_as_a_users_atlas_is_the_shipped_one(shared_data):
    atlas = read_atlas(shared_data / "atlas" / "aal.nii.gz", shared_data / "atlas" / "aal.nii.txt")
    for field in ("names", "titles", "pairs", "default_mode"):
        assert getattr(atlas, field) == getattr(AAL, field)
