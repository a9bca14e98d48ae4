"""Joining a Ray cluster, or starting one on this machine that talks to no other."""

import importlib.util
import io
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from unittest.mock import patch
from urllib.parse import urlsplit

from lowlight_cli.cores import usable_cores
from lowlight_cli.errors import ClusterError, missing_extra

LOCAL, DEFAULT_PORT = "local", 6379
OBJECT_STORE = 256 << 20  # bytes; no pixels travel


def prepare(address: str) -> None:
    """Set what Ray reads when it is imported."""
    if not importlib.util.find_spec("ray"):
        raise ClusterError(f"--cluster needs {missing_extra('cluster', 'ray')}")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL:  # on Linux too, it keeps Ray to the loopback address
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@contextmanager
def connected(address: str) -> Iterator[None]:
    # Ray prints its warnings among the results, also while it shuts down.
    with redirect_stdout(io.StringIO()), _joined(address):
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    quiet = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    own = {"num_cpus": usable_cores(), "object_store_memory": OBJECT_STORE}
    try:
        if address not in (LOCAL, "auto"):  # Ray would try a wrong address for many minutes
            place = urlsplit(address if "//" in address else f"//{address}")
            socket.create_connection((place.hostname, place.port or DEFAULT_PORT), 10).close()
        # Even when it is switched off, the dashboard's process starts and probes cloud addresses.
        with patch("ray._private.services.start_api_server", return_value=("", None)):
            settings: dict = quiet | (own if address == LOCAL else {})
            ray.init(address, include_dashboard=False, **settings)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().splitlines()[0]
        raise ClusterError(f"cannot join the Ray cluster at '{address}': {cause}") from error
    try:
        yield
    finally:
        ray.shutdown()
