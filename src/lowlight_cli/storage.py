"""Where lowlight keeps things, and how a file gets there whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs


def cache_dir(folder: str) -> Path:
    """One folder of the user's cache; `LOWLIGHT_CACHE_DIR` overrides the platform's place."""
    root = os.environ.get("LOWLIGHT_CACHE_DIR") or platformdirs.user_cache_dir("lowlight")
    return Path(root).expanduser() / folder


@contextmanager
def atomic_write(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes its final name only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".lowlight-{secrets.token_hex(8)}.partial")
    mode = 0o600 if private else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
