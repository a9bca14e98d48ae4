"""Walking folders of photos."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from lowlight_cli.photos.names import is_hidden, is_photo_name

Descend = Callable[[Path], bool]


def listings(folder: Path, descend: Descend) -> Iterator[tuple[Path, list[str]] | OSError]:
    """A folder and the subfolders that `descend` accepts, with their files' sorted names.

    One that is closed gives the reason. Linked folders come last and no folder is entered twice,
    so a loop of links ends.
    """
    visited: set[Path] = set()
    waiting = [folder]
    while waiting:
        current = waiting.pop()
        if (real := current.resolve()) in visited:
            continue
        visited.add(real)
        files, folders = list[str](), list[str]()
        try:
            with os.scandir(current) as entries:
                for entry in entries:
                    is_folder = Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()
                    (folders if is_folder else files).append(entry.name)
        except OSError as error:
            yield error
            continue
        yield current, sorted(files)
        for path in (current / name for name in sorted(folders)):
            if not is_hidden(path) and descend(path):
                if not path.is_symlink():
                    waiting.append(path)
                elif not real.is_relative_to(path.resolve()):
                    waiting.insert(0, path)


def walk(folder: Path, descend: Descend) -> Iterator[Path | OSError]:
    """Each file of the `listings`."""
    for found in listings(folder, descend):
        if isinstance(found, OSError):
            yield found
        else:
            yield from (found[0] / name for name in found[1])


def find_photos(folder: Path, recursive: bool = False) -> list[Path]:
    """The photos in a folder, sorted."""
    photos = []
    for found in walk(folder, lambda _: recursive):
        if isinstance(found, OSError):
            raise found
        if is_photo_name(found):
            photos.append(found)
    return sorted(photos)
