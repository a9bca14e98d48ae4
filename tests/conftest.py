from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings

from lowlight_cli.cli import main
from lowlight_cli.photos import encode_rgb

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch, compiled_graphs):
    cache = tmp_path_factory.mktemp("cache")
    (cache / "graphs").symlink_to(compiled_graphs)
    monkeypatch.setenv("LOWLIGHT_CACHE_DIR", str(cache))
    return cache


@pytest.fixture(scope="session")
def compiled_graphs(tmp_path_factory):
    """Tests share them, since compiling would be most of their time."""
    return tmp_path_factory.mktemp("graphs")


@pytest.fixture
def empty_cache(private_cache):
    (private_cache / "graphs").unlink()
    return private_cache


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public sample data is not beside this checkout")
    return SHARED_DATA


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def lowlight(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Run(stopped.value.code or 0, *capsys.readouterr())

    return run


class Studio:
    """Made-up places, well exposed and dark, as arrays from 0 to 1 and as files."""

    @staticmethod
    def bright(seed, size=(192, 144)):
        random = np.random.default_rng(seed)
        field = random.uniform(0.2, 0.8, (5, 5, 1)) * random.uniform(0.75, 1.25, 3)
        picture = cv2.resize(field, (192, 144), interpolation=cv2.INTER_CUBIC)
        for shade in (*random.uniform(0.15, 0.85, 8), 0):
            top, left = random.integers(14, 104), random.integers(18, 140)
            picture[top : top + 26, left : left + 32] = shade * random.uniform(0.8, 1.2, 3)
        return cv2.resize(picture, size).clip(0, 1).astype(np.float32)

    @classmethod
    def dark(cls, seed, black=(0, 0, 0), noise=1.0, light=(1, 1, 1)):
        picture = 0.15 * cls.bright(seed) * light + np.divide(black, 255)
        grain = np.random.default_rng(seed).normal(0, noise / 255, picture.shape)
        return (picture + grain).clip(0, 1).astype(np.float32)

    @staticmethod
    def save(folder, pictures):
        folder.mkdir(parents=True, exist_ok=True)
        for index, picture in enumerate(pictures):
            pixels = np.rint(255 * picture).astype(np.uint8)
            (folder / f"{index}.png").write_bytes(encode_rgb(pixels, "png"))
        return folder


@pytest.fixture(scope="session")
def studio():
    return Studio
