"""The module and its data."""

from typing import Any

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

_points = torch.randn(384, 8, generator=torch.Generator().manual_seed(0))
_targets = _points.sin().sum(1, keepdim=True)
TRAIN = DataLoader(TensorDataset(_points[:256], _targets[:256]), batch_size=32, shuffle=True)
VALIDATION = DataLoader(TensorDataset(_points[256:], _targets[256:]), batch_size=128)


class Regressor(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        nn = torch.nn
        self.layers = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Dropout(0.1), nn.Linear(32, 1))

    def loss(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.layers(batch[0]), batch[1])

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        return self.loss(batch)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        self.log("val_loss", self.loss(batch), sync_dist=True)

    def configure_optimizers(self) -> dict[str, Any]:
        optimizer = torch.optim.Adam(self.parameters(), self.hparams.lr)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0, threshold=0.9)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": plateau, "monitor": "val_loss"}}
