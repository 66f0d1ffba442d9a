"""One trial."""

import lightning
import sweep_trial
import task

trial = sweep_trial.connect({"lr": 0.01, "devices": 1})
lightning.seed_everything(trial.seed)
trainer = lightning.Trainer(
    max_epochs=5,
    devices=trial.params["devices"],
    default_root_dir=trial.dir,
    enable_checkpointing=False,
    enable_progress_bar=False,
    callbacks=[sweep_trial.LightningCallback()],
)
trainer.fit(task.Regressor(trial.params["lr"]), task.TRAIN, task.VALIDATION)
