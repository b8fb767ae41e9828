"""A model that a user trained with 0.1.0 gives the answers that it gave then."""

import json
from pathlib import Path

import pytest

ANSWERS = json.loads((Path(__file__).parent / "0.1.0" / "answers.json").read_text())
RECORD = ("n", "population", "protocol", "auc", "auc_interval", "balanced_accuracy")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("model", ANSWERS)
def test_it_gives_the_same_answers_and_record_and_is_left_as_it_was(stored, boldscope, model):
    folder = stored / "models" / model
    before = contents(folder)
    # Its grades held for the share of its training people who were impaired.
    counts = json.loads((folder / "card.json").read_text())["class_counts"]
    prior = (
        ["--impaired-prior", 1 - counts["low"] / sum(counts.values())] if "low" in counts else []
    )
    for case in ANSWERS[model]:
        ran = boldscope("classify", *case["arguments"], *prior, "--model", folder, "--json")
        (result,), then = json.loads(ran.out)["results"], case["result"]
        assert (result["status"], result["label"]) == ("ok", then["label"]), result["reason"]
        assert result["probabilities"] == pytest.approx(then["probabilities"], abs=1e-3)
        assert result.get("mmse") == pytest.approx(then.get("mmse"), abs=0.01)
        assert result.get("mmse_interval") == then.get("mmse_interval")
        assert [result["record"][key] for key in RECORD] == [then["record"][key] for key in RECORD]
    assert contents(folder) == before
