"""Stand-in GPUs that trials can take memory from, for the stand-in NVML library to report."""

from harness import BUILD

GB = 10**9

# Trials import this. It rewrites the library's file from what each live process holds.
MODULE = """
import atexit, fcntl, glob, json, os

HOME = os.environ["CUDA_STAND_IN"]

def refresh():
    lines = []
    for card, foreign in json.load(open(f"{HOME}/foreign.json")).items():
        held = [(name.rpartition("-")[2], int(open(name).read())) for name in glob.glob(f"{HOME}/held-{card}-*")]
        used = foreign + sum(size for _, size in held)
        lines += [f"gpu {card} H100 {80 * 10**9} {used} {min(100, 10 * len(held))}"]
        lines += [f"process {pid} {size} 10" for pid, size in held]
        free[card] = 80 * 10**9 - used
    with open(f"{HOME}/draft", "w") as draft:
        print(*lines, sep="\\n", file=draft)
    os.rename(f"{HOME}/draft", f"{HOME}/machine")

free = {}

def take(gigabytes, gives_back=True):
    card = os.environ["CUDA_VISIBLE_DEVICES"]
    with open(f"{HOME}/mutex", "w") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        name = f"{HOME}/held-{card}-{os.getpid()}"
        if os.path.exists(name):
            os.remove(name)
        refresh()
        if gigabytes * 10**9 > free[card]:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        if gigabytes:
            with open(name, "w") as held:
                held.write(str(gigabytes * 10**9))
        refresh()
    if gigabytes and gives_back:
        atexit.register(take, 0)
"""


def install(project, **foreign_gigabytes):
    """Cards of 80 GB named GPU-<key>, of which other programs hold that much."""
    home = project.path.parent / "cards"
    project.write(home / "gpu.py", MODULE)
    cards = {f"GPU-{name}": size * GB for name, size in foreign_gigabytes.items()}
    project.write(home / "foreign.json", str(cards).replace("'", '"'))
    project.write(home / "machine", "".join(f"gpu {card} H100 {80 * GB} {used} 0\n" for card, used in cards.items()))
    del project.env["CUDA_VISIBLE_DEVICES"]
    project.env.update(
        LD_LIBRARY_PATH=f"{BUILD}/tests/nvml:{BUILD}/tests/cuda_driver",
        NVML_STAND_IN=str(home / "machine"),
        CUDA_STAND_IN=str(home),
        PYTHONPATH=str(home),
    )
    return home


def most_at_once(project):
    overlapping = """SELECT max((SELECT count(*) FROM attempts AS other WHERE other.devices = one.devices
        AND other.started_at <= one.started_at AND one.started_at < other.finished_at)) FROM attempts AS one"""
    return project.column(overlapping)[0]
