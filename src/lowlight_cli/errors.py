"""Errors that a user can cause, each named for its cause and carrying the exit code."""

import re

NO_MEMORY = "there is not enough memory for it; close other programs, or scale it down"


class LowlightError(Exception):
    """Something failed; the message says what, to which file, and what to do."""

    exit_code = 1


class UsageError(LowlightError, ValueError):
    """The options or arguments make no sense together."""

    exit_code = 2


class PhotoError(LowlightError):
    """A picture cannot be read or written."""


class OutputError(LowlightError):
    """An output would replace something that it must not."""


class DatasetError(LowlightError):
    """A data set or folder of photos is missing, incomplete or unusable."""


class WeightsError(LowlightError):
    """A weights file is missing, damaged or of an unknown format."""


class SceneError(LowlightError):
    """A scene is unknown, badly named or already there."""


class DeviceError(LowlightError):
    """The requested device cannot be used."""


class ClusterError(LowlightError):
    """A cluster cannot be reached, or one of its nodes cannot do the work."""


def missing_extra(extra: str, package: str) -> str:
    """The end of a message about what needs it."""
    return f"the {extra} extra: pip install {package}, or pipx inject lowlight-cli {package}"


def is_out_of_memory(error: BaseException) -> bool:
    """Native libraries each say it in their own words, in an exception of their own."""
    words = r"(insufficient|out.of|not enough).memory|(failed to|can't|cannot) allocate|bad_alloc"
    words += "|memory allocation error(?!: security)|can't start new thread"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error), re.IGNORECASE))
