"""Loads a trained model with PyTorch alone, and prints its validation metrics."""

import argparse
import json
from pathlib import Path

import fashion
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds state.pt")
    state = torch.load(parser.parse_args().folder / "state.pt", map_location=fashion.DEVICE)
    model = fashion.build_model(**state["shape"])
    model.load_state_dict(state["model"])
    _, validation = fashion.load_splits(state["samples"])
    print(json.dumps(fashion.validate(model, validation)))


if __name__ == "__main__":
    main()
