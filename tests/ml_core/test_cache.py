import os
import stat
import sys

import pytest

from ml_core import cache


def filled(kind, key, size=100):
    folder = cache.new_entry(kind, key)
    (folder / "voxels").write_bytes(bytes(size))
    return folder


def test_what_was_used_longest_ago_goes_first_whatever_its_kind(monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 350)
    old, older, oldest = filled("derivatives", "a"), filled("anatomy", "b"), filled("anatomy", "c")
    for age, folder in enumerate((old, older, oldest)):
        os.utime(folder, (1000 - age, 1000 - age))
    assert cache.entry("anatomy", "c") == oldest

    cache.keep(new := filled("derivatives", "d"))

    assert [each.exists() for each in (new, old, older, oldest)] == [True, True, False, True]


@pytest.mark.skipif(sys.platform == "win32", reason="the profile's own rights apply")
def test_no_other_account_can_read_it_even_where_an_earlier_version_let_them(home):
    (home / "cache" / "derivatives").mkdir(0o755, parents=True)

    cache.keep(folder := filled("derivatives", "a"))

    for path in (folder.parent, folder, folder / "voxels"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_clearing_removes_our_entries_and_nothing_else(home):
    filled("derivatives", "a"), filled("anatomy", "b", 50)
    (home / "cache" / "theirs.txt").write_text("kept")
    assert cache.cache_size() == 150

    assert cache.clear_cache() == 150

    assert [each.name for each in (home / "cache").iterdir()] == ["theirs.txt"]
