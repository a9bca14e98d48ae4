"""From the command line's files, folders and patterns to a list of photos."""

import glob
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from lowlight_cli.batch.jobs import Outcome, failure
from lowlight_cli.batch.record import Record
from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import names
from lowlight_cli.photos.folders import listings

_SIDECARS = {".aae", ".db", ".dop", ".ini", ".json", ".pp3", ".thm", ".xmp"}


class Group(NamedTuple):
    """Inputs that follow one another in a folder. A million names take far less room than paths."""

    folder: Path
    mirrored: Path  # the place of their results, under -o
    names: list[str]


@dataclass
class Inputs:
    groups: list[Group] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    failures: list[Outcome] = field(default_factory=list)


def real(path: Path) -> Path:
    """The path without links. Unlike `resolve`, this does not raise on a loop."""
    return Path(os.path.realpath(path))


class _Search:
    def __init__(self, recursive: bool, output_folder: Path | None, videos: bool) -> None:
        self.found = Inputs()
        self._recursive, self._videos = recursive, videos
        self._output_folder = output_folder and real(output_folder)
        self._seen: dict[Path, set[str]] = defaultdict(set)  # the names in each real folder
        self._real = lru_cache(maxsize=8)(real)
        self._record = lru_cache(maxsize=8)(Record)

    def _is_output_folder(self, folder: Path) -> bool:
        return folder.name == names.OUTPUT_FOLDER or self._real(folder) == self._output_folder

    def _descend(self, folder: Path) -> bool:
        if self._is_output_folder(folder):
            if self._recursive:
                self.found.passed_over["output folder"] += 1
            return False
        if not self._recursive:
            self.found.passed_over["subfolder"] += 1
        return self._recursive

    def _is_wanted(self, path: Path) -> bool:
        return names.is_photo_name(path) or (self._videos and names.is_visible_video(path))

    def _fail(self, path: Path, error: Exception) -> None:
        self.found.failures.append(failure(path, None, error))

    def _add(
        self, folder: Path, name: str, mirrored: Path, *, named: bool, outputs_too: bool
    ) -> None:
        """A file in a folder must look like a photo; a named one only must not look otherwise."""
        path, seen, groups = folder / name, self._seen[self._real(folder)], self.found.groups
        suffix = path.suffix.lower()
        if name in seen:
            return
        if named and (suffix in _SIDECARS or path.name.startswith(("._", ".DS_Store"))):
            self.found.passed_over["sidecar"] += 1  # as from `lowlight enhance card/*`
        elif not (named or self._is_wanted(path)):
            if names.is_visible_video(path):
                self.found.passed_over["video"] += 1
            elif suffix in names.UNSUPPORTED_EXTENSIONS:
                self.found.passed_over["unsupported picture"] += 1
            return
        elif not outputs_too and self._record(folder).lists(path):
            self.found.passed_over["earlier output"] += 1
            return
        elif groups and groups[-1][:2] == (folder, mirrored):
            groups[-1].names.append(name)
        else:
            groups.append(Group(folder, mirrored, [name]))
        seen.add(name)

    def _add_folder(self, folder: Path, mirrored: Path) -> None:
        found = []
        for listing in listings(folder, self._descend):
            if isinstance(listing, OSError):
                self._fail(Path(listing.filename or folder), listing)
            else:
                found.append(listing)
        for place, files in sorted(found, key=lambda listing: listing[0].parts):
            # If a named folder holds only results, enhance those.
            photos = filter(self._is_wanted, (place / name for name in files))
            only_results = place == folder and all(map(self._record(place).lists, photos))
            inside = mirrored / place.relative_to(folder)
            for name in files:
                self._add(place, name, inside, named=False, outputs_too=only_results)

    def _add_pattern(self, pattern: Path) -> None:
        # Starting from the deepest real folder keeps brackets in its name from being a pattern.
        base = next(parent for parent in pattern.parents if parent.is_dir())
        found = glob.glob(str(pattern.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        if not found:
            raise PhotoError("nothing matches this pattern")
        for match in sorted(map(Path, found), key=lambda path: (len(path.parts), path)):
            folders = [base / folder for folder in (match, *match.parents[:-1])]
            if any(self._is_output_folder(f) or names.is_hidden(f) for f in folders):
                continue
            if (base / match).is_dir():
                self._add_folder(base / match, match)
            else:
                folder = base / match.parent
                self._add(folder, match.name, match.parent, named=False, outputs_too=False)

    def add_argument(self, path: Path, among_others: bool) -> None:
        try:
            if path.is_dir():
                if among_others and self._is_output_folder(path):  # as from a second `enhance *`
                    self.found.passed_over["output folder"] += 1
                else:
                    self._add_folder(path, Path())
            elif path.exists():
                self._add(path.parent, path.name, Path(), named=True, outputs_too=True)
            elif set(str(path)) & set("*?["):
                self._add_pattern(path.expanduser())
            else:
                raise PhotoError("no such file or folder")
        except (PhotoError, OSError) as error:
            self._fail(path, error)


def find_inputs(
    arguments: list[Path], recursive: bool, output_folder: Path | None, videos: bool = False
) -> Inputs:
    """Every photo once, in the order of the arguments."""
    search = _Search(recursive, output_folder, videos)
    for argument in arguments:
        search.add_argument(argument, among_others=len(arguments) > 1)
    return search.found
