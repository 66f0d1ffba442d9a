"""The model and its data."""

import torch

_points = torch.randn(384, 8, generator=torch.Generator().manual_seed(0))
_targets = _points.sin().sum(1, keepdim=True)
TRAIN, VALIDATION = (_points[:256], _targets[:256]), (_points[256:], _targets[256:])


def build_model(dropout: float) -> torch.nn.Module:
    nn = torch.nn
    return nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Dropout(dropout), nn.Linear(32, 1))


def validate(model: torch.nn.Module) -> float:
    model.eval()
    with torch.no_grad():
        return float(torch.nn.functional.mse_loss(model(VALIDATION[0]), VALIDATION[1]))
