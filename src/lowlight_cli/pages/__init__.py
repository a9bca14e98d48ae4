"""What the reports of `enhance` and `eval` share: the page around them, and their sliders."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from lowlight_cli.photos import encode_rgb
from lowlight_cli.photos.writing import shrunk

PREVIEW_SIDE = 800


def signature(command: str) -> str:
    """The pattern that a command's report starts with."""
    return rf'<!doctype html>\s*<html lang="en" data-generator="lowlight {command}">'


def render(command: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(f"{command}.html").render(command=command, **values)


def data_url(pixels: np.ndarray, quality: int = 88) -> str:
    """A preview, encoded afresh from pixels, so that no metadata can travel with a page."""
    jpeg = encode_rgb(shrunk(pixels, PREVIEW_SIDE), ".jpg", quality)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
