"""Ray contacts outside addresses even with its statistics off, so it runs only where loopback is the one interface."""

import os
import socket
import sys
from pathlib import Path

LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def start_ray() -> str:
    """On two cores, with the working folder as its home. Returns where it is to store results."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray needs a network namespace with loopback alone; run.py and search.py make one")
    home = Path.cwd()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(HOME=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)

    import ray

    ray.init(num_cpus=2, include_dashboard=False, log_to_driver=False)
    return str(home / "results")
