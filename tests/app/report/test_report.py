"""Reports, read back with Poppler."""

import hashlib
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtGui import QImage

from app.report.contents import Contents, may_identify
from app.report.pdf import write_report
from ml_core import __version__
from ml_core.findings import info, warning
from ml_core.models.registry import MODELS, model_version
from ml_core.models.result import RESEARCH_NOTICE, Result, Status
from ml_core.regions import AAL
from ml_core.subject import Subject
from ml_core.values import Inputs, Scan
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject

pytestmark = pytest.mark.usefixtures("qapp")


def poppler(*command):
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def text_of(pdf):
    return " ".join(poppler("pdftotext", "-raw", pdf, "-").split())


def page_count(pdf):
    return int(re.search(r"Pages:\s+(\d+)", poppler("pdfinfo", pdf))[1])


def everything_in(pdf):
    metadata = poppler("pdfinfo", pdf) + poppler("pdfinfo", "-meta", pdf)
    return (text_of(pdf) + metadata).replace(" ", "").lower()


@pytest.fixture
def written(tmp_path):
    def write(subject, results=None, **options):
        path = tmp_path / "report.pdf"
        write_report(Contents(subject, results or {}, **options), path, overwrite=True)
        return path

    return write


@pytest.fixture(scope="module")
def series_file(shared_data):
    return shared_data / "abide" / "as_downloaded" / "NYU_0050954_rois_aal.1D"


@pytest.fixture(scope="module")
def person(series_file):
    return open_subject(Inputs(series_file, tr=2.0))


def test_a_scan_with_every_model_fits_two_pages(written, mni_run, freesurfer_subject):
    subject = open_subject(Inputs(mni_run, age=71, sex="F", morphometry=freesurfer_subject))
    results = dict(zip(MODELS, classify(subject, list(MODELS)), strict=True))
    pdf = written(subject, results, note="Slight ghosting in the lowest slices.")
    text = text_of(pdf)
    assert page_count(pdf) == 2
    for expected in (
        *("71 years", "Female", "61 × 73 × 61", "156 volumes, TR 2 s", "Data quality Pass"),
        *("Progressive Fourier transform", "Frequency (Hz)", "Time (s)", "Slight ghosting"),
        *(AAL.names[region] for region in AAL.default_mode),
        hashlib.sha256(mni_run.read_bytes()).hexdigest(),
        f"boldscope {__version__}",
        f"Estimated MMSE {results['severity'].mmse.estimate:.0f}",
        RESEARCH_NOTICE,
    ):
        assert expected in text
    answered = {name: result for name, result in results.items() if result.status is Status.OK}
    assert len(answered) >= 4
    for name, result in answered.items():
        assert f"{name} {model_version(name)}" in text
        assert f"AUC {result.card.record.auc:.2f}" in text
        if result.confidence <= 0.99:
            assert re.search(rf"{MODELS[name].title} [^%]+ {result.confidence:.0%}", text)


def test_the_command_reports_on_morphometry_alone(boldscope, freesurfer_subject, tmp_path):
    pdf = tmp_path / "a.pdf"
    options = ["-o", pdf, "--model", "severity", "--model", "connectome", "--rating", "unsure"]
    assert boldscope("report", freesurfer_subject, *options).status == 0
    assert page_count(pdf) == 1
    for expected in ("Brain measures only", "Connectome Needs input", "MMSE", "Rating: unsure"):
        assert expected in text_of(pdf)

    first = pdf.read_bytes()
    again = boldscope("report", freesurfer_subject, *options)
    assert (again.status, pdf.read_bytes()) == (2, first)
    assert "already exists" in again.err


def test_an_abstention_gives_its_reason_and_no_number(written, series_file, tmp_path):
    np.save(tmp_path / "short.npy", np.loadtxt(series_file)[:20])
    subject = open_subject(Inputs(tmp_path / "short.npy", tr=2.0))
    (result,) = classify(subject, ["connectome"])
    text = text_of(written(subject, {"connectome": result}))
    assert f"Connectome Abstained {result.reason}" in text
    assert "Autism" not in text
    assert "not this person’s brain" in text


@pytest.mark.parametrize("words", ["=1+1", "<b>x</b>", "../x", "受试者", "a&amp;b (c) \\d"])
def test_names_and_notes_stay_text(written, person, words):
    text = text_of(written(replace(person, name=words), note=f"before {words} after"))
    assert f"Subject {words}" in text
    assert f"before {words} after" in text


