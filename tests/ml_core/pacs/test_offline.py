import os
import time

import pytest

from ml_core.findings import InputError
from ml_core.pacs import inbox
from ml_core.pacs.finding import RemoteSeries
from ml_core.pacs.server import Server
from ml_core.pacs.terms import date_key


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ("20260314", "20260314|2026-03-14|2026/3/14|14.03.2026|14/03/2026|03/14/2026"),
        (
            "20240201-20240229",
            "2024-02|20240201-20240229|2024-02-01..2024-02-29|1.2.2024 - 29.2.2024",
        ),
        ("20260101-", "20260101-|2026-01-01.."),
    ],
)
def test_dates_as_people_type_them(key, spellings):
    assert {date_key(text) for text in spellings.split("|")} == {key}


@pytest.mark.parametrize("text", ["03/02/2026", "2026-02-30", "March", "-", "20260302-20250101"])
def test_a_date_that_is_ambiguous_or_impossible_is_refused(text):
    with pytest.raises(InputError, match=text):
        date_key(text)


def test_addresses():
    for text in ("MY PACS@pacs.example:104", "A@B@[::1]:4242"):
        assert str(Server.parse(text)) == text
    for text in ("pacs:104", "A@host", "A@host:70000", f"{'A' * 17}@host:1", "Ä@host:1"):
        with pytest.raises(InputError):
            Server.parse(text)


def test_only_what_is_clearly_of_no_use_is_left_out():
    kept = ["3D sag", "", "rs-fMRI", "T2* EPI", "gre_field_mapping", "T1 +C", "SpinEchoFieldMap_AP"]
    names = [*kept, "T2 FLAIR", "localizer", "DTI 64", "pCASL", "t2_tse_tra"]
    assert [name for name in names if RemoteSeries("1", name, "MR", 1).may_be_usable] == kept
    assert not RemoteSeries("1", "rest", "PT", 1).may_be_usable


def test_studies_leave_the_inbox_when_they_expire_or_are_forgotten(tmp_path):
    for name, days in (("old", 31), ("recent", 29), ("new", 0)):
        with inbox.delivery(name) as (scratch, folder):
            (scratch / "image").touch()
        os.utime(folder, (time.time() - days * 86_400,) * 2)

    def left():
        return sorted(path.name for path in inbox.inbox_folder().iterdir())

    inbox.remove_expired()
    assert left() == ["new", "recent"]
    inbox.remove_expired(7)
    inbox.remove_study(tmp_path)
    assert (left(), tmp_path.exists()) == (["new"], True)
    inbox.remove_study(folder / "image")
    assert left() == []
