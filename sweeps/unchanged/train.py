"""Fits a small neural network to a sine wave, and keeps the best epoch's weights in model.json."""

import argparse
import json
import math
import random
from pathlib import Path

Model = list[list[float]]  # for each hidden unit: its input weight, its bias and its output weight

VALIDATION = [x / 10 for x in range(-30, 31)]


def predict(model: Model, x: float) -> float:
    return sum(out * math.tanh(weight * x + bias) for weight, bias, out in model)


def validation_loss(model: Model) -> float:
    errors = [predict(model, x) - math.sin(x) for x in VALIDATION]
    return sum(error * error for error in errors) / len(errors)


def learn(model: Model, x: float, lr: float) -> None:
    step = lr * max(-1.0, min(1.0, predict(model, x) - math.sin(x)))
    for unit in model:
        weight, bias, out = unit
        hidden = math.tanh(weight * x + bias)
        slope = out * (1 - hidden * hidden)
        unit[:] = weight - step * slope * x, bias - step * slope, out - step * hidden


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--hidden", type=int, default=8)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()

    rng = random.Random(0)
    model = [[rng.gauss(0, 0.5) for _ in range(3)] for _ in range(args.hidden)]
    best = math.inf
    for epoch in range(1, args.epochs + 1):
        for _ in range(3000):
            learn(model, rng.uniform(-3, 3), args.lr)
        loss = validation_loss(model)
        if loss < best:
            best = loss
            Path("model.json").write_text(json.dumps(model))
        print(f"Epoch {epoch}/{args.epochs} - val_loss: {loss:.6g} - best val_loss: {best:.6g}")


if __name__ == "__main__":
    main()
