"""Run the benchmarks, or those named, and print the tables of docs/performance.md."""

import subprocess
import sys
from pathlib import Path

from timing import header

# Scripts that time jobs beside peers and targets, then those that print their own table.
COMPARISONS = {
    "browser": "In the browser",
    "startup": "From import to the first picture",
    "basins": "Basins, orbit diagrams and exponents",
    "cycles": "Cycles",
    "bifurcations": "Stability regions and bifurcations",
    "echo": "Echo index",
    "training": "Training",
    "lessons": "Lessons, on one core",
}
SURVEYS = {
    "widgets": "First response on one core: to a new model / to the slowest interaction",
    "growth": "At ten times the usual size",
    "surface --cold": "Every function, on two cores",
    "surface --one-core": "Every function, on one core",
}

for command, title in (COMPARISONS | SURVEYS).items():
    area, *options = command.split()
    if area in (sys.argv[1:] or [area]):
        print(f"\n## {title}\n", flush=True)
        if command in COMPARISONS:
            header("Job", "Time", "Peer", "Speed-up", "Target")
        script = Path(__file__).with_name(f"{area}.py")
        subprocess.run([sys.executable, script, *options], check=True)
