"""Reads its settings from a file, prints nothing, and writes a CSV log. It knows nothing of sweep."""

import csv
import json
import sys
from pathlib import Path

config = json.loads(Path(sys.argv[1]).read_text())
position = 5.0
with open(Path(config["output"]) / "log.csv", "w", newline="", buffering=1) as file:
    log = csv.writer(file)
    log.writerow(["epoch", "loss"])
    for epoch in range(config["epochs"]):
        position -= config["optimizer"]["lr"] * 2 * position
        log.writerow([epoch, position**2])
