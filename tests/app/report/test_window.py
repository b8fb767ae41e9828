"""The report's window: one draft for a case, from its first word to the PACS."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pydicom
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QMessageBox

from ml_core.decisions import Decisions
from ml_core.findings import MachineError
from ml_core.formats import Format
from ml_core.report import Section
from ml_core.values import Identity
from tests.app.panels.samples import diagnosis
from tests.app.report.test_report import in_order, poppler, text_of

STUDY = {
    "StudyInstanceUID": "1.2.3",
    "PatientName": "Doe^Jane",
    "PatientID": "4471",
    "AccessionNumber": "A-77",
    "ReferringPhysicianName": "Roe^Sam",
}


class Writer:
    def __init__(self, user, folder, monkeypatch):
        self.user, self.desk, self.path = user, user.window.reports.desk, folder / "report.pdf"
        self.proposed = []
        monkeypatch.setattr("app.report.window.ask_where", self._answer)

    def open(self):
        self.user.choose("File", "Write a report")
        self.window = self.user.window.reports.window
        self.editor = self.window.editor
        self.settle()

    def settle(self):
        self.user.qtbot.waitUntil(lambda: self.window.preview.document is not None, timeout=60_000)
        self.user.settle()

    def sign(self):
        self.user.type(self.window.signer, "A. Reader")
        self.settle()
        self.user.click(self.window.sign)
        self.settle()

    def saved(self):
        self.settle()
        self.user.click(self.window.save_pdf)
        self.user.settle()
        return text_of(self.path)

    def _answer(self, parent, title, name):
        self.proposed.append(name)
        return self.path


@pytest.fixture
def patient(run):
    scan = replace(run.scan, identity=Identity("DOE, Jane", "4471"), dicom_study=STUDY)
    return replace(run, scan=scan, age=10)


@pytest.fixture
def writer(user, patient, tmp_path, monkeypatch):
    monkeypatch.setattr("app.report.preview.PAUSE_MS", 0)
    monkeypatch.setattr(type(user.session), "model_names", ("consensus",))
    user.session.adopt(patient, {"consensus": diagnosis("consensus", 0.64)})
    user.settle()
    made = Writer(user, tmp_path, monkeypatch)
    yield made
    monkeypatch.setattr(user.window.reports, "may_quit", lambda: True)


def first_picture(pdf):
    poppler("pdfimages", "-png", pdf, pdf.parent / "picture")
    image = QImage(str(pdf.parent / "picture-000.png")).convertedTo(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), -1, 4).astype(int)


def warm_pixels(picture):
    return (picture[..., 0] - picture[..., 2] > 100).sum()


def test_signing_fixes_a_version_and_a_change_makes_the_next(writer, user, patient):
    writer.open()
    assert "resembles the autistic group" in writer.editor.impression.toPlainText()
    user.type(writer.editor.indication, "Late speech.")
    user.type(writer.editor.impression, "First thoughts.")
    writer.sign()
    first = writer.saved()
    assert in_order(first, "DOE, Jane", "A-77", "ROE, Sam", "Late speech.", "First thoughts.")
    assert not writer.editor.impression.isEnabled()

    user.session.rename(Identity("OTHER, Name"))
    user.session.results.add("consensus", diagnosis("consensus", 0.2))
    assert writer.saved() == first
    assert "results changed" in writer.window.state.text()
    user.click(writer.window.amend)
    writer.settle()
    assert not writer.window.sign.isEnabled()  # the impression began from the old answer
    user.click(writer.editor.restart)
    writer.sign()
    assert in_order(writer.saved(), "OTHER", "comparison group", "replaces version 1")
    writer.window.versions.activated.emit(0)
    assert writer.saved() == first

    case = Format("case", Decisions)
    stored = case.encode(Decisions(report=writer.desk.report))
    assert case.decode(stored, "case").report == writer.desk.report
    assert not any(word in stored for word in ("DOE, ", "Doe^", "A-77", "ROE, "))


def test_the_map_and_key_images_are_those_on_the_screen(writer, user):
    writer.open()
    writer.saved()
    usual = warm_pixels(first_picture(writer.path))
    user.stack.move_seed((-46, -62, 34))
    user.settle()
    user.session.workspace.set("quality")
    user.settle()
    assert "Correlation with Angular gyrus, left" in writer.saved()
    assert warm_pixels(first_picture(writer.path)) != usual

    writer.window.close()
    user.window.focus_slices()
    user.qtbot.waitUntil(user.window.isActiveWindow)
    user.cursor.go_to_volume(6)
    user.press("I")
    writer.open()
    assert in_order(writer.saved(), "Key images", "volume 7", "Resting-state networks", "Angular")
    assert warm_pixels(first_picture(writer.path)) < usual / 10
    user.click(writer.editor.remove)
    user.click(writer.editor.sections[Section.AUTISM], QPointF(8, 8))
    assert not any(words in writer.saved() for words in ("volume 7", "utis"))


def test_a_map_never_passes_to_the_next_person(writer, user, patient):
    uncleaned = replace(patient, series=None)
    user.adopt(uncleaned)
    user.stack.choose(["seed_map"])
    user.settle()
    assert writer.desk.map_layers
    user.session.workspace.set("quality")
    user.adopt(replace(uncleaned, scan=replace(patient.scan, name="another")))
    assert not writer.desk.map_layers


def test_a_draft_stays_with_its_person(writer, user, patient, files):
    writer.open()
    user.type(writer.editor.indication, "Late speech.")
    user.open(files.native)
    assert not writer.window.isVisible()
    assert writer.desk.report.draft.indication == ""
    assert "not been signed" in writer.desk.unfinished()
    user.adopt(patient)
    writer.open()
    assert writer.editor.indication.toPlainText() == "Late speech."


def test_sending_is_recorded_only_once_stored_and_quitting_asks_until_then(
    writer, user, files, monkeypatch
):
    sent, asked = [], []

    def send(server, objects, progress):
        sent.append(pydicom.dcmread(BytesIO(objects[0])))
        if len(sent) == 1:
            raise MachineError("The PACS refused.")

    monkeypatch.setattr("ml_core.pacs.sending.send", send)
    monkeypatch.setattr(QMessageBox, "exec", lambda box: asked.append(box.text()))
    monkeypatch.setattr(user.session.preferences.pacs, "_value", object())
    writer.open()
    assert not writer.window.send.isEnabled()
    writer.sign()
    user.click(writer.window.send)
    user.settle()
    assert (writer.window.problem.text(), writer.desk.report.status) == (
        "The PACS refused.",
        "Signed",
    )
    assert not user.window.close()
    assert asked == ["A signed report has not been sent. Quit anyway?"]

    printed, patient = writer.saved(), user.session.subject
    user.click(writer.window.send)
    user.open(files.native)
    assert writer.desk.report.status == writer.desk.unfinished() == ""
    user.adopt(patient)
    assert writer.desk.report.status == "Signed, sent"
    assert sent[0].SOPInstanceUID == sent[1].SOPInstanceUID
    writer.path.write_bytes(sent[1].EncapsulatedDocument)
    assert text_of(writer.path) == printed


def test_blind_anonymous_and_hidden_reports_keep_their_secrets(writer, user):
    preferences = user.session.preferences
    writer.open()
    assert "Consensus" in writer.saved()
    preferences.blind.set(True)
    assert "Consensus" not in writer.saved()
    named = writer.window.preview.shown.pages[0]
    preferences.hide_identity.set(True)
    assert "DOE, Jane" in writer.saved()
    assert writer.window.preview.shown.pages[0] != named
    preferences.hide_identity.set(False)
    writer.window.anonymous.setChecked(True)
    assert not any(word in writer.saved() for word in ("DOE", "A-77", "ROE"))
    assert writer.proposed[1:4] == ["DOE-Jane_report.pdf", "report.pdf", "report.pdf"]


def test_a_report_is_never_written_over_the_scan(writer, user, patient):
    writer.open()
    writer.path, before = patient.inputs.path, patient.inputs.path.read_bytes()
    user.click(writer.window.save_pdf)
    user.settle()
    assert "is an input" in writer.window.problem.text()
    assert writer.path.read_bytes() == before
