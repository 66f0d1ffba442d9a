"""A forked trial ends as completely as any other, and the preloaded interpreter is no part of it."""

import os
import signal
from pathlib import Path

import pytest
from harness import is_alive, wait_until
from preloading import attempts_of, install, run_with, write_script
from test_isolation import LEAVES_PROCESSES, parent_of, pids_of


def children_of(pid):
    def parent_or_none(child):
        try:
            return parent_of(child)
        except OSError:
            return None

    pids = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
    return [child for child in pids if parent_or_none(child) == pid]


class Hanging:
    """A sweep of two trials, whose first has started processes of every kind and now waits."""

    def __init__(self, project):
        self.project = project
        write_script(project, "import numpy", LEAVES_PROCESSES)
        project.write("hang", "")
        project.configure(run_cap=2)
        self.run = project.start()
        self.pids = wait_until(lambda: pids_of(project))
        self.trial = self.pids[0]
        self.interpreter = parent_of(self.trial)
        self.keeper = parent_of(self.interpreter)
        (self.spare,) = wait_until(lambda: set(children_of(self.interpreter)) - {self.trial})
        self.everyone = [*self.pids, self.interpreter, self.keeper, self.spare]

    def finish(self, run=None):
        """Returns each attempt's outcome. Each has checked that all processes of those before it were gone."""
        (self.project.path / "hang").unlink()
        (run or self.run).wait()
        assert not any(map(is_alive, self.everyone + pids_of(self.project)))
        assert all(one.was_forked for one in attempts_of(self.project))
        return self.project.column("SELECT outcome FROM attempts")


@pytest.fixture
def hanging(project):
    made = Hanging(project)
    yield made
    for pid in filter(is_alive, made.everyone + pids_of(project)):
        os.kill(pid, signal.SIGKILL)


def test_the_keeper_clears_up_after_a_killed_scheduler(hanging):
    hanging.run.kill()
    wait_until(lambda: not any(map(is_alive, hanging.everyone)))


def test_the_scheduler_clears_up_after_a_killed_keeper(project, hanging):
    os.kill(hanging.keeper, signal.SIGKILL)
    project.wait_for("SELECT 1 FROM attempts WHERE number = 2")
    assert not any(map(is_alive, hanging.everyone))
    assert hanging.finish() == ["interrupted", "completed", "completed"]


def test_resume_clears_up_after_both_were_killed(project, hanging):
    os.kill(hanging.keeper, signal.SIGSTOP)
    hanging.run.kill()
    os.kill(hanging.keeper, signal.SIGKILL)
    resumed = project.start("resume")
    project.wait_for("SELECT 1 FROM attempts WHERE number = 2")
    assert not any(map(is_alive, hanging.everyone))
    assert hanging.finish(resumed) == ["interrupted", "completed", "completed"]


@pytest.mark.parametrize("victim", ["interpreter", "spare"])
def test_the_death_of_a_preloaded_process_costs_no_trial(hanging, victim):
    os.kill(getattr(hanging, victim), signal.SIGKILL)
    wait_until(lambda: not is_alive(hanging.spare))
    assert hanging.finish() == ["completed", "completed"]


def test_a_killed_trial_leaves_the_interpreter_to_the_next(project, hanging):
    project.wait_for("SELECT 1 FROM attempts WHERE pid = ?", hanging.trial)
    os.kill(hanging.trial, signal.SIGKILL)
    project.wait_for("SELECT 1 FROM attempts WHERE pid = ?", hanging.spare)
    assert hanging.finish() == ["failed", "completed"]
    assert project.column("SELECT signal FROM attempts") == [signal.SIGKILL, None]


def test_a_waiting_interpreter_never_runs(hanging):
    def turns_and_states():
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in (hanging.interpreter, hanging.spare)]
        return [line for status in statuses for line in status.splitlines() if "ctxt" in line or "State" in line]

    def is_still():
        before = turns_and_states()
        hanging.project.sweep("status")
        return turns_and_states() == before and not any("running" in line for line in before)

    wait_until(lambda: all(is_still() for _ in range(10)))


@pytest.mark.parametrize("limit", ["timeout", "stall_timeout"])
def test_a_limit_ends_the_trial_and_not_the_interpreter(project, limit):
    install(project, "library.py", "")
    write_script(project, "import library, time", "note(parent=os.getppid())\ntime.sleep(600)")
    first, second = run_with(project, ["library"], **{limit: "1.5s"})
    assert first.was_forked and first.facts == second.facts
    assert first.ending[2] == second.ending[2] == signal.SIGTERM


def test_a_trial_can_be_ended_while_its_libraries_are_imported(project):
    install(
        project,
        "library.py",
        "import os, time\nopen(f'pids-{os.getpid()}', 'w').write(str(os.getpid()))\ntime.sleep(600)",
    )
    write_script(project, "import library")
    project.configure(preload=["library"])
    run = project.start()
    (interpreter,) = wait_until(lambda: pids_of(project))
    run.interrupt()
    run.wait(3)
    assert not is_alive(interpreter)


def test_peak_memory_is_the_trials_own(project):
    # A fork is charged for its parent's private memory, as a fresh interpreter would be, but not for a past peak.
    install(project, "library.py", "len(b'x' * 300_000_000)")
    write_script(project, "import library, sys", "memory = b'x' * (100_000_000 * int(sys.argv[1][4:]))")
    assert all(one.was_forked for one in run_with(project, ["library"], trials=3))
    megabytes = project.column("SELECT peak_rss / 1e6 FROM attempts")
    assert [int(one // 100) for one in megabytes] == [0, 1, 2]
