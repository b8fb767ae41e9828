import json
import re
import shutil
import tempfile

import nibabel as nib
import psutil
import pytest

from ml_core.findings import ChoiceNeeded, InputError
from ml_core.io.images.scan import read_scan
from ml_core.io.kinds import Kind, kind_of
from ml_core.progress import Cancelled, Progress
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


@pytest.mark.parametrize("name", SERIES)
def test_a_series_matches_its_reference(dicom, name):
    reference = next((dicom / name).glob("*.nii"))
    sidecar = json.loads(reference.with_suffix(".json").read_text())
    assert kind_of(dicom / name / "dicom") is Kind.SCAN
    scan = read_scan(dicom / name / "dicom")
    assert_matches(scan, nib.load(reference))
    assert scan.tr == pytest.approx(sidecar["RepetitionTime"])
    if "SliceTiming" in sidecar:
        assert scan.slice_times == pytest.approx(read_scan(reference).slice_times, abs=1e-3)


def test_several_series_give_a_choice(dicom):
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(dicom)
    assert raised.value.field == "series"
    assert [int(label.split(":")[0]) for label in raised.value.choices] == [4, 6, 12, 13, 23, 201]
    reference = nib.load(dicom / "siemens_mosaic_axint36" / "ax_int_36sl_12.nii")
    for wanted in (raised.value.choices[2], "12", "AX_INT_36SL"):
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


def test_the_echoes_of_one_series_give_a_choice(dicom, tmp_path):
    folder = copy(dicom / "siemens_mosaic_axasc35", tmp_path / "run")
    folder.chmod(0o755)
    for file in list(folder.iterdir()):
        content = file.read_bytes()
        for tag, value in ((b"\x18\0\x81\0DS\2\0", b"60"), (b"\x18\0\x86\0IS\2\0", b"2 ")):
            start = content.index(tag) + len(tag)
            content = content[:start] + value + content[start + 2 :]
        file.with_name(f"{file.name}2").write_bytes(content)
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(folder)
    echoes = [read_scan(folder, series=label) for label in raised.value.choices]
    assert [(e.metadata["EchoTime"], e.volume_count) for e in echoes] == [(0.03, 2), (0.06, 2)]
    assert echoes[0].name != echoes[1].name


def test_magnitude_and_phase_give_a_choice(dicom, tmp_path):
    folder = copy(dicom / "siemens_mosaic_axasc35", tmp_path / "run")
    folder.chmod(0o755)
    for file in list(folder.iterdir()):
        phase = file.read_bytes().replace(b"PRIMARY\\M\\", b"PRIMARY\\P\\")
        file.with_name(f"{file.name}2").write_bytes(phase)
    with pytest.raises(ChoiceNeeded) as raised:
        read_scan(folder)
    names = [read_scan(folder, series=label).name for label in raised.value.choices]
    assert [name.endswith("_ph") for name in names] == [False, True]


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


def test_age_and_sex_are_kept_and_identifiers_are_not(dicom):
    scan = read_scan(dicom / "siemens_mosaic_axasc35")
    assert (scan.metadata["PatientAge"], scan.metadata["PatientSex"]) == (33, "M")
    for identifier in ("stc_test", "crlab", "1980", "2014"):
        assert identifier not in f"{scan.name} {scan.metadata} {scan.findings}"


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
    checks = iter([False, True])
    with pytest.raises(Cancelled):
        read_scan(dicom, progress=Progress(is_cancelled=lambda: next(checks)))
