import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import nibabel as nib
import numpy as np
import psutil
import pydicom
import pytest

from ml_core.findings import ChoiceNeeded, InputError, Level
from ml_core.io.images.scan import read_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.progress import Cancelled, Progress
from ml_core.values import Inputs, Modality
from ml_core.workflow.opening import open_subject
from ml_core.workflow.questions import open_questions
from tests.ml_core.io.samples import assert_matches, codes

SERIES = [
    "ge",
    "philips",
    *(f"siemens_mosaic_{way}" for way in ("axasc35", "axint36", "corasc36", "sagdesc35")),
]


@pytest.fixture
def dicom(shared_data):
    return shared_data / "formats" / "dicom"


@pytest.fixture(autouse=True)
def _nothing_is_left_behind(tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert not list(scratch.iterdir())
    assert not [child for child in psutil.Process().children() if "dcm2niix" in child.name()]


def copy(source, target):
    return shutil.copytree(source / "dicom", target, copy_function=shutil.copyfile)


def rewrite(source, folder, prefix="", keep=lambda number: True, **tags):
    """A copy of a series with these tags changed, or removed by None."""
    folder.mkdir(exist_ok=True)
    for path in (source / "dicom").iterdir():
        image = pydicom.dcmread(path)
        for name, value in tags.items():
            delattr(image, name) if value is None else setattr(image, name, value)
        if keep(int(image.InstanceNumber)):
            image.save_as(folder / f"{prefix}{int(image.InstanceNumber):04}.dcm")
    return folder


@pytest.fixture
def siemens(dicom):
    return dicom / "siemens_mosaic_axasc35"


@pytest.mark.parametrize("name", SERIES)
def test_a_series_matches_its_reference(dicom, name):
    reference = next((dicom / name).glob("*.nii"))
    sidecar = json.loads(reference.with_suffix(".json").read_text())
    assert kind_of(dicom / name / "dicom") is Kind.SCAN
    scan = read_scan(dicom / name / "dicom")
    assert_matches(scan, nib.load(reference))
    assert scan.tr == pytest.approx(sidecar["RepetitionTime"])
    assert codes(scan) == ["dicom_converted"]
    if "SliceTiming" in sidecar:
        assert scan.slice_times == pytest.approx(read_scan(reference).slice_times, abs=1e-3)


def test_several_series_give_a_choice(dicom):
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(dicom)
    assert raised.value.field == "series"
    assert [int(label.split(":")[0]) for label in raised.value.choices] == [4, 201, 6, 12, 13, 23]
    reference = nib.load(dicom / "siemens_mosaic_axint36" / "ax_int_36sl_12.nii")
    for wanted in (raised.value.choices[3], "12", "AX_INT_36SL"):
        assert_matches(read_scan(dicom, series=wanted), reference)
    with pytest.raises(ChoiceNeeded, match="has no series “99”"):
        read_scan(dicom, series="99")


def test_one_file_opens_its_own_series_out_of_a_mixed_folder(dicom, tmp_path):
    folder = copy(dicom / "philips", tmp_path / "-患者 é")
    folder.chmod(0o755)
    for file in (dicom / "siemens_mosaic_axasc35" / "dicom").iterdir():
        chosen = shutil.copy(file, folder)
    before = sorted(folder.iterdir())
    assert read_scan(folder / chosen).stored.shape == (64, 64, 35, 2)
    assert read_scan(next(folder.glob("*.dcm"))).stored.shape == (64, 64, 9, 3)
    assert sorted(folder.iterdir()) == before


def test_two_people_with_one_protocol_are_told_apart(dicom, tmp_path):
    copy(dicom / "siemens_mosaic_axasc35", tmp_path / "first")
    for file in copy(dicom / "siemens_mosaic_axasc35", tmp_path / "second").iterdir():
        file.write_bytes(file.read_bytes().replace(b"32.35131.", b"32.35132."))
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    assert raised.value.choices == ("6: ax_asc_35sl (first)", "6: ax_asc_35sl (second)")
    assert read_scan(tmp_path, series=raised.value.choices[1]).volume_count == 2


def test_the_echoes_of_one_series_open_as_one_run(dicom, tmp_path):
    folder = copy(dicom / "siemens_mosaic_axasc35", tmp_path / "run")
    folder.chmod(0o755)
    for file in list(folder.iterdir()):
        content = file.read_bytes()
        for tag, value in ((b"\x18\0\x81\0DS\2\0", b"60"), (b"\x18\0\x86\0IS\2\0", b"2 ")):
            start = content.index(tag) + len(tag)
            content = content[:start] + value + content[start + 2 :]
        file.with_name(f"{file.name}2").write_bytes(content)
    first = read_scan(dicom / "siemens_mosaic_axasc35" / "dicom")
    for path, series in (
        (folder, None),
        (folder, "6: ax_asc_35sl_e2"),
        (next(folder.glob("*2")), None),
    ):
        run = read_scan(path, series=series)
        assert (run.name, run.metadata["EchoTime"]) == ("6: ax_asc_35sl", [0.03, 0.06])
        np.testing.assert_array_equal(run.stored, first.stored)  # the echoes are copies
        assert len(run.files) == 4
    assert [echoes.shape for echoes in run.echoes()] == [(2, *run.grid_shape)] * 2


def test_of_magnitude_and_phase_the_magnitude_opens(dicom, tmp_path):
    folder = copy(dicom / "siemens_mosaic_axasc35", tmp_path / "run")
    folder.chmod(0o755)
    for file in list(folder.iterdir()):
        phase = file.read_bytes().replace(b"PRIMARY\\M\\", b"PRIMARY\\P\\")
        file.with_name(f"{file.name}2").write_bytes(phase)
    assert read_scan(folder).name == "6: ax_asc_35sl"
    assert read_scan(folder, series="6: ax_asc_35sl_ph").modality is Modality.PHASE


def test_the_images_that_the_converter_separates_give_a_choice(dicom, tmp_path):
    for file in sorted((dicom / "ge" / "dicom").iterdir())[:30]:
        image = pydicom.dcmread(file)
        image[0x0043, 0x102F].value = int(image.InstanceNumber > 15)  # GE's own tag for phase
        image.save_as(tmp_path / file.name)
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    parts = [read_scan(tmp_path, series=label) for label in raised.value.choices]
    assert [part.modality for part in parts] == ["bold", "phase"]


def test_a_discs_index_opens_the_disc(dicom, tmp_path):
    copy(dicom / "philips", tmp_path / "DICOM" / "S201")
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM" + bytes(500))
    assert read_scan(tmp_path / "DICOMDIR").stored.shape == (64, 64, 9, 3)


def test_the_tr_is_the_repetition_time_when_the_clock_disagrees(dicom, tmp_path):
    folder = copy(dicom / "philips", tmp_path / "run")
    for file in folder.iterdir():
        late = re.sub(rb"09063(\d\.\d)", rb"09064\1", file.read_bytes())
        file.write_bytes(late)
    scan = read_scan(folder)
    assert "tr_from_dicom" in codes(scan)
    assert scan.tr == 2.0
    assert "tr_conflict" not in codes(scan)


def test_identifiers_are_in_the_identity_and_study_alone(dicom):
    scan = read_scan(dicom / "siemens_mosaic_axasc35")
    assert (scan.metadata["PatientAge"], scan.metadata["PatientSex"]) == (33, "M")
    for identifier in ("stc_test", "crlab", "1980", "2014"):
        assert identifier not in repr([scan, scan.metadata, scan.findings])
    assert vars(scan.identity) == {
        "name": "stc_test",
        "id": "crlab",
        "birth_date": date(1980, 7, 7),
        "scan_date": date(2014, 3, 10),
    }
    original = pydicom.dcmread(next((dicom / "siemens_mosaic_axasc35" / "dicom").iterdir()))
    for name in ("PatientName", "PatientID", "StudyInstanceUID", "StudyDate", "AccessionNumber"):
        assert scan.dicom_study[name] == str(original.get(name))


def test_a_missing_slice_is_not_passed_off_as_a_whole_run(dicom, tmp_path):
    folder = copy(dicom / "ge", tmp_path / "run")
    folder.chmod(0o755)
    sorted(folder.iterdir())[40].unlink()
    with pytest.raises(InputError, match=r"could not be converted.*missing"):
        read_scan(folder)


@pytest.mark.parametrize("missing", ["*_0002_*", "*_1[345].dcm"], ids=["volume", "slice"])
def test_a_whole_missing_volume_or_slice_is_a_finding(dicom, tmp_path, missing):
    folder = copy(dicom / "philips", tmp_path / "run")
    folder.chmod(0o755)
    for file in folder.glob(missing):
        file.unlink()
    scan = read_scan(folder)
    assert scan.tr == 2.0
    assert "dicom_incomplete" in codes(scan)


def test_a_file_that_only_claims_to_be_dicom(tmp_path):
    (tmp_path / "slice.dcm").write_bytes(bytes(128) + b"DICM" + bytes(500))
    with pytest.raises(InputError, match="no DICOM image"):
        read_scan(tmp_path)


def test_cancelling_ends_the_converter(dicom):
    with pytest.raises(Cancelled):
        read_scan(dicom / "ge", progress=Progress(is_cancelled=psutil.Process().children))


def test_two_people_are_listed_apart_even_under_one_series_uid(siemens, tmp_path, boldscope):
    rewrite(siemens, tmp_path, "a", PatientName="Test^One", PatientID="P1")
    rewrite(siemens, tmp_path, "b", lambda number: number == 1, PatientName="Test^Two")
    with pytest.raises(ChoiceNeeded, match="two people") as raised:
        read_scan(tmp_path, series="6")
    first, second = raised.value.options
    assert first.group == "TEST, One · ID P1 · born 1980-07-07 · scanned 2014-03-10"
    assert not re.search("(?i)One ·|test, |P1|1980", f"{raised.value} {raised.value!r}")
    scans = [read_scan(tmp_path, series=option.value) for option in (first, second)]
    assert [(s.identity.name, s.volume_count) for s in scans] == [
        ("TEST, One", 2),
        ("TEST, Two", 1),
    ]
    printed = boldscope("info", tmp_path)
    assert printed.status == 2
    assert re.search("two people.*TEST, One.*2014-03-10.*TEST, Two", printed.err)


def test_a_folder_named_for_its_patient_stays_out_of_the_labels(siemens, tmp_path):
    for name in ("One", "Two"):
        rewrite(siemens, tmp_path / f"TEST_{name}", PatientName=f"Test^{name}")
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    assert raised.value.choices == ("6: ax_asc_35sl (#1)", "6: ax_asc_35sl (#2)")


def test_a_damaged_series_is_listed_and_gives_the_converters_reason(dicom, siemens, tmp_path):
    rewrite(siemens, tmp_path, "Doe_")
    rewrite(dicom / "siemens_mosaic_axint36", tmp_path, "b")
    damaged = tmp_path / "Doe_0002.dcm"
    damaged.write_bytes(damaged.read_bytes()[:-500])
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    assert [bool(option.problem) for option in raised.value.options] == [True, False]
    with pytest.raises(InputError, match=r"not large enough to store image data”\.$"):
        read_scan(tmp_path, series="6")
    assert read_scan(tmp_path, series="12").volume_count == 2


@pytest.mark.parametrize("size", [0, 140, 1000])
def test_a_file_that_is_cut_within_its_header_is_counted(siemens, tmp_path, size):
    damaged = rewrite(siemens, tmp_path) / "0002.dcm"
    report = pydicom.dcmread(damaged)
    damaged.write_bytes(damaged.read_bytes()[:size])
    del report.Rows
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = pydicom.uid.BasicTextSRStorage
    report.save_as(tmp_path / "report.dcm")
    assert "1 of the folder's DICOM files cannot be read" in str(read_scan(tmp_path).findings)


def test_a_philips_field_map_is_listed_and_named(dicom, siemens, tmp_path):
    kinds = ["ORIGINAL", "PRIMARY", "B0_UNSPECIFIED", "B0", "UNSPECIFIED"]
    rewrite(dicom / "philips", tmp_path, "a", ImageType=kinds, SeriesDescription="B0 map")
    rewrite(siemens, tmp_path, "b", PatientName="phantom")
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(tmp_path)
    assert "field map, 3 volumes, 27 files, 0.4 MB" in [
        option.note for option in raised.value.options
    ]
    assert read_scan(tmp_path, series="201").modality is Modality.FIELD_MAP


@pytest.mark.parametrize(
    ("kept", "expected", "level"),
    [
        (lambda n: not 15 < n <= 30, "1 of 10 volumes is missing (volume 2)", Level.WARNING),
        (lambda n: not 60 < n <= 90, "2 of 10 volumes are missing (volume 5, 6)", Level.ERROR),
        (lambda n: n <= 120, "holds 8 of 10 volumes", Level.WARNING),
    ],
)
def test_missing_ge_volumes_are_named_from_the_tags(dicom, tmp_path, kept, expected, level):
    for file in (dicom / "ge" / "dicom").iterdir():
        if kept(int(file.stem[-5:])):
            shutil.copyfile(file, tmp_path / file.name)
    [finding] = [each for each in read_scan(tmp_path).findings if each.code == "dicom_incomplete"]
    assert expected in finding.message
    assert finding.level is level


@pytest.mark.parametrize(("numbers", "gap"), [([1, 2, 4, 5], "volume 3"), ([2, 4, 6, 8], None)])
def test_gaps_in_siemens_instance_numbers(siemens, tmp_path, numbers, gap):
    image = pydicom.dcmread(next((siemens / "dicom").iterdir()))
    for place, number in enumerate(numbers):
        image.InstanceNumber, image.AcquisitionTime = number, f"1200{3 * place:02}"
        image.save_as(tmp_path / f"{number}.dcm")
    messages = " ".join(each.message for each in read_scan(tmp_path).findings)
    assert gap in messages if gap else "numbering" not in messages


def test_without_an_orientation_the_sides_are_unknown(siemens, tmp_path):
    scan = read_scan(rewrite(siemens, tmp_path, ImageOrientationPatient=None))
    assert not scan.sides_known
    assert "sides_unknown" in codes(scan)


@pytest.mark.parametrize(
    ("stated", "born", "age"),
    [
        ("030M", "", 2.5),
        ("026W", "", 0.4983),
        ("", "20110310", 3.0),
        ("000Y", "20110310", 3.0),
        ("000Y", "", None),
        ("", "19000101", None),
        ("", "20140310", None),
    ],
)
def test_the_age(siemens, tmp_path, stated, born, age):
    rewrite(siemens, tmp_path, "", lambda n: n == 1, PatientAge=stated, PatientBirthDate=born)
    assert open_subject(Inputs(tmp_path)).age == age


@pytest.mark.parametrize(
    ("tags", "modality"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "ASL", "NONE", "ND", "MOSAIC"]}, "perfusion"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "PERFUSION", "NONE", "MOSAIC"]}, "perfusion"),
        ({"SeriesDescription": "ep2d_pcasl"}, "perfusion"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE", "MOSAIC"]}, "diffusion"),
        ({"DiffusionBValue": 1000.0}, "diffusion"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND", "MOSAIC"]}, "phase"),
    ],
)
def test_the_tags_say_what_is_not_bold(siemens, tmp_path, tags, modality):
    assert read_scan(rewrite(siemens, tmp_path, **tags)).modality == modality


