import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import nibabel as nib
import numpy as np
import pytest
import torch
from torch.nn import functional

from ml_core.anatomy import mindsnap
from ml_core.anatomy.conform import as_ras, conform
from ml_core.device import full_precision, torch_threads
from ml_core.grids import sample_nearest
from ml_core.progress import Cancelled, Progress
from ml_core.values import Scan


def plain_logits(cube):
    weights, features = mindsnap.load_weights(), torch.tensor(cube)[None, None]
    for layer, dilation in enumerate(mindsnap.DILATIONS):
        kernel, scale, shift = (weights[f"{layer}.{part}"] for part in ("kernel", "scale", "shift"))
        features = functional.conv3d(features, kernel, padding=dilation, dilation=dilation)
        features = functional.instance_norm(features, weight=scale, bias=shift)
        features = functional.gelu(features, approximate="tanh")
    voxels = features[0].permute(1, 2, 3, 0)
    return functional.linear(voxels, weights["classifier.weight"], weights["classifier.bias"])


def everywhere(cube):
    return tuple(slice(0, size) for size in cube.shape)


@pytest.fixture
def in_float32(monkeypatch):
    monkeypatch.setattr(mindsnap, "convolution_type", lambda where: torch.float32)


@pytest.mark.parametrize(
    ("shape", "box"),
    [((8, 32, 8), None), ((36, 20, 24), np.s_[3:33, 0:18, 4:24])],
)
def test_it_equals_the_network_as_torch_would_plainly_run_it(shape, box, in_float32, monkeypatch):
    monkeypatch.setattr(mindsnap, "CELL", 1)  # so that what lies outside the box is exact too
    cube = np.random.default_rng(0).random(shape, np.float32)
    box = box or everywhere(cube)
    classes, probabilities = (each[box] for each in mindsnap.predict(cube, box))
    best = plain_logits(cube)[box].softmax(-1).max(-1)
    assert (classes == best.indices.numpy()).mean() > 0.99
    brain = classes > 0
    assert brain.any()
    assert probabilities[brain] == pytest.approx(255 * best.values.numpy()[brain], abs=3)


def test_full_precision_lasts_until_the_last_of_two_jobs_ends():
    before = torch.backends.cudnn.deterministic
    first, second = ExitStack(), ExitStack()
    first.enter_context(full_precision())
    second.enter_context(full_precision())
    first.close()
    assert torch.backends.cudnn.deterministic and not torch.backends.cudnn.allow_tf32
    second.close()
    assert torch.backends.cudnn.deterministic == before is False


def test_pool_threads_work_alone_and_leave_torchs_setting_as_it_was():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with torch_threads() as pool:
            assert pool.submit(torch.get_num_threads).result() == 1
            with ThreadPoolExecutor(1) as other:
                assert other.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_it_can_be_cancelled_part_way():
    heard, cube = [], np.ones((40, 8, 8), np.float32)
    progress = Progress(lambda fraction, _: heard.append(fraction), lambda: len(heard) > 5)
    with pytest.raises(Cancelled):
        mindsnap.predict(cube, everywhere(cube), progress)
    assert heard == sorted(heard) and heard[-1] < 0.2


@pytest.mark.parametrize("voxel_mm", [(1, 1, 1), (1.2, 0.7, 2)])
def test_conforming_keeps_each_voxel_where_it_is_in_the_world(voxel_mm):
    turn = nib.eulerangles.euler2mat(0.2, -0.1, 0.15)
    affine = nib.affines.from_matvec(turn * voxel_mm, (-20, 5, 30))
    image = np.zeros((30, 40, 20), np.float32)
    image[5:12, 22:33, 4:9] = 7
    head = conform(Scan("", image[..., None], affine), size=64)
    cube, cube_affine = head.cube, head.affine
    assert nib.aff2axcodes(cube_affine) == ("L", "I", "A")
    assert cube.sum() / 255 == pytest.approx(7 * 11 * 5 * np.prod(voxel_mm), rel=0.02)
    for voxels, to_world in ((cube, cube_affine), as_ras(cube, cube_affine)):
        centre = np.average(np.argwhere(voxels >= 0), axis=0, weights=voxels.ravel())
        assert to_world @ [*centre, 1] == pytest.approx(affine @ [8, 27, 6, 1], abs=0.1)


def test_a_long_neck_does_not_push_the_head_out_of_the_cube():
    image = np.zeros((20, 20, 110), np.float32)
    image[4:16, 4:16, :104] = 1
    head = conform(Scan("", image[..., None], np.eye(4)), size=64)
    cube, affine = head.cube, head.affine
    assert nib.affines.apply_affine(affine, np.argwhere(cube))[:, 2].max() == 103
    assert not cube[:, 0].any()


def test_a_real_head_is_labelled_as_freesurfer_labels_it(shared_data, boldscope, tmp_path):
    folder, output = shared_data / "t1_volumetry" / "aomic", tmp_path / "labels.nii.gz"
    ran = boldscope("volumes", folder / "sub-0001_orig.mgz", "--age", 25, "--json", "-o", output)
    found = json.loads(ran.out)
    assert found["head_size_ml"] == pytest.approx(1561, rel=0.1)
    assert [each for each in found["findings"] if each["level"] != "info"] == []
    ours, theirs = nib.load(output), nib.load(folder / "sub-0001_aseg.mgz")
    known = sample_nearest(np.asarray(theirs.dataobj), theirs.affine, ours.shape, ours.affine)
    for label in (17, 53, 4, 43):
        first, second = np.asarray(ours.dataobj) == label, known == label
        assert 2 * (first & second).sum() / (first.sum() + second.sum()) > 0.8
