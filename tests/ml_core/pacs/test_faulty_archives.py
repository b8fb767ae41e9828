"""Against an archive on loopback that makes mistakes which the real ones do not."""

from contextlib import contextmanager

import pydicom
import pytest
from pynetdicom import AE, evt
from pynetdicom.sop_class import MRImageStorage
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelGet as Get

from ml_core.pacs.fetching import fetch_to_folder
from ml_core.pacs.finding import find_studies
from ml_core.pacs.sending import send
from ml_core.pacs.server import PacsError, Server
from tests.ml_core.pacs.servers import LOOPBACK

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@contextmanager
def serving(images=(), listed=None, matched=None, last_find=0, store=0, **answer):
    def find(event):
        study = pydicom.Dataset()
        study.update(
            {"StudyInstanceUID": "2.25.1", "NumberOfStudyRelatedInstances": listed} | answer
        )
        yield 0xFF00, study
        yield last_find, None

    def get(event):
        yield matched or len(images)
        yield from ((0xFF00, image) for image in images)

    entity = AE("MOCK")
    for kind in (Find, Get, MRImageStorage):
        entity.add_supported_context(kind, scu_role=True, scp_role=True)
    handlers = [(evt.EVT_C_FIND, find), (evt.EVT_C_GET, get), (evt.EVT_C_STORE, lambda _: store)]
    listener = entity.start_server((LOOPBACK, 0), block=False, evt_handlers=handlers)
    try:
        yield Server("MOCK", LOOPBACK, listener.server_address[1])
    finally:
        entity.shutdown()


@pytest.fixture
def three(studies):
    return [pydicom.dcmread(file) for file in studies.usable[:3]]


@pytest.mark.parametrize("counts", [{"listed": 4}, {"matched": 4}])
def test_success_with_images_missing_is_not_believed(three, tmp_path, counts):
    with serving(three, **counts) as server, pytest.raises(PacsError, match="3 of 4 files arrived"):
        fetch_to_folder(server, "2.25.1", tmp_path)
    assert not list(tmp_path.iterdir())


def test_another_studys_image_is_turned_away(three, studies, tmp_path):
    three.append(pydicom.dcmread(studies.same_id[0]))
    with serving(three) as server, pytest.raises(PacsError, match="not asked for"):
        fetch_to_folder(server, "2.25.1", tmp_path)
    assert not list(tmp_path.iterdir())


def test_text_from_the_pacs_chooses_no_path_and_steers_no_terminal(three, tmp_path):
    three[0].SeriesInstanceUID, three[1].SOPInstanceUID = "../up", "../../over"
    with serving(three, StudyDescription="one\x07\r\ntwo") as server:
        fetch_to_folder(server, "2.25.1", tmp_path / "a" / "b")
        assert find_studies(server)[0].description == "one two"
    files = [file.relative_to(tmp_path) for file in tmp_path.rglob("*") if file.is_file()]
    assert [(file.parts[:2], len(file.parts)) for file in files] == [(("a", "b"), 4)] * 3


def test_a_list_that_is_broken_off_is_no_result():
    with serving(last_find=0xA700) as server, pytest.raises(PacsError, match="out of resources"):
        find_studies(server)


def test_a_refusal_to_store_is_reported_and_a_warning_is_not(studies):
    with (
        serving(store=0xA700) as server,
        pytest.raises(PacsError, match="0 of 3 files were stored"),
    ):
        send(server, studies.earlier)
    with serving(store=0xB000) as server:
        send(server, studies.earlier)
