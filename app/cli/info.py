"""`info`: what a file is."""

import argparse
import sys
from dataclasses import asdict
from typing import Any

from app.cli import common
from ml_core.subject import Subject
from ml_core.workflow.opening import open_subject


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    with common.progress_bar() as progress:
        subject = open_subject(common.inputs_from(arguments), progress, use_cache=False)
    facts = _facts(subject)
    findings = subject.with_findings(subject.quality.reasons if subject.quality else ()).findings
    if arguments.json:
        common.print_json(facts | {"findings": [asdict(finding) for finding in findings]})
        return 0
    for name, value in facts.items():
        text = " × ".join(f"{n:g}" for n in value) if isinstance(value, list) else value
        print(f"{name:<9}", "unknown" if text is None else text)
    common.print_findings(findings, sys.stdout)
    common.print_questions(subject, sys.stdout)
    return 0


def _facts(subject: Subject) -> dict[str, Any]:
    shape = voxel_mm = None
    if scan := subject.scan:
        shape = [*(scan.grid_shape[axis] for axis in scan.file_axes), scan.volume_count]
        voxel_mm = [round(float(scan.voxel_mm[axis]), 5) for axis in scan.file_axes]
    elif series := subject.raw_series:
        shape = [series.values.shape[1], 1, 1, len(series.values)]
    return {
        "shape": shape,
        "voxel_mm": voxel_mm,
        "tr": subject.tr,
        "space": subject.space,
        "modality": subject.modality,
        "age": subject.age,
        "sex": subject.sex,
        "quality": subject.quality and subject.quality.verdict.value,
    }
