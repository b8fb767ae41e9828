"""A study's results, quality measures and ratings as tables."""

from collections.abc import Iterable, Sequence

import pandas as pd

from ml_core.cohort.limits import CHECK_BY_ID, LabLimits, checks_under
from ml_core.cohort.outcome import Outcome
from ml_core.cohort.ratings import Rating
from ml_core.cohort.study import StudyRun
from ml_core.quality.verdict import worst_first

RESULT_COLUMNS = ["subject", "model", "status", "label", "reason"]
QUALITY_COLUMNS = [
    "subject",
    "run",
    "verdict",
    "peak_dvars",
    "warnings",
    "beyond_limits",
    "not_checked",
]


def results_table(
    outcomes: Iterable[tuple[StudyRun, Outcome]], models: Sequence[str]
) -> pd.DataFrame:
    """Return a row for each run and model, with `mmse` and `run` where they say something."""
    table = pd.DataFrame(row for run, outcome in outcomes for row in _rows(run, outcome, models))
    probabilities = sorted(name for name in table if name.startswith("p_"))
    further = ["mmse"] if "mmse" in table else []
    if len(table) and (table["run"] != table["subject"]).any():
        further.append("run")
    last = ["reading", "held_out", "grade"]
    return table.reindex(columns=[*RESULT_COLUMNS, *probabilities, *further, *last])


def quality_table(
    outcomes: Iterable[tuple[StudyRun, Outcome]], models: Sequence[str], lab: LabLimits
) -> pd.DataFrame:
    """Return a row for each run: its verdict, what was warned of, and a column for each check."""
    rows = []
    for run, outcome in outcomes:
        measures = outcome.measures
        answers = (outcome.answers[model] for model in models if model in outcome.answers)
        warnings = [measures.warnings, outcome.failure, *(answer.warnings for answer in answers)]
        judged = checks_under(measures.checks, lab) if measures.verdict else []
        rows.append(
            {
                **_who(run),
                "verdict": measures.verdict_for(lab),
                "peak_dvars": measures.peak_dvars,
                "warnings": " ".join(dict.fromkeys(filter(None, warnings))),
                "beyond_limits": " ".join(c.id for c in worst_first(judged) if c.is_beyond_limit),
                "not_checked": " ".join(check.id for check in judged if check.value is None),
                **measures.checks,
            }
        )
    table = pd.DataFrame(rows, columns=[*QUALITY_COLUMNS, *CHECK_BY_ID])
    return table.astype({"size_t": "Int64"})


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
            "reading": answer.reading,
            "held_out": "yes" if answer.held_out else None,
            "grade": answer.grade,
            **{f"p_{name}": share for name, share in answer.probabilities.items()},
            **({} if answer.mmse is None else {"mmse": answer.mmse}),
        }
