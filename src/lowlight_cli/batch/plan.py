"""Giving each input an output of its own, before anything is written."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, count
from pathlib import Path, PurePath

from lowlight_cli.batch.inputs import Group, real
from lowlight_cli.batch.jobs import Job, Options, fitted
from lowlight_cli.photos.names import (
    FORMAT_OF_EXTENSION,
    MUXER_OF_EXTENSION,
    OUTPUT_FOLDER,
    is_raw_name,
)

_KIND_OF_EXTENSION = FORMAT_OF_EXTENSION | MUXER_OF_EXTENSION


class Plan:
    """The jobs, in the inputs' order. It keeps only the names that are not the natural ones.

    The first input to want a name gets it, and later ones get a name that no other wants.
    """

    def __init__(self, groups: list[Group], options: Options) -> None:
        self._groups, self._options = groups, options
        self._other_names: dict[tuple[Path, str], str] = {}  # by a source's folder and name
        self._other_stems: dict[tuple[Path, str], str] = {}
        by_output, real_folder = defaultdict(list), cache(real)
        for group in groups:
            by_output[_folded(str(real_folder(self._output_folder(group))))].append(group)
        for together in by_output.values():
            self._settle_names(together)
            if options.compare or options.layers:
                self._settle_stems(together)
        self._inputs = {_identity(it.folder / name) for it in groups for name in it.names} - {None}

    def __len__(self) -> int:
        return sum(len(group.names) for group in self._groups)

    def __iter__(self) -> Iterator[Job]:
        for group in self._groups:
            folder = self._output_folder(group)
            for name in group.names:
                output = folder / self._output_name(group, name)
                stem = self._other_stems.get((group.folder, name), output.stem)
                yield Job(group.folder / name, output, stem)

    def samples(self, most: int) -> list[Path]:
        """An input from each of some folders."""
        step = -(-len(self._groups) // most)
        return [group.folder / group.names[0] for group in self._groups[::step]]

    def renamed(self) -> Iterator[Job]:
        """The jobs whose natural name went to another input."""
        if self._other_names:
            yield from (
                it for it in self if (it.source.parent, it.source.name) in self._other_names
            )

    def is_input(self, path: Path) -> bool:
        """Whether a path leads to one of the inputs, by whatever name or link."""
        return _identity(path) in self._inputs

    def _output_folder(self, group: Group) -> Path:
        chosen = self._options.folder
        return chosen / group.mirrored if chosen else group.folder / OUTPUT_FOLDER

    def _output_name(self, group: Group, name: str) -> str:
        if other := self._other_names.get((group.folder, name)):
            return other
        source = Path(name)
        extension = self._options.extension_for(source) or (".tif" if is_raw_name(source) else None)
        own_kind = _KIND_OF_EXTENSION.get(source.suffix.lower())
        if not extension or own_kind == _KIND_OF_EXTENSION[extension]:
            return name
        return fitted(source.stem, extension)

    def _outputs(self, groups: list[Group]) -> Iterator[tuple[Group, str, str]]:
        return ((it, name, self._output_name(it, name)) for it in groups for name in it.names)

    def _settle_names(self, groups: list[Group]) -> None:
        """Of groups with one output folder."""
        owners, latecomers = dict[str, Path](), []
        for group, name, wanted in self._outputs(groups):
            if (key := _folded(wanted)) in owners:
                latecomers.append((group.folder / name, PurePath(wanted), owners[key]))
            else:
                owners[key] = group.folder
        for source, output, rival in latecomers:
            free = next(n for n in _alternatives(source, output, rival) if _folded(n) not in owners)
            owners[_folded(free)] = source.parent
            self._other_names[source.parent, source.name] = free

    def _settle_stems(self, groups: list[Group]) -> None:
        """`x`, for `x.compare.jpg`, unless another picture's name could start with `x.` too."""
        names = (_folded(output) for _, _, output in self._outputs(groups))
        prefixes = Counter(name[:at] for name in names for at, c in enumerate(name) if c == ".")
        in_use = set()
        for group, name, output in self._outputs(groups):
            natural, longer = PurePath(output).stem, (f"{output}-{number}" for number in count(2))
            for stem in chain([natural, output], longer):
                starts_own_name = len(stem) < len(output)
                starts_another_name = prefixes[_folded(stem)] > (1 if starts_own_name else 0)
                if _folded(stem) not in in_use and not starts_another_name:
                    break
            in_use.add(_folded(stem))
            if stem != natural:
                self._other_stems[group.folder, name] = stem


def _folded(name: str) -> str:
    """Cards, Macs and Windows take names that differ in case or accent encoding for one."""
    return unicodedata.normalize("NFC", name).casefold()


def _identity(path: Path) -> int | str | None:
    with suppress(OSError):
        status = path.stat()
        # Some network and exFAT mounts give every inode as 0.
        return status.st_ino << 64 | status.st_dev if status.st_ino else _folded(str(real(path)))
    return None


def _alternatives(source: Path, output: PurePath, rivals_folder: Path) -> Iterator[str]:
    """Names that say what sets a source apart from its rival: its type, or else its folder."""
    same_folder = real(source.parent) == real(rivals_folder)
    mark = source.suffix.lstrip(".") if same_folder else real(source.parent).name
    for number in count(1):
        yield fitted(f"{output.stem}-{mark}" + (f"-{number}" if number > 1 else ""), output.suffix)
