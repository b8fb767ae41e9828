"""A model that a user trained with an earlier release gives the answers that it gave then."""

import json
from pathlib import Path

import pandas as pd
import pytest

ANSWERS = {
    (file.parent.name, model): cases
    for file in sorted(Path(__file__).parent.glob("*/answers.json"))
    for model, cases in json.loads(file.read_text()).items()
}
RECORD = ("n", "population", "protocol", "auc", "auc_interval", "balanced_accuracy")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(("release", "model"), ANSWERS)
def test_it_gives_the_same_answers_and_record_and_is_left_as_it_was(
    release, stored, boldscope, model
):
    folder = stored / "models" / model
    before = contents(folder)
    # The grades of 0.1.0 held for the share of its training people who were impaired.
    counts = json.loads((folder / "card.json").read_text())["class_counts"]
    prior = []
    if release == "0.1.0" and "low" in counts:
        prior = ["--impaired-prior", 1 - counts["low"] / sum(counts.values())]
    for case in ANSWERS[release, model]:
        ran = boldscope("classify", *case["arguments"], *prior, "--model", folder, "--json")
        (result,), then = json.loads(ran.out)["results"], case["result"]
        assert (result["status"], result["label"]) == ("ok", then["label"]), result["reason"]
        assert result["probabilities"] == pytest.approx(then["probabilities"], abs=1e-3)
        assert result.get("mmse") == pytest.approx(then.get("mmse"), abs=0.01)
        assert result.get("mmse_interval") == then.get("mmse_interval")
        assert [result["record"][key] for key in RECORD] == [then["record"][key] for key in RECORD]
        if release != "0.1.0":
            assert (result["reading"], result["held_out"]) == (then["reading"], then["held_out"])
        elif "low" not in counts:  # it measured no zone, and none is guessed
            assert (result["reading"], result["record"]["zone"]) == ("inconclusive", None)
    assert contents(folder) == before


@pytest.mark.parametrize("release", ["0.2.0"])
def test_an_evaluation_still_writes_every_key_and_column(stored, boldscope, planted_cohort):
    boldscope(
        "evaluate", "connectome", planted_cohort, "--recipe", "settled", "--folds", 3, "-o", "now"
    )
    then, now = (json.loads(Path(each, "metrics.json").read_text()) for each in ("figures", "now"))
    assert set(then) <= set(now)
    then, now = (pd.read_csv(f"{each}/predictions.csv") for each in ("figures", "now"))
    assert set(then) <= set(now)
