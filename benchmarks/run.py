"""Run the benchmarks, or those named, and print the tables of docs/performance.md."""

import subprocess
import sys
from pathlib import Path

AREAS = {
    "browser": "In the browser",
    "startup": "From import to the first picture",
    "widgets": "First response of each widget, on one core",
    "basins": "Basins, orbit diagrams and exponents",
    "cycles": "Cycles",
    "bifurcations": "Stability regions and bifurcations",
    "echo": "Echo index",
    "training": "Training",
    "lessons": "Lessons, on one core",
}

for area in sys.argv[1:] or AREAS:
    print(f"\n## {AREAS[area]}\n\n| Job | Time | Peer | Speed-up | Target |", flush=True)
    print("|---|---|---|---|---|", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{area}.py")], check=True)
