import shutil
import sys

import pytest

from tests.desktop.screen import PROGRAMS, Desktop


@pytest.fixture
def desktop(tmp_path_factory):
    """A screen of 1366 by 768 with a window manager, and settings of its own."""
    if sys.platform != "linux":
        pytest.skip("these tests need an X server")
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.fail(f"These tests need {', '.join(missing)}, which `make test` installs.")
    with Desktop(tmp_path_factory.mktemp("desktop")) as made:
        yield made
