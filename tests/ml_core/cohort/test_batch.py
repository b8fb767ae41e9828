"""Batches on a real scheduler with two worker processes, as a user's own cluster would be."""

import csv
import json
import logging
import os
import shutil
import socket
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from app.cli.dispatch import main
from ml_core.cohort import cluster as clusters
from ml_core.cohort.batch import Counts, TimeEstimate, run_batch
from ml_core.cohort.folder import claim_output_folder
from ml_core.cohort.journal import read_outcomes
from ml_core.cohort.limits import write_limits
from ml_core.cohort.scheduling import Feeder
from ml_core.cohort.study import read_study
from ml_core.findings import InputError
from ml_core.progress import Cancelled, Progress
from ml_core.quality.checks import CHECKS
from ml_core.quality.verdict import Limits
from ml_core.workflow.classifying import classify, load_model
from ml_core.workflow.opening import open_subject

MODEL = ["connectome"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        clusters.local_settings(),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path_factory.mktemp("workers")),
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def batch(client, tmp_path):
    """The command. Returns its exit status and run.json."""

    def run(cohort, *models, options=()):
        options = options or [f"--model={model}" for model in models or MODEL]
        where = ["-o", str(tmp_path / "out"), "--scheduler", client.scheduler.address]
        status = main(["batch", str(cohort), *where, *options])
        return status, json.loads((tmp_path / "out" / "run.json").read_text())

    return run


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def counted(summary):
    return summary["computed"], summary["reused"], summary["failed"]


def test_results_equal_those_of_the_classify_command(batch, make_cohort, tmp_path, capsys):
    cohort = make_cohort(tmp_path / "study", 4)
    status, summary = batch(cohort, "connectome", "severity")
    assert (status, counted(summary)) == (0, (4, 0, 0))
    rows = rows_of(tmp_path / "out" / "results.csv")
    assert list(rows[0])[:7] == [
        "subject",
        "model",
        "status",
        "label",
        "reason",
        "p_asd",
        "p_control",
    ]
    expected = []
    for person in rows_of(cohort):
        facts = [f"--{name}={person[name]}" for name in ("tr", "age", "sex")]
        models = ["--model=connectome", "--model=severity"]
        main(["classify", str(cohort.parent / person["path"]), *facts, *models, "--json"])
        results = json.loads(capsys.readouterr().out)["results"]
        expected += [(person["subject"], result) for result in results]
    assert {result["status"] for _, result in expected} >= {"ok", "needs_input"}
    for row, (subject, result) in zip(rows, expected, strict=True):
        assert row["subject"] == subject
        for key in ("model", "status", "label", "reason", "reading"):
            assert row[key] == (result[key] or "")
        shares = {key[2:]: float(p) for key, p in row.items() if key.startswith("p_") and p}
        assert shares == pytest.approx(result["probabilities"], abs=1e-6)


def test_quality_alone_gives_every_check_the_labs_verdict_and_qc_fc(batch, make_cohort, tmp_path):
    cohort, out = make_cohort(tmp_path / "study", 16), tmp_path / "out"
    lines = cohort.read_text().splitlines()
    cohort.write_text("\n".join([*lines, lines[1], "gone,gone.npy"]))  # one person has two runs
    status, summary = batch(cohort, options=["--quality-only"])
    rows, runs = rows_of(out / "quality.csv"), read_study(cohort).runs
    assert (status, counted(summary), summary["models"]) == (1, (18, 0, 1), {})
    assert not (out / "results.csv").exists()
    assert (rows[-1]["verdict"], "does not exist" in rows[-1]["warnings"]) == ("", True)
    assert list(rows[0])[-len(CHECKS) :] == [check.id for check in CHECKS]
    for check in open_subject(runs[0].inputs).quality.checks:
        assert float(rows[0][check.id] or "nan") == pytest.approx(
            np.nan if check.value is None else check.value, nan_ok=True
        )
    assert summary["qc_fc"]["people"] == sum(row["verdict"] != "fail" for row in rows[:16])
    cleaned = [abs(float(row["r_cleaned"] or "nan")) for row in rows_of(out / "qc_fc.csv")]
    assert np.nanmedian(cleaned) == pytest.approx(summary["qc_fc"]["cleaned"]["median_abs_r"], 1e-2)

    write_limits(cohort, {"fd_mean": Limits(0.001, 0.002)})
    _, summary = batch(cohort, options=["--quality-only"])
    strict = rows_of(out / "quality.csv")
    assert counted(summary) == (1, 17, 1)
    assert [row["verdict"] for row in strict] == ["fail"] * 17 + [""]
    assert (summary["qc_fc"], (out / "qc_fc.csv").exists()) == (None, False)


