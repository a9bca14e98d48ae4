import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from lowlight_cli.settings import Settings


@pytest.fixture(autouse=True)
def enhancer(monkeypatch, tmp_path):
    """Work in an empty folder, with a model simple enough to predict: it doubles dark photos."""

    class Doubler:
        calls = 0

        def __init__(self, **settings):
            self.notices, self.settings = [], Settings()

        def enhance_in_place(self, pixels):
            Doubler.calls += 1
            if pixels.max() > np.iinfo(pixels.dtype).max // 2:
                return False
            pixels *= 2
            return True

        def layers(self, pixels):
            return dict.fromkeys(Settings().layer_names, pixels.astype(np.uint8))

    monkeypatch.setitem(sys.modules, "lowlight_cli.enhancer", SimpleNamespace(Enhancer=Doubler))
    monkeypatch.chdir(tmp_path)
    return Doubler


@pytest.fixture
def photo():
    def make(name, level=30, size=(24, 16), **options):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, (level,) * 3).save(name, **options)
        return Path(name)

    return make


@pytest.fixture
def listing():
    """The visible files under a folder."""

    def files(folder="."):
        found = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
        return sorted(path.relative_to(folder).as_posix() for path in found)

    return files


@pytest.fixture
def level():
    return lambda path: round(np.mean(Image.open(path)))


@pytest.fixture
def statuses(lowlight):
    def run(*arguments):
        lines = lowlight("enhance", "--json", *arguments).out.splitlines()
        return [json.loads(line)["status"] for line in lines]

    return run
