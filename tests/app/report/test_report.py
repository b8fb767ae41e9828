"""Reports, read back with Poppler."""

import hashlib
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date

import nibabel as nib
import numpy as np
import pydicom
import pytest
from PySide6.QtGui import QImage

from app.report.contents import Contents, default_sections
from app.report.document import compose
from app.report.figures import SCALE
from app.views.slices.labels import BAR_COLUMN
from ml_core import __version__
from ml_core.findings import InputError, MachineError, Topic, info, warning
from ml_core.models.conditions import AUTISM
from ml_core.models.result import RESEARCH_NOTICE, Result, Status
from ml_core.models.summary import CHANCE_NOTE
from ml_core.report import Draft, Section
from ml_core.values import Identity, Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import is_worth_preprocessing
from tests.app.panels.samples import diagnosis

pytestmark = pytest.mark.usefixtures("qapp")


def poppler(*command):
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def text_of(pdf, last_page=0):
    return " ".join(poppler("pdftotext", "-raw", "-l", str(last_page), pdf, "-").split())


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


def page_count(pdf):
    return int(re.search(r"Pages:\s+(\d+)", poppler("pdfinfo", pdf))[1])


def everything_in(pdf):
    metadata = poppler("pdfinfo", pdf) + poppler("pdfinfo", "-meta", pdf)
    return (text_of(pdf) + metadata).replace(" ", "").lower()


@pytest.fixture
def written(tmp_path):
    def write(subject, results=None, **options):
        path = tmp_path / "report.pdf"
        compose(Contents(subject, results or {}, **options)).write(path, overwrite=True)
        return path

    return write


@pytest.fixture(scope="module")
def series_file(shared_data):
    return shared_data / "abide" / "as_downloaded" / "NYU_0050954_rois_aal.1D"


@pytest.fixture(scope="module")
def person(series_file):
    return open_subject(Inputs(series_file, tr=2.0))


def test_a_run_opens_with_the_impression_and_names_the_person_on_every_page(written, mni_run):
    identity = Identity("TEST, Person", "4471", date(1991, 3, 4), date(2024, 5, 2))
    subject = open_subject(Inputs(mni_run, age=33, sex="F", identity=identity))
    results = {
        "consensus": diagnosis("consensus", 0.64, (warning("odd", "An odd run."),)),
        "mcnne": diagnosis("mcnne", 0.52, auc_interval=(0.48, 0.56)),
        "severity": classify(subject, "severity")[0],
    }
    draft = Draft("Headaches since May.")
    pdf = written(subject, results, draft=draft, note="Slight ghosting in the lowest slices.")
    text, first = text_of(pdf), text_of(pdf, 1)
    assert page_count(pdf) == 2
    assert text.count("TEST, Person ID 4471 · born 1991-03-04 · 33 y F · scanned 2024-05-02") == 2
    assert text.count(RESEARCH_NOTICE) == text.count(f"boldscope {__version__}") == 2
    assert in_order(
        first,
        *("Resting-state fMRI report", "Headaches since May.", "Impression"),
        *("Default mode network: usual strength", "resembles the autistic group"),
        *("about 35 are autistic", "Caution: An odd run.", "Slight ghosting", "Signature"),
        *("Key images", "Not signed"),
    )
    assert "AUC" not in first
    assert in_order(text, "Autism models", "(MCNNE) Leans autistic, 52%", CHANCE_NOTE)
    assert not re.search("severity|Needs input|Control|SHA-256|PFT", text)


@pytest.mark.parametrize(
    ("age", "expected"),
    [
        (3, "network quality"),
        (10, "network autism quality"),
        (35, "network autism volumes quality"),
        (76, "network volumes severity quality"),
        (None, "network autism volumes severity quality"),
    ],
)
def test_the_sections_follow_the_person(person, tmp_path, age, expected):
    subject = replace(person, age=age, inputs=replace(person.inputs, t1=tmp_path / "t1.nii"))
    assert " ".join(default_sections(subject)) == expected


