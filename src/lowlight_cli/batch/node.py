"""What runs on a cluster's nodes. Each worker process keeps one enhancer for the whole batch."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import ray

from lowlight_cli import __version__
from lowlight_cli.batch.jobs import Job, Options
from lowlight_cli.batch.origins import Origins
from lowlight_cli.batch.outputs import Outputs, PendingResult
from lowlight_cli.batch.worker import Worker
from lowlight_cli.cores import limit_cores
from lowlight_cli.enhancer import Enhancer
from lowlight_cli.errors import ClusterError

_SHARE = "every node must have the inputs and the output folder under the same paths"


class DriverEnvironment(NamedTuple):
    """What the driver has, and each node must have too."""

    version: str
    working_folder: Path
    sizes: dict[Path, int]  # of some inputs
    token: Path  # a new file in an output folder, which no folder of the same name would have

    @classmethod
    def of(cls, inputs: list[Path], token: Path) -> DriverEnvironment:
        sizes = {path: path.stat().st_size for path in inputs if path.is_file()}
        return cls(__version__, Path.cwd(), sizes, token)


class BatchConfig(NamedTuple):
    """All that travels with a batch. The enhancer holds the weights, with the scene in them."""

    enhancer: Enhancer
    origins: Origins
    options: Options
    environment: DriverEnvironment
    run_id: str


def check(environment: DriverEnvironment) -> None:
    """Refuse if this node would not give the driver's results."""
    name = f"node {socket.gethostname()} ({ray.util.get_node_ip_address()})"
    if environment.version != __version__:
        raise ClusterError(
            f"{name} has lowlight {__version__}; install {environment.version} there"
        )
    with suppress(OSError):  # paths stay as the user gave them, and may all be absolute
        os.chdir(environment.working_folder)
    for path, size in environment.sizes.items():
        if not os.path.isfile(path) or path.stat().st_size != size:  # noqa: PTH113 (never raises)
            raise ClusterError(f"{name} cannot see {environment.working_folder / path}; {_SHARE}")
    folder = environment.token.parent
    if not (os.path.isfile(environment.token) and os.access(folder, os.W_OK)):  # noqa: PTH113
        raise ClusterError(
            f"{name} cannot write to {environment.working_folder / folder}; {_SHARE}"
        )


@cache
def _worker(stored: ray.ObjectRef) -> tuple[Worker, Enhancer]:
    limit_cores(1)  # as Ray has reserved
    enhancer, origins, options, environment, run_id = ray.get(stored)
    # The node may have joined since the start, and inputs may have changed since.
    check(environment._replace(sizes={}))
    outputs = Outputs(options.overwrite, run_id=run_id)
    return Worker(lambda: enhancer, origins, options, outputs), enhancer


def work(config: list[ray.ObjectRef], jobs: list[Job]) -> tuple[list[PendingResult], list[str]]:
    """The jobs' works, and the enhancer's notices."""
    worker, enhancer = _worker(*config)
    with ThreadPoolExecutor(2) as pool:  # one computes while the other waits for the disk
        return list(pool.map(worker.attempt, jobs)), enhancer.notices
