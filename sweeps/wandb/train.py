"""A script written for Weights & Biases, which knows nothing of sweep. It fits a line by gradient descent."""

import json
import os

import wandb

POINTS = [(x / 10, 3 * x / 10 + 1) for x in range(-10, 11)]

with wandb.init(project="line", config={"lr": 0.1, "momentum": 0.0, "epochs": 10}) as run:
    config = run.config
    run.define_metric("val/loss", summary="last")
    slope = offset = slope_speed = offset_speed = 0.0
    for epoch in range(config.epochs):
        for x, y in POINTS[::2]:
            error = slope * x + offset - y
            slope_speed = config.momentum * slope_speed - config.lr * error * x
            offset_speed = config.momentum * offset_speed - config.lr * error
            slope, offset = slope + slope_speed, offset + offset_speed
        loss = sum((slope * x + offset - y) ** 2 for x, y in POINTS[1::2]) / len(POINTS[1::2])
        wandb.log({"epoch": epoch, "val/loss": loss})
    with open(os.path.join(run.dir, "model.json"), "w") as file:
        json.dump({"slope": slope, "offset": offset}, file)
