"""Importing what needs PyAV, which is an extra."""

import importlib
from types import ModuleType

from lowlight_cli.errors import PhotoError, missing_extra


def load(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"lowlight_cli.video.{name}")
    except ModuleNotFoundError as error:
        if error.name != "av":
            raise
        raise PhotoError(f"videos need {missing_extra('video', 'av')}") from error
