import os
from pathlib import Path

import pytest

from ml_core.files import refuse_unwritable, remove_unfinished, written_atomically
from ml_core.findings import InputError


def write_folder(path, meanwhile=lambda: None):
    with written_atomically(path) as scratch:
        scratch.mkdir()
        (scratch / "a").write_text("ours")
        meanwhile()


@pytest.mark.parametrize("name", [".", "../link"])
def test_an_empty_folder_is_filled_where_it_is(posix, tmp_path, monkeypatch, name):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path / "real")
    write_folder(Path(name))
    assert [entry.name for entry in Path().iterdir()] == ["a"]


def test_a_file_that_appears_in_the_folder_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="already exists"):
        write_folder(tmp_path, lambda: (tmp_path / "a").write_text("theirs"))
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["theirs"]


def test_the_longest_legal_name_can_be_written(tmp_path):
    path = tmp_path / f"{'x' * 251}.tsv"
    with written_atomically(path) as scratch:
        scratch.write_text("ours")
    assert (scratch.suffix, path.read_text()) == (".tsv", "ours")


def test_a_read_only_folder_is_refused_beforehand(tmp_path, monkeypatch):
    refuse_unwritable(tmp_path / "new" / "deeper")
    monkeypatch.setattr(
        os, "access", lambda path, mode: path != tmp_path
    )  # root may write anywhere
    with pytest.raises(InputError, match="read-only"):
        refuse_unwritable(tmp_path / "new" / "deeper")


def test_a_file_that_another_program_reads_on_windows_is_waited_for(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [5, 32, 5]

    def as_on_windows(source, target):
        if refusals:
            error = PermissionError(13, "Access is denied")
            error.winerror = refusals.pop()
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with written_atomically(tmp_path / "a", overwrite=True) as scratch:
        scratch.write_text("new")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["new"]


def test_only_a_killed_writers_leftovers_of_that_file_are_removed(tmp_path):
    names = [".part-0123abcd-a[1].csv", ".part-0123abcd-a1.csv", "a[1].csv"]
    for name in names:
        (tmp_path / name).touch()
    remove_unfinished(tmp_path / "a[1].csv")
    assert sorted(entry.name for entry in tmp_path.iterdir()) == names[1:]
