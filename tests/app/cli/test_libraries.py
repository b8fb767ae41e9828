import subprocess
import sys

from tests.ml_core.io.samples import save


def test_a_nifti_opens_without_pydicom_which_can_still_be_imported(tmp_path):
    script = (
        "import sys; from app.cli.dispatch import main\n"
        "assert main(['info', sys.argv[1]]) == 0 and 'pydicom' not in sys.modules\n"
        "import pydicom"
    )
    subprocess.run([sys.executable, "-c", script, save(tmp_path / "run.nii")], check=True)