def test_the_scanners_motion_correction_is_passed_on(siemens, tmp_path):
    kinds = ["ORIGINAL", "PRIMARY", "M", "ND", "MOCO", "MOSAIC"]
    assert "MOCO" in read_scan(rewrite(siemens, tmp_path, ImageType=kinds)).metadata["ImageType"]


@pytest.mark.parametrize(("name", "is_joined"), [("stc_test", True), ("Test^Other", False)])
def test_a_dicom_t1_of_another_patient_is_withheld(siemens, tmp_path, name, is_joined):
    t1 = rewrite(siemens, tmp_path, "", lambda number: number == 1, PatientName=name)
    subject = open_subject(Inputs(siemens / "dicom", t1=t1))
    assert (subject.inputs.t1 == t1, not open_questions(subject)) == (is_joined, is_joined)
    assert not re.search("(?i)stc_test|test, other", repr(subject.findings))


def test_the_t1_of_the_same_study_is_found(dicom, siemens, tmp_path):
    rewrite(siemens, tmp_path / "run")
    t1 = {"SeriesDescription": "t1_mprage", "MRAcquisitionType": "3D"}
    others = {
        7: {},
        8: {"ContrastBolusAgent": "gadobutrol"},
        9: {"PatientName": "Test^Other"},
        10: {"StudyInstanceUID": "1.2.3"},
    }
    for number, tags in others.items():
        tags |= t1 | {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.{number}"}
        rewrite(siemens, tmp_path / str(number), "", lambda n: n == 1, **tags)
    subject = open_subject(tmp_path, series=6)
    assert read_scan(subject.inputs.t1).name == "7: t1_mprage"
    assert open_subject(tmp_path, series=6, without="t1").inputs.t1 is None
    shutil.rmtree(tmp_path / "9")
    assert open_subject(tmp_path / "run", t1=tmp_path).inputs.t1.parent.name == "10"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("charset", "written", "shown"),
    [("ISO_IR 100", "Müller^Zoë", "MÜLLER, Zoë"), ("ISO_IR 192", "测试^人", "测试, 人")],
)
def test_implicit_vr_a_long_header_and_the_files_own_alphabet(
    siemens, tmp_path, charset, written, shown
):
    for file in (siemens / "dicom").iterdir():
        image = pydicom.dcmread(file)
        image.SpecificCharacterSet, image.PatientName = charset, written
        image.private_block(0x0011, "padding", create=True).add_new(1, "OB", bytes(50_000))
        image.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        image.save_as(tmp_path / file.name)
    scan = read_scan(tmp_path)
    assert (scan.identity.name, scan.dicom_study["PatientName"]) == (shown, written)
    assert_matches(scan, nib.load(next(siemens.glob("*.nii"))))


