"""A trained model: an estimator with its calibration, limits and card, and its folder on disk."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors
from scipy import special

from ml_core.arrays import Floats
from ml_core.evaluation.calibration import Calibration
from ml_core.evaluation.card import Card
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.files import written_atomically
from ml_core.models import registry
from ml_core.models.consensus.members import MEMBERS_FOLDER
from ml_core.models.contract import CannotJudge, Estimator, FittedState
from ml_core.models.result import Result, Status
from ml_core.models.screening import RunCovariates, TrainingRange
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject

_WEIGHTS = "weights.safetensors"
_CARD = "card.json"
_HELD_OUT = "held_out."


def affected_log_odds(scores: Floats) -> Floats:
    """Scores on one axis: the log odds of any other class against the first."""
    return np.asarray(special.logsumexp(scores[..., 1:], axis=-1) - scores[..., 0])


def cohort_key(people: LabelledCohort) -> str:
    """Recognises the same rows with the same labels, and names nobody."""
    rows = [people.subjects.tolist(), people.labels.tolist()]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class Model:
    estimator: Estimator[Any]
    classes: tuple[str, ...]
    calibration: Calibration
    training_range: TrainingRange | None  # None for a model that reads no series
    reference_scores: Mapping[str, Floats]  # percentiles of held-out scores, by true class
    card: Card
    # Each training row's held-out scores, under `cohort_key`: what a consensus is fitted on.
    held_out: Mapping[str, Floats] = field(default_factory=dict)
    members: Mapping[str, Model] = field(default_factory=dict)  # trained with it; saved inside it

    def predict(self, subject: Subject, progress: Progress = SILENT) -> Result:
        return self.judge(
            subject, lambda: self.estimator.features(subject, progress.part(0, 0.4)), progress
        )

    def judge(self, subject: Subject, read: Callable[[], object], progress: Progress) -> Result:
        """`predict`, from the features that `read` gives."""
        try:
            return self._answer(subject, read(), progress)
        except CannotJudge as refusal:
            return Result(self.estimator.name, refusal.status, reason=str(refusal), card=self.card)

    def _answer(self, subject: Subject, features: object, progress: Progress) -> Result:
        estimator = self.estimator
        findings = estimator.screen(subject, features)
        if self.training_range and (vitals := RunCovariates.of(subject)):
            findings = self.training_range.check(vitals) + findings
        scores = estimator.scores([features])[0]
        if not np.isfinite(scores).all():
            raise CannotJudge("The model could not compute a score from this input.")
        evidence = replace(
            estimator.evidence(subject, features, progress.part(0.4, 1)),
            raw_scores=self._by_class(scores),
            weighted_label=self.classes[scores.argmax()],
            score=float(affected_log_odds(scores)),
            reference_scores=self.reference_scores,
        )
        probabilities = self._by_class(self.calibration.probabilities(scores))
        result = Result(
            estimator.name,
            Status.OK,
            probabilities,
            card=self.card,
            findings=findings,
            evidence=evidence,
        )
        return estimator.complete(result, features)

    def _by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.classes, values.tolist(), strict=True))

    def save(self, folder: Path) -> None:
        learned = self.estimator.learned()
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {name: np.array(array, order="C") for name, array in learned.arrays.items()}
        arrays |= {
            _HELD_OUT + key: np.array(s, "f4", order="C") for key, s in self.held_out.items()
        }
        files = {_WEIGHTS: safetensors.save(arrays), _CARD: _json_bytes(self.card.to_json())}
        manifest = {
            "format_version": registry.FORMAT_VERSION,
            "model": self.estimator.name,
            "settings": asdict(self.estimator),
            "chosen": self.estimator.chosen_,
            "classes": self.classes,
            "calibration": asdict(self.calibration),
            "training_range": self.training_range and asdict(self.training_range),
            "reference_scores": {
                name: np.round(scores, 4).tolist() for name, scores in self.reference_scores.items()
            },
            "facts": learned.facts,
            "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        }
        manifest["checksum"] = _checksum(manifest)
        with written_atomically(folder) as scratch:
            scratch.mkdir()
            for name, data in (files | {registry.MANIFEST: _json_bytes(manifest)}).items():
                (scratch / name).write_bytes(data)
            for name, member in self.members.items():
                member.save(scratch / MEMBERS_FOLDER / name)

    @staticmethod
    def load(folder: Path) -> Model:
        manifest = registry.read_manifest(folder)
        files = _verified_files(folder, manifest)
        estimator_class = registry.MODELS[manifest["model"]].estimator_class()
        estimator = estimator_class(**_fields(manifest["settings"]))
        estimator.chosen_ = manifest["chosen"]
        arrays = safetensors.load(files[_WEIGHTS])
        keys = [name.removeprefix(_HELD_OUT) for name in arrays if name.startswith(_HELD_OUT)]
        held_out = {key: arrays.pop(_HELD_OUT + key) for key in keys}
        estimator.restore(FittedState(arrays, manifest["facts"]))
        limits = manifest["training_range"]
        return Model(
            estimator,
            tuple(manifest["classes"]),
            Calibration(**_fields(manifest["calibration"])),
            TrainingRange(**limits) if limits else None,
            {name: np.array(scores) for name, scores in manifest["reference_scores"].items()},
            Card.from_json(json.loads(files[_CARD])),
            held_out,
        )


def _verified_files(folder: Path, manifest: dict[str, Any]) -> dict[str, bytes]:
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise registry.damaged(folder)
    try:
        files = {name: (folder / name).read_bytes() for name in (_WEIGHTS, _CARD)}
    except OSError as error:
        raise registry.damaged(folder) from error
    found = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    if found != manifest["sha256"]:
        raise registry.damaged(folder)
    return files


def _checksum(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(_json_bytes(manifest)).hexdigest()


def _json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()


def _fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _with_tuples(value) for name, value in fields.items()}


def _with_tuples(value: object) -> object:
    """JSON gives lists where settings hold tuples."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
