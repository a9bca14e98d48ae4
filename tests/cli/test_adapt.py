import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from lowlight_cli import Enhancer
from lowlight_cli.adaptation import tuning
from lowlight_cli.errors import SceneError
from lowlight_cli.photos import read_rgb
from lowlight_cli.settings import Mode
from lowlight_cli.store import scenes
from lowlight_cli.store.modules import load_weights, save_weights

CAST = (9, 3, 7)


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(tuning, "STEPS", {Mode.FAST: 8, Mode.BEST: 1})


@pytest.fixture
def night(tmp_path, studio):
    return studio.save(tmp_path / "night", [studio.dark(seed, CAST) for seed in range(3)])


@pytest.fixture
def retrained(tmp_path):
    """Weights under which the shipped heads mean something else."""
    model = load_weights()
    illumination = model.illumination
    order = torch.arange(illumination.head.context.out_features).flip(0)
    with torch.no_grad():
        illumination.encoder.summarise[2].weight.neg_()
        illumination.encoder.summarise[2].bias.neg_()
        for decoder in (illumination.head, illumination.initialisation):
            decoder.context.weight.copy_(-decoder.context.weight[order])
            decoder.context.bias.copy_(decoder.context.bias[order])
            for layer in (decoder.steer, decoder.whole):
                layer.weight.copy_(layer.weight[:, order])
    save_weights(model, tmp_path / "retrained.safetensors", {})
    return tmp_path / "retrained.safetensors"


def test_a_messy_folder_is_learned_and_left_as_it_was(lowlight, night, studio, tmp_path):
    studio.save(night / "day", [studio.bright(0)])
    (night / "[red]broken\x1b.jpg").write_bytes(b"not a photo")
    before = sorted(night.rglob("*"))
    run = lowlight("adapt", "--scene", "cam", night)
    assert run.code == 0 and sorted(night.rglob("*")) == before
    assert "[red]broken\\x1b.jpg" in run.err and "left out 1 of 5" in run.err
    assert "3 dark photos" in run.out and "magenta" in run.out and "dB" not in run.out
    assert read_rgb(scenes.named("cam").preview).shape[1] > 1000

    for name, scene in (("default", []), ("adapted", ["--scene", "cam"])):
        assert lowlight("enhance", night / "0.png", "-o", tmp_path / name, *scene).code == 0
    healthy = 255 * Enhancer()(studio.dark(0))
    default, adapted = (
        np.abs(read_rgb(tmp_path / name / "0.png") - healthy).mean()
        for name in ("default", "adapted")
    )
    assert adapted < 0.75 * default


def test_references_of_another_size_give_a_gain_in_db(lowlight, night, studio, tmp_path):
    edited = [0.6 * studio.bright(seed, (400, 300))[3:, 4:] for seed in range(3)]
    folder = studio.save(tmp_path / "edited", edited)
    run = lowlight("adapt", "--scene", "cam", night, "--reference", folder, "--json")
    record = json.loads(run.out)
    assert record["method"] == "pairs" and record["gain_db"] > 1
    assert "dB" in " ".join(record["findings"]) and Path(record["preview"]).is_file()


@pytest.mark.parametrize("size", [(1, 2), (300, 5), (192, 144)])
def test_one_photo_is_enough_and_its_exif_is_not_kept(lowlight, studio, tmp_path, size):
    exif = Image.Exif()
    exif[0x013B] = "Secret Owner"
    photo = Image.fromarray((255 * studio.dark(0)).astype(np.uint8)).resize(size, Image.NEAREST)
    photo.save(tmp_path / "only.png", exif=exif)
    assert lowlight("adapt", "--scene", "cam", tmp_path).code == 0
    entry = scenes.named("cam")
    assert b"Secret" not in entry.path.read_bytes() + entry.preview.read_bytes()


