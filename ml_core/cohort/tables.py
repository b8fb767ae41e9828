"""A study's results, quality measures and ratings as tables."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

import pandas as pd

from ml_core.cohort.outcome import Outcome
from ml_core.cohort.ratings import Rating
from ml_core.cohort.study import StudyRun

RESULT_COLUMNS = ["subject", "model", "status", "label", "reason"]


def results_table(
    outcomes: Iterable[tuple[StudyRun, Outcome]], models: Sequence[str]
) -> pd.DataFrame:
    """A row for each run and model. `mmse` and `run` come last, where they say something."""
    table = pd.DataFrame(row for run, outcome in outcomes for row in _rows(run, outcome, models))
    probabilities = sorted(name for name in table if name.startswith("p_"))
    further = ["mmse"] if "mmse" in table else []
    if len(table) and (table["run"] != table["subject"]).any():
        further.append("run")
    return table.reindex(columns=RESULT_COLUMNS + probabilities + further)


def quality_table(
    outcomes: Iterable[tuple[StudyRun, Outcome]], models: Sequence[str]
) -> pd.DataFrame:
    """A row for each run, with what its readers, its quality checks and the models warned of."""
    rows = []
    for run, outcome in outcomes:
        answers = (outcome.answers[model] for model in models if model in outcome.answers)
        warnings = [outcome.measures.warnings, *(answer.warnings for answer in answers)]
        joined = " ".join(dict.fromkeys(filter(None, warnings)))
        rows.append(_who(run) | asdict(outcome.measures) | {"warnings": joined})
    return pd.DataFrame(rows).astype({"volumes": "Int64"})


def ratings_table(rated: Iterable[tuple[StudyRun, Rating]]) -> pd.DataFrame:
    rows = []
    for run, rating in rated:
        cells = {
            "rating": rating.grade and rating.grade.value,
            "note": rating.note or None,
            "file_replaced": "yes" if rating.of_another_file else None,
        }
        rows.append(_who(run) | {"path": str(run.inputs.path)} | cells)
    return pd.DataFrame(rows)


def _who(run: StudyRun) -> dict[str, object]:
    return {"subject": run.subject, "run": run.name}


def _rows(run: StudyRun, outcome: Outcome, models: Sequence[str]) -> Iterable[dict[str, object]]:
    answers = {model: outcome.answers[model] for model in models if model in outcome.answers}
    methods = [answer.model for answer in answers.values()]
    for model, answer in answers.items():
        yield {
            **_who(run),
            # Two models of one method are told apart by their folders.
            "model": answer.model if methods.count(answer.model) == 1 else model,
            "status": answer.status.value,
            "label": answer.label,
            "reason": answer.reason,
            **{f"p_{name}": share for name, share in answer.probabilities.items()},
            **({} if answer.mmse is None else {"mmse": answer.mmse}),
        }