def test_a_long_note_is_never_cut(written, person):
    lines = [f"line{number}" for number in range(150)]
    text = text_of(written(person, note="\n".join(lines)))
    assert re.findall(r"line\d+", text) == lines


def test_an_anonymous_report_names_nobody(written, mni_run, freesurfer_subject, tmp_path):
    folder = tmp_path / "Tango Seven"
    folder.mkdir()
    scan = shutil.copyfile(mni_run, folder / "sub-Alpha_task-rest_bold.nii.gz")
    (folder / "sub-Alpha_task-rest_bold.json").write_text("{")
    (folder / "sub-Alpha_task-rest_desc-confounds_timeseries.tsv").write_text("trans_x\n1\n")
    measures = shutil.copytree(freesurfer_subject, folder / "measures")
    subject = open_subject(Inputs(scan, "MRN 8675309", tr=2.0, age=93.4, morphometry=measures))
    planted = (
        warning("planted", "The file Bravo Two motion.txt was not used."),
        warning("planted", "This person is 93.4, or 93, and the training set ends at 64."),
        info("planted", "Converted DICOM series 4 Delta."),
    )
    subject = replace(subject, findings=planted + subject.findings)
    results = {
        "severity": classify(subject, ["severity"])[0],
        str(folder / "Foxtrot"): Result("pft", Status.FAILED, reason=f"{folder} is damaged."),
    }
    secrets = [
        "alpha",
        "8675309",
        "tango",
        "sub-01",
        "bravo",
        "delta",
        "foxtrot",
        "93.4",
        "or93",
        "kilo",
    ]
    named = everything_in(written(subject, results, note="Seen at Kilo."))
    assert [word for word in secrets if word not in named] == []

    pdf = written(subject, results, note="Seen at Kilo.", anonymous=True)
    checksum = hashlib.sha256(scan.read_bytes()).hexdigest()
    assert [w for w in secrets if w in everything_in(pdf).replace(checksum, "")] == []
    for expected in ("Over 89 years", "companion_not_used", "Estimated MMSE", "Data quality"):
        assert expected in text_of(pdf)
    assert "x = " not in text_of(pdf)


@pytest.mark.parametrize(
    ("sentence", "identifies"),
    [
        ("Mean framewise displacement is 0.02 mm, and/or TR is 2.02 s.", False),
        ("Default mode regions lack signal: Angular_L.", False),
        ("Row 02 was used.", True),
        ("The brain measures are named sub-7.", True),
        (r"C:\Users\someone could not be read.", True),
        ("visit.1D is empty.", True),
    ],
)
def test_what_counts_as_identifying(sentence, identifies):
    assert may_identify(sentence, Subject("02", Inputs(Path("run.npy")))) is identifies


@pytest.mark.parametrize("radiological", [False, True])
@pytest.mark.parametrize("step", [2.0, -2.0])
def test_the_persons_left_is_under_the_letter_l(written, tmp_path, radiological, step):
    affine = np.diag([step, 2, 2, 1])
    affine[0, 3] = -step * 19.5
    x_mm = step * (np.arange(40) - 19.5)
    voxels = np.broadcast_to(np.where(x_mm < 0, 200, 80)[:, None, None, None], (40, 40, 40, 1))
    (tmp_path / "t1.nii").touch()
    subject = Subject("s", Inputs(tmp_path / "t1.nii"), Scan("s", voxels, affine), "native")
    pdf = written(subject, radiological=radiological)

    poppler("pdftoppm", "-r", "72", "-png", "-singlefile", pdf, tmp_path / "page")
    page, words = QImage(str(tmp_path / "page.png")), poppler("pdftotext", "-bbox", pdf, "-")
    lefts, rights = (
        np.array(re.findall(rf'xMin="(\S+)" yMin="(\S+)".*>{letter}<', words), float)
        for letter in "LR"
    )
    assert len(lefts) == len(rights) == 3
    for (left, y), (right, _) in zip(sorted(lefts.tolist()), sorted(rights.tolist()), strict=True):
        near_l, near_r = (int(left + share * (right - left)) for share in (0.25, 0.75))
        assert (left > right) == radiological
        assert page.pixelColor(near_l, int(y)).red() > page.pixelColor(near_r, int(y)).red() + 100
