"""Trains next to nothing for many epochs, and writes down the median time spent in the integration's reporting.

The loss never improves, so only the first epoch is saved.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import sweep_trial

EPOCHS = 200
times: list[float] = []


def timed(owner: Any, method: str) -> Any:
    inner = getattr(owner, method)

    def call(*args: Any, **options: Any) -> None:
        start = time.perf_counter()
        inner(*args, **options)
        times.append(time.perf_counter() - start)

    setattr(owner, method, call)
    return owner


def client() -> None:
    trial = timed(sweep_trial.connect(), "report")
    for _ in range(EPOCHS):
        trial.report({"loss": 1.0}, save=lambda folder: (folder / "state").touch())


def torch() -> None:
    import torch

    state = timed(sweep_trial.TorchState(torch.nn.Linear(1, 1)), "report")
    for _ in range(EPOCHS):
        state.report({"loss": torch.tensor(1.0)})


def keras() -> None:
    import keras
    import numpy

    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.0), "mse")
    callback = timed(sweep_trial.KerasCallback(), "on_epoch_end")
    model.fit(numpy.ones((1, 1)), numpy.ones((1, 1)), epochs=EPOCHS, callbacks=[callback], verbose=0)


def lightning() -> None:
    import lightning
    import torch

    class Module(lightning.LightningModule):  # type: ignore[misc]
        def training_step(self, batch: Any) -> None:
            self.log("loss", 1.0, on_step=False, on_epoch=True, batch_size=1)

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD([torch.zeros(1, requires_grad=True)])

    callback = timed(sweep_trial.LightningCallback(), "_report")
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=EPOCHS, callbacks=[callback], **quiet).fit(Module(), [torch.ones(1)])


def hugging_face() -> None:
    import torch
    import transformers

    class Model(torch.nn.Linear):  # type: ignore[misc]
        def forward(self, x: Any) -> dict[str, Any]:
            return {"loss": self.weight.sum() * 0 + 1}

    options = {"max_steps": EPOCHS, "logging_steps": 1, "save_strategy": "no", "report_to": "none"}
    args = transformers.TrainingArguments("trainer", **options)
    trainer = transformers.Trainer(Model(1, 1), args, train_dataset=[{"x": 0.0}] * 8 * EPOCHS)
    trainer.add_callback(timed(sweep_trial.HuggingFaceCallback(trainer), "_report"))
    trainer.train()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    Path(sys.argv[2]).write_text(str(statistics.median(times)))
