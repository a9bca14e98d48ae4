"""Seconds and peak memory of whole commands and of calls, taken in turns so that they compare."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
LONG_ROUND = 45  # seconds; a longer round of commands is not repeated


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def timed(command: Sequence[object], out: Path, cache: Path) -> Timing:
    """One run. `out` is emptied first."""
    shutil.rmtree(out, ignore_errors=True)
    line = [sys.executable, "-c", MEASURE, *map(str, command)]
    environment = os.environ | {"LOWLIGHT_CACHE_DIR": str(cache)}
    run = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(run.stderr)
    return Timing(*map(float, run.stdout.split()))


def in_turns(
    commands: Mapping[str, Sequence[object]], out: Path, cache: Path, rounds: int
) -> dict[str, Timing]:
    """Each command's median run."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(timed(command, out, cache))
        if sum(each[-1].seconds for each in runs.values()) > LONG_ROUND:
            break
    return {name: Timing(*map(median, zip(*each, strict=True))) for name, each in runs.items()}
