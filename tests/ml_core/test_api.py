import ast
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import ml_core
from ml_core import InputError, Inputs, open_subject
from ml_core.io.images.scan import read_scan
from ml_core.workflow.opening import Options
from tests.ml_core.io.samples import (
    AFFINE,
    assert_matches,
    codes,
    image,
    patch_header,
    save,
    voxels,
    write,
)

ROOT = Path(ml_core.__file__).parents[1]


def run_script(script, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    )


def test_type_checkers_see_every_export_in_its_home():
    stub = ast.parse((ROOT / "ml_core" / "__init__.pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    homes = {each.asname: node.module for node in imports for each in node.names if each.asname}
    assert sorted(homes) == ml_core.__all__
    for name, home in homes.items():
        value = getattr(ml_core, name)
        assert name.isupper() or value.__module__ == home
    assert not hasattr(ml_core, "nothing")


def test_importing_is_light_and_leaves_the_users_modules_and_nibabel_alone(tmp_path):
    for name in ("resources.py", "app.py"):
        write(tmp_path / name, "raise SystemExit('the user’s own module was imported')")
    patch_header(save(tmp_path / "odd.nii"), pixdim=[1, 0, 3, 4, 2, 0, 0, 0])
    script = """
import sys, warnings, ml_core
assert "numpy" not in sys.modules
import nibabel
from ml_core import AAL, open_subject
assert not {"scipy.ndimage", "pandas", "torch"} & set(sys.modules)
assert "voxel_size_missing" in [each.code for each in open_subject("odd.nii").findings]
assert AAL.region_at((-8, -56, 40)) is not None
print("the user's turn", file=sys.stderr)
nibabel.load("odd.nii")
warnings.warn_explicit("a warning", UserWarning, "nifti1.py", 1, "nibabel.nifti1")
"""
    ours, theirs = run_script(script, tmp_path).stderr.split("the user's turn")
    assert ours == ""
    assert "pixdim" in theirs and "a warning" in theirs


def test_every_field_of_inputs_is_a_typed_and_documented_option():
    names = {each.name for each in fields(Inputs)}
    assert names - set(Options.__annotations__) == {"path", "image"}
    assert names <= set(re.findall(r"\w+", Inputs.__doc__))


def test_a_path_may_be_a_string_and_options_keywords(tmp_path):
    run, motion = save(tmp_path / "run.nii"), write(tmp_path / "m.par", "0 0 0 0 0 0\n" * 4)
    for given in (str(run), run, Inputs(str(run), tr=1.5)):
        subject = open_subject(given, age=30, sex="female", confounds=str(motion))
        assert (subject.age, subject.sex, subject.inputs.files) == (30, "F", [run, motion])
    assert subject.tr == 1.5


@pytest.mark.parametrize("options", [{"age": 999}, {"sex": "1"}, {"without": "motion"}])
def test_an_option_that_cannot_be_right_is_refused(tmp_path, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} is"):
        open_subject(save(tmp_path / "run.nii"), **options)


def test_an_array_is_not_a_scan():
    with pytest.raises(TypeError, match="a path or a nibabel image, not ndarray"):
        open_subject(voxels())


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image, nib.MGHImage])
def test_an_image_in_memory(kind):
    given = kind(voxels(), np.diag([-1, 1, 1, 1]) @ AFFINE)
    subject = open_subject(given, tr=2)
    assert_matches(subject.scan, given)
    assert subject.scan.sides_known
    assert not np.shares_memory(subject.scan.stored, given.dataobj)
    assert open_subject(given).tr is None


def test_an_image_without_an_affine_has_no_sides():
    assert not read_scan(nib.Nifti1Image(voxels(), None)).sides_known


