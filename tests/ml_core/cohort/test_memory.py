from types import SimpleNamespace

import nibabel as nib
import numpy as np
import psutil
import pytest

from ml_core.cohort import memory
from ml_core.values import Inputs

GIB = 2**30


def header_of_run(folder, volumes):
    """A file that only claims its voxels."""
    header = nib.Nifti1Header()
    header.set_data_shape((80, 80, 35, volumes))
    header.set_data_dtype(np.int16)
    path = folder / f"{volumes}.nii"
    path.write_bytes(header.binaryblock + bytes(4))
    return Inputs(path)


def subject_of(size):
    return SimpleNamespace(scan=SimpleNamespace(stored=SimpleNamespace(nbytes=size)), original=None)


@pytest.mark.parametrize(
    ("total", "free", "shown", "volumes", "fits"),
    [
        (8, 5, 0.2, 156, True),
        (8, 5, 1.2, 1200, False),
        (32, 20, 1.2, 1200, True),
        (32, 2, 0, 1200, False),
    ],
)
def test_only_what_fits_is_read_ahead(tmp_path, monkeypatch, total, free, shown, volumes, fits):
    machine = SimpleNamespace(total=total * GIB, available=free * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    assert memory.can_read_ahead(subject_of(shown * GIB), header_of_run(tmp_path, volumes)) is fits


def test_a_worker_gets_room_for_the_voxels_of_the_longest_run(tmp_path):
    table, long = Inputs(tmp_path / "a.npy"), header_of_run(tmp_path, 20_000)
    voxels = nib.load(long.path).dataobj
    assert memory.memory_for_worker([table, long]) > np.prod(voxels.shape) * voxels.dtype.itemsize
    assert memory.memory_for_worker([table]) < memory.memory_for_worker(
        [header_of_run(tmp_path, 9)]
    )
