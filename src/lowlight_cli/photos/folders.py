"""Walking folders of photos."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lowlight_cli.photos.names import is_hidden, is_photo_name


def walk(folder: Path, descend: Callable[[Path], bool]) -> Iterator[Path | OSError]:
    """Each file of a folder and of the subfolders that `descend` accepts, or why one is closed.

    Linked folders come last and no folder is entered twice, so a loop of links ends.
    """
    visited: set[Path] = set()
    waiting = [folder]
    while waiting:
        current = waiting.pop()
        if (real := current.resolve()) in visited:
            continue
        visited.add(real)
        try:
            entries = [(path, path.is_dir()) for path in sorted(current.iterdir())]
        except OSError as error:
            yield error
            continue
        for path, is_folder in entries:
            if not is_folder:
                yield path
            elif not is_hidden(path) and descend(path):
                if not path.is_symlink():
                    waiting.append(path)
                elif not real.is_relative_to(path.resolve()):
                    waiting.insert(0, path)


def find_photos(folder: Path, recursive: bool = False) -> list[Path]:
    """The photos in a folder, sorted."""
    photos = []
    for found in walk(folder, lambda _: recursive):
        if isinstance(found, OSError):
            raise found
        if is_photo_name(found):
            photos.append(found)
    return sorted(photos)
