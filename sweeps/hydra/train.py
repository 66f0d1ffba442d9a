"""A Hydra application, which knows nothing of sweep."""

from typing import Any

import hydra


def train(config: Any) -> None:
    position = 5.0
    for _ in range(config.epochs):
        gradient = 2 * position
        if config.optimizer.clip is not None:
            gradient = max(-config.optimizer.clip, min(gradient, config.optimizer.clip))
        position -= config.optimizer.lr * gradient
        print(f"loss={position**2}")


if __name__ == "__main__":
    hydra.main(config_path=".", config_name="config", version_base=None)(train)()
