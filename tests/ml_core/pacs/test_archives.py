"""Against Orthanc and DCMTK."""

import json
import socket
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from app.report.dicom import encapsulated
from ml_core.findings import InputError, MachineError
from ml_core.io.images.scan import read_scan
from ml_core.pacs.connection import echo
from ml_core.pacs.fetching import fetch_to_folder, fetch_to_inbox
from ml_core.pacs.finding import earlier_studies, find_studies
from ml_core.pacs.inbox import inbox_folder
from ml_core.pacs.sending import send
from ml_core.pacs.server import PacsError
from ml_core.progress import Cancelled, Progress
from ml_core.workflow.opening import open_subject
from tests.ml_core.io.dicom.phantoms import write_run
from tests.ml_core.pacs import servers
from tests.ml_core.pacs.fixtures import images, images_in


@pytest.fixture(scope="module")
def mover(network, studies, tmp_path_factory):
    """An archive with no C-GET, which compares names byte by byte."""
    with servers.dcmtk(tmp_path_factory.mktemp("dcmtk"), "--disable-get") as server:
        servers.load(server, [*studies.usable, *studies.flair, *studies.earlier])
        yield server


@pytest.mark.parametrize(
    ("terms", "numbers"),
    [
        ({}, "1423"),
        ({"name": "prüf"}, "12"),
        ({"name": "Test Prüfung"}, "12"),
        ({"name": "PRÜFUNG, Other"}, ""),
        ({"name": "山田"}, "4"),
        ({"name": "*oe^S*"}, "3"),
        ({"id": "00417", "date": "2024"}, "2"),
        ({"date": "2025-01-01..2026-03-02"}, "14"),
        ({"accession": "A3"}, "3"),
    ],
)
def test_searching(archive, terms, numbers):
    assert "".join(study.uid[-1] for study in find_studies(archive, **terms)) == numbers


def test_a_name_is_found_where_case_and_bytes_must_match(mover):
    assert [s.identity.name for s in find_studies(mover, name="PRÜFUNG")] == ["PRÜFUNG, Test"] * 2


def test_a_name_is_found_that_the_archive_cannot_spell(network, studies, tmp_path):
    with servers.orthanc(tmp_path, DefaultEncoding="Latin1") as server:
        servers.load(server, [*studies.ideographs, *studies.earlier])
        assert [study.uid for study in find_studies(server, name="山田")] == ["2.25.4"]


def test_earlier_studies_leave_out_another_person_with_the_same_id(archive):
    [latest] = find_studies(archive, accession="A17")
    assert [study.uid for study in earlier_studies(archive, latest.identity)] == ["2.25.2"]


def test_the_commands(archive, studies, boldscope, tmp_path):
    found = boldscope("pacs", "find", archive, "--id", "../9", "--json")
    assert json.loads(found.out)["studies"] == [
        {"study_uid": "2.25.4", "name": "=山田^太郎", "id": "../9", "date": "2025-05-05",
         "description": "<b>../x</b>"}
    ]  # fmt: skip
    assert boldscope("pacs", "get", archive, "2.25.4", "-o", tmp_path).status == 0
    assert images_in(tmp_path) == images(studies.ideographs)
    assert "already exists" in boldscope("pacs", "get", archive, "2.25.2", "-o", tmp_path).err
    missing = boldscope("pacs", "get", archive, "2.25.99", "-o", tmp_path / "none")
    assert (missing.status, (tmp_path / "none").exists()) == (2, False)
    assert boldscope("pacs", "send", archive, *studies.earlier).status == 0


@pytest.mark.parametrize("pacs", ["archive", "mover"])
def test_a_study_or_its_usable_series_arrive_whole(request, pacs, studies, tmp_path):
    server, fractions = request.getfixturevalue(pacs), []
    progress = Progress(lambda fraction, _: fractions.append(fraction))
    fetch_to_folder(server, "2.25.1", tmp_path / "all", progress=progress)
    assert images_in(tmp_path / "all") == images(studies.usable + studies.flair)
    assert len(set(fractions)) > 10
    usable = fetch_to_inbox(server, "2.25.1", usable_only=True)
    if pacs == "archive":  # DCMTK lists no descriptions, so nothing can be left out
        assert images_in(usable.folder) == images(studies.usable)
        assert [series.description for series in usable.left_out] == ["T2 FLAIR"]
    assert np.array_equal(read_scan(usable.folder).stored, read_scan(studies.usable[-1]).stored)
    assert inbox_folder().stat().st_mode & 0o777 == 0o700
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((server.host, server.own_port))


def test_a_move_that_cannot_reach_us_says_what_to_set_up(mover, tmp_path):
    for wrong in ({"own_ae_title": "OTHER"}, {"own_port": servers.free_port()}):
        with pytest.raises(PacsError, match=r"sent nothing by C-MOVE.*must know"):
            fetch_to_folder(replace(mover, **wrong), "2.25.2", tmp_path)
    with pytest.raises(PacsError, match=r"send from 127\.0\.0\.1, which is not its address"):
        fetch_to_folder(replace(mover, host="127.0.0.2"), "2.25.2", tmp_path)
    with (
        socket.create_server((mover.host, mover.own_port)),
        pytest.raises(MachineError, match=f"Port {mover.own_port} cannot be opened"),
    ):
        fetch_to_folder(mover, "2.25.2", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("packer", "offer"), [("dcmcjpeg", "-xs"), ("dcmcjpls", "-xt"), ("dcmcrle", "-xr")]
)
def test_compressed_images_come_as_they_are_and_open(network, tmp_path, packer, offer):
    files = write_run(tmp_path, 1, volumes=2)
    plain = read_scan(files[0])
    for file in files:
        subprocess.run([servers.program(packer), file, file], check=True)
    with servers.orthanc(tmp_path) as server:
        servers.load(server, files, offer)
        folder = fetch_to_inbox(server, "2.25.1").folder
        send(server, files[:1])
    assert images_in(folder) == images(files)
    assert np.array_equal(read_scan(folder).stored, plain.stored)