def test_a_broken_run_fails_alone_and_is_tried_again(batch, make_cohort, tmp_path):
    cohort = make_cohort(tmp_path / "study", 4)
    files = [run.inputs.path for run in read_study(cohort).runs]
    whole = [file.read_bytes() for file in files]
    files[1].write_bytes(whole[1][:500])
    files[2].unlink()
    status, summary = batch(cohort)
    rows = rows_of(tmp_path / "out" / "results.csv")
    assert (status, counted(summary)) == (1, (4, 0, 2))
    assert [row["status"] for row in rows] == ["ok", "failed", "failed", "ok"]
    assert files[1].name in rows[1]["reason"]
    assert "does not exist" in rows[2]["reason"]

    for file, content in zip(files, whole, strict=True):
        file.write_bytes(content)
    status, summary = batch(cohort)
    assert (status, counted(summary)) == (0, (2, 2, 0))


def test_only_what_changed_is_redone(batch, make_cohort, tmp_path):
    cohort, results = make_cohort(tmp_path / "study", 4), tmp_path / "out" / "results.csv"
    batch(cohort)
    first = results.read_bytes()
    cohort = shutil.copytree(cohort.parent, tmp_path / "moved") / cohort.name
    assert counted(batch(cohort)[1]) == (0, 4, 0)
    assert results.read_bytes() == first

    before, file = rows_of(results), read_study(cohort).runs[2].inputs.path
    written = file.stat().st_mtime_ns
    np.save(file, np.load(file)[:, ::-1].copy())
    os.utime(file, ns=(written, written))
    assert counted(batch(cohort)[1]) == (1, 3, 0)
    assert [old == new for old, new in zip(before, rows_of(results), strict=True)] == [1, 1, 0, 1]

    cohort.write_text(cohort.read_text().replace(",1.5,", ",1.6,", 1))
    assert counted(batch(cohort)[1]) == (1, 3, 0)


def test_one_file_listed_twice_keeps_each_rows_own_facts(batch, make_cohort, tmp_path):
    cohort = make_cohort(tmp_path / "study", 1)
    path = rows_of(cohort)[0]["path"]
    cohort.write_text(f"subject,path,tr,mean_fd\na,{path},1.5,0.1\na,{path},1.5,5\n")
    batch(cohort)
    rows = rows_of(tmp_path / "out" / "results.csv")
    assert [(row["run"], row["status"]) for row in rows] == [
        ("a (1)", "ok"),
        ("a (2)", "abstained"),
    ]


def test_a_changed_model_is_run_again(batch, make_cohort, tmp_path):
    cohort, folder = make_cohort(tmp_path / "study", 3), tmp_path / "model"
    model = load_model("connectome")
    model.save(folder)
    assert counted(batch(cohort, folder)[1]) == (3, 0, 0)
    assert counted(batch(cohort, folder)[1]) == (0, 3, 0)
    shutil.rmtree(folder)
    replace(model, card=replace(model.card, limits="Trained again.")).save(folder)
    assert read_outcomes(read_study(cohort), tmp_path / "out", [str(folder)])[0].answers == {}
    assert counted(batch(cohort, folder)[1]) == (3, 0, 0)


def test_ids_stay_text_and_never_become_paths(batch, make_cohort, tmp_path):
    names = ["=1+1", "<b>x</b>", "../x", "受试者", "007", 'a,"b"']
    batch(make_cohort(tmp_path / "study", len(names), names))
    for table in ("results.csv", "quality.csv"):
        written = [row["subject"] for row in rows_of(tmp_path / "out" / table)]
        assert written == ["'=1+1", *names[1:]]
    assert {path.name for path in tmp_path.iterdir()} == {"study", "out"}


