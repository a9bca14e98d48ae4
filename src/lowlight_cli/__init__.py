"""Turn dark, noisy photos into good ones."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lowlight_cli.adaptation.api import adapt
    from lowlight_cli.enhancer import Enhancer

__all__ = ["Enhancer", "adapt"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    # Imported on first use, so that `lowlight --help` does not wait for NumPy and OpenVINO.
    if name == "Enhancer":
        from lowlight_cli.enhancer import Enhancer

        return Enhancer
    if name == "adapt":
        from lowlight_cli.adaptation.api import adapt

        return adapt
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
