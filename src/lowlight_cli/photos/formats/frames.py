"""The rule for animations and documents."""

from lowlight_cli.errors import PhotoError


def require_one_frame(count: int, unit: str = "frames") -> None:
    if count > 1:
        kind = "animated" if unit == "frames" else "multi-page"
        raise PhotoError(
            f"it is {kind} ({count} {unit}) and only one would survive; save each as its own file"
        )
