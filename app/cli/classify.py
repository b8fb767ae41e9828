"""`classify`: the models' answers for one person."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from app.cli import common
from ml_core.findings import Topic, bearing_on
from ml_core.models.registry import MODELS
from ml_core.models.result import RESEARCH_NOTICE, Result
from ml_core.models.summary import describe
from ml_core.subject import Subject
from ml_core.values import Inputs
from ml_core.workflow.analysis import analyse
from ml_core.workflow.classifying import load_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    common.add_model_argument(parser)
    common.add_prior_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    inputs, models = common.inputs_from(arguments), common.models_from(arguments)
    subject, results = classified(inputs, models, common.priors_from(arguments), explain=False)
    of_results = (finding for result in results for finding in result.findings)
    # A run whose preprocessing broke off has not been judged.
    quality = None if bearing_on(subject.failures, [Topic.RUN]) else subject.quality
    findings = dict.fromkeys(
        (*subject.findings, *(quality.reasons if quality else ()), *of_results)
    )
    if arguments.json:
        common.print_json(
            {
                "quality": quality.verdict.value if quality else None,
                "checks": quality.to_json()["checks"] if quality else [],
                "findings": [asdict(finding) for finding in findings],
                "results": [result.to_json() for result in results],
                "notice": RESEARCH_NOTICE,
            }
        )
    else:
        common.print_findings(findings, sys.stdout)
        common.print_questions(subject, sys.stdout)
        print("", *map(describe, results), RESEARCH_NOTICE, sep="\n")
    return 0


def classified(
    inputs: Inputs,
    models: Sequence[str],
    priors: Mapping[str, float] | None = None,
    *,
    explain: bool = True,
) -> tuple[Subject, list[Result]]:
    for folder in (model for model in models if model not in MODELS):
        load_model(folder)  # a damaged folder is bad input
    with common.progress_bar() as progress:
        subject, results = analyse(inputs, models, progress, priors=priors, explain=explain)
    return subject, list(results.values())
