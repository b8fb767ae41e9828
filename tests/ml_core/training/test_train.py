import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.cli.dispatch import main
from ml_core.findings import InputError
from ml_core.models.stored import Model
from ml_core.training.dataset import read_people
from ml_core.training.halves import measure_repeatability
from ml_core.values import Inputs
from ml_core.workflow.classifying import classify
from ml_core.workflow.opening import open_subject


@pytest.fixture(scope="module")
def trained(planted_cohort, tmp_path_factory):
    """Trained on all but the first two people."""
    table = pd.read_csv(planted_cohort, dtype=str)[2:]
    table["path"] = [planted_cohort.with_name(name) for name in table["path"]]
    folder = tmp_path_factory.mktemp("trained")
    table.to_csv(folder / "cohort.csv", index=False)
    assert main(["train", "connectome", str(folder / "cohort.csv"), "-o", str(folder / "m")]) == 0
    return folder / "m"


def result_of(model, series, **facts):
    return classify(open_subject(Inputs(series, **{"tr": 2} | facts)), [str(model)])[0]


def test_a_trained_model_finds_the_effect_in_unseen_people(boldscope, trained, planted_cohort):
    for person, label in enumerate(["control", "asd"]):
        series = planted_cohort.with_name(f"{person}.npy")
        done = boldscope("classify", series, "--tr", 2, "--model", trained, "--json")
        [result] = json.loads(done.out)["results"]
        assert result["label"] == label
        assert (result["record"]["n"], result["record"]["protocol"]) == (46, "sites left out")


def test_it_knows_how_often_its_leans_were_right(trained, planted_cohort):
    result = result_of(trained, planted_cohort.with_name("1.npy"))
    assert sum(lean.people for lean in result.card.record.leans) == 46
    assert result.to_json()["lean_right"] > 0.8
    assert result.card.repeatability is None  # half of these runs is too short for an answer


def test_repeatability_is_measured_on_runs_whose_halves_get_an_answer(trained, planted_cohort):
    model = Model.load(trained)
    lenient = replace(model, training_range=replace(model.training_range, min_seconds=60))
    found = measure_repeatability(lenient, read_people(model.estimator, [planted_cohort]))
    assert found.runs > 40 and found.seconds == pytest.approx(120, abs=4) and found.log_odds_sd > 0


def test_a_stored_model_is_safetensors_and_json(trained):
    assert {file.suffix for file in trained.iterdir()} == {".json", ".safetensors"}


def test_saving_a_loaded_model_gives_the_same_files(trained, tmp_path):
    Model.load(trained).save(tmp_path / "again")
    for file in trained.iterdir():
        assert (tmp_path / "again" / file.name).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("name", ["model.json", "card.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", ["cut", "changed", "removed"])
def test_a_damaged_model_gives_a_sentence(trained, planted_cohort, tmp_path, name, damage):
    file = shutil.copytree(trained, tmp_path / "copy") / name
    content = file.read_bytes()
    file.unlink()
    if damage != "removed":
        file.write_bytes(content[:200] if damage == "cut" else content.replace(b"4", b"5"))
    result = result_of(file.parent, planted_cohort.with_name("0.npy"))
    assert (result.status, result.probabilities) == ("failed", {})
    assert str(file.parent) in result.reason


def test_a_model_from_a_later_release_is_refused(trained, tmp_path):
    manifest = shutil.copytree(trained, tmp_path / "copy") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="newer boldscope"):
        Model.load(manifest.parent)


@pytest.mark.parametrize(
    ("facts", "reason"),
    [({"age": 80}, "aged 80,"), ({"mean_fd": 0.53}, "head moved"), ({"tr": 0.5}, "60 s")],
)
def test_a_person_far_from_the_cohort_gets_an_abstention(trained, planted_cohort, facts, reason):
    result = result_of(trained, planted_cohort.with_name("0.npy"), **facts)
    assert result.status == "abstained"
    assert reason in result.reason


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table[:6], "too few"),
        (lambda table: table.assign(diagnosis="asd"), "only asd"),
        (lambda table: table.drop(columns="diagnosis"), "no column 'diagnosis'"),
        (lambda table: table.assign(path=[f"gone{n}.npy" for n in range(48)]), "does not exist"),
    ],
)
def test_an_unfit_cohort_gets_a_sentence(boldscope, planted_cohort, tmp_path, change, cause):
    change(pd.read_csv(planted_cohort, dtype=str)).to_csv(tmp_path / "cohort.csv", index=False)
    done = boldscope("train", "connectome", tmp_path / "cohort.csv", "-o", tmp_path / "model")
    assert done.status == 2
    assert cause in done.err
    assert not (tmp_path / "model").exists()


def test_the_users_prior_follows_bayes_rule(trained, planted_cohort):
    result = result_of(trained, planted_cohort.with_name("1.npy"))
    odds = result.probabilities["asd"] / result.probabilities["control"] * 0.02 / 0.98
    assert np.isclose(result.probability_at(0.02), odds / (1 + odds))
