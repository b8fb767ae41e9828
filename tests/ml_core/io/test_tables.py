import csv
import errno
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml_core.findings import InputError
from ml_core.io.tables.frames import numbers, read_table, write_table
from tests.ml_core.io.samples import write

TEXT = st.text("abc019 ,;|\"'=+-@<>/é脑", min_size=1, max_size=8).map(str.strip).filter(bool)
AWKWARD = ["=1+1", "<b>x</b>", "../x", "007", "-x", "'=kept", "@a", "#12", "two\nlines"]


@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(TEXT, st.floats(-1e6, 1e6), TEXT), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ",,", ";,", ";.", "\t.", "\t,"]),
    case=st.sampled_from([str, str.upper, str.title]),
    title=st.sampled_from([[], [["Study of 2024"]], [["Export", "", ""], []]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_table_survives_the_way_it_is_saved(
    tmp_path_factory, rows, marks, case, title, quoting, encoding
):
    text = io.StringIO()
    body = [(f"0{name}", f"{fd:.4f}".replace(".", marks[1]), f"n{note}") for name, fd, note in rows]
    header = [case(name) for name in ("subject", "mean fd", "note")]
    csv.writer(text, delimiter=marks[0], quoting=quoting).writerows(
        [*title, header, *body, [""] * 3]
    )
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_text(text.getvalue(), encoding, newline="")
    table = read_table(path, ["subject", "mean_fd", "note"])
    assert table["subject"].tolist() == [row[0] for row in body]
    assert table["note"].tolist() == [row[2] for row in body]
    np.testing.assert_allclose(numbers(table, "mean_fd", path), [r[1] for r in rows], atol=1e-4)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_text_stays_text_in_a_spreadsheet_and_comes_back_unchanged(tmp_path, name):
    write_table(pd.DataFrame({"subject": AWKWARD, "score": -1.5}), tmp_path / name)
    written = pd.read_csv(tmp_path / name, sep=None, engine="python")
    assert not written["subject"].str.match(r"[=+\-@]").any()
    assert (written["score"] == -1.5).all()
    assert read_table(tmp_path / name, ["subject", "score"])["subject"].tolist() == AWKWARD


def test_a_full_disk_leaves_the_old_table(tmp_path, monkeypatch):
    def fill_the_disk(frame, path, **options):
        path.write_text("half a ta")
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write(tmp_path / "out.csv", "old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_table(pd.DataFrame({"a": [1]}), path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1 234,5", "−2"], [1234.5, -2]),
        (["-9999", "N/A"], [np.nan, np.nan]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, expected):
    path = write(tmp_path / "a.csv", "id;v\n" + "".join(f"x;{cell}\n" for cell in cells))
    np.testing.assert_array_equal(numbers(read_table(path), "v", path), expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("cell", ["Zürich", "€", "é", "“µ” – 5°"])
@pytest.mark.parametrize("title", ["", "# é\r\n"])
def test_text_as_excel_encodes_it(tmp_path, encoding, cell, title):
    path = tmp_path / "a.csv"
    path.write_bytes(f"{title}id;v\r\n{cell};1\r\n".encode(encoding))
    assert read_table(path).to_dict("list") == {"id": [cell], "v": ["1"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id;v\nx;1,234\n", "could be a decimal or a number in the thousands"),
        (b"id,v,V\nx,1,2\n", "two columns named v"),
        (b"id,v\nx,1,5\ny,2\nz,3\n", "3 cells under 2 headings"),
        ("id,v\nx,1\n".encode("utf-16-le"), "UTF-16 with no BOM"),
        (b"id,v\n\x81,1\n", "not text in UTF-8, UTF-16 or Windows-1252"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, cause):
    path = tmp_path / "a.csv"
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        numbers(read_table(path, ["id", "v"]), "v", path)
