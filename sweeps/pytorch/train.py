"""One trial: trains a CNN, and can be paused after any epoch."""

import argparse
from pathlib import Path

import fashion
import sweep_trial
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--samples", type=int, default=fashion.SAMPLES, help="fewer make a quicker trial")
    args = parser.parse_args()

    trial = sweep_trial.connect({"lr": 1e-3, "optimizer": "adam", "filters": 16, "dropout": 0.2})
    params = trial.params
    train, validation = fashion.load_splits(args.samples)
    torch.manual_seed(trial.seed)
    shape = {"filters": params["filters"], "dropout": params["dropout"]}
    model = fashion.build_model(**shape)
    if params["optimizer"] == "sgd":
        optimizer = torch.optim.SGD(model.parameters(), params["lr"], momentum=params["momentum"])
    else:
        optimizer = torch.optim.Adam(model.parameters(), params["lr"])

    if trial.restore_dir:
        state = torch.load(trial.restore_dir / "state.pt", map_location=fashion.DEVICE)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])

    def save(folder: Path) -> None:
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save({**state, "shape": shape, "samples": args.samples}, folder / "state.pt")

    for epoch in range(trial.step, args.epochs):
        torch.manual_seed(trial.seed + 1 + epoch)  # so that a pause changes neither the batches nor the dropout
        model.train()
        for batch in torch.randperm(len(train.labels)).split(128):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(train.images[batch]), train.labels[batch]).backward()
            optimizer.step()
        metrics = fashion.validate(model, validation)
        print(f"epoch {epoch + 1}: {metrics}")
        trial.report(metrics, save=save)


if __name__ == "__main__":
    main()
