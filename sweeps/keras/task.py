"""The model and its data."""

import keras
import numpy

_points = numpy.random.default_rng(0).normal(size=(384, 8)).astype("float32")
_targets = numpy.sin(_points).sum(1, keepdims=True)
TRAIN, VALIDATION = (_points[:256], _targets[:256]), (_points[256:], _targets[256:])


def build_model(lr: float, dropout: float) -> keras.Model:
    layers = keras.layers
    model = keras.Sequential([keras.Input((8,)), layers.Dense(32, "tanh"), layers.Dropout(dropout), layers.Dense(1)])
    model.compile(keras.optimizers.Adam(lr), "mse")
    return model
