"""Where lowlight keeps things, and how a file gets there whole."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

import platformdirs


def shipped(name: str) -> Path:
    """A file of the repository's `weights/` folder, which installs as part of the package."""
    return Path(str(files("lowlight_cli.weights") / f"{name}.safetensors"))


def cache_dir(folder: str) -> Path:
    """One folder of the user's cache; `LOWLIGHT_CACHE_DIR` overrides the platform's place."""
    root = os.environ.get("LOWLIGHT_CACHE_DIR") or platformdirs.user_cache_dir("lowlight")
    return Path(root).expanduser() / folder


@contextmanager
def atomic_write(
    path: Path,
    *,
    private: bool = False,
    replace: bool = True,
    times_ns: tuple[int, int] | None = None,
) -> Iterator[BinaryIO]:
    """Open a file that takes its final name, and access and modify times, only once complete.

    Without `replace`, a name that is taken by then raises FileExistsError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".lowlight-{secrets.token_hex(8)}.partial")
    mode = 0o600 if private else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        if times_ns:
            os.utime(partial, ns=times_ns)
        if replace:
            partial.replace(path)
        else:
            path.hardlink_to(partial)
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Delete the unfinished files of killed runs, sparing any that a live run may be writing."""
    for partial in folder.glob(".lowlight-*.partial"):
        with suppress(OSError):
            if partial.stat().st_ctime < time.time() - 3600:
                partial.unlink()
