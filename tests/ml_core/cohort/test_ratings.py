import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.findings import InputError

RATER = """
import itertools, sys
from pathlib import Path
from ml_core.cohort.ratings import Grade, Ratings
ratings = Ratings(Path(sys.argv[1]))
for number in range(int(sys.argv[3])):
    ratings.set_grade(f"{sys.argv[2]}{number}", Grade.PASS)
    print(number, flush=True)
"""


def rater(folder, prefix, count):
    command = [sys.executable, "-c", RATER, folder, prefix, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    was = os.geteuid()
    os.seteuid(was or 65534)
    try:
        yield
    finally:
        os.seteuid(was)


def test_a_rating_moves_with_its_dataset(tmp_path):
    (tmp_path / "here").mkdir()
    ratings = Ratings(tmp_path / "here")
    ratings.set_grade("a", Grade.UNSURE)
    ratings.set_note("a", "=1+1 <b>ghosting</b> 伪影")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert Ratings(moved).of("a") == Rating(Grade.UNSURE, "=1+1 <b>ghosting</b> 伪影")
    assert Ratings(moved).of("b") == Rating()


def test_a_bids_dataset_keeps_them_under_derivatives(tmp_path):
    (tmp_path / "dataset_description.json").write_text("{}")
    saved = Ratings(tmp_path).set_grade("a", Grade.PASS)
    assert saved == tmp_path / "derivatives" / "boldscope" / "ratings.json"


def test_two_windows_keep_each_others_changes(tmp_path):
    first, second = Ratings(tmp_path), Ratings(tmp_path)
    first.set_note("a", "spikes")
    second.set_grade("a", Grade.FAIL)
    assert first.refresh()
    assert first.of("a") == second.of("a") == Rating(Grade.FAIL, "spikes")
    assert not first.refresh()


def test_two_processes_rating_at_once_lose_nothing(tmp_path):
    with rater(tmp_path, "a", 40) as first, rater(tmp_path, "b", 40) as second:
        first.communicate()
        second.communicate()
    ratings = Ratings(tmp_path)
    assert {ratings.of(f"{p}{n}").grade for p in "ab" for n in range(40)} == {Grade.PASS}


def test_what_was_saved_before_a_kill_is_there_after_it(tmp_path):
    with rater(tmp_path, "a", 10**6) as process:
        saved = [process.stdout.readline().strip() for _ in range(25)]
        process.send_signal(signal.SIGKILL)
    ratings = Ratings(tmp_path)
    assert {ratings.of(f"a{number}").grade for number in saved} == {Grade.PASS}
    ratings.set_grade("b", Grade.FAIL)
    assert Ratings(tmp_path).of("b").grade is Grade.FAIL


def test_a_read_only_dataset_is_rated_in_the_users_folder(monkeypatch):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o777)
        monkeypatch.setenv("BOLDSCOPE_HOME", f"{scratch}/home")
        dataset = Path(scratch, "dataset")
        Ratings(dataset / "table.csv").set_note("a", "from before")
        Ratings(dataset).set_grade("a", Grade.PASS)
        dataset.chmod(0o555)
        with unprivileged():
            saved = Ratings(dataset).set_grade("a", Grade.FAIL)
        assert saved.is_relative_to(f"{scratch}/home")
        assert Ratings(dataset).of("a") == Rating(Grade.FAIL, "from before")

        dataset.chmod(0o755)
        assert Ratings(dataset).set_grade("a", None).is_relative_to(dataset)
        assert Ratings(dataset).of("a") == Rating(None, "from before")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"format_version": 2, "ratings": {}}), "newer"),
        ('{"format_version": 1, "rat', "damaged"),
        (json.dumps({"format_version": 1, "ratings": {"a": {"grade": ["good", 1]}}}), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_alone(tmp_path, content, cause):
    ratings = Ratings(tmp_path)
    file = ratings.set_grade("a", Grade.PASS)
    file.write_text(content)
    with pytest.raises(InputError, match=cause):
        ratings.set_grade("b", Grade.PASS)
    assert file.read_text() == content
