"""What a batch is asked to do, and what came of it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from lowlight_cli.errors import NO_MEMORY, LowlightError, UsageError, is_out_of_memory
from lowlight_cli.photos.names import (
    MUXER_OF_EXTENSION,
    dotted,
    format_of,
    is_raw_name,
    is_video_name,
)

_LONGEST_NAME = 255  # bytes


@dataclass(frozen=True)
class Options:
    """How results are written."""

    folder: Path | None = None
    extension: str | None = None
    quality: int | None = None
    overwrite: bool = False
    strip_metadata: bool = False
    compare: bool = False
    layers: bool = False
    dry_run: bool = False
    skip_unchanged: bool = False
    review: bool = False  # measure what was done to each photo

    def __post_init__(self) -> None:
        if self.extension is not None and dotted(self.extension) not in MUXER_OF_EXTENSION:
            format_of(self.extension)
        if self.folder and self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"{self.folder} is a file; -o takes a folder")

    def extension_for(self, source: Path) -> str | None:
        """A video's format is for videos alone, and a photo's for photos."""
        extension = self.extension and dotted(self.extension)
        return extension if (extension in MUXER_OF_EXTENSION) == is_video_name(source) else None

    def output_format(self, source: Path, source_format: str) -> str:
        if extension := self.extension_for(source):
            return format_of(extension)
        return "TIFF" if source_format == "RAW" or is_raw_name(source) else source_format


def fitted(stem: str, ending: str) -> str:
    """A file's name. A stem that makes it too long is cut, and marked to stay unique."""
    if len(os.fsencode(stem + ending)) <= _LONGEST_NAME:
        return stem + ending
    ending = f"~{hashlib.sha256(os.fsencode(stem)).hexdigest()[:8]}{ending}"
    while stem and len(os.fsencode(stem + ending)) > _LONGEST_NAME:
        stem = stem[:-1]
    return stem + ending


@dataclass(frozen=True, slots=True)
class Job:
    source: Path
    output: Path
    companion_stem: str

    def companion(self, label: str, extension: str) -> Path:
        """The path of a further picture, such as the comparison."""
        return self.output.with_name(fitted(self.companion_stem, f".{label}{extension}"))


class Review(NamedTuple):
    """What was done to a photo, as measured on its result."""

    change: float  # the mean difference, in 8-bit levels
    stops: float  # of light added
    noise_removed: float  # from 0 to 1


@dataclass(frozen=True, slots=True)
class Outcome:
    source: Path
    output: Path | None
    status: Literal["ok", "skipped", "failed"]
    error: str | None = None
    seconds: float = 0.0
    left_alone: str | None = None  # why it needed nothing, as a key of `reasons.REASONS`
    dropped: frozenset[str] = frozenset()
    earlier_model: bool = False  # what was skipped is the work of an earlier model
    review: Review | None = None


def failure(source: Path, output: Path | None, error: Exception, seconds: float = 0.0) -> Outcome:
    """The outcome of an error, as one line that starts with the file's name."""
    cause = str(error)
    if isinstance(error, OSError):
        cause = error.strerror or cause
    elif not isinstance(error, LowlightError):
        unexpected = f"lowlight failed on it ({type(error).__name__}: {' '.join(cause.split())})"
        cause = NO_MEMORY if is_out_of_memory(error) else f"{unexpected}; please report this"
    return Outcome(source, output, "failed", f"{source}: {cause}", seconds)
