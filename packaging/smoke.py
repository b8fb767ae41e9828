"""Tries a built application on generated data: `python packaging/smoke.py PROGRAM`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from pydicom import dcmread, examples
from pydicom.uid import EncapsulatedPDFStorage
from pynetdicom import AE, evt

from ml_core.models.registry import MODELS
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.demo import TR, demo_subject, network_signals
from ml_core.workflow.opening import open_subject

PEOPLE = 12
RAW_VOLUMES = 40
MEASURES = "subject,age,sex,eTIV,Left-Hippocampus,Right-Hippocampus\n1,70,F,1400000,3600,3700\n"


def main(program: Path, folder: Path) -> None:
    def run(*arguments: object, program: Path = program) -> str:
        print("boldscope", *arguments, flush=True)
        # An empty home and no hub: whatever the models need must be inside the application.
        environment = os.environ | {
            "BOLDSCOPE_HOME": str(folder / "home"),
            "HF_HOME": str(folder / "hub"),
            "HF_HUB_OFFLINE": "1",
            "BOLDSCOPE_DENSENET": "",
            "QT_QPA_PLATFORM": "offscreen",
        }
        command = [str(program), *map(str, arguments)]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=600)

    _write_inputs(folder)
    # Windows and macOS open the window from a second program, which has no terminal.
    window = next(program.parent.glob("boldscope-window*"), program)
    run("--demo", "--classify", "--screenshot", "demo.png", program=window)
    assert (folder / "demo.png").read_bytes().startswith(b"\x89PNG")

    frozen = json.loads(run("classify", "0.npy", "--tr", TR, "--json"))["results"]
    source = classify(open_subject(Inputs(folder / "0.npy", tr=TR)), list(MODELS))
    for theirs, ours in zip(frozen, source, strict=True):
        assert theirs["status"] == ("needs_input" if ours.model == "severity" else "ok"), theirs
        shares = [theirs["probabilities"][name] for name in ours.probabilities]
        assert np.allclose(shares, list(ours.probabilities.values()), atol=1e-4), theirs

    run("report", "0.npy", "--tr", TR, "-o", "report.pdf")
    assert (folder / "report.pdf").read_bytes().startswith(b"%PDF")

    run("report", "scan.dcm", "--model", "connectome", "-o", "report.dcm")
    assert dcmread(folder / "report.dcm").EncapsulatedDocument.startswith(b"%PDF")

    pacs = AE("PACS")
    pacs.add_supported_context(EncapsulatedPDFStorage)
    server = pacs.start_server(
        ("127.0.0.1", 0), False, evt_handlers=[(evt.EVT_C_STORE, lambda _: 0)]
    )
    try:
        address = f"PACS@127.0.0.1:{server.server_address[1]}"
        assert "stored 1 file" in run("pacs", "send", address, "report.dcm")
    finally:
        pacs.shutdown()

    volumes = json.loads(run("volumes", "measures.csv", "--json"))["volumes"]
    assert volumes["hippocampus"]["percentile"] > 0
    for needed in ("resources/mindsnap/weights.safetensors", "docs/viewer.md"):
        assert (program.parent / "_internal" / needed).is_file(), needed

    run("batch", "cohort.csv", "--model", "connectome", "-o", "batch")
    assert json.loads((folder / "batch" / "run.json").read_text())["computed"] == PEOPLE

    run("evaluate", "connectome", "cohort.csv", "--folds", 2, "-o", "figures")
    assert json.loads((folder / "figures" / "metrics.json").read_text())["n"] == PEOPLE

    run("preprocess", "raw_bold.nii", "-o", "derivatives")
    [preprocessed] = (folder / "derivatives").rglob("*_desc-preproc_bold.nii.gz")
    assert json.loads(run("info", preprocessed, "--json"))["space"] == "mni"


def _write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    rows = ["subject,path,tr,diagnosis"]
    for person in range(PEOPLE):
        np.save(folder / f"{person}.npy", network_signals(rng))
        rows.append(f"{person},{person}.npy,{TR},{('control', 'asd')[person % 2]}")
    (folder / "cohort.csv").write_text("\n".join(rows))

    shutil.copy(examples.get_path("mr"), folder / "scan.dcm")
    (folder / "measures.csv").write_text(MEASURES)
    (folder / "resources.py").write_text(
        "raise SystemExit('The program ran a user’s file.')", "utf-8"
    )

    scan = demo_subject().scan
    assert scan is not None
    displaced = scan.affine.copy()
    displaced[:3, 3] += (10, 25, -15)
    image = nib.Nifti1Image(scan.stored[..., :RAW_VOLUMES], displaced)
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_zooms((*scan.voxel_mm, TR))
    image.to_filename(folder / "raw_bold.nii")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).absolute(), Path(scratch))