def test_packed_dicom_is_named_for_what_it_is(siemens, tmp_path):
    packed = tmp_path / "series" / "1.dcm.gz"
    packed.parent.mkdir()
    packed.write_bytes(gzip.compress(next((siemens / "dicom").iterdir()).read_bytes(), 1))
    for path in (packed, packed.parent, tmp_path):
        with pytest.raises(InputError, match=r"compressed DICOM \(\.dcm\.gz\): unpack"):
            kind_of(path)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the list of files has a name")
def test_a_kill_leaves_no_name_and_the_next_opening_clears_up(siemens, tmp_path):
    person = {"PatientName": "Zzyzx^Quux", "PatientID": "ID4471", "ImageComments": "Zzyzx"}
    folder = rewrite(siemens, tmp_path / "Zzyzx", "Zzyzx_", **person)
    script = (
        "import os, sys, pathlib, ml_core.io.dicom.converter as c, ml_core.progress as p\n"
        "wait = c._output_of\n"
        "c._output_of = lambda *a: (wait(*a), os.kill(os.getpid(), 9))\n"
        "c.converted_dicom(pathlib.Path(sys.argv[1]), None, p.SILENT).__enter__()"
    )
    temporary = Path(tempfile.gettempdir())
    environment = os.environ | {"TMPDIR": str(temporary)}
    killed = subprocess.run([sys.executable, "-c", script, folder], env=environment, check=False)
    left = [file for file in temporary.rglob("*") if not file.is_symlink() and file.is_file()]
    assert (killed.returncode, len(left)) == (-9, 2)
    for file in left:
        assert not re.search(b"(?i)zzyzx|ID4471|1980-?07-?07", bytes(file) + file.read_bytes())
    read_scan(folder)
    assert not list(temporary.iterdir())
