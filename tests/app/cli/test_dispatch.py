"""What happens before any command runs."""

import os
import subprocess
import sys

import numpy as np
import pytest

from ml_core.files import cache_folder


def test_qt_is_not_loaded_before_a_command_is_chosen():
    """On Windows, torch's runtime has to be loaded first."""
    check = "import sys, app.cli.dispatch; print('PySide6' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"


def test_leftovers_go_at_the_next_start_of_a_command_or_of_the_window(boldscope, qapp, tmp_path):
    for arguments in (("info", tmp_path / "absent.nii"), ("--screenshot", tmp_path / "out.png")):
        (left := cache_folder() / "brain_volumes").mkdir(parents=True)
        boldscope(*arguments)
        assert not left.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has another error for a closed pipe")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_gets_no_traceback(tmp_path, unbuffered):
    np.savetxt(series := tmp_path / "series.txt", np.random.default_rng(0).random((60, 116)))
    command = [sys.executable, "-c", "from app.cli.dispatch import run; run()", "info", series]
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        finished = subprocess.run(
            [*command, "--tr", "2", "--json"],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )

    assert (finished.returncode, finished.stderr) == (141, b"")
