"""What happens before any command runs."""

import ctypes
import sys
from pathlib import Path
from types import SimpleNamespace

from app.cli import dispatch
from ml_core.files import cache_folder


def test_on_windows_torchs_runtime_is_loaded_before_the_command_and_so_before_qt(monkeypatch):
    order = []
    command = SimpleNamespace(add_arguments=lambda parser: None, run=lambda arguments: 0)
    importer = SimpleNamespace(import_module=lambda name: order.append(name) or command)
    monkeypatch.setattr(dispatch, "importlib", importer)
    monkeypatch.setattr(dispatch, "sys", SimpleNamespace(platform="win32", stderr=sys.stderr))
    monkeypatch.setattr(ctypes, "CDLL", lambda path: order.append(Path(path).parts[-3:]))
    assert dispatch.main([]) == 0
    assert order == [("torch", "lib", "c10.dll"), "app.cli.view"]


def test_leftovers_go_at_the_next_start_of_a_command_or_of_the_window(boldscope, qapp, tmp_path):
    for arguments in (("info", tmp_path / "absent.nii"), ("--screenshot", tmp_path / "out.png")):
        (left := cache_folder() / "brain_volumes").mkdir(parents=True)
        boldscope(*arguments)
        assert not left.exists()
