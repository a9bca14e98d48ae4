import json
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from lowlight_cli.errors import SceneError, UsageError, WeightsError
from lowlight_cli.store import scenes
from lowlight_cli.store.container import checksum
from lowlight_cli.store.weights import read_weights

SUMMARY = scenes.Summary("f" * 16, scenes.Kind.DARK, 1, 1, 0, 0.0, None, [0, 0, 0], 1.0, ["Hello."])
SCENE = scenes.Scene(
    SUMMARY,
    {"whole.bias": np.arange(4, dtype=np.float32)},
    np.zeros((1, 3, 1, 1), np.float32),
    {"photos": np.full((1, 3, 4, 4), 40000, np.uint16)},
)
one_cache = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def stored(name, scene=SCENE, overwrite=False):
    entry = scenes.claim(name, overwrite=overwrite)
    scenes.save(entry, scene, b"preview", overwrite=overwrite)
    return entry


@one_cache
@given(st.text(st.characters() | st.sampled_from("./\\: a"), max_size=60))
@example("../up")
@example("..")
@example("a/b")
@example("C:x")
@example("LOL")
@example("nul")
@example("x\n")
@example("𠀀" * 48)
def test_a_name_is_refused_or_stays_in_the_store_and_is_found_again(private_cache, name):
    try:
        entry = stored(name, overwrite=True)
    except UsageError:
        return
    assert entry.path.resolve().parent == private_cache.resolve() / "scenes"
    assert scenes.find(name) == entry in scenes.entries()
    assert name.casefold() not in scenes.BUILT_IN


@pytest.mark.parametrize("name", ["my cam", "gate-2.north", "Garten_Süd", "कैमरा"])
def test_ordinary_names_are_accepted(name):
    assert scenes.read(stored(name).path).summary == SUMMARY


def test_files_are_private(private_cache):
    entry = stored("cam")
    for path in (entry.path, entry.preview, private_cache / "scenes"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_of_concurrent_runs_exactly_one_wins():
    entry = scenes.claim("cam", overwrite=False)

    def finish(photos):
        scene = replace(SCENE, summary=replace(SUMMARY, photos=photos))
        try:
            scenes.save(entry, scene, bytes([photos]), overwrite=False)
        except SceneError:
            return None
        return photos

    with ThreadPoolExecutor(6) as pool:
        (winner,) = filter(None, pool.map(finish, range(1, 7)))
    assert scenes.read(entry.path).summary.photos == entry.preview.read_bytes()[0] == winner
    assert sorted(entry.path.parent.iterdir()) == [entry.preview, entry.path]


@one_cache
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_anywhere_is_reported(where, truncate):
    path = stored("cam", overwrite=True).path
    data = bytearray(path.read_bytes())
    at = int(where * len(data))
    data[at] ^= 0x10
    path.write_bytes(data[:at] if truncate else data)
    with pytest.raises(WeightsError, match=r"damaged|not a lowlight|newer"):
        scenes.read(path)


def test_the_documented_format_of_version_1_opens(tmp_path):
    header = {
        "kind": "scene", "version": 1, "base": "f" * 16, "method": "dark", "photos": 1,
        "locations": 1, "steps": 0, "share": 0.0, "gain_db": None, "black_levels": [0, 0, 0],
        "noise_levels": 1.0, "findings": ["Hello."], "added later": True,
    }  # fmt: skip
    tensors = {
        "camera_black": SCENE.camera_black,
        "head.whole.bias": SCENE.head["whole.bias"],
        "evidence.photos": SCENE.evidence["photos"],
    }
    text = json.dumps(header)
    save_file(tensors, tmp_path / "old", {"lowlight": text, "checksum": checksum(tensors, text)})
    scene = scenes.read(tmp_path / "old")
    assert asdict(scene.summary) == asdict(SUMMARY)
    assert np.array_equal(scene.evidence["photos"], SCENE.evidence["photos"])


def test_an_unknown_name_lists_the_known_ones():
    stored("cam")
    with pytest.raises(SceneError, match="fivek, lol, cam"):
        scenes.find("camera")


def test_a_file_in_the_working_folder_hides_no_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = stored("cam")
    for name in ("cam", "backup"):
        (tmp_path / name).touch()
    assert scenes.find("cam") == entry
    assert scenes.find("backup").name is scenes.find("./cam").name is None


@pytest.mark.parametrize("name", scenes.BUILT_IN)
def test_built_in_scenes_match_the_shipped_weights_and_hold_no_pictures(name):
    scene = scenes.read(scenes.named(name).path)
    rebuild = "run benchmarks/built_in_scenes.py"
    assert scene.summary.base == read_weights().base, rebuild
    assert not scene.evidence
