import os
import subprocess
import sys

import pytest

from tests.ml_core.io.samples import save


def test_a_nifti_opens_without_pydicom_which_can_still_be_imported(tmp_path):
    script = (
        "import sys; from app.cli.dispatch import main\n"
        "assert main(['info', sys.argv[1]]) == 0 and 'pydicom' not in sys.modules\n"
        "import pydicom"
    )
    subprocess.run([sys.executable, "-c", script, save(tmp_path / "run.nii")], check=True)


@pytest.mark.parametrize(("ending", "status"), [("return 2", 2), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_a_short_command_keeps_its_status_output_threads_and_exit_handlers(ending, status):
    script = (
        "import atexit, sys, threading\n"
        "from app.cli.libraries import run_without_tidying\n"
        "def command():\n"
        "    print('printed')\n"
        "    threading.Timer(0.5, print, ['waited']).start()\n"
        "    atexit.register(print, 'handled')\n"
        f"    {ending}\n"
        "run_without_tidying(command)"
    )
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    ran = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=buffered
    )

    assert (ran.returncode, ran.stdout.split()) == (status, ["printed", "waited", "handled"])
