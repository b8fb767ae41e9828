"""Settings of other libraries that suit this program, and that a user's notebook must not get."""

import atexit
import gc
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import NoReturn


class _NoPydicomForNibabel:
    """nibabel loads pydicom whenever it can, which delays every first picture by 0.15 s.

    It only needs it for a NIfTI extension that we never read. Our own imports of it pass.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pydicom" and any(
            frame.f_globals.get("__name__") == "nibabel.optpkg"
            for frame, _ in traceback.walk_stack(sys._getframe())
        ):
            raise ModuleNotFoundError(name)


def configure_libraries() -> None:
    """Call this before numpy, torch and nibabel are imported."""
    # Idle threads sleep. By default they spin, and so take the time of the thread they wait for.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads have no such setting
    if sys.platform == "win32":  # OpenBLAS's pool hangs there when two of our threads use it
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if _NoPydicomForNibabel not in sys.meta_path:
        sys.meta_path.insert(0, _NoPydicomForNibabel)
    # What they say of a file's header reaches the user as a finding, and may quote a name.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"nibabel\.|pydicom\.")


def run_without_tidying(command: Callable[[], int]) -> NoReturn:
    """Run a short command and exit with its status, collecting no garbage and unloading nothing.

    Its threads are still waited for, and its exit handlers still run.
    """
    statuses: list[int] = []

    @atexit.register  # the first to be registered is the last to run
    def leave() -> None:
        if statuses:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])

    gc.disable()
    statuses.append(command())
    sys.exit(statuses[0])
