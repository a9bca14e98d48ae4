"""Where lowlight keeps things, and how a file gets there whole."""

import errno
import os
import secrets
import time
from collections.abc import Callable, Iterator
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
    like: os.stat_result | None = None,
    before_naming: Callable[[Path], object] = lambda _: None,
) -> Iterator[BinaryIO]:
    """Open a file that takes its final name only once it is complete and on the disk.

    With `like`, it has another file's times, and no more readers than that one.
    Without `replace`, a name that is taken by then raises FileExistsError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".lowlight-{secrets.token_hex(8)}.partial")
    mode = 0o600 | (0 if private else like.st_mode & 0o066 if like else 0o066)
    try:
        with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if like:
                _keep_group(file.fileno(), like.st_gid)
            yield file
            flush_to_disk(file)
        if like:
            with suppress(OSError):  # some network and exFAT mounts refuse
                os.utime(partial, ns=(like.st_atime_ns, like.st_mtime_ns))
        before_naming(partial)
        if not replace:
            path.touch(mode, exist_ok=False)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush_to_disk(file: BinaryIO) -> None:
    file.flush()
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # from mounts that cannot
            raise


def _keep_group(descriptor: int, group: int) -> None:
    """What a source lets its group do must not pass to another group."""
    status = os.fstat(descriptor)
    of_group, of_others = status.st_mode >> 3 & 7, status.st_mode & 7
    if status.st_gid != group and of_group & ~of_others:
        try:
            os.fchown(descriptor, -1, group)
        except OSError:
            with suppress(OSError):
                os.fchmod(descriptor, 0o600 | (of_group & of_others) << 3 | of_others)


def remove_abandoned(folder: Path) -> None:
    """Delete the unfinished files of killed runs, sparing any that a live run may be writing."""
    for partial in folder.glob(".lowlight-*.partial"):
        with suppress(OSError):
            if partial.stat().st_ctime < time.time() - 3600:
                partial.unlink()
