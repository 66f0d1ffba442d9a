"""One trial."""

import keras
import sweep_trial
import task

trial = sweep_trial.connect({"lr": 0.01, "dropout": 0.1})
keras.utils.set_random_seed(trial.seed)
model = task.build_model(**trial.params)
callbacks = [sweep_trial.KerasCallback(), keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=2, min_delta=10)]
history = model.fit(*task.TRAIN, validation_data=task.VALIDATION, epochs=5, callbacks=callbacks, verbose=2)
print("history:", history.history["val_loss"])
