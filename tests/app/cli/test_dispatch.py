"""What happens before any command runs."""

import subprocess
import sys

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
