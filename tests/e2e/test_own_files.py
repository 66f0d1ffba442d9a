"""`checkpoints.files`: the score and the model of an unchanged program belong together."""

from pathlib import Path

import pytest

SCRIPT = """
import sys, time
folder, x, order = sys.argv[1], float(sys.argv[2]), sys.argv[3].split(",")
best = 99
for step, loss in enumerate([x + 2, x, x + 1, x + 3], 1):
    for act in order:
        if act == "work":
            time.sleep(0.25)
        elif act == "print":
            print(f"loss={loss}")
        elif act == "save" or loss < best:
            with open(f"{folder}/model.pt", "w") as model:
                time.sleep(0.2 if act == "save-slowly" else 0)
                model.write(f"{step} {loss}")
    best = min(best, loss)
"""


def run(project, order, **keys):
    project.write("train.py", SCRIPT)
    command = f"python train.py ${{trial_dir}} ${{x}} {order}"
    project.configure(command=command, checkpoints={"files": ["*.pt"], "keep_best": 1}, **{"parallel": 3, **keys})
    project.run()
    best = project.json("best")
    assert list(project.dir.rglob("*.pt")) == [Path(best["checkpoint"], "model.pt")]
    return best, Path(best["checkpoint"], "model.pt").read_text()


@pytest.mark.parametrize(
    ("order", "step"),
    [
        ("work,print,save-if-best", 2),
        ("work,print,work,work,save-if-best", 2),
        ("work,save-if-best,work,work,print", 2),
        ("work,print,save", 4),
        ("work,save,print", 4),
    ],
)
def test_a_trial_is_scored_on_the_step_of_its_model(project, order, step):
    best, model = run(project, order)
    assert (best["trial"], best["step"], model) == (1, step, f"{step} {best['score']}")


def test_reports_that_come_all_at_once_are_admitted_to(project):
    project.write("train.py", SCRIPT)
    command = ["sh", "-c", "python train.py ${trial_dir} 1 work,print,save-if-best >log; cat log"]
    project.configure(command=command, checkpoints={"files": ["*.pt"]}, run_cap=1)
    assert "may be of another step" in project.run()
    assert project.json("best")["score"] == 1


def test_a_trial_that_is_stopped_early_finishes_its_write_and_is_ranked_like_any_other(project):
    rule = {"type": "asha", "min_iter": 1, "max_iter": 2, "eta": 2}
    best, model = run(
        project, "work,print,save-slowly", early_terminate=rule, parameters={"x": {"values": [1, 5, 7]}}, parallel=1
    )
    assert model == f"{best['step']} {best['score']}" and "pruned" in project.states()
