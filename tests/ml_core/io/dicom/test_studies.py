import shutil
from contextlib import suppress
from datetime import date

import numpy as np
import pydicom
import pytest

from ml_core.findings import ChoiceNeeded, InputError, Level, Topic
from ml_core.io.dicom.folders import find_series
from ml_core.io.dicom.studies import passed_over_t1s, studies_in, t1_in
from ml_core.io.images.scan import read_scan
from ml_core.workflow.opening import open_subject
from tests.ml_core.io.dicom.phantoms import T1_SLICES, write_run, write_t1
from tests.ml_core.io.samples import codes


def finding(scan, code):
    return next(each for each in scan.findings if each.code == code)


def change(files, **tags):
    for file in files:
        image = pydicom.dcmread(file)
        image.update(
            {key: value(image) if callable(value) else value for key, value in tags.items()}
        )
        image.save_as(file)


def coded_agent():
    item = pydicom.Dataset()
    item.CodeValue, item.CodeMeaning = "C-B0300", "Contrast agent"
    return {"ContrastBolusAgentSequence": [item]}


def test_a_study_opens_its_run_with_its_plain_t1(tmp_path):
    plain = write_t1(tmp_path, 201, "sT1W_3D_TFE")
    run = write_run(tmp_path, 401, "rs-fMRI REST", volumes=30)
    write_run(tmp_path, 501, "fMRI PA", volumes=3)
    write_t1(tmp_path, 901, "T1 MPRAGE +C")
    subject = open_subject(tmp_path)
    assert sorted(subject.scan.files) == run
    assert sorted(read_scan(subject.inputs.t1).files) == plain
    assert not {"task_run", "t1_contrast"} & set(codes(subject))
    assert sorted(read_scan(open_subject(run[0], t1=tmp_path).inputs.t1).files) == plain


def test_a_study_given_as_the_t1_or_as_a_visit_gives_its_t1_or_a_reason(tmp_path):
    run = write_run(tmp_path / "now", 3)
    write_run(earlier := tmp_path / "then", 3)
    write_t1(earlier, 4, "T2", EchoTime=400, ScanningSequence="SE")
    with pytest.raises(InputError, match=r"No series in .* is a 3D T1"):
        open_subject(run[0], t1=earlier)
    t1 = write_t1(earlier, 2, "3D sag")
    subject = open_subject(run[0], t1=earlier, visits=[(earlier, None)])
    assert [sorted(subject.sources[name].files) for name in ("t1", str(earlier))] == [t1, t1]


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("T1 KM", {}),
        ("mprage", coded_agent()),
        ("mprage", {"ContrastBolusAgent": "Dotarem"}),
    ],
)
def test_contrast_is_a_last_resort_and_a_finding(tmp_path, name, tags):
    files = write_t1(tmp_path, 9, name, **tags)
    assert t1_in(tmp_path).number == "9"
    assert finding(read_scan(files[5]), "t1_contrast").bears_on == (Topic.ANATOMY,)
    write_t1(tmp_path, 2, "Series 2", ContrastBolusAgent="NONE")
    write_t1(tmp_path, 10, "after the agent, unmarked")
    assert t1_in(tmp_path).number == "2"
    assert "t1_contrast" not in codes(read_scan(tmp_path))


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("tfl_b1map", {}),
        ("T1 prescan", {"slices": 20, "mm": 8.0}),
        ("t1_se_tra", {"MRAcquisitionType": "2D", "ScanningSequence": "SE"}),
        ("t1 hippocampus", {"slices": 20, "mm": 1.0}),
        ("T1 reformat", {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}),
        ("T1", {"ScanningSequence": "SE", "EchoTime": 400}),
    ],
)
def test_what_only_resembles_a_t1_is_not_taken(tmp_path, name, tags):
    write_t1(tmp_path, 9, name, **tags)
    assert t1_in(tmp_path) is None


@pytest.mark.parametrize("second", ["a/b/SE2b", "a/c/SE2", "a/b/SE2/more"])
def test_a_t1_in_two_folders_is_read_whole_from_either(tmp_path, second):
    files = write_t1(tmp_path / "a" / "b", 2, "MPR sag")
    shutil.copytree(files[0].parent, tmp_path / "a" / "b" / "copy")
    (tmp_path / second).mkdir(parents=True)
    moved = [file.rename(tmp_path / second / file.name) for file in files[40:]]
    scan = read_scan(files[0])
    assert sorted(scan.files) == sorted(files[:40] + moved)
    assert scan.volume(0)[0, 0].tolist() == list(range(1, T1_SLICES + 1))
    shutil.rmtree(tmp_path / "a" / "b" / "copy")
    assert read_scan(moved[0]).grid_shape == read_scan(t1_in(tmp_path).paths[0]).grid_shape
    assert read_scan(moved[0]).grid_shape[2] == T1_SLICES


