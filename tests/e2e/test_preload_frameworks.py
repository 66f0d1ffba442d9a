"""Each framework trains in a fork as it does in a fresh interpreter."""

import pytest
from preloading import how_trials_start, run_with, write_script

pytestmark = pytest.mark.heavy

LIGHTNING = """
    unseeded = torch.nn.Linear(1, 1).bias.item()
    lightning.seed_everything(1)
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)
        def training_step(self, batch):
            return self.layer(batch).square().mean()
        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())
    model = Model()
    trainer = lightning.Trainer(max_epochs=2, default_root_dir=os.environ["SWEEP_TRIAL_DIR"])
    trainer.fit(model, torch.utils.data.DataLoader(torch.randn(16, 4), batch_size=4, shuffle=True, num_workers=1))
    seeded = model.layer.weight.tolist()
"""
KERAS = """
    unseeded = keras.ops.convert_to_numpy(keras.random.normal([2])).tolist()
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.layers.Dense(4), keras.layers.Dropout(0.5), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    seeded = model.fit(numpy.random.rand(16, 4), numpy.random.rand(16), epochs=2, verbose=0).history["loss"]
"""
TENSORFLOW = """
    unseeded = tf.random.normal([2]).numpy().tolist(), tf.random.get_global_generator().normal([2]).numpy().tolist()
    tf.random.set_seed(1)
    weights = tf.Variable(tf.random.normal([64, 64]))
    @tf.function
    def step(batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(batch @ weights))
        weights.assign_sub(0.1 * tape.gradient(loss, weights))
        return loss
    batches = tf.data.Dataset.from_tensor_slices(tf.random.normal([16, 64])).shuffle(16).batch(4).prefetch(2)
    seeded = [float(step(batch)) for batch in batches]
"""
JAX = """
    unseeded = numpy.random.rand()
    jax.config.update("jax_enable_x64", True)
    weights = jax.random.normal(jax.random.key(1), (64, 64))
    gradient = jax.jit(jax.grad(lambda weights: jax.numpy.square(weights @ weights).mean()))(weights)
    seeded = float(gradient.sum()), str(gradient.dtype)
"""
SCIKIT_LEARN = """
    unseeded = make_classification()[0][0, 0]
    x, y = make_classification(random_state=1)
    seeded = cross_val_score(HistGradientBoostingClassifier(max_iter=3), x, y, cv=2, n_jobs=2).tolist()
    seeded += HistGradientBoostingClassifier(max_iter=3).fit(x, y).predict_proba(x[:1]).tolist()
"""
SCIKIT_LEARN_IMPORTS = """
    from sklearn.datasets import make_classification
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import cross_val_score
"""


@pytest.mark.parametrize(
    ("library", "imports", "body", "variables"),
    [
        pytest.param("lightning", "import lightning\nimport torch", LIGHTNING, {}, id="lightning"),
        pytest.param("keras", "import keras, numpy", KERAS, {"KERAS_BACKEND": "tensorflow"}, id="keras"),
        pytest.param("keras", "import keras, numpy", KERAS, {"KERAS_BACKEND": "jax"}, id="keras on jax"),
        pytest.param("tensorflow", "import tensorflow as tf", TENSORFLOW, {}, id="tensorflow"),
        pytest.param("jax", "import jax, numpy", JAX, {}, id="jax"),
        pytest.param("sklearn", SCIKIT_LEARN_IMPORTS, SCIKIT_LEARN, {}, id="scikit-learn"),
    ],
)
def test_seeded_results_are_the_same_and_unseeded_ones_differ(project, library, imports, body, variables):
    write_script(project, imports, body + "    note(seeded=seeded, unseeded=unseeded)")
    env = {"OMP_NUM_THREADS": "2", "KERAS_HOME": str(project.path), **variables}
    attempts = run_with(project, "off", trials=1, env=env) + run_with(project, "auto", env=env)

    assert [one.ending for one in attempts] == [("completed", 0, None)] * 3, attempts[-1].log
    assert [one.was_forked for one in attempts] == [False, True, True], how_trials_start(project)
    assert library in how_trials_start(project)["modules"]
    assert [one.facts["seeded"] for one in attempts] == [attempts[0].facts["seeded"]] * 3
    assert len({str(one.facts["unseeded"]) for one in attempts}) == 3
    assert not any("fork" in one.log.replace(str(project.path), "") for one in attempts), "a library warns of the fork"
