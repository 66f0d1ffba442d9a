"""Times the engine beside tuned PyTorch, each in a fresh process, and prints Markdown tables."""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import WORKLOADS, Workload, images_and_labels, write_data

HERE = Path(__file__).absolute().parent
FOOTPRINT_WORKLOADS = ("mlp-256-128/128", "cnn-32-64/128")
# Without these, glibc gives PyTorch's large tensors back to the system after each step, which halves its speed.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


@dataclass
class Bench:
    options: argparse.Namespace
    folder: Path
    source: tuple[Any, Any]

    def start(self, side: str, config: dict[str, Any]) -> subprocess.Popen[str]:
        """`side` is "engine", or a mode of pytorch_side.py."""
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0] or "0"
        environment = {
            **os.environ,
            "OMP_NUM_THREADS": str(self.options.threads),
            "CUDA_VISIBLE_DEVICES": gpu if self.options.device == "cuda" else "",
        }
        if side == "engine":
            command = [str(self.options.build / "bin/sweep-engine"), "train", "--config"]
        else:
            command = [sys.executable, str(HERE / "pytorch_side.py"), self.options.device, side]
            environment.update(KEEP_MEMORY)
        return subprocess.Popen([*command, json.dumps(config)], env=environment, stdout=subprocess.PIPE, text=True)

    def config(self, workload: Workload, rows: int) -> dict[str, Any]:
        held_out = workload.batch_size if workload.loss == "mse" else 1024
        return {
            "data": write_data(self.folder, workload, self.source, rows, held_out),
            "model": workload.layers,
            "loss": workload.loss,
            "optimizer": "adam",
            "batch_size": workload.batch_size,
            "epochs": self.options.epochs,
            "precision": self.options.precision,
        }

    def peak_rate(self) -> float:
        if self.options.device == "cuda":
            return float(self.start("peak", {"precision": self.options.precision}).communicate()[0])
        threads = {"OMP_NUM_THREADS": str(self.options.threads)}
        return float(
            subprocess.check_output(self.options.build / "bin/bench-engine-peak", env={**os.environ, **threads})
        )

    def clock(self, process: subprocess.Popen[str]) -> float:
        if self.options.cpu_time:
            return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
        return time.perf_counter()

    def speed(self, side: str, config: dict[str, Any]) -> dict[str, Any]:
        """The rate over the epochs after the first, and the last accuracy."""
        epochs = []
        # One epoch more, so that the process is still at work when its clock is read.
        with self.start(side, {**config, "epochs": config["epochs"] + 1}) as process:
            assert process.stdout is not None
            for line in process.stdout:
                if found := re.search(r"\((\d+) samples/s\)", line):
                    epochs.append((float(found[1]), time.perf_counter(), self.clock(process)))
                if len(epochs) == config["epochs"]:
                    break
            else:
                sys.exit(f"{side} failed with status {process.wait()}")
            process.kill()
        rates, wall, clock = zip(*epochs)
        running = (clock[-1] - clock[0]) / (wall[-1] - wall[0]) if self.options.cpu_time else 1
        accuracy = re.search(r"val_accuracy=(\S+)", line)
        return {
            "rate": statistics.harmonic_mean(rates[1:]) / running,
            "accuracy": float(accuracy[1]) if accuracy else None,
        }

    def footprint(self, side: str, config: dict[str, Any]) -> dict[str, float]:
        """The time from starting the process to the end of its first step, and its peak memory a second later."""
        started = time.perf_counter()
        with self.start(side, {**config, "epochs": 10_000}) as process:
            assert process.stdout is not None
            if not process.stdout.readline().startswith("Training"):
                sys.exit(f"{side} did not start training")
            seconds = self.clock(process) - (0 if self.options.cpu_time else started)
            time.sleep(1)
            status = Path(f"/proc/{process.pid}/status").read_text()
            process.kill()
        return {"seconds": seconds, "bytes": int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024}


