"""Runs every GPU test and benchmark, and prints one table. scripts/gpu-check builds what it needs and starts it."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).absolute().parents[2]
BUILD = Path(os.environ.get("SWEEP_BUILD", ROOT / "build")).absolute()
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SECONDS = 460


@dataclass(frozen=True)
class Benchmark:
    precision: str
    workloads: tuple[str, ...]
    cudnn: str = "on"


# Starting PyTorch twice for each workload takes most of the time, so those with a target of their own come first.
BENCHMARKS = [
    Benchmark("fp32", ("mlp-256-128/128", "cnn-32-64/128", "75-million/32")),
    Benchmark("bf16", ("mlp-1024-1024/512", "cnn-32-64/128", "75-million/32")),
    Benchmark("fp32", ("mlp-256-128/32", "mlp-1024-1024/512", "cnn-32-64/512", "cnn-64-128/128")),
    Benchmark("fp32", ("cnn-32-64/128",), cudnn="off"),
]


@dataclass(frozen=True)
class Row:
    check: str
    result: str  # passed, met or skipped; or in capitals, what went wrong
    detail: str = ""


@dataclass(frozen=True)
class Finished:
    status: int | None  # None: out of time
    output: str

    def failure(self, check: str) -> Row:
        if self.status is None:
            return Row(check, "OUT OF TIME")
        lines = self.output.strip().splitlines() or [f"exit status {self.status}"]
        after_failure = [later for earlier, later in zip(lines, lines[1:]) if earlier.endswith("Failure")]
        return Row(check, "FAILED", (after_failure or lines[-1:])[0])


class Runner:
    def __init__(self, gpus: list[str], logs: Path, seconds: float) -> None:
        self.gpus = gpus
        self.logs = logs
        self.deadline = time.monotonic() + seconds
        self.environment = {
            **os.environ,
            "CUDA_VISIBLE_DEVICES": ",".join(gpus),
            "SWEEP_BUILD": str(BUILD),
            "LD_LIBRARY_PATH": ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *pytorch_libraries()])),
            "OMP_NUM_THREADS": "2",
            "OMP_WAIT_POLICY": "passive",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def run(self, name: str, command: list[str], share: float = 1, **variables: str) -> Finished:
        """Takes at most `share` of the time that is left, so that a hang does not cost all the later checks."""
        seconds = share * (self.deadline - time.monotonic())
        if seconds < 1:
            return Finished(None, "")
        print(f"Running {name}", file=sys.stderr, flush=True)
        log = self.logs / (re.sub(r"\W+", "-", name) + ".log")
        environment = {**self.environment, **variables}
        with log.open("w") as file:
            process = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=file, stderr=file, start_new_session=True
            )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(seconds)
        finally:
            if status is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        return Finished(status, log.read_text(errors="replace"))


def pytorch_libraries() -> list[str]:
    """The folders of the CUDA libraries that came with PyTorch. The machine may have no others."""
    package = importlib.util.find_spec("nvidia")
    places = (package.submodule_search_locations or []) if package else []
    return [str(folder) for place in places for folder in sorted(Path(place).glob("*/lib"))]


def find_gpus() -> dict[str, str]:
    """Each GPU's name, by what CUDA_VISIBLE_DEVICES calls it."""
    if not shutil.which("nvidia-smi"):
        return {}
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {
        uuid: f"{name}, driver {driver}"
        for index, uuid, name, driver in (line.split(", ") for line in lines if line.count(", ") == 3)
        if visible is None or {index, uuid} & set(visible.split(","))
    }


def unit_test_names(runner: Runner) -> list[str]:
    command = [str(BUILD / "tests/engine_test"), "--gtest_list_tests", "--gtest_filter=*Cuda*"]
    names, suite = [], ""
    for line in subprocess.check_output(command, env=runner.environment, text=True).splitlines():
        if line.startswith(" "):
            names.append(suite + line.split()[0])
        else:
            suite = line.split()[0]
    return names


def unit_test(runner: Runner, name: str) -> list[Row]:
    """In a process of its own, since a fault on a GPU fails everything after it."""
    finished = runner.run(name, [str(BUILD / "tests/engine_test"), f"--gtest_filter={name}"], share=0.3)
    title = name.removeprefix("Engine/").removesuffix("/Cuda")
    if finished.status != 0:
        return [finished.failure(title)]
    reasons = re.findall(r": Skipped\n(.*)", finished.output)
    return [Row(title, "skipped", reasons[0]) if reasons else Row(title, "passed")]


