"""Whether a file holds all its picture data. Decoders often fill in what is missing.

An interrupted copy leaves a file that is too short, or one of the full length that ends in zeros.
"""

from collections.abc import Iterable

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.formats.refusals import TRUNCATED

Extent = tuple[int, int]  # offset and length

SECTOR = bytes(512)  # the least that a disk or a download leaves blank


def require_present(data: bytes, extents: Iterable[Extent]) -> None:
    if any(offset + length > len(data) for offset, length in extents):
        raise PhotoError(TRUNCATED)


def require_coded(data: bytes, extents: Iterable[Extent], padding: int) -> None:
    """For codecs whose streams end in `padding` zeros at most."""
    for offset, length in extents:
        if data.endswith(bytes(padding + 1), offset, offset + length):
            raise PhotoError(TRUNCATED)


def content_end(data: bytes) -> int:
    """Where the zeros at the end begin."""
    return len(data) if data[-1] else len(data.rstrip(b"\0"))


def require_rows(data: bytes, extents: Iterable[Extent], row_bytes: int) -> None:
    """For plain samples, where zeros are black: refuse a black that sets in across a row.

    A border begins with a row, and a black background shows in the rows before as well.
    """
    end = content_end(data)
    for offset, length in extents:
        if offset < end < offset + length:
            rest_of_row = (offset - end) % row_bytes
            earlier = data[max(offset, end - 2 * row_bytes) : end]
            if rest_of_row >= 32 and bytes(rest_of_row // 2) not in earlier:
                raise PhotoError(TRUNCATED)
