import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from ml_core.findings import InputError
from ml_core.io.kinds import Kind, kind_of
from ml_core.io.series import read_series
from ml_core.regions import AAL, AAL_CODES
from tests.ml_core.io.samples import codes, write

VALUES = np.random.default_rng(0).normal(size=(12, 116)).round(4)
FRAME = pd.DataFrame(VALUES, columns=AAL.names)
CODES = "\t".join(f"#{code}" for code in AAL_CODES)

WRITERS = {
    "abide.1D": lambda path: np.savetxt(path, VALUES, delimiter="\t", header=CODES, comments=""),
    "dparsf.txt": lambda path: np.savetxt(path, VALUES, "%16.7e", delimiter=""),
    "dparsf.mat": lambda path: savemat(path, {"ROISignals": VALUES, "other": np.eye(3)}),
    "plain.npy": lambda path: np.save(path, VALUES),
    "turned.npy": lambda path: np.save(path, VALUES.T),
    "named.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "pandas.csv": lambda path: pd.DataFrame(VALUES).to_csv(path),
    "pandas_turned.csv": lambda path: pd.DataFrame(VALUES.T).to_csv(path),
    "codes.csv": lambda path: FRAME.to_csv(path, header=AAL_CODES, index=False),
    "alphabetical.csv": lambda path: FRAME.sort_index(axis=1).to_csv(path, index=False),
    "extras.csv": lambda path: FRAME.assign(global_signal=1.5, note="ok").to_csv(path),
    "book.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1, index=False),
    "roistats.1D": lambda path: (
        FRAME.set_axis([f"Mean_{n + 1}" for n in range(116)], axis=1)
        .set_index([["run.nii"] * 12, [f"{n}[?]" for n in range(12)]])
        .to_csv(path, sep="\t", index_label=["File", "Sub-brick"])
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_series(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert kind_of(tmp_path / name) is Kind.SERIES
    series = read_series(tmp_path / name)
    np.testing.assert_allclose(series.values, VALUES)
    assert series.tr is None


@given(
    seed=st.integers(0, 999),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", "|."]),
    case=st.sampled_from([None, str, str.upper, str.lower]),
    title=st.sampled_from(["", "Regional signals, 2024\n", "# made by hand\n\n"]),
    turned=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_series_survives_the_way_it_is_saved(
    tmp_path_factory, seed, marks, case, title, turned, newline, encoding
):
    rng = np.random.default_rng(seed)
    values = np.cumsum(rng.normal(size=(20, 116)), axis=0) * 10.0 ** rng.integers(-6, 6)
    frame = pd.DataFrame(values, columns=list(map(case or str, AAL.names)))
    frame = frame.iloc[:, rng.permutation(116)] if case else frame
    text = (frame.T if turned else frame).to_csv(
        sep=marks[0], decimal=marks[1], header=bool(case) > turned, index=bool(case) and turned
    )
    path = tmp_path_factory.mktemp("series") / "series.csv"
    path.write_text(title + text, encoding, newline="")
    path.write_bytes(path.read_bytes().replace(b"\n", newline.encode()))
    assert kind_of(path) is Kind.SERIES
    np.testing.assert_allclose(read_series(path).values, values)


def test_abides_files_match_numpy(shared_data):
    files = sorted((shared_data / "abide" / "as_downloaded").glob("*.1D"))
    assert len(files) == 3
    for file in files:
        series = read_series(file)
        np.testing.assert_array_equal(series.values, np.loadtxt(file))
        assert series.tr is None


def test_116_time_points_are_not_mistaken_for_regions(shared_data, tmp_path):
    path = tmp_path / "square.npy"
    for file in sorted((shared_data / "abide" / "dparsf").glob("NYU_*.npy"))[::10]:
        square = np.load(file)[:116].astype(float)
        for stored in (square, square.T):
            np.save(path, stored)
            series = read_series(path)
            np.testing.assert_array_equal(
                series.values[:, series.covered], square[:, series.covered]
            )
        np.save(path, square[:, :90])
        with pytest.raises(InputError, match="has 90 regions"):
            read_series(path)


@pytest.mark.parametrize("count", [90, 117, 200])
def test_another_atlas_is_refused_by_its_count(tmp_path, count):
    np.savetxt(tmp_path / "other.1D", np.random.default_rng(0).normal(size=(150, count)))
    with pytest.raises(InputError, match=f"has {count} regions.*116"):
        read_series(tmp_path / "other.1D")


def test_another_atlas_of_116_regions_is_refused_by_its_names(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False, header=[f"LH_Vis_{n}_a" for n in range(116)])
    with pytest.raises(InputError, match="not named as in the AAL atlas"):
        read_series(tmp_path / "a.csv")


def test_a_connectivity_matrix_is_named(tmp_path):
    np.save(tmp_path / "r.npy", np.corrcoef(VALUES.T))
    with pytest.raises(InputError, match="connectivity matrix"):
        read_series(tmp_path / "r.npy")


@pytest.mark.parametrize("gap", ["n/a", "", "-9999", "#DIV/0!", "inf"])
def test_a_gap_blanks_its_region_and_moves_nothing(tmp_path, gap):
    frame = FRAME.astype(object)
    frame.iloc[5, 0], frame.iloc[:, 115], frame.iloc[:, 40] = gap, gap, 0
    frame.to_csv(tmp_path / "gaps.csv", index=False)
    series = read_series(tmp_path / "gaps.csv")
    assert np.flatnonzero(~series.covered).tolist() == [0, 40, 115]
    np.testing.assert_array_equal(series.values[:, series.covered], VALUES[:, series.covered])
    assert "regions_without_signal" in codes(series)


def test_a_scrubbed_volume_keeps_its_place_in_time(tmp_path):
    FRAME.drop(index=4).reindex(range(12)).to_csv(tmp_path / "a.csv", index=False, na_rep="n/a")
    series = read_series(tmp_path / "a.csv")
    assert np.flatnonzero(series.censored).tolist() == [4]
    np.testing.assert_allclose(series.values[4], VALUES[[3, 5]].mean(axis=0), atol=1e-12)


def test_the_tr_comes_from_a_column_of_seconds_or_a_sidecar(tmp_path):
    FRAME.set_axis(np.arange(12) * 1.5).to_csv(tmp_path / "a.csv", index_label="time (s)")
    assert read_series(tmp_path / "a.csv").tr == 1.5
    write(tmp_path / "a.json", {"RepetitionTime": 2})
    assert read_series(tmp_path / "a.csv").tr == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:-200], "row 12 of the numbers has"),
        (lambda text: text.replace(str(VALUES[3, 7]), "about 1"), "“about 1” is not a number"),
        (lambda text: text.partition("\n")[0], "no rows of numbers"),
    ],
)
def test_a_broken_table_gets_a_sentence(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read_series(write(tmp_path / "a.csv", change(FRAME.to_csv(index=False))))
