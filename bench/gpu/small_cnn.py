"""A small CNN on random images, as a trial that leaves most of a large GPU idle."""

import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--filters", type=int)
options = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
width = options.filters
model = nn.Sequential(
    *(nn.Conv2d(1, width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(width, 2 * width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Flatten(), nn.Linear(2 * width * 49, 10)),
).to(device)
optimizer = torch.optim.Adam(model.parameters(), options.lr)
batches = 200 if device == "cuda" else 1
images = torch.randn(batches, 128, 1, 28, 28, device=device)
labels = torch.randint(10, (batches, 128), device=device)
for _ in range(3):
    for x, y in zip(images, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    print(f"loss={loss.item()}")
