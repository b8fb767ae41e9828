"""Field maps among the series of a DICOM study."""

import numpy as np
import pydicom
import pytest
from pydicom.uid import generate_uid

from ml_core.io.fieldmaps.reader import Kind
from ml_core.workflow.opening import open_subject
from tests.ml_core.io.dicom.phantoms import PERSON, write_series

GRADIENT_ECHO = {"ScanningSequence": "GR", "MRAcquisitionType": "2D", "Manufacturer": "SIEMENS"}


@pytest.fixture
def write_mosaic(shared_data, tmp_path):
    """Copies a real Siemens run into the study, with its phase encoding reversed if asked."""

    def write(number, name, reverse=False, volumes=2):
        folder, uid = tmp_path / f"SE{number}", generate_uid()
        folder.mkdir()
        source = shared_data / "formats" / "dicom" / "siemens_mosaic_axasc35" / "dicom"
        for file in sorted(source.iterdir())[:volumes]:
            image = pydicom.dcmread(file)
            image.update(PERSON | {"SeriesNumber": number, "SeriesInstanceUID": uid})
            image.SeriesDescription = image.ProtocolName = name
            private = image[0x0029, 0x1010]
            at = private.value.index(b"PhaseEncodingDirectionPositive") + 100
            assert private.value[at : at + 1] == b"1"
            if reverse:
                private.value = private.value[:at] + b"0" + private.value[at + 1 :]
            image.save_as(folder / file.name)
        return folder

    return write


def write_gradient_echo(folder, number, name="gre_field_mapping", **tags):
    def write(place, number, ms, kind, uid):
        own = {"EchoTime": ms, "ImageType": ["ORIGINAL", "PRIMARY", kind], "SeriesInstanceUID": uid}
        own["ProtocolName"] = name
        return write_series(folder / place, number, name, 6, 4.0, [0], GRADIENT_ECHO | own | tags)

    magnitudes = generate_uid()
    write("a", number, 4.92, "M", magnitudes)
    write("b", number, 7.38, "M", magnitudes)
    return write("c", number + 1, 7.38, "P", generate_uid())


def fieldmap_of(path, **options):
    source = open_subject(path, **options).sources.get("fieldmap")
    return source and source.content


def test_the_nearest_phase_difference_is_found(tmp_path, write_mosaic):
    write_mosaic(6, "rest")
    write_gradient_echo(tmp_path, 7, "swi")
    write_gradient_echo(tmp_path, 12, PatientID="another")
    assert fieldmap_of(tmp_path, series=6) is None
    write_gradient_echo(tmp_path, 1)
    write_gradient_echo(tmp_path, 3)
    found = fieldmap_of(tmp_path, series=6)
    assert (found.kind, found.echo_gap) == (Kind.PHASE_DIFFERENCE, pytest.approx(0.00246))
    assert (found.images[0].name, found.magnitude.name) == ("DICOM series 4", "DICOM series 3")
    assert fieldmap_of(tmp_path, series=6, without="fieldmap") is None


def test_an_opposite_run_is_found_and_a_named_pair_comes_before_it(tmp_path, write_mosaic):
    write_mosaic(6, "rest")
    write_mosaic(7, "rest_again")
    assert fieldmap_of(tmp_path, series=6) is None
    other_way = write_mosaic(8, "rest_PA", reverse=True)
    for found in fieldmap_of(tmp_path, series=6), fieldmap_of(tmp_path / "SE6", fieldmap=other_way):
        assert found.kind is Kind.OPPOSITE
        np.testing.assert_allclose(found.shifts[0], -found.run_shift)
    write_mosaic(2, "SpinEchoFieldMap_AP", volumes=1)
    write_mosaic(3, "SpinEchoFieldMap_PA", reverse=True, volumes=1)
    found = fieldmap_of(tmp_path, series=6)
    assert [image.name for image in found.images] == ["DICOM series 3", "DICOM series 2"]


def test_a_magnitude_without_its_phase_is_reported(tmp_path, write_mosaic):
    write_mosaic(6, "rest")
    for file in write_gradient_echo(tmp_path, 3):
        file.unlink()
    assert "its phase is missing" in str(open_subject(tmp_path).findings)


def test_a_given_series_is_joined_by_the_one_in_the_next_folder(tmp_path, write_mosaic):
    run, first = write_mosaic(6, "rest"), write_mosaic(2, "fmap_AP", volumes=1)
    write_mosaic(3, "fmap_PA", reverse=True, volumes=1)
    assert fieldmap_of(run, fieldmap=first).kind is Kind.PAIR
