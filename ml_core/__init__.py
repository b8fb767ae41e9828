"""The science of boldscope, for scripts and notebooks. It never loads Qt.

>>> from ml_core import classify, open_subject, prepare
>>> subject = prepare(open_subject("sub-01_task-rest_bold.nii.gz", age=12))  # doctest: +SKIP
>>> [result] = classify(subject, "consensus")  # doctest: +SKIP

Each name is imported from its module on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_NAMES_IN = {
    "findings": ("ChoiceNeeded", "Finding", "InputError"),
    "io.atlas": ("read_atlas",),
    "models.result": ("Result",),
    "preprocess.settings": ("Settings",),
    "progress": ("Progress",),
    "regions": ("AAL", "Atlas"),
    "signals.cleaning": ("STRATEGIES", "Strategy"),
    "signals.connectivity": ("correlation_matrix",),
    "signals.pft": ("denoise", "invert", "pft"),
    "subject": ("Subject",),
    "values": ("Identity", "Inputs", "Modality", "RegionalSeries", "Scan"),
    "workflow.classifying": ("classify",),
    "workflow.demo": ("demo_subject",),
    "workflow.denoising": ("atlas_series", "denoise_series", "seed_mapper"),
    "workflow.opening": ("open_subject",),
    "workflow.preparing": ("prepare", "preprocess_subject"),
    "workflow.questions": ("open_questions",),
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}

if TYPE_CHECKING:
    from ml_core.findings import ChoiceNeeded as ChoiceNeeded
    from ml_core.findings import Finding as Finding
    from ml_core.findings import InputError as InputError
    from ml_core.io.atlas import read_atlas as read_atlas
    from ml_core.models.result import Result as Result
    from ml_core.preprocess.settings import Settings as Settings
    from ml_core.progress import Progress as Progress
    from ml_core.regions import AAL as AAL
    from ml_core.regions import Atlas as Atlas
    from ml_core.signals.cleaning import STRATEGIES as STRATEGIES
    from ml_core.signals.cleaning import Strategy as Strategy
    from ml_core.signals.connectivity import correlation_matrix as correlation_matrix
    from ml_core.signals.pft import denoise as denoise
    from ml_core.signals.pft import invert as invert
    from ml_core.signals.pft import pft as pft
    from ml_core.subject import Subject as Subject
    from ml_core.values import Identity as Identity
    from ml_core.values import Inputs as Inputs
    from ml_core.values import Modality as Modality
    from ml_core.values import RegionalSeries as RegionalSeries
    from ml_core.values import Scan as Scan
    from ml_core.workflow.classifying import classify as classify
    from ml_core.workflow.demo import demo_subject as demo_subject
    from ml_core.workflow.denoising import atlas_series as atlas_series
    from ml_core.workflow.denoising import denoise_series as denoise_series
    from ml_core.workflow.denoising import seed_mapper as seed_mapper
    from ml_core.workflow.opening import open_subject as open_subject
    from ml_core.workflow.preparing import prepare as prepare
    from ml_core.workflow.preparing import preprocess_subject as preprocess_subject
    from ml_core.workflow.questions import open_questions as open_questions
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
