"""`signals`: the regional time series and their correlations, of one run or of a study."""

import argparse
from dataclasses import replace
from pathlib import Path

from app.cli import common, studies
from ml_core.cohort.settings import StudySettings, read_settings
from ml_core.files import refuse_input
from ml_core.findings import InputError
from ml_core.io.atlas import read_atlas
from ml_core.regions import AAL
from ml_core.signals.cleaning import MODELS_STRATEGY, STRATEGIES, Strategy
from ml_core.values import Inputs
from ml_core.workflow.denoising import denoise_run
from ml_core.workflow.extracting import (
    cleaned_series,
    open_in_mni_space,
    raw_series,
    write_connectivity,
    write_mni_image,
    write_series,
)

_TEXT_SUFFIXES = (".tsv", ".csv", ".txt")
_CLEANING_OPTIONS = (
    "strategy",
    "global_signal",
    "band",
    "no_filter",
    "censor",
    "fd_limit",
    "denoised",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_input_arguments(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="F.tsv|DIR", help="write the series, or a study's")
    add("--connectivity", type=Path, metavar="F.tsv", help="write their correlation matrix")
    add("--denoised", type=Path, metavar="F.nii.gz", help="write the cleaned run")
    add("--atlas", type=Path, metavar="IMAGE", help="labels in MNI space, or aal (the default)")
    add("--names", type=Path, metavar="TABLE", help="the names of those labels")
    add("--raw", action="store_true", help="plain means of every volume")
    add("--interpolate", action="store_true", help="fill censored volumes, otherwise n/a")
    add("--overwrite", action="store_true", help="replace the output files")
    add, switch = (
        parser.add_argument_group("denoising").add_argument,
        argparse.BooleanOptionalAction,
    )
    add("--strategy", type=str.lower, choices=STRATEGIES, help="default: as the models read it")
    add("--global-signal", action=switch, help="regress it out, whatever the strategy")
    add("--band", type=float, nargs=2, metavar=("LOW", "HIGH"), help="in Hz (default: 0.01 0.1)")
    add("--no-filter", action="store_true", default=None, help="keep all frequencies")
    add("--censor", action=switch, help="censor flagged volumes (default: yes)")
    millimetres = common.number_between(0.01, 100)
    add("--fd-limit", type=millimetres, metavar="MM", help="censor larger movements (default: 0.5)")
    studies.add_worker_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.names and _is_aal(arguments.atlas):
        raise InputError("--names needs the image that it names: give it with --atlas.")
    if studies.is_study(arguments):
        return studies.export(arguments, _study_settings(arguments), signals=True)
    inputs, strategy = common.inputs_from(arguments), _strategy(arguments, MODELS_STRATEGY)
    _check_files(arguments, inputs)
    atlas = AAL if _is_aal(arguments.atlas) else read_atlas(arguments.atlas, arguments.names)
    with common.progress_bar() as progress:
        if arguments.raw:
            series = raw_series(inputs, progress, atlas)
        else:
            subject = open_in_mni_space(inputs, progress.part(0, 0.9))
            series = cleaned_series(subject, progress.part(0.9, 1), atlas, strategy)
    if arguments.denoised:
        image = denoise_run(subject, strategy, interpolate=arguments.interpolate)
        write_mni_image(image, arguments.denoised, overwrite=arguments.overwrite)
    if arguments.output:
        write_series(
            series,
            arguments.output,
            interpolate=arguments.interpolate,
            overwrite=arguments.overwrite,
        )
    if arguments.connectivity:
        write_connectivity(series, arguments.connectivity, overwrite=arguments.overwrite)
    common.print_findings(series.findings)
    return 0


def _is_aal(atlas: Path | None) -> bool:
    return atlas is None or str(atlas).lower() == "aal"


def _study_settings(arguments: argparse.Namespace) -> StudySettings:
    """Return the study's settings, as the options change them."""
    if not arguments.output or arguments.connectivity or arguments.denoised or arguments.raw:
        raise InputError(
            "A study's series and matrices go into one folder: give -o DIR, without "
            "--connectivity, --denoised or --raw."
        )
    settings = read_settings(arguments.path)
    if arguments.atlas:
        atlas = None if _is_aal(arguments.atlas) else arguments.atlas.absolute()
        settings = replace(
            settings, atlas=atlas, names=arguments.names and arguments.names.absolute()
        )
    return replace(settings, strategy=_strategy(arguments, settings.strategy))


def _strategy(arguments: argparse.Namespace, usual: Strategy) -> Strategy:
    """Apply the options to the strategy that they name, or else to the `usual` one."""
    if arguments.raw and any(getattr(arguments, name) is not None for name in _CLEANING_OPTIONS):
        raise InputError("--raw gives plain means, so it takes no denoising options.")
    if arguments.band and arguments.no_filter:
        raise InputError("Give --band or --no-filter, not both.")
    if arguments.fd_limit and arguments.censor is False:
        raise InputError("Give --fd-limit or --no-censor, not both.")
    strategy = STRATEGIES[arguments.strategy] if arguments.strategy else usual
    return replace(
        strategy,
        global_signal=(
            strategy.global_signal if arguments.global_signal is None else arguments.global_signal
        ),
        band_hz=None if arguments.no_filter else tuple(arguments.band or ()) or strategy.band_hz,
        censor=(strategy.censor or bool(arguments.fd_limit))
        if arguments.censor is None
        else arguments.censor,
        fd_limit_mm=arguments.fd_limit or usual.fd_limit_mm,
    )


def _check_files(arguments: argparse.Namespace, inputs: Inputs) -> None:
    tables = [path for path in (arguments.output, arguments.connectivity) if path]
    outputs = [*tables, arguments.denoised] if arguments.denoised else tables
    if not outputs:
        raise InputError("Say where to write, with -o for the series or --connectivity.")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("The series and the connectivity need a file each.")
    if arguments.denoised and not arguments.denoised.name.lower().endswith((".nii", ".nii.gz")):
        raise InputError(
            f"The run is an image, so {arguments.denoised} must end in .nii.gz or .nii."
        )
    for path in outputs:
        if path in tables and path.suffix.lower() not in _TEXT_SUFFIXES:
            raise InputError(f"The table is text, so {path} must end in .tsv, .csv or .txt.")
        refuse_input(path, filter(None, (arguments.atlas, arguments.names)))
        common.check_output(path, inputs, overwrite=arguments.overwrite)
