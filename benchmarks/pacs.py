"""Fetching a study from Orthanc, beside DCMTK's getscu."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.data import SHARED
from benchmarks.measuring import median_seconds
from benchmarks.table import Row
from ml_core.pacs.fetching import fetch_to_folder
from ml_core.pacs.finding import find_studies
from tests.ml_core.pacs import servers


def rows() -> Iterator[Row]:
    try:
        with servers.private_network():
            found = [_fetch(prompt=False), _fetch(prompt=True)]
    except servers.Unavailable as cause:
        found = [Row("fetch a study", "", str(cause), "", None)]
    yield from found


def _fetch(*, prompt: bool) -> Row:
    files = sorted((SHARED / "formats/dicom/ge/dicom").iterdir())
    with tempfile.TemporaryDirectory() as folder, servers.orthanc(Path(folder), prompt) as server:
        servers.load(server, files)
        uid = find_studies(server)[0].uid
        keys = ("-k", "QueryRetrieveLevel=STUDY", "-k", f"StudyInstanceUID={uid}")
        getscu = [servers.program("getscu"), "-S", "-aec", server.ae_title, "-aet", "BOLDSCOPE"]
        getscu += [*keys, "--max-pdu", "131072", "+B", server.host, str(server.port)]

        def ours() -> None:
            fetch_to_folder(server, uid, Path(tempfile.mkdtemp(dir=folder)))

        def peer() -> None:
            fastest = os.environ | {"TCP_NODELAY": "1"}
            subprocess.run(getscu, cwd=tempfile.mkdtemp(dir=folder), env=fastest, check=True)

        our_seconds, peer_seconds = median_seconds(ours, 3), median_seconds(peer, 3)
    tuning = "with TCP_NODELAY" if prompt else "as installed"
    return Row(
        f"fetch {len(files)} images from Orthanc {tuning}",
        f"{our_seconds:.2f} s",
        f"getscu: {peer_seconds:.2f} s",
        "no slower",
        our_seconds <= peer_seconds,
    )
