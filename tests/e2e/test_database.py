"""The database as other programs see it, and the commands that read it."""

import csv
import io
import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest
import training
from harness import ROOT, wait_until


@pytest.fixture
def finished(project):
    project.configure(command="echo loss=${x}")
    project.run()
    return project


def test_sql_prints_a_table_csv_or_json(finished):
    query = "SELECT id, 'a,\"b\"' AS text, NULL AS blank, 0.1 + 0.2 AS sum FROM results LIMIT 1"
    assert finished.sweep("sql", query).stdout.split() == ["id", "text", "blank", "sum", "1", 'a,"b"', str(0.1 + 0.2)]
    rows = list(csv.reader(io.StringIO(finished.sweep("sql", finished.dir, query, "--csv").stdout)))
    assert rows == [["id", "text", "blank", "sum"], ["1", 'a,"b"', "", str(0.1 + 0.2)]]
    assert finished.json("sql", query) == [{"id": 1, "text": 'a,"b"', "blank": None, "sum": 0.1 + 0.2}]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM trial",
        "SELECT 1; DROP VIEW trials",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'copy.db' AS c",
        "SELEC 1",
        "",
    ],
)
def test_sql_changes_nothing(finished, query):
    before = (finished.dir / "sweep.db").read_bytes()
    finished.sweep("sql", query, status=2)
    assert (finished.dir / "sweep.db").read_bytes() == before and not (finished.path / "copy.db").exists()


def test_a_newer_schema_is_refused_by_name(finished):
    with closing(sqlite3.connect(finished.dir / "sweep.db")) as database:
        database.execute("PRAGMA user_version = 99")
    for command in ("best", "status", "resume"):
        assert "schema version 99" in finished.sweep(command, status=2).stderr


def test_a_reader_that_never_lets_go_does_not_hold_up_the_sweep(project):
    training.set_up(project)
    gate = training.Gate(project, 1, 2)
    run = project.start()
    gate.wait()
    with closing(sqlite3.connect(project.dir / "sweep.db")) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM trials").fetchone() == (1,)
        gate.open()
        run.wait()
    assert project.states() == ["completed"] * 3


def test_a_resume_waits_for_a_lock_and_says_so(finished):
    with closing(sqlite3.connect(finished.dir / "sweep.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM trials").fetchall()
        run = finished.start("resume")
        wait_until(lambda: "waiting for another program" in run.output)
    run.wait()


def test_the_documented_queries_run(project):
    training.set_up(project, parameters={"x": {"values": [1, 2]}, "lr": {"value": 0.1}, "optimizer": {"value": "sgd"}})
    project.run()
    blocks = (ROOT / "docs/database.md").read_text().split("```")[1::2]
    queries = [block.removeprefix("sql") for block in blocks if block.startswith("sql")]
    assert queries
    for query in queries:
        subprocess.run(
            ["sqlite3", "-readonly", "-bail", project.dir / "sweep.db", query], check=True, capture_output=True
        )
    [program] = [block.removeprefix("python") for block in blocks if block.startswith("python")]
    names = {}
    exec(program.replace("sweep-runs/resnet", str(project.dir)).replace("val_loss", "loss"), names)
    assert names["results"].equals(pd.read_csv(io.StringIO(project.sweep("export").stdout)))
    assert names["curves"].shape == (5, 2)


def test_show_and_logs_describe_a_trial(finished):
    shown = finished.json("show", finished.dir, 2)
    assert (shown["params"], shown["attempts"][0]["outcome"]) == ({"x": 2}, "completed")
    assert "2 at step 1" in finished.sweep("show", 2).stdout
    assert finished.sweep("logs", "--trial", 3, "--follow").stdout == "loss=3\n"
    assert "no trial 4" in finished.sweep("show", 4, status=2).stderr
    assert [best["trial"] for best in finished.json("best", "--top", 2)] == [1, 2]


def test_every_command_has_help_with_examples(project):
    listing = project.sweep("--help").stdout.lower().partition("subcommands:")[2]
    commands = [line.split()[0] for line in listing.splitlines() if line.startswith("  ") and line[2] != " "]
    assert {"run", "resume", "best", "sql"} <= set(commands)
    for command in commands:
        assert f"sweep {command}" in project.sweep(command, "--help").stdout.partition("Examples:")[2]
    assert "did you mean 'status'" in project.sweep("stauts", status=2).stderr
    assert "no sweep in ./sweep-runs" in project.sweep("best", status=2).stderr
    assert "not a whole number" in project.sweep("run", "sweep.yaml", "--parallel", "0", status=2).stderr
