"""The science of boldscope, for scripts and notebooks. It never loads Qt.

>>> from ml_core import classify, open_subject, prepare
>>> subject = prepare(open_subject("sub-01_task-rest_bold.nii.gz", age=12))  # doctest: +SKIP
>>> [result] = classify(subject, "consensus")  # doctest: +SKIP

Each name is imported from its module on first use, so importing the package costs nothing.
`__init__.pyi` lists the same names for editors and type checkers.
"""

from importlib import import_module

__version__ = "0.3.0"

_NAMES_IN = {
    "findings": ("BoldscopeError", "ChoiceNeeded", "Finding", "InputError", "MachineError"),
    "io.atlas": ("read_atlas",),
    "models.result": ("Result",),
    "preprocess.settings": ("Settings",),
    "progress": ("Progress",),
    "regions": ("AAL", "REGION_NAMES", "Atlas"),
    "signals.cleaning": ("STRATEGIES", "Strategy"),
    "signals.connectivity": ("correlation_matrix",),
    "signals.pft": ("denoise", "invert", "pft"),
    "subject": ("Subject",),
    "values": ("Identity", "Inputs", "Modality", "RegionalSeries", "Scan"),
    "workflow.anatomy": ("measure_volumes",),
    "workflow.classifying": ("classify",),
    "workflow.demo": ("demo_subject",),
    "workflow.denoising": ("atlas_series", "denoise_run", "denoise_series", "seed_mapper"),
    "workflow.networks": ("measure_networks",),
    "workflow.opening": ("open_subject",),
    "workflow.preparing": ("prepare", "preprocess_subject"),
    "workflow.questions": ("open_questions",),
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
