"""What the commands that take a study share: their workers, and an export with its settings."""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from app.cli import common
from ml_core.cohort.settings import StudySettings, read_settings, write_settings
from ml_core.cohort.study import read_study
from ml_core.findings import BoldscopeError, InputError
from ml_core.io.kinds import Kind, holds_dicom, kind_of
from ml_core.values import Inputs

SOME_FAILED = 1
_KEPT = "These settings are now the study's, for later commands too."
_FOR_EVERY_RUN = ("tr", "without", "find_companions")


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("workers, for a study").add_argument
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster")
    add(
        "--workers",
        type=common.whole_number_from(1),
        metavar="N",
        help="local worker processes (default: one a core, as far as memory allows)",
    )


def check_workers(arguments: argparse.Namespace) -> None:
    if arguments.scheduler is not None and arguments.workers:
        raise InputError("--workers sizes the local cluster, so it cannot go with --scheduler.")


def is_study(arguments: argparse.Namespace) -> bool:
    path = arguments.path
    if not path.exists():
        return False
    if kind_of(path) is Kind.COHORT:
        return True
    return not arguments.series and path.is_dir() and _has_a_dicom_folder_a_person(path)


def _has_a_dicom_folder_a_person(folder: Path) -> bool:
    """Return whether several people's DICOM lies here, and no inner folder mixes two."""
    if holds_dicom(folder, 0) or not holds_dicom(folder):
        return False
    from ml_core.io.dicom.folders import find_series

    folder = folder.absolute()
    owners = {(s.paths[0].relative_to(folder).parts[0], s.person) for s in find_series(folder)}
    return len({person for _, person in owners}) > 1 and len(dict(owners)) == len(owners)


def export(arguments: argparse.Namespace, settings: StudySettings, *, signals: bool) -> int:
    """Export the images or the signals, and keep changed settings with the study."""
    from ml_core.cohort.dataset import refuse_foreign
    from ml_core.cohort.denoised import cached_atlas
    from ml_core.cohort.export import INCLUSION, export_study

    check_workers(arguments)
    study, options = read_study(arguments.path), _options_for_every_run(arguments)
    runs = tuple(replace(run, inputs=replace(run.inputs, **options)) for run in study.runs)
    refuse_foreign(arguments.output)
    notice = ""
    if settings != (before := read_settings(study.path)):
        cached_atlas(settings, settings.atlas_digest())  # one that cannot be used is not kept
        notice = write_settings(study.path, settings) or _KEPT
    try:
        with common.progress_bar(time_left=False) as progress:
            summary = export_study(
                replace(study, runs=runs),
                arguments.output,
                settings,
                progress,
                images=not signals,
                signals=signals,
                interpolate=signals and arguments.interpolate,
                scheduler=arguments.scheduler,
                workers=arguments.workers,
            )
    except BoldscopeError:  # a refused command changes no setting
        if notice:
            write_settings(study.path, before)
        raise
    if notice:
        print(notice, file=sys.stderr)
    common.print_findings(summary.findings)
    outcome = f"see {arguments.output}"
    if signals:
        outcome = (
            f"{summary.included:,} included under the strategy “{settings.strategy.title}”, see "
            f"{arguments.output / INCLUSION}"
        )
    print(f"{summary.counts}: {outcome}.", file=sys.stderr)
    return SOME_FAILED if summary.counts.failed else 0


def _options_for_every_run(arguments: argparse.Namespace) -> dict[str, Any]:
    asked, plain = common.inputs_from(arguments), Inputs(arguments.path)
    values = {each.name: getattr(asked, each.name) for each in fields(Inputs)}
    given = {name: value for name, value in values.items() if value != getattr(plain, name)}
    given.pop("slice_order", None)
    if given.keys() - _FOR_EVERY_RUN:
        raise InputError(
            "Of the options about an input, a study takes only --tr, --without and "
            "--no-companions: give the others as columns of its table."
        )
    return given