def test_the_reviewers_words_replace_ours_but_no_doubt_about_what_is_shown(written, person):
    doubts = warning("a", "A doubtful run.", Topic.RUN), warning("b", "A bad T1.", Topic.ANATOMY)
    results = {"consensus": diagnosis("consensus", 0.64, (warning("odd", "An odd answer."),))}
    subject, draft = person.with_findings(doubts), Draft(impression="Nothing of note.")
    first = text_of(written(subject, results, draft=draft), 1)
    assert in_order(first, "Impression Nothing of note.", "A doubtful run.", "An odd answer.")
    assert not re.search("Autism pattern:|A bad T1", first)
    text = text_of(written(subject, results, draft=replace(draft, sections=(Section.NETWORK,))))
    assert "A doubtful run." in text
    assert not re.search("utis|An odd answer", text)


def test_no_folder_and_no_error_of_a_reader_is_printed(written, person, tmp_path):
    folder = tmp_path / "Jane Doe"
    subject = replace(person, inputs=replace(person.inputs, confounds=folder / "motion.txt"))
    findings = (
        warning("planted", f"{folder / 'motion.txt'} has gaps of 2 mm/s, as has /mnt/x/y.tsv."),
        warning("companion_not_used", "The confounds file could not be used: line 3 is garbled."),
        info("planted", f"Read from {folder}/motion.txt."),
    )
    failed = Result("pft", Status.FAILED, reason="KeyError: 3.", condition=AUTISM)
    draft = Draft(sections=tuple(Section))
    text = text_of(written(subject.with_findings(findings), {"pft": failed}, draft=draft))
    assert in_order(text, "motion.txt has gaps of 2 mm/s, as has y.tsv.", "could not be used.")
    assert not re.search(f"Jane|Doe|mnt|garbled|KeyError|{tmp_path.name}", text)


@pytest.fixture(scope="module")
def raw_run(files, tmp_path_factory):
    """A brain that lies too far from the template to be in MNI space."""
    image, path = nib.load(files.mni), tmp_path_factory.mktemp("raw") / "bold.nii"
    moved = image.affine + np.outer([60, 80, 0, 0], [0, 0, 0, 1])
    nib.Nifti1Image(np.asarray(image.dataobj), moved, image.header).to_filename(path)
    assert is_worth_preprocessing(open_subject(path))
    return path


def test_chosen_sections_do_only_their_own_work(boldscope, files, raw_run, tmp_path, monkeypatch):
    def refuse(*_, **__):
        pytest.fail("no section needs this")

    monkeypatch.setattr("ml_core.workflow.analysis.classify", refuse)
    pdf, words = tmp_path / "a.pdf", ["--impression", "As before.", "--signed-by", "A. Reader"]
    asked = ["--sections", "signals", "Technical", "volumes", *words]
    assert boldscope("report", files.mni, *asked, "-o", pdf).status == 0
    digest = hashlib.sha256(files.mni.read_bytes()).hexdigest()
    text = text_of(pdf)
    assert in_order(text, "As before.", "Signed by A. Reader on", "needs a T1", "Fourier", digest)
    assert not re.search("Autism|Resting-state networks|Signature|Not signed", text)

    monkeypatch.setattr("ml_core.workflow.preparing._derivatives_of", refuse)
    asked = ["--sections", "technical", "--overwrite"]
    assert boldscope("report", raw_run, *asked, "-o", pdf).status == 0
    refused = boldscope("report", files.mni, *asked, "--model", "pft", "-o", pdf)
    assert (refused.status, "autism" in refused.err) == (2, True)


@pytest.mark.parametrize("fault", [InputError, MachineError, MemoryError])
def test_a_quality_report_says_that_the_run_could_not_be_preprocessed(
    boldscope, raw_run, tmp_path, monkeypatch, fault
):
    def fail(*_, **__):
        raise fault("There is not enough memory.")

    monkeypatch.setattr("ml_core.preprocess.pipeline.preprocess", fail)
    monkeypatch.setattr("app.report.figures.render", lambda *_: bytearray(2**62))
    pdf = tmp_path / "quality.pdf"
    assert boldscope("report", raw_run, "--quality-only", "-o", pdf).status == 0
    assert in_order(text_of(pdf, 1), "Problem: The scan could not be preprocessed", "memory")
    assert in_order(text_of(pdf), "Temporal SNR", "A picture is missing (Mean", "not enough memory")


