"""The sweep file's reference, and the keys that shape trials, through the real command."""

import json
import re

import pytest
from harness import ROOT

EXAMPLES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "sweep-file.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_references_examples_are_valid(project, example):
    needed = {"program": "train.py", "parameters": "{x: {value: 1}}", "method": "random"}
    project.write("sweep.yaml", example + "".join(f"{k}: {v}\n" for k, v in needed.items() if f"{k}:" not in example))
    assert project.json("check", "sweep.yaml")["samples"]


def test_values_reach_a_program_as_python_prints_them(project):
    values = [1e-5, 0.0001, 1.5e16, 0.1 + 0.2, -2.5e-300, True, None, "a b", ["it's", 'a "b"', "é\n"], {"k": [1.5]}]
    project.configure(parameters={"x": {"values": values}}, command=["run", "${args}", "${args_json}"])
    samples = project.json("check", "sweep.yaml", "--samples", len(values))["samples"]
    assert [sample["argv"][1:] for sample in samples] == [[f"--x={x}", json.dumps({"x": x})] for x in values]


def test_an_edited_grid_runs_only_its_new_points(project):
    def configure(widths):
        parameters = {"width": {"values": widths}, "heads": {"values": [2, 3]}, "size": {"expr": "width // heads"}}
        project.configure(parameters=parameters, constraints=["width % heads == 0"], command="echo loss=${size}")

    configure([4, 6])
    project.run()
    configure([9, 6])
    project.sweep("resume", "--file", "sweep.yaml")
    rows = project.rows("SELECT width, heads, score FROM results ORDER BY id")
    assert rows == [(4, 2, 2), (6, 2, 3), (6, 3, 2), (9, 3, 3)]
