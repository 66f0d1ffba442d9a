"""One trial on several devices, or one worker of a trial if TF_CONFIG is set."""

import os

import keras
import sweep_trial
import task
import tensorflow as tf

if "TF_CONFIG" in os.environ:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
elif tf.config.list_physical_devices("GPU"):
    strategy = tf.distribute.MirroredStrategy()
else:
    parts = [tf.config.LogicalDeviceConfiguration()] * int(os.environ.get("CPU_DEVICES", "2"))
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)
    strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))

trial = sweep_trial.connect({"lr": 0.01, "dropout": 0.0})
keras.utils.set_random_seed(trial.seed)
with strategy.scope():
    model = task.build_model(**trial.params)
callbacks = [sweep_trial.KerasCallback()]
history = model.fit(*task.TRAIN, validation_data=task.VALIDATION, epochs=5, callbacks=callbacks, verbose=2)
print("history:", history.history["val_loss"])
