from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from app.dialogs.pacs_search import PacsSearch
from app.dialogs.pacs_setup import PacsSetup
from app.state.preferences import Preferences
from ml_core.pacs.inbox import inbox_folder
from ml_core.pacs.server import Server
from ml_core.values import Identity
from tests.ml_core.pacs import servers
from tests.ml_core.pacs.fixtures import archive, images, images_in, network, studies  # noqa: F401

# ruff: noqa: F811
PATIENCE_MS = 60_000


@pytest.fixture
def parent(qtbot):
    qtbot.addWidget(widget := QWidget())
    return widget


@pytest.fixture
def idle(qtbot, session):
    return lambda: qtbot.waitUntil(lambda: session.jobs.idle, timeout=PATIENCE_MS)


@pytest.fixture
def search(parent, session, archive, idle):
    session.preferences.pacs.set(archive)
    dialog = PacsSearch(parent, session)
    dialog.present()

    def find(**terms):
        for key, text in terms.items():
            dialog.terms[key].setText(text)
        dialog.search_button.click()
        idle()
        return dialog

    return find


def cells(dialog, row=0):
    item = dialog.table.topLevelItem(row)
    return [item.text(column) for column in range(item.columnCount())]


def test_setting_up_is_tested_and_stored(parent, session, archive, idle, tmp_path):
    PacsSearch(parent, session).present()
    setup = parent.findChild(PacsSetup)
    setup.accept()
    assert "Fill in the host" in setup.problem.text()
    setup.host.setText(archive.host)
    setup.port.setValue(archive.port)
    for title, outcome in (("WRONG", "its AE title is not WRONG"), ("ORTHANC", "lets us search")):
        setup.ae_title.setText(title)
        assert not setup.outcome.text()
        setup.test.click()
        idle()
        assert outcome in setup.outcome.text()
    assert session.preferences.pacs.value is None
    setup.accept()
    saved = Preferences(tmp_path / "settings.json")
    saved.pacs.set(session.preferences.pacs.value)
    saved.flush()
    read = Preferences(tmp_path / "settings.json")
    assert read.pacs.value == Server("ORTHANC", archive.host, archive.port)


def test_a_study_and_an_earlier_one_are_fetched_with_the_window_closed(search, studies, idle):
    dialog, folders = search(name="prüfung"), []
    assert cells(dialog) == [
        "PRÜFUNG, Test", "00417", "1955-03-14", "M", "2026-03-02", "Head", "MR", "A17", "18"
    ]  # fmt: skip
    assert not dialog.fetch_button.isEnabled()
    dialog.table.setCurrentItem(dialog.table.topLevelItem(0))
    idle()
    assert (dialog.earlier.count(), dialog.earlier.item(0).text()) == (1, "2024-01-01 · Head")
    dialog.earlier.item(0).setCheckState(Qt.CheckState.Checked)
    dialog.fetched.connect(lambda folder: folders.append(("chosen", images_in(folder))))
    dialog.earlier_fetched.connect(lambda folder: folders.append(("earlier", images_in(folder))))
    dialog.fetch_button.click()
    dialog.close()
    idle()
    assert folders == [("chosen", images(studies.usable)), ("earlier", images(studies.earlier))]


def test_the_open_patient_is_listed_until_another_name_is_typed(search, idle, qtbot):
    dialog = search()
    dialog.present(Identity(id="../9"))
    idle()
    assert cells(dialog)[1] == "../9"
    qtbot.keyClicks(dialog.terms["name"], "roe")
    assert cells(search())[0] == "ROE, Sam"


def test_the_eye_hides_people_here_too(search, session):
    dialog = search(accession="A4")
    assert cells(dialog)[:2] == ["山田, 太郎", "../9"]
    session.preferences.hide_identity.set(True)
    assert not {"山田, 太郎", "../9", "1955-03-14", "A4"} & set(cells(dialog))


@pytest.mark.parametrize("fault", ["drop", "stall"])
def test_a_fetch_that_fails_or_is_cancelled_gives_no_study(search, session, archive, qtbot, fault):
    with servers.faulty_link(archive, 12_000, fault) as port:
        session.preferences.pacs.set(replace(archive, port=port))
        dialog = search(accession="A17")
        dialog.table.setCurrentItem(dialog.table.topLevelItem(0))
        with qtbot.assertNotEmitted(dialog.fetched):
            dialog.fetch_button.click()
            if fault == "stall":
                qtbot.waitUntil(lambda: dialog.bar.value() > 0, timeout=PATIENCE_MS)
                dialog.cancel_button.click()
            qtbot.waitUntil(dialog.bar.isHidden, timeout=PATIENCE_MS)
            session.jobs.shut_down()
    assert ("none was kept" in dialog.problem.text()) == (fault == "drop")
    assert not list(inbox_folder().iterdir())


def test_a_row_has_room_for_the_accents_on_a_capital(parent, session):
    """They reach above the font's own height, and a name must not be shown without them."""
    dialog = PacsSearch(parent, session)
    dialog.table.addTopLevelItem(QTreeWidgetItem(["MÜLLER"]))
    dialog.show()

    assert dialog.table.sizeHintForRow(0) > dialog.table.fontMetrics().height() + 2
