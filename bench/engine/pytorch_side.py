"""pytorch_side.py DEVICE MODE CONFIG: trains an `engine:` block in tuned PyTorch, and prints what the engine prints.

MODE is eager, graph (each step replayed as a CUDA graph) or compiled (torch.compile). `peak` times a large product.
"""

from __future__ import annotations

import json
import runpy
import sys
import time
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch

Step = Callable[[torch.Tensor], None]


def wait(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def product_rate(device: str, precision: str) -> float:
    size, repeats = 8192, 10
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if precision == "bf16" else torch.float32)
    matrix @ matrix
    started = wait(device)
    for _ in range(repeats):
        matrix @ matrix
    return 2 * size**3 * repeats / (wait(device) - started)


def as_graph(step: Step, first_batch: torch.Tensor) -> Step:
    rows = first_batch.clone()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(rows)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(rows)

    def replay(batch: torch.Tensor) -> None:
        rows.copy_(batch)
        graph.replay()

    return replay


def train(device: str, mode: str, config: dict[str, Any]) -> None:
    regression = config["loss"] == "mse"

    def load(files: dict[str, str]) -> tuple[torch.Tensor, torch.Tensor]:
        x, y = (torch.from_numpy(np.load(files[key])).to(device) for key in "xy")
        return x.unsqueeze(1), y if regression else y.long()

    (x, y), (validation_x, validation_y) = load(config["data"]), load(config["data"]["validation"])
    deviation, mean = (value.item() for value in torch.std_mean(x[:1000].float()))

    def scale(images: torch.Tensor) -> torch.Tensor:
        return images.to(torch.float32, memory_format=torch.channels_last).sub_(mean).mul_(1 / deviation)

    # Scaling once is the quicker on a GPU, and on a CPU only makes the data four times as large.
    prescaled = device == "cuda"
    x = scale(x) if prescaled else x

    torch.manual_seed(0)
    build = runpy.run_path(str(Path(__file__).parents[2] / "engine/to_pytorch.py"))["build"]
    model = build(config["model"], [*x.shape[2:], 1]).to(device, memory_format=torch.channels_last)
    for layer in model:
        if isinstance(layer, torch.nn.ReLU):
            layer.inplace = True
    forward = torch.compile(model) if mode == "compiled" else model
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=mode == "graph")
    loss_of = torch.nn.functional.mse_loss if regression else torch.nn.functional.cross_entropy

    def step(rows: torch.Tensor) -> None:
        optimizer.zero_grad()
        images = x.index_select(0, rows)
        with torch.autocast(device, torch.bfloat16, enabled=config["precision"] == "bf16", cache_enabled=False):
            loss = loss_of(forward(images if prescaled else scale(images)), y.index_select(0, rows))
        loss.backward()
        optimizer.step()

    model.train()
    run = as_graph(step, torch.arange(config["batch_size"], device=device)) if mode == "graph" else step
    for epoch in range(config["epochs"]):
        model.train()
        started = wait(device)
        for number, batch in enumerate(torch.randperm(len(x), device=device).split(config["batch_size"])):
            run(batch)
            if epoch == number == 0:
                wait(device)
                print("Training", flush=True)
        rate = len(x) / (wait(device) - started)
        with torch.no_grad():
            outputs = torch.cat([model.eval()(scale(part)) for part in validation_x.split(config["batch_size"])])
        accuracy = "" if regression else f" val_accuracy={(outputs.argmax(1) == validation_y).float().mean():.4f}"
        print(f"Epoch {epoch + 1}:{accuracy} ({rate:.0f} samples/s)", flush=True)


def main() -> None:
    device, mode, text = sys.argv[1:]
    config = json.loads(text)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # the engine's fp32 is true fp32
    if mode == "peak":
        print(product_rate(device, config["precision"]))
    else:
        train(device, mode, config)


if __name__ == "__main__":
    main()