def test_a_quality_report_has_every_check_and_its_pictures_and_no_model(
    boldscope, mni_run, tmp_path
):
    pdf = tmp_path / "quality.pdf"
    assert boldscope("report", mni_run, "--quality-only", "-o", pdf).status == 0
    text = text_of(pdf)
    assert all(check.title in text for check in open_subject(mni_run).quality.checks)
    for expected in ("fMRI quality report", "carpet", "Mean over time", "Registration"):
        assert expected in text
    assert len(re.findall(r" image +1\d{3} ", poppler("pdfimages", "-list", pdf))) >= 5
    assert "utis" not in text


@pytest.fixture
def dicom_folder(shared_data):
    return shared_data / "formats" / "dicom" / "siemens_mosaic_axint36" / "dicom"


def test_a_dicom_report_is_valid_and_lies_in_the_scans_study(
    posix, boldscope, dicom_folder, tmp_path
):
    path = tmp_path / "report.dcm"
    asked = ["--sections", "technical", "--impression", "No change.", "--signed-by", "A. Reader"]
    assert boldscope("report", dicom_folder, *asked, "-o", path).status == 0
    checked = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
    assert "EncapsulatedPDF" in checked
    assert "Error" not in checked
    ours, scan = pydicom.dcmread(path), pydicom.dcmread(min(dicom_folder.iterdir()))
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "StudyDate"):
        assert ours[keyword].value == scan[keyword].value
    assert ours.SeriesInstanceUID != scan.SeriesInstanceUID
    (tmp_path / "inside.pdf").write_bytes(ours.EncapsulatedDocument)
    inside = text_of(tmp_path / "inside.pdf")
    assert in_order(inside, f"ID {scan.PatientID}", "Scanner", "3 T", "No change.", "A. Reader")
    assert ours.VerificationFlag == "VERIFIED"
    images = map(pydicom.dcmread, dicom_folder.iterdir())
    assert {(e.SOPClassUID, e.SOPInstanceUID) for e in images} == {
        (e.ReferencedSOPClassUID, e.ReferencedSOPInstanceUID) for e in ours.SourceInstanceSequence
    }


def test_a_dicom_report_is_refused_where_it_could_be_misfiled(dicom_folder, person, tmp_path):
    subject, path = open_subject(dicom_folder), tmp_path / "report.dcm"
    renamed = replace(subject, inputs=replace(subject.inputs, identity=Identity("OTHER, Name")))
    for contents, cause in (
        (Contents(person, {}), "Only a DICOM input"),
        (Contents(subject, {}, anonymous=True), "cannot be anonymous"),
        (Contents(renamed, {}), "under someone else"),
    ):
        with pytest.raises(InputError, match=cause):
            compose(contents).write(path)
    assert not path.exists()


def test_the_command_reports_on_morphometry_alone(boldscope, freesurfer_subject, tmp_path):
    pdf = tmp_path / "a.pdf"
    options = ["-o", pdf, "--model", "severity", "--model", "connectome", "--rating", "unsure"]
    assert boldscope("report", freesurfer_subject, *options).status == 0
    for expected in ("Brain volume report", "MMSE", "Rating: unsure"):
        assert expected in text_of(pdf)
    assert not re.search("onnectome|utism|fMRI", text_of(pdf))

    first = pdf.read_bytes()
    again = boldscope("report", freesurfer_subject, *options)
    assert (again.status, pdf.read_bytes()) == (2, first)
    assert "already exists" in again.err


def test_an_abstention_gives_its_reason_and_no_number(written, series_file, tmp_path):
    np.save(tmp_path / "short.npy", np.loadtxt(series_file)[:20])
    subject = open_subject(Inputs(tmp_path / "short.npy", tr=2.0))
    (result,) = classify(subject, ["connectome"])
    text = text_of(written(subject, {"connectome": result}))
    assert f"no answer. {result.reason}" in text
    assert not re.search(r"Autism \d|are autistic", text)
    assert "not this person’s" in text


