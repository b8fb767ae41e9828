import pytest

from ml_core.findings import InputError
from ml_core.io.images.scan import read_scan
from tests.ml_core.io.samples import codes, image, save, write

CLOCK_ESTIMATE = {"RepetitionTime": 1.8, "RepetitionTimeExcitation": 2, "MRAcquisitionType": "2D"}
RUN = "sub-01/ses-a/func/sub-01_ses-a_task-rest_run-1_bold.nii"


@pytest.mark.parametrize(
    ("step", "unit", "sidecar", "tr", "finding"),
    [
        (1.97, "sec", None, 1.97, None),
        (2000, "msec", None, 2.0, "tr_unit"),
        (2000, "sec", None, 2.0, "tr_milliseconds"),
        (2, "unknown", None, 2.0, "tr_unit"),
        (0, "sec", None, None, "tr_unknown"),
        (-2, "sec", None, None, "tr_unknown"),
        (float("nan"), "sec", None, None, "tr_unknown"),
        (2, "hz", None, None, "tr_unknown"),
        (2, "msec", None, None, "tr_implausible"),
        (1, "unknown", None, None, "tr_placeholder"),
        (1, "sec", None, 1.0, "tr_doubtful"),
        (1, "sec", {"RepetitionTime": 2}, 2.0, "tr_conflict"),
        (0, "sec", {"RepetitionTime": "2.5"}, 2.5, "tr_from_sidecar"),
        (0, "sec", {"RepetitionTime": 2000}, 2.0, "tr_milliseconds"),
        (2, "sec", {"RepetitionTime": None}, 2.0, "tr_implausible"),
        (2, "sec", {"VolumeTiming": [0, 2, 7, 9]}, None, "tr_uneven"),
        (1.8, "sec", CLOCK_ESTIMATE, 1.8, "tr_estimated"),
        (2, "sec", '{"RepetitionTime": 3,', 2.0, "sidecar_unreadable"),
    ],
)
def test_tr(tmp_path, step, unit, sidecar, tr, finding):
    if sidecar:
        write(tmp_path / "run.json", sidecar)
    scan = read_scan(save(tmp_path / "run.nii", step=step, unit=unit))
    assert scan.tr == tr
    assert finding in codes(scan) if finding else not scan.findings


def test_the_persons_tr_wins_unless_it_is_impossible(tmp_path):
    path = save(tmp_path / "run.nii")
    assert codes(read_scan(path, tr=2.0)) == []
    scan = read_scan(path, tr=3.0)
    assert (scan.tr, codes(scan)) == (3.0, ["tr_overridden"])
    with pytest.raises(InputError, match="in seconds"):
        read_scan(path, tr=2000)


def test_sidecars_are_inherited_and_the_nearest_wins(tmp_path):
    root = tmp_path / "study"
    path = save(root / RUN, step=0)
    for stranger in ("task-motor", "task-rest_run-2", "sub-02_task-rest", "../task-rest"):
        write(root / f"{stranger}_bold.json", {"RepetitionTime": 9})
    assert read_scan(path).tr is None
    write(root / "task-rest_bold.json", {"RepetitionTime": 2, "TaskName": "rest"})
    assert read_scan(path).tr == 2
    write(root / "sub-01" / "sub-01_task-rest_bold.json", {"RepetitionTime": 2.5})
    assert read_scan(path).tr == 2.5
    write(path.with_suffix(".json"), {"RepetitionTime": 3})
    assert read_scan(path).metadata == {"RepetitionTime": 3, "TaskName": "rest"}


def test_a_link_into_an_annex_keeps_the_sidecar_beside_the_link(posix, tmp_path):
    link = tmp_path / RUN
    write(link.with_suffix(".json"), {"RepetitionTime": 3})
    link.symlink_to(save(tmp_path / ".git" / "annex" / "objects" / "MD5E-s1.nii"))
    assert read_scan(link).tr == 3


@pytest.mark.parametrize("stem", ["bold", "sub-01_task-rest_bold"])
def test_spms_output_takes_the_originals_tr_but_not_its_slice_times(tmp_path, stem):
    write(tmp_path / f"{stem}.json", {"RepetitionTime": 3, "SliceTiming": [0.1] * 7})
    scan = read_scan(save(tmp_path / f"swra{stem}.nii", step=1))
    assert (scan.tr, scan.slice_times) == (3, None)


@pytest.mark.parametrize("times", [[0.0, 1.0], [0, 1, 2, 3, 4, 5, 6], ["a"] * 7])
def test_slice_times_that_do_not_fit_are_not_used(tmp_path, times):
    write(tmp_path / "run.json", {"SliceTiming": times})
    scan = read_scan(save(tmp_path / "run.nii"))
    assert scan.slice_times is None
    assert "slice_times_unusable" in codes(scan)


def test_slice_times_in_the_header(tmp_path):
    stored = image()
    stored.header.set_dim_info(slice=2)
    stored.header.set_slice_times([0, 1, 0.25, 1.25, 0.5, 1.5, 0.75])
    stored.to_filename(tmp_path / "run.nii")
    assert read_scan(tmp_path / "run.nii").slice_times == (0, 1, 0.25, 1.25, 0.5, 1.5, 0.75)


def test_slice_times_a_thousand_times_too_small(tmp_path):
    write(tmp_path / "run.json", {"SliceTiming": [n * 0.00025 for n in range(7)]})
    scan = read_scan(save(tmp_path / "run.nii"))
    assert scan.slice_times == pytest.approx([n * 0.25 for n in range(7)])
    assert "slice_times_rescaled" in codes(scan)
