"""Giving each input an output of its own, before anything is written."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from pathlib import Path

from lowlight_cli.batch.inputs import OUTPUT_FOLDER, real
from lowlight_cli.batch.jobs import Job, Options, fitted
from lowlight_cli.photos.names import FORMAT_OF_EXTENSION, MUXER_OF_EXTENSION, is_raw_name


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    input_identities: frozenset[tuple[int, int] | str]

    def is_input(self, path: Path) -> bool:
        """Whether a path leads to one of the inputs, by whatever name or link."""
        return _identity(path) in self.input_identities


def _folded(path: Path) -> str:
    """Cards, Macs and Windows take names that differ in case or accent encoding for one."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _identity(path: Path) -> tuple[int, int] | str | None:
    with suppress(OSError):
        status = path.stat()
        # Some network and exFAT mounts give every inode as 0.
        return (status.st_dev, status.st_ino) if status.st_ino else _folded(real(path))
    return None


def _natural_output(source: Path, mirrored: Path, options: Options) -> Path:
    folder = options.folder / mirrored if options.folder else source.parent / OUTPUT_FOLDER
    extension = options.extension_for(source) or (".tif" if is_raw_name(source) else None)
    kinds = FORMAT_OF_EXTENSION | MUXER_OF_EXTENSION
    if not extension or kinds.get(source.suffix.lower()) == kinds[extension]:
        return folder / source.name
    return folder / fitted(source.stem, extension)


def _alternatives(source: Path, output: Path, rival: Path) -> Iterator[Path]:
    """Names that say what sets a source apart from its rival: its type, or else its folder."""
    same_folder = real(source.parent) == real(rival.parent)
    mark = source.suffix.lstrip(".") if same_folder else real(source.parent).name
    for number in count(1):
        stem = f"{output.stem}-{mark}" + (f"-{number}" if number > 1 else "")
        yield output.with_name(fitted(stem, output.suffix))


def plan_outputs(photos: list[tuple[Path, Path]], options: Options) -> Plan:
    """The first input to want a name gets it, and later ones get a name that no other wants."""
    real_folder = cache(real)

    def key(path: Path) -> str:
        return _folded(real_folder(path.parent) / path.name)

    wanted = [(source, _natural_output(source, mirrored, options)) for source, mirrored in photos]
    owners = {key(output): source for source, output in reversed(wanted)}
    outputs = []
    for source, output in wanted:
        if (rival := owners[key(output)]) != source:
            output = next(p for p in _alternatives(source, output, rival) if key(p) not in owners)
            owners[key(output)] = source
        outputs.append(output)

    prefixes = Counter(name[:at] for name in owners for at, c in enumerate(name) if c == ".")
    stems_in_use = set()

    def companion_stem(output: Path) -> str:
        """`x`, for `x.compare.jpg`, unless another picture's name could start with `x.` too."""
        longer = (f"{output.name}-{number}" for number in count(2))
        for stem in chain([output.stem, output.name], longer):
            prefix = key(output.with_name(stem))
            starts_own_name = len(stem) < len(output.name)
            starts_another_name = prefixes[prefix] > starts_own_name
            if prefix not in stems_in_use and not starts_another_name:
                break
        stems_in_use.add(prefix)
        return stem

    jobs = [
        Job(source, output, companion_stem(output), renamed=output != natural)
        for (source, natural), output in zip(wanted, outputs, strict=True)
    ]
    return Plan(jobs, frozenset(filter(None, (_identity(source) for source, _ in photos))))
