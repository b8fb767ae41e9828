import gzip
import os
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import nibabel as nib
import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml_core.findings import InputError, MachineError
from ml_core.io import access
from ml_core.io.images.scan import read_scan, stream_scan
from ml_core.io.series import read_series
from ml_core.progress import Cancelled, Progress
from tests.ml_core.io.samples import patch_header, save, values_of, voxels, write

NOISE = np.random.default_rng(0).random((20, 20, 20, 30), np.float32)
RGB = np.zeros((3, 3, 3), [("R", "u1"), ("G", "u1"), ("B", "u1")])


def rewritten(path, change):
    path.write_bytes(change(save(path, NOISE).read_bytes()))


def renamed(path, saved_as):
    save(path.with_name(saved_as)).rename(path)


def claiming(path, shape):
    """A header for a huge run, in a file that is long enough to hold it but takes no disk."""
    patch_header(save(path), dim=[4, *shape, 1, 1, 1])
    os.truncate(path, 352 + 4 * int(np.prod(shape, dtype=np.int64)))
    return path


BAD_FILES = {
    "empty.nii": (write, "is empty"),
    "cut.nii.gz": (lambda path: rewritten(path, lambda b: b[: len(b) // 2]), "truncated"),
    "stub.nii.gz": (lambda path: rewritten(path, lambda b: b[:60]), "truncated"),
    "cut.nii.bz2": (lambda path: rewritten(path, lambda b: b[:-900]), "truncated"),
    "cut.nii": (lambda path: rewritten(path, lambda b: b[:-1]), "truncated"),
    "flipped.nii.gz": (
        lambda path: rewritten(path, lambda b: b[:-999] + bytes(9) + b[-990:]),
        "corrupt",
    ),
    "plain.nii.gz": (lambda path: renamed(path, "a.nii"), "not compressed"),
    "packed.nii": (lambda path: renamed(path, "a.nii.gz"), "add .gz"),
    "page.nii": (lambda path: write(path, "<html>" * 99), "not an image"),
    "lfs.nii.gz": (lambda path: write(path, "version https://git-lfs.github.com/spec"), "LFS"),
    "unlocked.nii.gz": (lambda path: write(path, "/annex/objects/MD5E-s1.nii.gz"), "git-annex"),
    "absent.nii": (lambda path: None, "does not exist"),
    "half.hdr": (lambda path: save(path, kind=nib.Nifti1Pair).with_suffix(".img").unlink(), ".img"),
    "colour.nii": (lambda path: save(path, RGB), "RGB"),
    "complex.nii": (lambda path: save(path, voxels(dtype=np.complex64)), "complex"),
    "field.nii": (lambda path: save(path, voxels((3, 3, 3, 2, 3))), "several values"),
    "surface.func.gii": (lambda path: nib.GiftiImage().to_filename(path), "GIFTI"),
    "huge.nii": (
        lambda path: patch_header(save(path), dim=[4, 500, 500, 500, 200, 1, 1, 1]),
        "limit of 16 GiB",
    ),
    "scans.zip": (lambda path: write(path, "PK"), "archive"),
}
if os.name == "posix":
    BAD_FILES |= {
        "locked.nii.gz": (lambda path: path.symlink_to(".git/annex/objects/x"), "git-annex"),
        "dangling.nii": (lambda path: path.symlink_to("gone.nii"), "which is missing"),
        "pipe.nii": (os.mkfifo, "a pipe"),
    }


@pytest.mark.parametrize("name", BAD_FILES)
def test_one_sentence_names_the_file_and_the_cause(tmp_path, boldscope, name):
    make, cause = BAD_FILES[name]
    make(tmp_path / name)
    for command in (["info"], ["signals", "--raw", "-o", tmp_path / "out.tsv"]):
        result = boldscope(*command, tmp_path / name)
        assert (result.status, result.out) == (2, "")
        [sentence] = result.err.splitlines()
        assert name in sentence
        # Streaming sees that this small image is not in MNI space before it reaches the damage.
        assert cause in sentence or (command != ["info"] and "MNI" in sentence)


def test_no_permission(tmp_path, monkeypatch):
    path = save(tmp_path / "closed.nii")

    def refuse(self, *arguments, **options):  # file modes do not stop root, whom CI runs as
        raise PermissionError(13, "Permission denied", str(self))

    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(InputError, match=r"no permission to read .*closed\.nii"):
        read_scan(path)


@settings(max_examples=150)
@given(
    name=st.sampled_from(["run.nii", "run.hdr", "run.mgh"]),
    damage=st.dictionaries(st.integers(0, 347), st.sampled_from([0, 1, 127, 128, 255]), max_size=9),
)
def test_a_damaged_header_opens_or_gets_a_sentence(tmp_path_factory, name, damage):
    path = tmp_path_factory.mktemp("damaged") / name
    nib.save(nib.Nifti1Image(voxels(), np.diag([2.0, 2, 2, 1])), path)
    content = bytearray(path.read_bytes())
    for place, byte in damage.items():
        content[place] = byte
    path.write_bytes(content)
    try:
        scan = read_scan(path)
    except InputError as error:
        assert "run." in str(error)
    else:
        assert np.isfinite(scan.affine).all()
        assert scan.tr is None or 0 < scan.tr <= 30


def test_a_run_past_the_free_memory_is_refused_before_allocating(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "_free_memory", lambda: 2**30)
    path = claiming(tmp_path / "long.nii", (100, 100, 100, 1000))
    tracemalloc.start()
    with pytest.raises(MachineError, match=r"needs 3\.7 GiB of memory, and only 1\.0 GiB is free"):
        read_scan(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address-space limit")
def test_limits_hold_under_a_memory_cap(tmp_path):
    files = [
        claiming(tmp_path / "huge.nii", (500, 500, 500, 200)),
        claiming(tmp_path / "large.nii", (100, 100, 100, 400)),
        tmp_path / "array.npy",
        tmp_path / "table.csv",
    ]
    with files[2].open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**8, 116)}
        np.lib.format.write_array_header_1_0(file, header)
    os.truncate(write(files[3], "1,2\n" * 50), 2**30)
    script = (
        "import resource, sys\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))\n"
        "from app.cli.dispatch import main\n"
        "print([main(['info', name]) for name in sys.argv[1:]])"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, *files],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[3],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert result.stdout == "[2, 2, 2, 2]\n", result.stderr
    causes = ["limit of 16 GiB", "memory", "array.npy", "limit of 128 MiB"]
    for sentence, cause in zip(result.stderr.splitlines(), causes, strict=True):
        assert cause in sentence


def test_loading_makes_no_second_copy_and_streaming_holds_a_few_volumes(tmp_path):
    values = np.tile(NOISE[..., :1], (2, 2, 2, 200))
    path = tmp_path / "run.nii.gz"
    path.write_bytes(gzip.compress(save(tmp_path / "run.nii", values).read_bytes(), 0))
    tracemalloc.start()
    stored = read_scan(path).stored
    loading = tracemalloc.get_traced_memory()[1]
    np.testing.assert_array_equal(stored, values)
    del stored
    tracemalloc.reset_peak()
    assert sum(1 for _ in stream_scan(path)[2]) == 200
    streaming = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.nbytes < loading < 1.15 * values.nbytes
    assert streaming < 0.15 * values.nbytes


def test_the_first_volume_comes_before_the_rest_is_read(tmp_path):
    events = []
    progress = Progress(lambda fraction, message: events.append(fraction))
    read_scan(save(tmp_path / "run.nii.gz"), progress=progress, on_first_volume=events.append)
    assert events[:1] + events[2:] == [0.25, 0.5, 0.75, 1.0]
    np.testing.assert_array_equal(values_of(events[1]), voxels()[..., :1])


def test_a_stream_that_is_dropped_leaves_no_thread_and_no_open_file(tmp_path):
    path, threads = save(tmp_path / "run.nii.gz", NOISE), threading.active_count()
    first, _, volumes = stream_scan(path)
    np.testing.assert_array_equal(next(volumes), first.volume(0))
    del volumes
    assert threading.active_count() == threads
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_cancelling_in_mid_read(tmp_path):
    shown = []
    progress = Progress(is_cancelled=lambda: bool(shown))
    with pytest.raises(Cancelled):
        read_scan(save(tmp_path / "run.nii"), progress=progress, on_first_volume=shown.append)


@pytest.mark.parametrize("name", ["run.nii", "run.nii.gz"])
def test_a_file_that_shrinks_in_mid_read(tmp_path, name):
    path = save(tmp_path / name, NOISE)
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_scan(path, on_first_volume=lambda scan: os.truncate(path, 100))


def test_a_volume_that_vanishes_in_mid_read(tmp_path):
    files = [save(tmp_path / f"vol{number}.nii", voxels((3, 4, 5))) for number in range(4)]
    with pytest.raises(InputError, match=r"vol2\.nii does not exist"):
        read_scan(tmp_path, on_first_volume=lambda scan: files[2].unlink())


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "series.npy", np.array([{}], dtype=object), allow_pickle=True)
    with pytest.raises(InputError, match="not a NumPy array of numbers"):
        read_series(tmp_path / "series.npy")


def test_the_readers_of_a_scan_import_nothing_heavy(tmp_path):
    script = (
        "import sys, pathlib\n"
        "from ml_core.io import confounds, kinds, series\n"
        "from ml_core.io.companions import search\n"
        "from ml_core.io.images import scan\n"
        "path = pathlib.Path(sys.argv[1])\n"
        "kinds.kind_of(path), scan.read_scan(path)\n"
        "search.find_companions(search.Inputs(path))\n"
        "print({'pandas', 'h5py', 'scipy.io', 'scipy.sparse', 'dcm2niix'} & set(sys.modules))"
    )
    write(tmp_path / "participants.tsv", "participant_id\tage\nsub-01\t30\n")
    command = [sys.executable, "-c", script, save(tmp_path / "sub-01_task-rest_bold.nii.gz")]
    assert subprocess.check_output(command, text=True, cwd=Path(__file__).parents[3]) == "set()\n"
