"""A small hospital's archive, for the tests of the library and of the window."""

from contextlib import ExitStack
from types import SimpleNamespace

import pydicom
import pytest

from tests.ml_core.io.dicom.phantoms import write_run, write_t1
from tests.ml_core.pacs import servers


@pytest.fixture(scope="module")
def network():
    with ExitStack() as stack:
        try:
            for name in ("Orthanc", "dcmqrscp"):
                servers.program(name)
            stack.enter_context(servers.private_network())
        except servers.Unavailable as cause:
            pytest.skip(str(cause))
        yield


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """The files of each study, whose UIDs are 2.25.1 to 2.25.4."""
    folder = tmp_path_factory.mktemp("studies")

    def other(number, **tags):
        return write_run(folder, number, volumes=1, StudyInstanceUID=f"2.25.{number}", **tags)

    return SimpleNamespace(
        usable=write_t1(folder, 201, "sT1W_3D_TFE", slices=4) + write_run(folder, 401),
        flair=write_t1(folder, 501, "T2 FLAIR", slices=2),
        earlier=other(2, StudyDate="20240101", AccessionNumber="A2"),
        same_id=other(3, PatientName="Roe^Sam", PatientBirthDate="20100101", StudyDate="20230101",
                      AccessionNumber="A3"),
        ideographs=other(4, PatientName="=山田^太郎", PatientID="../9", AccessionNumber="A4",
                         StudyDate="20250505", StudyDescription="<b>../x</b>"),
    )  # fmt: skip


@pytest.fixture(scope="module")
def archive(network, studies, tmp_path_factory):
    with servers.orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        servers.load(server, [file for files in vars(studies).values() for file in files])
        yield server


def images(files):
    return {image.SOPInstanceUID: image.PixelData for image in map(pydicom.dcmread, files)}


def images_in(folder):
    return images(file for file in folder.rglob("*") if file.is_file())
