"""What Ray costs: a local cluster beside a local run, and the driver with workers that do nothing.

Run it where the loopback is the only network:

    unshare -rn sh -c 'ip link set lo up; python benchmarks/cluster.py --inputs build/speed'
"""

import argparse
import filecmp
import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from timing import timed

FRAMES, FILES = 2000, 1_000_000


def beside_a_local_run(inputs: Path, scratch: Path) -> None:
    frames, folder = sorted((inputs / "frames").iterdir()), scratch / "frames"
    folder.mkdir()
    for index in range(FRAMES):
        shutil.copy(frames[index % len(frames)], folder / f"{index}.jpg")
    command, seconds = (sys.executable, "-m", "lowlight_cli", "enhance", folder), []
    for name, more in (("local", []), ("ray", ["--cluster", "local"])):
        out = scratch / name
        seconds.append(timed([*command, "-o", out, *more], out, scratch / "cache").seconds)
    names = [path.name for path in folder.iterdir()]
    same, *_ = filecmp.cmpfiles(scratch / "local", scratch / "ray", names, shallow=False)
    print(f"{FRAMES} frames: {seconds[0]:.1f} s locally, {seconds[1]:.1f} s on Ray;", end=" ")
    print(f"{seconds[0] / seconds[1]:.0%} of the rate, {len(same)} with the same bytes")


def the_driver_alone(count: int, scratch: Path, writes: bool) -> None:
    """All in one folder. With `writes`, workers leave an empty file to enter and to name."""
    from lowlight_cli.batch import connection

    connection.prepare(connection.LOCAL)
    from lowlight_cli.batch import node
    from lowlight_cli.batch.jobs import Outcome
    from lowlight_cli.batch.outputs import PendingResult, Written
    from lowlight_cli.batch.record import Origin
    from lowlight_cli.cli import app

    def work(_: object, jobs: list) -> tuple[list[PendingResult], list[str]]:
        works, digest = [], "0" * 32
        for job in jobs:
            temporary = job.output.with_suffix(".partial")
            files = [Written(job.output, Origin(*[digest] * 4), temporary, digest)] * writes
            if writes:
                temporary.touch()
            works.append(PendingResult(job, Outcome(job.source, job.output, "ok"), files))
        return works, []

    node.work = work
    (folder := scratch / "many").mkdir()
    for index in range(count):
        os.close(os.open(f"{folder}/IMG_{index:07}.JPG", os.O_CREAT))
    start = time.perf_counter()
    app(["enhance", str(folder), "--cluster", "local", "-q"], standalone_mode=False)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count:,} files: {count / seconds:,.0f} a second, with {peak:.0f} MB in the driver")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inputs", type=Path, help="as for speed.py; without it, the driver alone")
    parser.add_argument("--files", type=int, default=FILES, help="for the driver alone")
    parser.add_argument("--writes", action="store_true", help="the driver also records and names")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.inputs:
            beside_a_local_run(options.inputs, Path(folder))
        else:
            the_driver_alone(options.files, Path(folder), options.writes)


if __name__ == "__main__":
    main()
