"""`pacs`: search a PACS, fetch a study from it, or store files in it."""

import argparse
from pathlib import Path

from app.cli import common
from ml_core.pacs.fetching import fetch_to_folder
from ml_core.pacs.finding import find_studies
from ml_core.pacs.sending import send
from ml_core.pacs.server import Server

_CONNECTION = ("own_ae_title", "own_port", "tls", "ca_file", "certificate", "key", "timeout")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    find = _add_action(actions, "find", "list the studies that match")
    find.add_argument("--name", default="", help="the start of a name, or a pattern with *")
    find.add_argument("--id", default="", help="the patient's ID")
    find.add_argument("--date", default="", help="such as 2026-03-02, or 2026-01-01..2026-03-31")
    find.add_argument("--accession", default="", help="the accession number")
    find.add_argument("--json", action="store_true", help="print JSON")
    get = _add_action(actions, "get", "fetch a study")
    get.add_argument("study_uid", metavar="STUDY_UID")
    get.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="new or empty")
    get.add_argument("--usable", action="store_true", help="leave out series that we cannot use")
    get.add_argument("--own-port", type=int, metavar="PORT", help="for C-MOVE (default: 11112)")
    store = _add_action(actions, "send", "store DICOM files")
    store.add_argument("files", type=Path, nargs="+", metavar="FILE")


def _add_action(
    actions: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, summary: str
) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=summary)
    parser.add_argument("server", metavar="AE@HOST:PORT")
    group = parser.add_argument_group("connection")
    group.add_argument("--own-ae-title", metavar="AE", help="ours (default: BOLDSCOPE)")
    group.add_argument("--tls", action="store_true", help="encrypt, and verify the PACS")
    group.add_argument("--ca-file", metavar="PEM", help="who signed the PACS's certificate")
    group.add_argument("--certificate", metavar="PEM", help="ours, if the PACS asks for one")
    group.add_argument("--key", metavar="PEM", help="the key of our certificate")
    group.add_argument("--timeout", type=float, metavar="S", help="of silence (default: 30)")
    return parser


def run(arguments: argparse.Namespace) -> int:
    given = {key: value for key in _CONNECTION if (value := vars(arguments).get(key)) is not None}
    server = Server.parse(arguments.server, **given)
    {"find": _find, "get": _get, "send": _send}[arguments.action](server, arguments)
    return 0


def _find(server: Server, arguments: argparse.Namespace) -> None:
    terms = {key: getattr(arguments, key) for key in ("name", "id", "date", "accession")}
    studies = [
        {
            "study_uid": study.uid,
            "name": study.name,
            "id": study.identity.id,
            "date": study.identity.scan_date and study.identity.scan_date.isoformat(),
            "description": study.description,
        }
        for study in find_studies(server, **terms)
    ]
    if arguments.json:
        common.print_json({"studies": studies})
        return
    for row in studies:
        print(*(value or "-" for value in row.values()), sep="  ")
    if not studies:
        print("No study matches.")


def _get(server: Server, arguments: argparse.Namespace) -> None:
    uid, folder = arguments.study_uid, arguments.output
    with common.progress_bar() as progress:
        got = fetch_to_folder(server, uid, folder, usable_only=arguments.usable, progress=progress)
    print(f"Fetched {got.count:,} files into {folder}.")
    for series in got.left_out:
        print(f"Left out: {series.description or series.modality}")


def _send(server: Server, arguments: argparse.Namespace) -> None:
    with common.progress_bar() as progress:
        send(server, arguments.files, progress)
    count = len(arguments.files)
    print(f"{server} stored {'1 file' if count == 1 else f'{count} files'}.")