@pytest.mark.parametrize("lost", [slice(20, 22), slice(46, None)])
def test_part_of_a_t1_is_never_taken(tmp_path, lost):
    files = write_t1(tmp_path, 9, "3DT1", ImagesInAcquisition=T1_SLICES)
    for file in files[lost]:
        file.unlink()
    assert t1_in(tmp_path) is None
    assert "lacks 2 of its slices" in passed_over_t1s(tmp_path)[0].message
    with suppress(InputError):  # dcm2niix itself refuses some
        assert finding(read_scan(files[0]), "dicom_incomplete").level is Level.ERROR
    write_t1(tmp_path, 2, "3DT1")
    assert t1_in(tmp_path).number == "2"


def test_studies_are_listed_with_what_they_can_be_used_for(tmp_path):
    write_t1(tmp_path, 2, "t1")
    write_run(tmp_path, 3)
    write_run(tmp_path, 4, "Finger tapping")
    earlier = {"StudyInstanceUID": "2.25.2", "StudyDate": "20240101", "AccessionNumber": "A1"}
    write_t1(tmp_path / "old", 5, "t1", **earlier)
    write_run(tmp_path / "other", 6, PatientName="=山田^太郎", PatientID="9")
    old, new, other = studies_in(tmp_path)
    assert (old.identity.scan_date, old.accession) == (date(2024, 1, 1), "A1")
    assert (old.runs, old.default.number) == ([], "5")
    assert (new.uid, new.description, new.t1.number, new.default) == ("2.25.1", "Head", "2", None)
    assert (other.identity.name, other.t1, other.default.number) == ("山田, 太郎", None, "6")
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    assert [option.note for option in raised.value.options][1:4] == [
        "T1 scan, 48 slices, 48 files, 0.1 MB",
        "BOLD run, 4 volumes, 12 files, 0.0 MB",
        "BOLD run of a task, 4 volumes, 12 files, 0.0 MB",
    ]
    assert "task_run" in codes(open_subject(tmp_path, series=4))


@pytest.mark.parametrize(
    ("times", "tr", "code"),
    [
        ([0, 4, 8, 12], 4.0, "tr_from_clock"),
        ([0, 2, 4, 16], 2.0, "tr_from_dicom"),
        ([0, 2.01, 4.01, 6.02], 2.0, None),
    ],
)
def test_only_an_even_clock_overrules_the_repetition_time(tmp_path, times, tr, code):
    write_run(tmp_path, 3, times=times)
    scan = read_scan(tmp_path)
    assert scan.tr == pytest.approx(tr)
    doubts = [each.code for each in scan.findings if Topic.RUN in each.bears_on]
    assert [each for each in doubts if each.startswith("tr_")] == ([code] if code else [])


@pytest.mark.parametrize(
    "uid",
    [lambda image: f"2.25.{image.InstanceNumber % 3 + 1}", lambda image: image.SOPInstanceUID],
    ids=["a slice", "a file"],
)
def test_a_series_with_many_uids_is_one_run(tmp_path, uid):
    files = write_run(tmp_path, 3)
    whole = read_scan(tmp_path)
    change(files, SeriesInstanceUID=uid)
    assert np.array_equal(read_scan(files[1]).stored, whole.stored)


def test_repeats_under_one_series_number_stay_apart(tmp_path):
    for folder in "abc":
        write_run(tmp_path / folder, 3)
    assert [series.volume_count for series in find_series(tmp_path)] == [4, 4, 4]


def test_a_file_with_another_study_date_stays_in_its_run(tmp_path):
    files = write_run(tmp_path, 3)
    whole = read_scan(tmp_path)
    change([files[0], files[7]], StudyDate="19990101", StudyTime="010101")
    scan = read_scan(tmp_path)
    assert np.array_equal(scan.stored, whole.stored)
    assert (scan.identity.scan_date, sorted(scan.files)) == (date(2026, 3, 2), files)
    assert codes(scan) == [*codes(whole), "dicom_dates_differ"]


def test_files_of_one_size_and_different_layouts_are_read_as_pydicom_reads_them(tmp_path):
    files = write_run(tmp_path, 3)
    change(files, SOPInstanceUID="2.25.7")
    change(files[3:6], PatientName="Prüfung^Te", PatientID="0041777")
    change(files[6:9], PatientID="00418")
    assert len({file.stat().st_size for file in files[:9:3]}) == 1
    for series in find_series(tmp_path):
        for file in series.files:
            image = pydicom.dcmread(file.path)
            assert series.header.identity.id == image.PatientID
            assert file.instance == image.InstanceNumber
