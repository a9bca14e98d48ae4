import json
import subprocess
import sys

import numpy as np
import pytest

from lowlight_cli import Enhancer
from lowlight_cli.store import scenes
from lowlight_cli.store.container import read_file
from lowlight_cli.store.modules import load_weights


@pytest.fixture
def cam(lowlight, studio, tmp_path):
    folder = studio.save(tmp_path / "night", [studio.dark(seed, (8, 4, 4)) for seed in range(2)])
    assert lowlight("adapt", "--scene", "cam", folder).code == 0
    return scenes.named("cam")


def test_list_and_show(lowlight, cam):
    listed = [json.loads(line) for line in lowlight("scenes", "list", "--json").out.splitlines()]
    assert {s["name"]: s["built_in"] for s in listed} == {"fivek": True, "lol": True, "cam": False}
    shown = lowlight("scenes", "show", "cam").out
    assert str(cam.path) in shown and "holds thumbnails" in shown and "shadows red" in shown
    assert "no pictures" in lowlight("scenes", "show", "lol").out


def test_list_does_not_wait_for_torch():
    script = (
        "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules));"
        "from lowlight_cli.cli import main; main(['scenes', 'list'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "built in" in printed and printed.endswith("False\n")


def test_a_damaged_scene_is_reported_hides_no_other_and_can_be_removed(lowlight, cam):
    cam.path.write_bytes(cam.path.read_bytes()[:-10])
    listed, shown = lowlight("scenes", "list"), lowlight("scenes", "show", "cam")
    assert listed.code == shown.code == 1 and "lol" in listed.out
    assert "damaged" in listed.err and "damaged" in shown.err
    assert lowlight("scenes", "remove", "cam").code == 0 and not cam.path.exists()


def test_remove_touches_only_the_users_scenes(lowlight, tmp_path):
    outside = tmp_path / "other.safetensors"
    outside.touch()
    for name in ("lol", outside, outside.with_suffix("")):
        assert lowlight("scenes", "remove", name).code == 1
    assert outside.exists() and scenes.named("lol").path.exists()


def test_an_export_gives_the_scenes_results_and_holds_no_pictures(lowlight, cam, studio, tmp_path):
    shared, photo = tmp_path / "shared.safetensors", studio.dark(5, (8, 4, 4))
    assert lowlight("scenes", "export", "cam", shared).code == 0
    assert read_file(shared, "weights")[0].keys() == load_weights().state_dict().keys()
    assert np.array_equal(Enhancer(weights=shared)(photo), Enhancer(scene="cam")(photo))


def test_a_scene_on_top_of_an_export_takes_its_own_black_level(lowlight, cam, studio, tmp_path):
    shared = tmp_path / "shared.safetensors"
    lowlight("scenes", "export", "cam", shared)
    healthy = studio.save(tmp_path / "healthy", [studio.dark(seed) for seed in range(2)])
    run = lowlight("adapt", "--scene", "other", healthy, "--weights", shared, "--json")
    assert json.loads(run.out)["black_levels"] == [0, 0, 0]


def test_export_replaces_nothing_unasked_and_never_a_scene(lowlight, cam, tmp_path):
    mine, written = tmp_path / "mine", cam.path.read_bytes()
    mine.write_text("precious")
    assert lowlight("scenes", "export", "cam", mine).code == 1 and mine.read_text() == "precious"
    assert lowlight("scenes", "export", "cam", cam.path, "--overwrite").code == 1
    assert cam.path.read_bytes() == written
    assert lowlight("scenes", "export", "cam", mine, "--overwrite").code == 0
    assert load_weights(mine).illumination.camera_black.any()
