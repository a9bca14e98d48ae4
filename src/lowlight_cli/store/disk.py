"""Where lowlight keeps things, and how a file gets there whole."""

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

import platformdirs

from lowlight_cli.errors import OutputError


def shipped(name: str) -> Path:
    """A file of the repository's `weights/` folder, which installs as part of the package."""
    return Path(str(files("lowlight_cli.weights") / f"{name}.safetensors"))


def cache_dir(folder: str) -> Path:
    """One folder of the user's cache; `LOWLIGHT_CACHE_DIR` overrides the platform's place."""
    root = os.environ.get("LOWLIGHT_CACHE_DIR") or platformdirs.user_cache_dir("lowlight")
    return Path(root).expanduser() / folder


@contextmanager
def temporary_file(
    folder: Path, *, private: bool = False, like: os.stat_result | None = None, run_id: str = ""
) -> Iterator[BinaryIO]:
    """Open a hidden file, which is left complete and on the disk, or not at all.

    With `like`, it has another file's times, and no more readers than that one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".lowlight-{run_id}{os.urandom(8).hex()}.partial"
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
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


@contextmanager
def atomic_write(
    path: Path, *, private: bool = False, replace: bool = True, like: os.stat_result | None = None
) -> Iterator[BinaryIO]:
    """A `temporary_file` that then takes its name.

    Without `replace`, a name that is taken by then raises FileExistsError.
    """
    with temporary_file(path.parent, private=private, like=like) as file:
        yield file
    try:
        if not replace:
            path.touch(0o600, exist_ok=False)
        Path(file.name).replace(path)
    finally:
        Path(file.name).unlink(missing_ok=True)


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


def remove_abandoned(folder: Path, run_id: str = "") -> None:
    """Delete the temporary files of killed runs, sparing any that a live run may be writing.

    With a `run_id`, delete those that bear it.
    """
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(f".lowlight-{run_id}") and entry.name.endswith(".partial"):
                with suppress(OSError):
                    if run_id or entry.stat().st_ctime < time.time() - 3600:
                        Path(entry).unlink()


def require_replaceable(path: Path, signature: str, what: str) -> None:
    """Allow a new or empty file, or one that starts as an earlier `what` does, and nothing else."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1024)
        if not start or re.match(signature.encode(), start):
            return
    raise OutputError(f"{path} exists and is not an earlier {what}; choose another name")
