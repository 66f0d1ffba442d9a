"""The engine on files that NumPy and pandas write, from training to prediction."""

import csv
import gzip
import io
import json
import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
ENGINE = Path(os.environ.get("SWEEP_BUILD", ROOT / "build")).absolute() / "bin/sweep-engine"
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(100, size=(40, 6, 5, 3))
LABELS = np.arange(40) % 2


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def engine(*arguments, status=0):
    result = subprocess.run([ENGINE, *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stdout if status == 0 else result.stderr


def image_config(data):
    return {"data": data, "model": [{"conv2d": 2}, "flatten", {"dense": 2}], "loss": "cross_entropy", "epochs": 1}


def train(config):
    engine("train", "--config", json.dumps(config), "--save", "model")
    return Path("model/model.safetensors").read_bytes()


def predict(file):
    return json.loads(engine("predict", "model", file, "--json"))


def test_every_form_of_an_array_trains_the_same_model():
    np.save("x.npy", IMAGES.astype("f4"))
    np.save("y.npy", LABELS)
    expected = train(image_config({"x": "x.npy", "y": "y.npy"}))
    predictions = predict("x.npy")

    forms = [IMAGES.astype(kind) for kind in ("u1", "i1", ">u2", "<i4", "u8", ">i8", "f2", ">f4", "f8")]
    for form in [*forms, np.asfortranarray(IMAGES), np.moveaxis(IMAGES, 3, 1).astype("u1")]:
        np.save("form.npy", form)
        assert train(image_config({"x": "form.npy", "y": "y.npy"})) == expected, form.dtype
        assert predict("form.npy") == predictions

    Path("x.npy.gz").write_bytes(gzip.compress(Path("x.npy").read_bytes()))
    np.savez("plain.npz", x=IMAGES, y=LABELS.astype(bool), other=[0])
    np.savez_compressed("packed.npz", flat=IMAGES.reshape(40, -1), one_hot=np.eye(2)[LABELS])
    for data in [
        {"x": "x.npy.gz", "y": "y.npy"},
        {"x": "plain.npz", "y": "plain.npz"},
        {"x": "packed.npz:flat", "y": "packed.npz:one_hot", "shape": [6, 5, 3]},
    ]:
        assert train(image_config(data)) == expected, data


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.where(IMAGES == 7, np.nan, 0), "is not a finite"),
        (IMAGES.astype("U4"), "holds text, objects or records"),
        (IMAGES.astype(object), "holds text, objects or records"),
        (np.zeros(40, [("a", "f4")]), "holds text, objects or records"),
        (np.zeros((0, 3)), "must hold rows of data"),
        (IMAGES[:39], "has 40 rows, but x.npy has 39"),
    ],
    ids=["nan", "text", "objects", "records", "empty", "short"],
)
def test_an_unusable_array_is_refused(array, words):
    np.save("x.npy", array)
    np.save("y.npy", LABELS)
    config = json.dumps(image_config({"x": "x.npy", "y": "y.npy"}))
    assert words in json.loads(engine("check", "--read-data", "--config", config, status=2))["message"]


def test_numbers_are_predicted_in_the_users_units():
    area = np.linspace(30, 200, 200)
    town = np.array(["Bonn", "Ulm"])[np.arange(200) % 2]
    table = pd.DataFrame({"area": area, "town": town, "price": 3000 * area + 1e5 * (town == "Ulm"), "rent": 9 * area})
    table.to_csv("houses.csv")
    data = {"csv": "houses.csv", "target": ["price", "rent"]}
    train({"data": data, "model": [{"dense": 2}], "loss": "mse", "optimizer": {"name": "sgd", "lr": 0.5}, "epochs": 99})

    table[["town", "area"]].to_csv("new.csv", sep=";", decimal=",", index=False)
    predicted = pd.read_csv(io.StringIO(engine("predict", "model", "new.csv")))
    pd.testing.assert_frame_equal(predicted, table[["price", "rent"]], rtol=1e-3, check_dtype=False)
    assert [row["prediction"] for row in predict("new.csv")] == predicted.to_numpy().tolist()
    table[["town"]].to_csv("new.csv", index=False)
    assert "new.csv has no column 'area'" in engine("predict", "model", "new.csv", status=2)


def test_text_labels_come_back_as_text():
    labels = ["=1+1", 'big, "red"', "007"]
    table = pd.DataFrame({"size": np.arange(90) % 3, "kind": labels * 30})
    table.to_csv("t.csv", index=False)
    model = [{"dense": 8}, "tanh", {"dense": 3}]
    config = {"data": {"csv": "t.csv", "target": "kind"}, "model": model, "loss": "cross_entropy", "epochs": 60}
    train({**config, "optimizer": {"lr": 0.05}})

    assert [row["prediction"] for row in predict("t.csv")] == labels * 30
    rows = list(csv.reader(io.StringIO(engine("predict", "model", "t.csv"))))
    assert [row[0] for row in rows[:4]] == ["kind", "'=1+1", 'big, "red"', "007"]


def test_pytorch_predicts_the_same_from_the_stored_scaling():
    import torch

    np.save("x.npy", IMAGES.astype("u1"))
    np.save("y.npy", LABELS)
    train(image_config({"x": "x.npy", "y": "y.npy"}))
    stored = json.loads(Path("model/model.json").read_text())["preprocessing"]
    scaled = torch.tensor((IMAGES - stored["input_offset"]) * stored["input_factor"], dtype=torch.float32)
    model = runpy.run_path(str(ROOT / "engine/to_pytorch.py"))["load"](Path("model"))
    expected = model.eval()(scaled.movedim(-1, 1)).softmax(1).detach().numpy()
    assert [list(row["probabilities"].values()) for row in predict("x.npy")] == pytest.approx(expected, abs=1e-5)

    np.save("turned.npy", IMAGES.swapaxes(1, 2))
    assert "the model takes rows of (6, 5, 3)" in engine("predict", "model", "turned.npy", status=2)
