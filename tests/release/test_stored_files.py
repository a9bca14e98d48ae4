import hashlib
from pathlib import Path

import numpy as np
import pytest

from lowlight_cli import Enhancer
from lowlight_cli.photos import read_rgb

SHA256 = "6bbac91d10cf083f7f49ca6dfb7751b7d4f08628ed05debbaf579ea0baed187b"
EDGE = 16


def differences(folder, **settings):
    enhanced = Enhancer(device="cpu", **settings)(read_rgb(Path("photo.png")))
    found = np.abs(enhanced.astype(int) - read_rgb(Path(folder, "photo.png")))
    # Beyond these two edges a restorer sees a mirror image, where in 0.1.0 it saw nothing.
    found[-EDGE:] //= 2
    found[:-EDGE, -EDGE:] //= 2
    return found


def test_the_archive_is_the_one_that_the_release_wrote():
    archive = Path(__file__).with_name("release-0.1.0.zip")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256


@pytest.mark.parametrize("mode", ["fast", "best"])
def test_learned_weights_give_the_same_photo(released, mode):
    assert differences(f"learned-{mode}", weights="learned.safetensors", mode=mode).max() <= 2


@pytest.mark.parametrize("method", ["dark", "pairs", "like"])
def test_a_scene_gives_the_same_photo_with_its_own_weights(released, method):
    settings = {"scene": f"{method}.safetensors", "weights": "learned.safetensors"}
    assert differences(f"scene-{method}", **settings).max() <= 2


def test_a_scene_of_the_shipped_weights_keeps_its_look(released):
    assert differences("scene-shipped", scene="shipped.safetensors").mean() <= 5


@pytest.mark.parametrize("method", ["dark", "pairs", "like"])
def test_a_scene_refits_to_other_weights_and_is_not_rewritten(released, method):
    scene = Path(f"{method}.safetensors")
    before, enhancer = scene.read_bytes(), Enhancer(scene=scene)
    photo = read_rgb(Path("photo.png"))
    assert "refitted" in enhancer.notices[0]
    assert enhancer(photo).mean() > 3 * photo.mean()
    assert scene.read_bytes() == before


LEARNED = "--weights learned.safetensors"
OPTIONS = {
    "default": "--compare",
    "options": "--mode best --strength 0.5 --denoise 0.7 --format jpg --quality 80",
    "scene-lol": "--scene lol",
    "scene-shipped": "--scene shipped.safetensors",
    "learned-best": f"--mode best {LEARNED}",
    "scene-pairs": f"--scene pairs.safetensors {LEARNED}",
}


@pytest.mark.parametrize("folder", OPTIONS)
def test_a_recorded_result_is_skipped_and_overwrite_redoes_it(released, lowlight, folder):
    command = "enhance", "photo.png", "-o", folder, *OPTIONS[folder].split()
    before = {path: path.read_bytes() for path in Path(folder).iterdir()}
    run = lowlight(*command)
    assert run.code == 0 and "1 skipped" in run.err and "1 from an earlier model" in run.err
    other = lowlight(*command, "--strip-metadata")
    assert other.code == 1 and "other settings" in other.err
    assert {path: path.read_bytes() for path in Path(folder).iterdir()} == before
    assert "1 enhanced" in lowlight(*command, "--overwrite").err
    assert "earlier model" not in lowlight(*command).err


def test_a_recorded_result_of_another_scene_is_a_conflict(released, lowlight):
    run = lowlight("enhance", "photo.png", "-o", "scene-shipped", "--scene", "dark.safetensors")
    assert run.code == 1 and "other settings" in run.err
