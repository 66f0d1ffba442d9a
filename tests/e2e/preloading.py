"""Runs one script with and without preloading, so that a test can compare the two."""

import json
import shutil
import textwrap
from dataclasses import dataclass

# Follows a script's imports. Only a fork has a Python for its parent; any other trial has the keeper.
WITNESS = """
import os
if __name__ == "__main__":
    with open(os.environ["SWEEP_TRIAL_DIR"] + "/witness", "w") as witness:
        witness.write(str(os.readlink(f"/proc/{os.getppid()}/exe") == os.readlink("/proc/self/exe")))
def note(**facts):
    import json
    with open(os.environ["SWEEP_TRIAL_DIR"] + "/facts", "a") as file:
        print(json.dumps(facts, default=repr), file=file)
"""


@dataclass
class Attempt:
    was_forked: bool
    facts: dict  # what the script gave to `note`
    log: str
    files: dict  # the text of each out* file in the trial's folder
    ending: tuple

    def seen(self):
        return self.facts, self.log, self.files, self.ending


def write_script(project, imports, body="", name="train.py"):
    return project.write(name, textwrap.dedent(imports) + WITNESS + textwrap.dedent(body))


def attempts_of(project):
    attempts = []
    for trial, *ending in project.rows("SELECT trial_id, outcome, exit_code, signal FROM attempts ORDER BY trial_id"):
        folder = project.dir / "trials" / str(trial)

        def text(name, folder=folder):
            return (folder / name).read_text(errors="replace") if (folder / name).exists() else ""

        facts = {name: fact for line in text("facts").splitlines() for name, fact in json.loads(line).items()}
        files = {file.name: text(file.name) for file in folder.glob("out*")}
        attempts.append(Attempt(text("witness") == "True", facts, text("sweep.log"), files, tuple(ending)))
    return attempts


def run_with(project, preload, trials=2, **keys):
    """Always in the same folder, so that paths can be compared."""
    shutil.rmtree(project.dir, ignore_errors=True)
    # Without compiled files, importing a framework takes several times as long.
    project.env.pop("PYTHONDONTWRITEBYTECODE", None)
    project.configure(**{"preload": preload, "metric": None, "parameters": {"x": {"values": [*range(trials)]}}, **keys})
    project.run(status=None)
    return attempts_of(project)


def expect_same(project, is_forked=True, preload="auto", **keys):
    """Returns the attempts under `preload`, once each has seen and done just what it did with preloading off."""
    fresh = run_with(project, "off", **keys)
    preloaded = run_with(project, preload, **keys)
    assert [one.seen() for one in preloaded] == [one.seen() for one in fresh]
    assert not any(one.was_forked for one in fresh)
    assert {one.was_forked for one in preloaded} == {is_forked}, how_trials_start(project)
    return preloaded


def how_trials_start(project):
    return project.json("status")["preload"]


def install(project, name, text):
    """Gives the project's trials an installed library."""
    site = project.path.parent / "site-packages"
    (site / name).parent.mkdir(parents=True, exist_ok=True)
    (site / name).write_text(textwrap.dedent(text))
    project.env["PYTHONPATH"] = str(site)
    return site / name
