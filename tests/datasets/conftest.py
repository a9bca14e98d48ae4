import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lowlight_cli.datasets import known


@pytest.fixture(autouse=True)
def no_public_downloads(monkeypatch):
    monkeypatch.setattr(known, "KNOWN_SETS", [replace(s, archive=None) for s in known.KNOWN_SETS])


@pytest.fixture
def tree(tmp_path):
    """Make a small, distinct photo at each of the paths, and return the folder that holds them."""

    def make(*paths, size=(8, 6)):
        for path in paths:
            random = np.random.default_rng(zlib.crc32(path.encode()))
            file = tmp_path / "data" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (*size[::-1], 3), np.uint8)).save(file)
        return tmp_path / "data"

    return make