def python_tests(runner: Runner, file: str, selection: str) -> list[Row]:
    """One row for each test function."""
    report = runner.logs / f"{file}.xml"
    report.unlink(missing_ok=True)
    options = ["-p", "no:cacheprovider", "-k", selection, f"--junitxml={report}"]
    finished = runner.run(file, [sys.executable, "-m", "pytest", f"tests/e2e/{file}", *options], share=0.4)
    if finished.status not in (0, 1) or not report.exists():
        return [finished.failure(file)]
    outcomes: dict[str, list[tuple[str, str]]] = {}
    for case in ElementTree.parse(report).iter("testcase"):
        marks = [(mark.tag, mark.get("message", "")) for mark in case if mark.tag in ("failure", "error", "skipped")]
        outcomes.setdefault(case.attrib["name"].split("[")[0], []).append(marks[0] if marks else ("passed", ""))
    rows = []
    for name, cases in outcomes.items():
        failures = [message for kind, message in cases if kind in ("failure", "error")]
        skips = [message for kind, message in cases if kind == "skipped"]
        if failures:
            rows.append(Row(name, "FAILED", f"{len(failures)} of {len(cases)}: {failures[0]}"))
        else:
            rows.append(Row(name, "skipped", skips[0]) if skips else Row(name, "passed"))
    return rows


def speed_row(title: str, cells: list[str], benchmark: Benchmark) -> Row:
    name, engine, eager, _, graph, _, share, accuracy = cells
    over_eager, over_graph = (float(engine.replace(",", "")) / float(rate.replace(",", "")) for rate in (eager, graph))
    is_met = over_graph > 1 and over_eager > (1 if name.startswith("75-million") else 3)
    detail = f"{engine} samples/s, {share} of peak; {over_eager:.2f} x eager PyTorch, {over_graph:.2f} x graphs"
    result = "measured" if benchmark.cudnn == "off" else "met" if is_met else "MISSED"
    return Row(title, result, detail + (f"; accuracy {accuracy}" if accuracy else ""))


def speeds(runner: Runner, benchmark: Benchmark) -> list[Row]:
    suffix = benchmark.precision + (" without cuDNN" if benchmark.cudnn == "off" else "")
    titles = {name: f"speed of {name}, {suffix}" for name in benchmark.workloads}
    if not runner.gpus:
        return [Row(title, "skipped", "no GPU") for title in titles.values()]
    command = [sys.executable, "bench/engine/run.py", "--device", "cuda", "--precision", benchmark.precision]
    command += [
        "--epochs",
        "3",
        "--only",
        f"^({'|'.join(titles)})$",
        *([] if FASHION_MNIST.exists() else ["--synthetic"]),
    ]
    finished = runner.run(f"{benchmark.workloads[0]} and others, {suffix}", command, SWEEP_CUDNN=benchmark.cudnn)
    # Rows are printed as they are measured, so a run that is cut short still gives some.
    table = ([cell.strip() for cell in line.split("|")[1:-1]] for line in finished.output.splitlines())
    measured = {cells[0]: cells for cells in table if cells}
    return [
        speed_row(title, measured[name], benchmark) if name in measured else finished.failure(title)
        for name, title in titles.items()
    ]


def packing_speed(runner: Runner) -> list[Row]:
    title = "speed of 64 small trials with gpus: auto"
    if not runner.gpus:
        return [Row(title, "skipped", "no GPU")]
    finished = runner.run("packing", [sys.executable, "bench/gpu/packing.py"], 0.5, CUDA_VISIBLE_DEVICES=runner.gpus[0])
    if finished.status != 0:
        return [finished.failure(title)]
    result, _, detail = finished.output.splitlines()[-1].partition(": ")
    return [Row(title, result, detail)]


def check_all(runner: Runner) -> list[Row]:
    names = unit_test_names(runner)
    with ThreadPoolExecutor(len(names) + 1 if len(os.sched_getaffinity(0)) >= 8 else 3) as pool:
        beside_pytorch = pool.submit(python_tests, runner, "test_engine_pytorch.py", "cuda")
        jobs = [*(pool.submit(unit_test, runner, name) for name in names), beside_pytorch]
        rows = [row for job in jobs for row in job.result()]
    # These need the GPU to themselves.
    rows += python_tests(runner, "test_engine_gpu.py", "")
    rows += python_tests(runner, "test_preload_gpu.py", "")
    rows += python_tests(runner, "test_packing_gpu.py", "") + packing_speed(runner)
    return rows + [row for benchmark in BENCHMARKS for row in speeds(runner, benchmark)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("--logs", type=Path, default=BUILD / "gpu-check", metavar="DIR", help="for each check's output")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the limit for all checks together")
    options = parser.parse_args()
    options.logs.mkdir(parents=True, exist_ok=True)

    gpus = find_gpus()
    started = time.monotonic()
    # No test uses more than three.
    rows = check_all(Runner(list(gpus)[:3], options.logs.absolute(), options.seconds))

    print(f"\n{'; '.join(gpus.values()) or 'No GPU'}\n")
    width = max(len(row.check) for row in rows)
    for row in [Row("Check", "Result"), *rows]:
        print(f"{row.check:{width}}  {row.result:11}  {' '.join(row.detail.split())[:200]}".rstrip())
    counts = ", ".join(f"{count} {result}" for result, count in Counter(row.result for row in rows).items())
    print(f"\n{counts}, in {time.monotonic() - started:.0f} s. The logs are in {options.logs}.")
    sys.exit(any(row.result.isupper() for row in rows))


if __name__ == "__main__":
    main()