def print_row(cells: Sequence[str], header: bool = False) -> None:
    print("| " + " | ".join(cells) + " |" + ("\n" + "|---" * len(cells) + "|" if header else ""), flush=True)


def compare_speeds(bench: Bench, workloads: list[Workload], modes: list[str]) -> dict[str, Any]:
    peak = bench.peak_rate()
    print(f"Samples a second; the peak rate is {peak / 1e9:,.0f} GFLOP/s.\n")
    peers = [cell for mode in modes for cell in (f"PyTorch {mode}", "Ratio")]
    print_row(["Model/batch", "Engine", *peers, "Share of peak", "Accuracy: engine, PyTorch"], header=True)
    results = {}
    for workload in workloads:
        gpu_rows = 2048 if workload.loss == "mse" else 57_344
        config = bench.config(workload, workload.cpu_rows if bench.options.device == "cpu" else gpu_rows)
        sides = {side: bench.speed(side, config) for side in ["engine", *modes]}
        rate = sides["engine"]["rate"]
        share = sides["engine"]["share_of_peak"] = rate * workload.operations() / peak
        peers = [
            cell for mode in modes for cell in (f"{sides[mode]['rate']:,.0f}", f"{rate / sides[mode]['rate']:.1f}")
        ]
        accuracies = ", ".join(f"{side['accuracy']:.1%}" for side in sides.values() if side["accuracy"] is not None)
        print_row([workload.name, f"{rate:,.0f}", *peers, f"{share:.0%}", accuracies])
        results[workload.name] = sides
    return results


def compare_footprints(bench: Bench, workloads: list[Workload]) -> dict[str, Any]:
    print()
    print_row(
        ["Model/batch", "First step: engine", "PyTorch", "Ratio", "Peak memory: engine", "PyTorch", "Ratio"],
        header=True,
    )
    results: dict[str, Any] = {}
    for workload in workloads:
        config = bench.config(workload, 57_344)
        sides = results[workload.name] = {}
        for side in ("engine", "eager"):
            runs = [bench.footprint(side, config) for _ in range(3)]
            sides[side] = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        cells = [workload.name]
        for key, unit, name in (("seconds", 1e-3, "ms"), ("bytes", 1e6, "MB")):
            ours, theirs = sides["engine"][key], sides["eager"][key]
            cells += [f"{ours / unit:,.0f} {name}", f"{theirs / unit:,.0f} {name}", f"1/{theirs / ours:.0f}"]
        print_row(cells)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument(
        "--modes", nargs="+", choices=["eager", "graph", "compiled"], help="default: eager, and graph on CUDA"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--cpu-time", action="store_true", help="on a busy machine: leave out time spent waiting for a core"
    )
    parser.add_argument("--epochs", type=int, default=4, help="the first is not timed")
    parser.add_argument("--only", default="", metavar="REGEX", help="the workloads to run, by name")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--synthetic", action="store_true", help="made-up images, where Fashion-MNIST is not installed")
    parser.add_argument("--build", type=Path, default=os.environ.get("SWEEP_BUILD", HERE.parents[1] / "build"))
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    options = parser.parse_args()
    if options.epochs < 2:
        parser.error("--epochs must be at least 2")
    if options.cpu_time and (options.threads > 1 or options.device != "cpu"):
        parser.error("--cpu-time is for one thread on a CPU")
    if options.precision == "bf16" and options.device == "cpu":
        parser.error("the engine uses bf16 only on a GPU")

    workloads = [workload for workload in WORKLOADS if re.search(options.only, workload.name)]
    modes = options.modes or (["eager", "graph"] if options.device == "cuda" else ["eager"])
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder), images_and_labels(None if options.synthetic else options.data))
        results = {"speed": compare_speeds(bench, workloads, modes)}
        small = [workload for workload in workloads if workload.name in FOOTPRINT_WORKLOADS]
        if small and options.device == "cpu":
            results["footprint"] = compare_footprints(bench, small)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
