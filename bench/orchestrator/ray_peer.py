"""Ray Tune's side: ray_peer.py {fresh,reuse} TRIALS REPORTS [COMMAND...], as optuna_peer.py.

Ray contacts outside addresses even with its statistics off, so this runs only where loopback is the one interface.
"""

import os
import random
import socket
import subprocess
import sys
import time
from pathlib import Path


def main() -> None:
    kind, trials, reports, command = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("ray_peer.py needs a network namespace with loopback alone; run.py makes one")
    home = Path.cwd()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

    import ray
    from ray import tune

    def trainable(_config: object) -> None:
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout if command else b""
        if output.startswith(b"started"):
            (home / "started").write_bytes(output)
        for _ in range(reports):
            tune.report({"loss": random.random()})

    ray.init(num_cpus=2, include_dashboard=False, log_to_driver=False)
    config = tune.TuneConfig(num_samples=trials, max_concurrent_trials=2, reuse_actors=kind == "reuse")
    storage = tune.RunConfig(storage_path=str(home / "results"), verbose=0)
    start = time.perf_counter()
    results = tune.Tuner(trainable, param_space={"x": tune.uniform(0, 1)}, tune_config=config, run_config=storage).fit()
    seconds = time.perf_counter() - start
    assert (len(results), results.num_errors) == (trials, 0)
    ray.shutdown()
    if (home / "started").exists():
        print((home / "started").read_text(), end="")
    print(seconds)


if __name__ == "__main__":
    main()
