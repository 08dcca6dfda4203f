"""Draws docs/performance.svg from the latest results of the races."""

import subprocess
import sys

from benchmarks.harness import CACHE, JOBS, peer_python
from benchmarks.standings import RESULTS

RACES = ["throughput", "postgres", "words", "aggregate", "memory"]
CHART = CACHE.parent / "docs" / "performance.svg"


def main():
    results = [RESULTS / f"{name}.json" for name in RACES]
    if missing := [it.stem for it in results if not it.exists()]:
        sys.exit(f"The chart lacks results. First run: python -m benchmarks {' '.join(missing)}")
    subprocess.run(
        [peer_python("matplotlib", "matplotlib>=3.9"), JOBS / "draw.py", CHART, *results], check=True
    )
    print(f"\nDrew {CHART}")