@pytest.mark.parametrize("options", [[], ["-xs", "--disable-get"]], ids=["get", "move"])
def test_an_archive_that_cannot_decompress_is_asked_again(network, tmp_path, options):
    files = write_run(tmp_path, 1, volumes=1)
    for file in files:
        subprocess.run([servers.program("dcmcjpeg"), file, file], check=True)
    with servers.dcmtk(tmp_path, "+xs", *options) as server:
        servers.load(server, files, "-xs")
        assert images_in(fetch_to_inbox(server, "2.25.1").folder) == images(files)


def test_a_report_lies_in_its_study(archive, tmp_path):
    [image, *_] = write_run(tmp_path / "own", 2, volumes=2, StudyInstanceUID="2.25.2")
    report = encapsulated(b"%PDF-1.4", "Report", open_subject(image), None)
    tmp_path /= "fetched"
    send(archive, [report])
    fetch_to_folder(archive, "2.25.2", tmp_path)
    objects = [pydicom.dcmread(file) for file in tmp_path.rglob("*.dcm")]
    assert [each.EncapsulatedDocument for each in objects if each.Modality == "DOC"] == [
        b"%PDF-1.4"
    ]


def test_nothing_is_sent_unless_every_file_is_whole(archive, tmp_path):
    files = write_run(tmp_path, 1, volumes=1, StudyInstanceUID="2.25.77", PatientID="77")
    for content in (files[2].read_bytes()[:-10], b"%PDF-1.4"):
        files[2].write_bytes(content)
        with pytest.raises(InputError, match="nothing was sent"):
            send(archive, files)
    assert not find_studies(archive, id="77")


def test_refusals_are_one_sentence(archive, boldscope):
    for server, options, cause in (
        (replace(archive, port=servers.free_port()), [], "nothing listens on that port"),
        (replace(archive, ae_title="WRONG"), [], "its AE title is not WRONG"),
        (archive, ["--own-ae-title", "STRANGER"], "The PACS ORTHANC@"),
        (archive, ["--tls", "--timeout", "2"], "cannot be reached"),
        ("ORTHANC", [], "write AE@HOST:PORT"),
    ):
        printed = boldscope("pacs", "find", server, "--json", *options)
        assert (printed.status, printed.out, printed.err.count("\n")) == (2, "", 1)
        assert cause in printed.err


@pytest.mark.parametrize(
    ("fault", "sentence"), [("drop", "dropped the connection"), ("stall", "did not answer for 3 s")]
)
def test_a_fetch_that_is_cut_off_keeps_nothing(archive, fault, sentence):
    with (
        servers.faulty_link(archive, 12_000, fault) as port,
        pytest.raises(PacsError, match=rf"{sentence}: \d+ of 18 files arrived, and none was kept"),
    ):
        fetch_to_inbox(replace(archive, port=port, timeout=3), "2.25.1")
    assert not list(inbox_folder().iterdir())


def test_cancel_ends_a_fetch_that_is_stuck(archive, tmp_path):
    fractions = []
    progress = Progress(lambda fraction, _: fractions.append(fraction), lambda: len(fractions) > 2)
    with servers.faulty_link(archive, 12_000, "stall") as port, pytest.raises(Cancelled):
        fetch_to_folder(replace(archive, port=port), "2.25.1", tmp_path / "x", progress=progress)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("allow_get", [True, False])
def test_tls_verifies_both_sides(network, studies, tmp_path, allow_get):
    for name in ("pacs", "us"):
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}",
             "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key",
             "-out", f"{name}.pem"],
            cwd=tmp_path, check=True, capture_output=True,
        )  # fmt: skip
    theirs, ours = str(tmp_path / "pacs"), str(tmp_path / "us")
    us = {"AET": "BOLDSCOPE", "Host": servers.LOOPBACK, "Port": servers.free_port()}
    settings = {
        "DicomModalities": {"us": us | {"UseDicomTls": True, "AllowGet": allow_get}},
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": f"{theirs}.pem",
        "DicomTlsPrivateKey": f"{theirs}.key",
        "DicomTlsTrustedCertificates": f"{ours}.pem",
    }
    with servers.orthanc(tmp_path, **settings) as plain:
        files = {"ca_file": f"{theirs}.pem", "certificate": f"{ours}.pem", "key": f"{ours}.key"}
        server = replace(plain, tls=True, own_port=us["Port"], **files)
        send(server, studies.earlier)
        assert images_in(fetch_to_inbox(server, "2.25.2").folder) == images(studies.earlier)
        for wrong, cause in (
            (plain, "needs TLS"),
            (replace(server, ca_file=""), "certificate is not trusted"),
            (replace(server, host="localhost"), "certificate is not trusted"),
            (replace(server, certificate="", key=""), "certificate"),
        ):
            with pytest.raises(PacsError, match=cause):
                echo(wrong)
