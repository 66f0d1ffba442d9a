"""One trial."""

import sweep_trial
import task
import transformers

trial = sweep_trial.connect({"lr": 3e-3})
transformers.set_seed(trial.seed)
args = transformers.TrainingArguments(
    output_dir=str(trial.dir / "trainer"),
    learning_rate=trial.params["lr"],
    seed=trial.seed,
    num_train_epochs=5,
    per_device_train_batch_size=32,
    eval_strategy="epoch",
    save_strategy="no",
    report_to="none",
)
trainer = transformers.Trainer(task.build_model(), args, train_dataset=task.TRAIN, eval_dataset=task.VALIDATION)
trainer.add_callback(sweep_trial.HuggingFaceCallback(trainer))
trainer.train()
print("history:", [logs["eval_loss"] for logs in trainer.state.log_history if "eval_loss" in logs])
