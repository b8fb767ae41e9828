import codecs
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import pytest

from ml_core.cohort.ratings import Grade, Rating, Ratings
from ml_core.findings import InputError

RATER = """
import sys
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


@pytest.fixture
def lab(posix, monkeypatch):
    """A folder that two accounts can reach, and a way to act as either."""
    if os.geteuid():
        pytest.skip("only root can act as two accounts")

    @contextmanager
    def account(number, umask=0o022):
        monkeypatch.setenv("BOLDSCOPE_HOME", f"{scratch}/home{number}")
        was = os.umask(umask)
        os.setegid(number)
        os.seteuid(number)
        try:
            yield
        finally:
            os.seteuid(0)
            os.setegid(0)
            os.umask(was)

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o777)
        # The accounts may have no way into Python's own folder, so what they need is loaded now.
        Path(scratch, "warm").mkdir()
        Ratings(Path(scratch, "warm")).set_grade("a", None)
        codecs.lookup("ascii")
        Path(scratch, "study").mkdir()
        yield Path(scratch, "study"), account


@pytest.mark.parametrize(
    ("is_bids", "obstacle"),
    [*product([False, True], [None, "sticky folder"]), (True, "left by 0.1.0")],
)
def test_two_accounts_see_each_others_ratings(lab, is_bids, obstacle):
    study, account = lab
    study.chmod(0o1777 if obstacle == "sticky folder" else 0o777)
    if is_bids:
        (study / "dataset_description.json").write_text("{}")
    with account(1001):
        first = Ratings(study)
        file = first.set_grade("a", Grade.PASS)
        if obstacle == "left by 0.1.0":
            file.parent.chmod(0o755)
    with account(1002):
        second = Ratings(study)
        assert second.set_note("a", "spikes").is_relative_to(study)
        second.set_grade("b", Grade.FAIL)
        assert bool(second.fallback) == bool(obstacle)
    with account(1001):
        assert first.refresh()
        assert (first.of("a"), first.of("b")) == (Rating(Grade.PASS, "spikes"), Rating(Grade.FAIL))
        first.set_grade("b", Grade.UNSURE)
    with account(1002):
        assert Ratings(study).of("b") == Rating(Grade.UNSURE)


def test_ratings_that_another_account_keeps_unreadable_are_named_and_never_replaced(lab):
    study, account = lab
    study.chmod(0o777)
    with account(1001, umask=0o077):
        Ratings(study).set_grade("a", Grade.PASS)
    with account(1002):
        second = Ratings(study)
        second.set_grade("b", Grade.FAIL)
        assert "could not be read" in second.problem
    with account(1001):
        assert [Ratings(study).of(run).grade for run in "ab"] == [Grade.PASS, Grade.FAIL]


def test_a_rating_stays_with_the_file_that_it_was_given_to(tmp_path):
    ratings = Ratings(tmp_path)
    ratings.set_grade("a", Grade.PASS, "old")
    ratings.set_note("a", "sent again", "new")
    assert Ratings(tmp_path).of("a", "old") == Rating(Grade.PASS, "sent again")
    assert Ratings(tmp_path).of("a", "new") == Rating(Grade.PASS, "sent again", True)
    ratings.set_grade("a", Grade.FAIL, "new")
    assert Ratings(tmp_path).of("a", "new") == Rating(Grade.FAIL, "sent again")


def test_one_rating_among_many_neither_reads_nor_encodes_the_others(tmp_path, monkeypatch):
    many = {f"run {number}": {"grade": ["pass", 1.0]} for number in range(1000)}
    file = tmp_path / "boldscope-ratings.json"
    file.write_text(json.dumps({"format_version": 1, "ratings": many}))
    ratings, encoded, dumps = Ratings(tmp_path), [], json.dumps
    with monkeypatch.context() as patch:
        patch.setattr(json, "loads", None)
        patch.setattr(json, "dumps", lambda value: encoded.append(value) or dumps(value))
        ratings.set_grade("run 5", Grade.FAIL)
    assert len(encoded) < 10
    stored = json.loads(file.read_text())["ratings"]
    assert [name for name in many if stored[name] != many[name]] == ["run 5"]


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
        process.kill()
    ratings = Ratings(tmp_path)
    assert {ratings.of(f"a{number}").grade for number in saved} == {Grade.PASS}
    (tmp_path / ".part-0123abcd-boldscope-ratings.json").touch()  # if it was not killed just then
    ratings.set_grade("b", Grade.FAIL)
    assert Ratings(tmp_path).of("b").grade is Grade.FAIL
    assert os.listdir(tmp_path) == ["boldscope-ratings.json"]  # noqa: PTH208


@pytest.mark.parametrize("is_bids", [False, True])
@pytest.mark.parametrize("is_mount_point", [False, True])
def test_ratings_wait_for_a_drive_that_is_away(tmp_path, home, is_bids, is_mount_point):
    mount = tmp_path / "mount"
    study = mount if is_mount_point else mount / "study"
    study.mkdir(parents=True)
    (study / ("dataset_description.json" if is_bids else "scan.nii")).write_text("{}")
    ratings = Ratings(study)
    shared = ratings.set_grade("a", Grade.PASS)
    drive = mount.rename(tmp_path / "drive")
    mount.mkdir()

    kept = ratings.set_grade("b", Grade.FAIL)
    ratings.refresh()
    assert kept.is_relative_to(home) and not any(mount.iterdir())
    assert "cannot be reached" in ratings.fallback

    mount.rmdir()
    drive.rename(mount)
    assert ratings.refresh()
    assert (ratings.fallback, kept.exists()) == ("", False)
    stored = json.loads(shared.read_text())["ratings"]
    assert {name: fields["grade"][0] for name, fields in stored.items()} == {
        "a": "pass",
        "b": "fail",
    }


def test_ratings_follow_a_folder_that_was_renamed_and_go_to_no_other_study(tmp_path, home):
    for name in ("old", "other"):
        (tmp_path / name).mkdir()
    ratings = Ratings(tmp_path / "old")
    (tmp_path / "old").rename(tmp_path / "new")
    kept = ratings.set_grade("a", Grade.FAIL, "digest")
    assert not (tmp_path / "old").exists()
    for name, digest, grade in (("other", "another", None), ("new", "digest", Grade.FAIL)):
        Ratings(tmp_path / name).recover({"a": digest}.get)
        assert Ratings(tmp_path / name).of("a").grade is grade
    assert not kept.exists()


def test_a_read_only_dataset_is_rated_in_the_users_folder(posix, monkeypatch):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o777)
        monkeypatch.setenv("BOLDSCOPE_HOME", f"{scratch}/home")
        dataset = Path(scratch, "dataset")
        dataset.mkdir()
        Ratings(dataset / "table.csv").set_note("a", "from before")
        Ratings(dataset).set_grade("a", Grade.PASS)
        dataset.chmod(0o555)
        with unprivileged():
            ratings = Ratings(dataset)
            saved = ratings.set_grade("a", Grade.FAIL)
        assert str(saved) in ratings.fallback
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


def test_opening_a_study_removes_what_a_killed_window_left(tmp_path):
    (tmp_path / ".part-0123abcd-boldscope-ratings.json").touch()
    Ratings(tmp_path).recover(lambda identity: "")
    assert not any(tmp_path.iterdir())