def test_a_loaded_image_has_its_files_companions_and_the_callers_edits(tmp_path):
    path = save(tmp_path / "sub-1_task-rest_bold.nii.gz", voxels(dtype=np.int16))
    write(tmp_path / "participants.tsv", "participant_id\tage\nsub-1\t9\n")
    loaded = nib.load(path)
    loaded.header["pixdim"][4] = 0.8
    loaded.affine[:3, 3] += 10
    before = loaded.header.binaryblock
    subject = open_subject(loaded)
    assert_matches(subject.scan, loaded)
    assert (subject.age, subject.tr, subject.scan.stored.dtype) == (9, 0.8, np.int16)
    assert loaded.header.binaryblock == before


def test_the_t1_may_be_an_image():
    t1 = image(voxels((5, 6, 7)))
    subject = open_subject(image(), t1=t1)
    assert_matches(read_scan(subject.inputs.t1), t1)
    assert "t1_other_person" not in codes(subject)


@pytest.fixture(scope="module")
def real(mni_run):
    table = pd.read_csv(next(mni_run.parent.glob("*.tsv")), sep="\t")
    table.loc[50:, "trans_x"] += 1
    return open_subject(mni_run, confounds=table)


def test_a_nilearn_users_guesses_work(real, mni_run, shared_data):
    atlas = next((shared_data / "atlas" / "schaefer").glob("*100Parcels*.gz"))
    series = ml_core.denoise_series(real, ml_core.atlas_series(real, str(atlas)), strategy="24P")

    assert np.flatnonzero(np.isnan(np.asarray(series)).all(axis=1)).tolist() == [50]
    np.testing.assert_allclose(series.to_frame().corr(), ml_core.correlation_matrix(series))
    assert series.to_frame(interpolate=True).notna().all(axis=None)
    ours, theirs = real.scan.to_nibabel(), nib.as_closest_canonical(nib.load(mni_run))
    np.testing.assert_allclose(ours.dataobj[..., 9], theirs.dataobj[..., 9], rtol=1e-6)
    assert np.allclose(ours.affine, theirs.affine) and ours.header.get_zooms()[3] == 2
    mapper = ml_core.seed_mapper(real, strategy="6p")
    seed_map = mapper.to_nibabel((-39, -24, 57))
    peak = np.unravel_index(seed_map.get_fdata().argmax(), seed_map.shape)
    np.testing.assert_allclose(
        nib.affines.apply_affine(seed_map.affine, peak), (-39, -24, 57), atol=6
    )
    for value in (real, real.scan, real.quality, real.confounds, series, series.atlas, mapper):
        assert len(repr(value)) < 200


def test_confounds_without_names_keep_their_first_row():
    motion = pd.DataFrame(np.arange(24).reshape(4, 6) * [1, 1, 1, 1e-3, 1e-3, 1e-3])
    np.testing.assert_allclose(open_subject(image(), confounds=motion).confounds.motion, motion)


@pytest.mark.parametrize(
    ("call", "sentence"),
    [
        (lambda s: ml_core.atlas_series(s, np.ones((3, 3, 3))), "An atlas is a path"),
        (lambda s: ml_core.atlas_series("run.nii", "aal"), "subject is a Subject"),
        (lambda s: ml_core.denoise_series(s, "36p"), "write strategy="),
        (lambda s: ml_core.denoise_series(s, strategy=36), "a name or a Strategy"),
        (lambda s: ml_core.correlation_matrix(s), "is a RegionalSeries"),
        (lambda s: ml_core.prepare("run.nii"), "subject is a Subject"),
        (lambda s: ml_core.classify("run.nii"), "subject is a Subject"),
        (lambda s: ml_core.measure_volumes("t1.nii"), "subject is a Subject"),
        (lambda s: open_subject("run.nii", confounds=[1, 2]), "a path or a DataFrame"),
        (lambda s: open_subject("run.nii", t_r=2), "no option t_r"),
        (lambda s: open_subject("run.nii", tr="2"), "tr is a number"),
    ],
)
def test_a_wrong_type_gets_a_sentence(real, call, sentence):
    with pytest.raises(TypeError, match=sentence):
        call(real)
