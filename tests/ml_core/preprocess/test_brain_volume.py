import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from ml_core.findings import InputError
from ml_core.io.images.scan import read_scan
from ml_core.io.morphometry.names import HEAD_SIZE
from ml_core.preprocess import brain_volume
from ml_core.preprocess.brain_volume import estimate_brain_volumes
from ml_core.progress import Cancelled, Progress
from ml_core.signals.template import template
from ml_core.subject import Subject
from ml_core.values import Inputs, Morphometry, Scan
from ml_core.workflow.classifying import classify
from ml_core.workflow.preparing import prepare


@pytest.fixture(scope="module")
def measured(shared_data, tmp_path_factory):
    """A tilted head whose marrow is bright. OASIS gives its nWBV as 0.779."""
    t1 = read_scan(shared_data / "oasis_t1" / "OAS1_0139_MR1_head.nii.gz")
    folder = tmp_path_factory.mktemp("measured")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOLDSCOPE_HOME", str(folder))
        return t1, estimate_brain_volumes(t1), folder


def test_the_estimate_is_near_the_published_one_and_the_tissues_are_in_order(measured):
    _, volumes, _ = measured
    assert (volumes.problem, volumes.nwbv) == ("", pytest.approx(0.779, abs=0.02))
    head, labels = volumes.t1.stored, volumes.segmentation.stored
    csf, grey, white = (head[labels == label].mean() for label in (1, 2, 3))
    assert csf < grey < white
    assert 1300 < volumes.grey_ml + volumes.white_ml + volumes.csf_ml < 1900


def test_the_t1_is_measured_only_if_the_morphometry_is_of_no_use(
    measured, shared_data, monkeypatch
):
    _, volumes, folder = measured
    monkeypatch.setenv("BOLDSCOPE_HOME", str(folder))
    inputs = Inputs(Path(), t1=shared_data / "oasis_t1" / "OAS1_0139_MR1_head.nii.gz")

    def prepared(measures):
        return prepare(Subject("a", inputs, morphometry=Morphometry("a", measures)), ["severity"])

    assert prepared({"nwbv": 0.7}).brain_volumes is None
    too_few = {HEAD_SIZE: 1.5e6, "left-hippocampus": 4000, "right-hippocampus": 4000}
    for subject in map(prepared, ({"lh_insula_thickness": 2.9}, too_few)):
        assert subject.brain_volumes.nwbv == volumes.nwbv
        assert "T1" in classify(subject, ["severity"])[0].card.record.protocol


def test_a_second_look_comes_from_the_cache(measured, monkeypatch):
    t1, first, folder = measured
    monkeypatch.setenv("BOLDSCOPE_HOME", str(folder))
    monkeypatch.delattr(brain_volume, "run_in_child")
    again = estimate_brain_volumes(t1)
    assert (again.nwbv, again.findings) == (first.nwbv, first.findings)
    with pytest.raises(NameError, match="run_in_child"):
        estimate_brain_volumes(replace(t1, stored=t1.stored // 2))


def test_a_damaged_cache_is_measured_again_to_the_same_answer(measured, home):
    t1, first, folder = measured
    shutil.copytree(folder, home, dirs_exist_ok=True)
    [saved] = home.rglob("*.npz")
    saved.write_bytes(saved.read_bytes()[:5000] + bytes(50) + saved.read_bytes()[5050:])
    again = estimate_brain_volumes(t1)
    assert again.findings[-1].code == "t1_cache_damaged"
    assert again.nwbv == first.nwbv
    assert np.array_equal(again.segmentation.stored, first.segmentation.stored)


def test_cancelling_leaves_no_process_and_no_file(home):
    before = psutil.Process().children()

    def has_started():
        return psutil.Process().children() != before

    with pytest.raises(Cancelled):
        estimate_brain_volumes(template(), Progress(is_cancelled=has_started))
    assert not has_started() and not list(home.rglob("*.npz"))


@pytest.mark.parametrize(
    ("shape", "mm", "reason"),
    [
        ((80, 80, 80, 2), 2, "series of 2 volumes"),
        ((60, 60, 60, 1), 3, "voxels of 3 mm"),
        ((100, 100, 10, 1), 2, "not the size of a head"),
        ((60, 60, 60, 1), 2, "shows no head"),
    ],
)
def test_what_is_no_t1_is_refused(shape, mm, reason):
    with pytest.raises(InputError, match=reason):
        estimate_brain_volumes(Scan("image", np.zeros(shape, np.uint8), np.diag([mm, mm, mm, 1.0])))