@pytest.mark.parametrize("words", ["=1+1", "<b>x</b>", "../x", "受试者", "a&amp;b (c) \\d"])
def test_names_and_notes_stay_text(person, words, tmp_path):
    if sys.platform == "win32" and not words.isascii():
        pytest.skip("Qt's offscreen platform does not see Windows' fonts")
    typed = f"before {words} after"
    named = replace(person, inputs=replace(person.inputs, name=words))
    path = tmp_path / "report.pdf"
    compose(Contents(named, {}, Draft(typed, typed), typed), signed_by=typed).write(path)
    assert text_of(path).startswith(words)
    assert text_of(path).count(typed) == 4


def test_long_words_of_the_reviewer_are_never_cut(written, person):
    lines = [f"line{number}" for number in range(150)]
    words = "\n".join(lines)
    text = text_of(written(person, note=words, draft=Draft(words, words)))
    assert re.findall(r"line\d+", text) == 3 * lines


def test_an_anonymous_report_names_nobody(written, mni_run, freesurfer_subject, tmp_path):
    folder = tmp_path / "Tango Seven"
    folder.mkdir()
    scan = shutil.copyfile(mni_run, folder / "sub-Alpha_task-hotel_bold.nii.gz")
    (folder / "sub-Alpha_task-hotel_bold.json").write_text('{"TaskName": "Hotel India"}')
    (folder / "sub-Alpha_task-hotel_desc-confounds_timeseries.tsv").write_text("trans_x\n1\n")
    measures = shutil.copytree(freesurfer_subject, folder / "measures")
    inputs = Inputs(scan, "MRN 8675309", 2.0, 93.4, morphometry=measures)
    subject = open_subject(replace(inputs, same_person=("morphometry",)))
    planted = (
        warning("planted", "The file Bravo Two motion.txt was not used."),
        warning("planted", "This person is 93.4, or 93, and the training set ends at 64."),
        info("planted", "Converted DICOM series 4 Delta."),
    )
    subject = replace(subject, findings=planted + subject.findings)
    results = {
        "severity": classify(subject, ["severity"])[0],
        str(folder / "Foxtrot"): Result(
            "pft", Status.FAILED, reason=f"{folder} is damaged.", condition=AUTISM
        ),
    }
    secrets = [
        "alpha",
        "8675309",
        "tango",
        "bravo",
        "delta",
        "foxtrot",
        "93.4",
        "or93",
        "kilo",
        "hotel",
        "lima",
        "mike",
    ]
    typed = {"note": "Seen at Kilo.", "draft": Draft("Lima", "Mike", sections=tuple(Section))}
    named = everything_in(written(subject, results, **typed))
    assert [word for word in secrets if word not in named] == ["tango"]  # a folder never prints

    pdf = written(subject, results, **typed, anonymous=True)
    checksum = hashlib.sha256(scan.read_bytes()).hexdigest()
    assert [w for w in secrets if w in everything_in(pdf).replace(checksum, "")] == []
    for expected in ("over 89 y", "Planted (details left out)", "MMSE", "Data quality"):
        assert expected in text_of(pdf)


@pytest.mark.parametrize("radiological", [False, True])
@pytest.mark.parametrize("step", [4.0, -4.0])
def test_the_persons_left_is_where_the_caption_says(written, tmp_path, radiological, step):
    affine = np.diag([step, 4, 4, 1])
    affine[0, 3] = -step * 19.5
    x_mm = step * (np.arange(40) - 19.5)
    noise = np.random.default_rng(0).normal(0, 1, (40, 40, 40, 12))
    voxels = np.where(x_mm < 0, 200, 80)[:, None, None, None] + noise
    nib.Nifti1Image(voxels.astype(np.float32), affine).to_filename(tmp_path / "bold.nii")
    subject = open_subject(tmp_path / "bold.nii", tr=2.0)
    pdf = written(subject, radiological=radiological, anonymous=True)  # three axial slices

    assert f"left is on the {'right' if radiological else 'left'}" in text_of(pdf)
    poppler("pdfimages", "-png", pdf, tmp_path / "picture")
    picture = QImage(str(tmp_path / "picture-000.png"))
    left, right = (
        picture.pixelColor(
            round((picture.width() - SCALE * BAR_COLUMN) / 2) + shift, picture.height() // 2
        ).red()
        for shift in (-60, 60)
    )
    assert abs(left - right) > 80
    assert (right > left) == radiological
