"""Importing what needs PyAV, which is an extra."""

import importlib
from types import ModuleType

from lowlight_cli.errors import PhotoError


def load(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"lowlight_cli.video.{name}")
    except ModuleNotFoundError as error:
        if error.name != "av":
            raise
        raise PhotoError("videos need the video extra: pip install av") from error
