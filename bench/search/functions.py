"""Test functions on the unit cube, whose least value is 0. Each seed moves the optimum and draws its own noise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Params = dict[str, Any]
# A formula gets each continuous parameter's offset from its optimum (0 if inactive), and the parameters themselves.
Formula = Callable[[Vector, Params], float]

HARTMANN_WEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_SCALES = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)
HARTMANN_OPTIMUM = np.array([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573])
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(20, 20)))[0]


def branin(z: Vector, _: Params) -> float:
    a, b = np.pi + 15 * z[0], 2.275 + 15 * z[1]
    valley = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * (np.cos(a) + 1))


def rastrigin(z: Vector, _: Params) -> float:
    x = 10.24 * z
    return float(np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x)))


def rosenbrock(z: Vector, _: Params) -> float:
    x = 1 + 4.096 * z
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def ackley(z: Vector, _: Params) -> float:
    x = 65.536 * z
    return float(20 - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) + np.e - np.exp(np.mean(np.cos(2 * np.pi * x))))


def hartmann(z: Vector, _: Params) -> float:
    distances = np.sum(HARTMANN_SCALES * (HARTMANN_OPTIMUM + z - HARTMANN_CENTRES) ** 2, axis=1)
    return float(3.32237 - HARTMANN_WEIGHTS @ np.exp(-distances))


def levy(z: Vector, _: Params) -> float:
    w = 1 + 5 * z
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return float(np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2))


def sphere(z: Vector, _: Params) -> float:
    return float(z @ z)


def ellipsoid(z: Vector, _: Params) -> float:
    return float(np.logspace(0, 2, len(z)) @ (ROTATION @ z) ** 2)


def styblinski_tang(z: Vector, _: Params) -> float:
    x = 8 * z - 2.903534
    return float(np.sum((x**4 - 16 * x**2 + 5 * x) / 2 + 39.166166))


def griewank(z: Vector, _: Params) -> float:
    x = 100 * z
    return float(1 + x @ x / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1)))))


def schwefel(z: Vector, _: Params) -> float:
    """Schwefel's double sum, in which every parameter interacts with every other."""
    return float(np.sum(np.cumsum(z) ** 2))


def hidden_ridge(z: Vector, _: Params) -> float:
    """A sharp ridge in four parameters. The others do nothing."""
    return float(z[0] ** 2 + np.linalg.norm(z[1:4]))


def tree(z: Vector, params: Params) -> float:
    """Four leaves under two choices, each leaf with a parameter of its own and one shared with its sibling."""
    leaf = params["left"] if params["root"] == "left" else params["right"]
    return float({"a": 0.1, "b": 0.2, "c": 0.0, "d": 0.3}[leaf] + 4 * z @ z)


def optimizers(z: Vector, params: Params) -> float:
    """A learning rate whose best value depends on the optimizer and its momentum, as in a real training."""
    floor, offset = {"adam": (0.05, -0.15), "sgd": (0.0, 0.0), "rmsprop": (0.15, -0.1)}[params["optimizer"]]
    rate = z[0] - offset + 0.4 * z[2]
    rest = np.array([1.0, 1.5, 0.6, 0.3, 0.6, 0.8]) @ z[1:] ** 2
    return float(floor + (12 if rate > 0 else 3) * rate**2 + rest + (0.08 if params["schedule"] == "constant" else 0))


def unit(**when: str) -> Params:
    return {"min": 0.0, "max": 1.0, **({"when": when} if when else {})}


def cube(dimensions: int) -> Params:
    return {f"x{index:02}": unit() for index in range(dimensions)}


TREE_SPACE = {
    "root": {"values": ["left", "right"]},
    "left": {"values": ["a", "b"], "when": {"root": "left"}},
    "right": {"values": ["c", "d"], "when": {"root": "right"}},
    **{f"x_{side}": unit(root=side) for side in ("left", "right")},
    **{f"x_{leaf}": unit(left=leaf) for leaf in "ab"},
    **{f"x_{leaf}": unit(right=leaf) for leaf in "cd"},
}
OPTIMIZER_SPACE = {
    "optimizer": {"values": ["adam", "sgd", "rmsprop"]},
    "schedule": {"values": ["constant", "cosine"]},
    "rate": unit(),
    "decay": unit(),
    "momentum": unit(optimizer="sgd"),
    "beta1": unit(optimizer="adam"),
    "beta2": unit(optimizer="adam"),
    "alpha": unit(optimizer="rmsprop"),
    "warmup": unit(schedule="cosine"),
}


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    formula: Formula
    parameters: Params  # as in a sweep file, each condition after the parameter that it names
    trials: int
    noise: float = 0  # its standard deviation, as a share of the median value
    margin: float = 0.15  # the least distance of the optimum from an edge
    epochs: int = 1

    def value(self, params: Params, seed: int) -> float:
        names = [name for name, parameter in self.parameters.items() if "values" not in parameter]
        optimum = np.random.default_rng([seed, 0]).uniform(self.margin, 1 - self.margin, len(names))
        return self.formula(np.array([params.get(name, best) for name, best in zip(names, optimum)]) - optimum, params)

    def train(self, params: Params, seed: int, trial: int) -> tuple[list[float], float]:
        """What a trial reports, and its regret, which is free of noise."""
        value, median = self.value(params, seed), median_value(self, seed)
        return [value + self.noise * median * np.random.default_rng([seed, 1, trial]).normal()], value / median

    def draw(self, choose: Callable[[str, list[str]], Any], uniform: Callable[[str], float]) -> Params:
        params: Params = {}
        for name, parameter in self.parameters.items():
            if all(params.get(other) == value for other, value in parameter.get("when", {}).items()):
                params[name] = choose(name, parameter["values"]) if "values" in parameter else uniform(name)
        return params


@cache
def median_value(function: Function, seed: int) -> float:
    random = np.random.default_rng([seed, 2])
    draws = (function.draw(lambda _, values: random.choice(values), lambda _: random.random()) for _ in range(201))
    return float(np.median([function.value(params, seed) for params in draws]))


FUNCTIONS = [
    Function("branin_2", branin, cube(2), 40),
    Function("rastrigin_3", rastrigin, cube(3), 50),
    Function("rosenbrock_4", rosenbrock, cube(4), 50),
    Function("ackley_5", ackley, cube(5), 60),
    Function("hartmann_6", hartmann, cube(6), 60),
    Function("levy_10", levy, cube(10), 60),
    Function("ellipsoid_20", ellipsoid, cube(20), 80),
    Function("noisy_branin_2", branin, cube(2), 40, noise=0.05),
    Function("noisy_hartmann_6", hartmann, cube(6), 60, noise=0.05),
    Function("noisy_sphere_12", sphere, cube(12), 60, noise=0.05),
    Function("conditional_tree", tree, TREE_SPACE, 50),
    Function("conditional_optimizers", optimizers, OPTIMIZER_SPACE, 50),
    # These had no part in choosing the defaults, and their optimum may lie at an edge.
    Function("styblinski_tang_4", styblinski_tang, cube(4), 100, margin=0),
    Function("griewank_6", griewank, cube(6), 100, margin=0),
    Function("schwefel_8", schwefel, cube(8), 100, margin=0),
    Function("hidden_ridge_16", hidden_ridge, cube(16), 100, margin=0),
    Function("noisy_schwefel_5", schwefel, cube(5), 100, noise=0.02, margin=0),
]
