"""A trained model: an estimator with its calibration, limits and card, and its folder on disk."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from ml_core.arrays import Floats
from ml_core.evaluation.calibration import Calibration
from ml_core.evaluation.card import Card
from ml_core.files import written_atomically
from ml_core.findings import Finding, Topic, bearing_on, info, warning
from ml_core.formats import convert
from ml_core.models import registry
from ml_core.models.contract import CannotJudge, Estimator, FittedState, estimator_class
from ml_core.models.evidence import Note, Part, Scores
from ml_core.models.migration import migrated_card
from ml_core.models.recognition import TrainingRows
from ml_core.models.result import Result, Status
from ml_core.models.screening import RunCovariates, TrainingRange, refuse_errors
from ml_core.progress import SILENT, Progress
from ml_core.subject import Subject

_WEIGHTS = "weights.safetensors"
_CARD = "card.json"
_IN_TRAINING = info(
    "training_person",
    "This person was in the training data, so the answer is the one from a fit that had not seen "
    "them.",
)
_NEAR_TRAINING = warning(
    "resembles_training",
    "This input closely resembles one in the training data. If it is that person's, the answer "
    "is flattered.",
)
_EVIDENCE_IN_TRAINING = Note(
    "What weighed most comes from the final model, which was trained on this person."
)


def affected_log_odds(scores: Floats) -> Floats:
    """Return the log odds of any other class against the first."""
    return np.asarray(np.logaddexp.reduce(scores[..., 1:], axis=-1) - scores[..., 0])


@dataclass(frozen=True, eq=False)
class Model:
    estimator: Estimator[Any]
    classes: tuple[str, ...]
    calibration: Calibration
    training_range: TrainingRange | None  # None for a model that reads no series
    reference_scores: Mapping[str, Floats]  # percentiles of held-out scores, by true class
    card: Card
    training_rows: TrainingRows | None = None
    members: Mapping[str, Model] = field(default_factory=dict)  # trained with it; saved inside it

    def predict(
        self, subject: Subject, progress: Progress = SILENT, *, explain: bool = True
    ) -> Result:
        """The answer at the condition's default prior, or why there is none."""
        topics, condition = self.estimator.entry.rests_on, self.estimator.condition
        try:
            result = self._answer(subject, progress, explain)
        except CannotJudge as refusal:
            result = replace(self._result(refusal.status), reason=str(refusal), cause=refusal.cause)
        findings = tuple(dict.fromkeys(bearing_on(subject.findings, topics) + result.findings))
        return replace(result, findings=findings).at_prior(condition.prior)

    def recall(self, subject: Subject, explain: bool) -> Result:
        """Predict, but give a training row its held-out answer even outside the limits."""
        scores, _, _ = self._recognised(subject)
        if scores is None:
            return self.predict(subject, explain=explain)
        return self._result(Status.OK, scores)

    def _answer(self, subject: Subject, progress: Progress, explain: bool) -> Result:
        estimator = self.estimator
        refuse_errors(subject, estimator.entry.reads)
        features = estimator.features(subject, progress.part(0, 0.6))
        refuse_errors(subject, Topic.AGE)  # only now, as the model may not apply to this input
        findings: tuple[Finding, ...] = ()
        covariates = RunCovariates.of(subject) if self.training_range else None
        if self.training_range and covariates:
            findings = self.training_range.check(covariates)
        findings += estimator.screen(subject, features)

        scores, held_out, remarks = self._recognised(subject)
        if scores is None:
            scores = estimator.scores([features])[0]
        if not np.isfinite(scores).all():
            raise CannotJudge("The model could not compute a score from this input.")
        result = replace(
            self._result(Status.OK, scores),
            findings=findings + remarks,
            held_out=held_out is not None,
            run_seconds=covariates.seconds if covariates else None,
        )
        result = estimator.complete(result, features, held_out)
        if not explain:
            return result
        parts = estimator.evidence(subject, features, progress.part(0.6, 1))
        caveat = [_EVIDENCE_IN_TRAINING] if result.held_out and parts else []
        return replace(result, evidence=(self._scores_part(scores), *parts, *caveat))

    def _recognised(
        self, subject: Subject
    ) -> tuple[Floats | None, Mapping[str, Floats] | None, tuple[Finding, ...]]:
        """A training row's held-out scores and values, and what to tell the reader."""
        if (rows := self.training_rows) is None:
            return None, None, ()
        row, distance = rows.nearest(self.estimator.sketch(subject))
        same, similar = self.estimator.sketch_limits
        if distance > same:
            return None, None, (_NEAR_TRAINING,) if distance <= similar else ()
        values = {name: each[row].astype(float) for name, each in rows.values.items()}
        return rows.scores[row].astype(float), values, (_IN_TRAINING,)

    def _result(self, status: Status, scores: Floats | None = None) -> Result:
        shares = {} if scores is None else self._by_class(self.calibration.probabilities(scores))
        estimator = self.estimator
        return Result(estimator.name, status, shares, card=self.card, condition=estimator.condition)

    def _scores_part(self, scores: Floats) -> Part:
        label, score = self.classes[scores.argmax()], float(affected_log_odds(scores))
        return Scores(self._by_class(scores), label, score, self.reference_scores)

    def _by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.classes, values.tolist(), strict=True))

    def save(self, folder: Path) -> None:
        learned = self.estimator.learned()
        arrays = {**learned.arrays, **(self.training_rows.arrays() if self.training_rows else {})}
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
        files = {_WEIGHTS: safetensors.save(arrays), _CARD: _json_bytes(self.card.to_json())}
        member_folders = {name: f"{registry.MEMBERS_FOLDER}/{name}" for name in self.members}
        manifest = {
            "format_version": registry.MODEL.version,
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
            "member_folders": member_folders,
            "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
        }
        manifest["checksum"] = _checksum(manifest)
        with written_atomically(folder) as scratch:
            scratch.mkdir()
            for name, data in (files | {registry.MANIFEST: _json_bytes(manifest)}).items():
                (scratch / name).write_bytes(data)
            for name, member in self.members.items():
                member.save(scratch / member_folders[name])

    @staticmethod
    def load(folder: Path) -> Model:
        """Load the model alone. `classifying.load_model` also gives an ensemble its members."""
        files, manifest = _verified_files(folder), registry.read_manifest(folder)
        settings: dict[str, Any] = {
            name: tuple(each) if isinstance(each, list) else each
            for name, each in manifest["settings"].items()
        }
        estimator = estimator_class(manifest["model"])(**settings)
        estimator.chosen_ = manifest["chosen"]
        arrays = safetensors.load(files[_WEIGHTS])
        estimator.restore(FittedState(arrays, manifest["facts"]))
        limits = manifest["training_range"]
        card = convert(json.loads(files[_CARD]), Card)
        return Model(
            estimator,
            manifest["classes"],
            convert(manifest["calibration"], Calibration),
            TrainingRange(**limits) if limits else None,
            {name: np.array(scores) for name, scores in manifest["reference_scores"].items()},
            migrated_card(card, estimator, manifest["format_version"]),
            TrainingRows.from_arrays(arrays),
        )


def _verified_files(folder: Path) -> dict[str, bytes]:
    manifest = registry.stored_manifest(folder)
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
