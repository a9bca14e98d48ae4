"""Reasons to refuse a file that all formats share."""

from lowlight_cli.errors import PhotoError

TRUNCATED = "the file is truncated, or partly zeros; copy it again from its source"
DAMAGED = "the picture data is damaged or truncated"


def require_one_frame(count: int, unit: str = "frames") -> None:
    if count > 1:
        kind = "animated" if unit == "frames" else "multi-page"
        raise PhotoError(
            f"it is {kind} ({count} {unit}) and only one would survive; save each as its own file"
        )
