import ast
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import nibabel as nib
import numpy as np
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