def test_infrared_frames_stay_grey_beside_colourful_photos_to_look_like(lowlight, studio, tmp_path):
    frames = [studio.dark(seed, (6, 6, 6))[..., [1, 1, 1]] for seed in range(2)]
    day = studio.save(tmp_path / "day", [studio.bright(s) * (1, 0.9, 0.6) for s in range(5, 9)])
    run = lowlight("adapt", "--scene", "ir", studio.save(tmp_path / "ir", frames), "--like", day)
    assert "4 photos to look like" in run.out
    assert np.ptp(Enhancer(scene="ir")(frames[0]), axis=2).mean() < 0.5 / 255


def test_folders_with_nothing_to_learn_say_why(lowlight, night, studio, tmp_path):
    (tmp_path / "empty").mkdir()
    day = studio.save(tmp_path / "day", [studio.bright(0)])
    for arguments, code, reason in (
        ([tmp_path / "empty"], 1, "holds no photos"),
        ([tmp_path / "missing"], 1, "not a folder"),
        ([day], 1, "well lit"),
        ([night, "--like", night], 1, "too dark for --like"),
        ([night, "--reference", night], 2, "its own --reference"),
        ([night, "--like", day, "--reference", day], 2, "one of them"),
    ):
        run = lowlight("adapt", "--scene", "cam", *arguments)
        assert (run.code, run.out) == (code, "") and reason in run.err
    assert all(entry.built_in for entry in scenes.entries())


def test_a_scene_is_replaced_only_with_overwrite(lowlight, night):
    lowlight("adapt", "--scene", "cam", night)
    path = scenes.named("cam").path
    first = path.read_bytes()
    (night / "2.png").unlink()
    refused = lowlight("adapt", "--scene", "cam", night)
    assert refused.code == 1 and "--overwrite" in refused.err and path.read_bytes() == first
    assert lowlight("adapt", "--scene", "cam", night, "--overwrite").code == 0
    assert scenes.read_summary(path).photos == 2


def result(enhancer):
    return enhancer(np.random.default_rng(0).integers(10, 40, (32, 32, 3), np.uint8)).tobytes()


def test_a_scene_outlives_its_weights(lowlight, night, studio, retrained, tmp_path):
    edited = studio.save(tmp_path / "edited", [0.6 * studio.bright(seed) for seed in range(3)])
    lowlight("adapt", "--scene", "cam", night, "--reference", edited)
    entry, photo = scenes.named("cam"), studio.dark(9, CAST)
    written, expected = entry.path.read_bytes(), Enhancer(scene="cam")(photo)

    first, second = (Enhancer(scene="cam", weights=retrained) for _ in range(2))
    assert "refitted" in first.notices[0] and not second.notices
    assert result(first) == result(second) and entry.path.read_bytes() == written
    error, unadapted = (np.abs(e(photo) - expected).mean() for e in (first, Enhancer()))
    assert error < unadapted / 10

    (cached,) = entry.refits.iterdir()
    assert not cached.stat().st_mode & 0o077 and not scenes.read(cached).evidence
    cached.write_bytes(b"damaged")
    assert result(Enhancer(scene="cam", weights=retrained)) == result(first)


def test_a_copy_kept_elsewhere_works_and_remove_leaves_nothing(
    lowlight, night, retrained, tmp_path, private_cache
):
    lowlight("adapt", "--scene", "cam", night)
    copy = shutil.copy(scenes.named("cam").path, tmp_path / "backup.safetensors")
    by_name = result(Enhancer(scene="cam"))
    Enhancer(scene="cam", weights=retrained)
    assert lowlight("scenes", "remove", "cam").code == 0
    assert not [path for path in (private_cache / "scenes").rglob("*") if path.is_file()]
    assert result(Enhancer(scene=str(copy))) == by_name != result(Enhancer())


def test_a_built_in_scene_refuses_other_weights(retrained):
    with pytest.raises(SceneError, match="no pictures"):
        Enhancer(scene="lol", weights=retrained)