def test_abide_as_downloaded(batch, shared_data, tmp_path):
    table = next((shared_data / "abide" / "as_downloaded").glob("Phenotypic*"))
    status, summary = batch(table)
    rows = rows_of(tmp_path / "out" / "results.csv")
    assert {row["subject"] for row in rows} == {"0050772", "0050954", "0051250"}
    assert (status, {row["status"] for row in rows}) == (0, {"ok"})
    assert "people_without_files" in [finding["code"] for finding in summary["findings"]]


def test_no_file_of_the_users_is_replaced(batch, make_cohort, tmp_path):
    cohort, results = make_cohort(tmp_path / "study", 2), tmp_path / "out" / "results.csv"
    results.parent.mkdir()
    results.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        run_batch(read_study(cohort), results.parent, MODEL)
    results.unlink()
    batch(cohort)
    results.write_text("annotated")
    batch(cohort)
    assert [file.read_text() for file in results.parent.glob("results-edited-*")] == ["annotated"]
    assert len(rows_of(results)) == 2


def test_a_second_batch_cannot_share_the_folder(make_cohort, tmp_path, monkeypatch):
    study = read_study(make_cohort(tmp_path / "study", 2))
    monkeypatch.setattr("ml_core.locks.LEASE_SECONDS", 2.0)
    with claim_output_folder(tmp_path / "out"), pytest.raises(InputError, match="Another batch"):
        run_batch(study, tmp_path / "out", MODEL)


def test_a_silent_scheduler_is_bad_input(make_cohort, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        cohort = make_cohort(tmp_path / "study", 2)
        options = ["-o", f"{tmp_path}/out", "--model=connectome", "--scheduler", address]
        assert main(["batch", str(cohort), *options]) == 2
    assert capsys.readouterr().err == f"boldscope: No Dask scheduler answers at {address}.\n"


def test_a_cancelled_batch_resumes(client, make_cohort, tmp_path):
    study, seen = read_study(make_cohort(tmp_path / "study", 24)), {}
    options = {"scheduler": client.scheduler.address, "on_outcomes": seen.update}
    with pytest.raises(Cancelled):
        run_batch(study, tmp_path / "out", MODEL, Progress(is_cancelled=seen.__len__), **options)
    kept = len(seen)
    counts = run_batch(study, tmp_path / "out", MODEL, **options).counts
    assert 0 < kept < 24
    assert counts == Counts(24, computed=24 - kept, reused=kept)


def test_killing_a_worker_in_mid_run_changes_no_result(client, make_cohort, tmp_path):
    study = read_study(make_cohort(tmp_path / "study", 60))
    pids, killed = client.run(os.getpid), []
    assert len(set(pids.values()) - {os.getpid()}) == 2

    def kill_a_busy_worker(outcomes):
        busy = [worker for worker, tasks in client.processing().items() if tasks]
        if busy and not killed:
            killed.append(pids[busy[0]])
            psutil.Process(killed[0]).kill()

    address = client.scheduler.address
    run_batch(study, tmp_path / "out", MODEL, scheduler=address, on_outcomes=kill_a_busy_worker)
    assert killed
    for row, run in zip(rows_of(tmp_path / "out" / "results.csv"), study.runs, strict=True):
        (result,) = classify(open_subject(run.inputs), MODEL)
        assert (row["subject"], row["status"]) == (run.subject, result.status)
        assert float(row["p_asd"] or 0) == pytest.approx(result.probabilities.get("asd", 0), 1e-5)


def test_an_item_that_kills_every_worker_is_found_and_spoils_no_other(client):
    def work(number):
        if number == 5:
            os._exit(1)
        time.sleep(0.01)
        return -number

    ended = [pair for pairs in Feeder(client, work, int, 12) for pair in pairs]
    assert sorted(ended) == [(n, None if n == 5 else -n) for n in range(12)]


def test_time_left_goes_by_computed_runs_after_the_first():
    pace = TimeEstimate()
    assert pace.time_left(Counts(1000, reused=500), 0) == ""
    assert pace.time_left(Counts(1000, computed=10, reused=500), 60) == ""
    assert pace.time_left(Counts(1000, computed=20, reused=500), 70) == "about 8 min left"
    assert pace.time_left(Counts(1000, computed=470, reused=500), 520) == "about 30 s left"
