"""What a scene learns from photos at full size."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import lowlight_cli
from lowlight_cli import Enhancer
from lowlight_cli.adaptation import adapt, end_to_end, tuning
from lowlight_cli.adaptation.crops import AlignablePicture, burst_crops, paired_crops
from lowlight_cli.adaptation.evidence import Evidence, noise_patches
from lowlight_cli.adaptation.noise_examples import TuningSet, make_tuning_set
from lowlight_cli.metrics import gt_mean_psnr, psnr
from lowlight_cli.model.smoothing import low_frequencies
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.runtime.stripes import measure_row_noise, row_offsets, without_offsets
from lowlight_cli.settings import Mode
from lowlight_cli.store import scenes
from lowlight_cli.store.container import read_file
from lowlight_cli.store.modules import load_weights, save_weights
from lowlight_cli.training.patches import Patches

CAT = data.chelsea() * 0.2 + 3
COFFEE = data.coffee() * 0.2 + 3


def rounded(levels):
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def herringbone(light, seed):
    random, (rows, columns) = np.random.default_rng(seed), np.indices(light.shape[:2])
    pattern = 4 * np.sin(1.1 * columns + 0.7 * rows + random.uniform(0, 7))
    return rounded(light + pattern[..., None] + random.normal(0, 1, light.shape))


def shaken(picture, seed):
    random = np.random.default_rng(seed)
    warp = cv2.getRotationMatrix2D((300, 200), random.normal(0, 0.5), 1)
    warp[:, 2] += random.normal(0, 4, 2)
    return cv2.warpAffine(
        picture, warp, picture.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
    )


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(tuning, "STEPS", {Mode.FAST: 80, Mode.BEST: 1})
    monkeypatch.setattr(adapt, "EXAMPLES", 160)


@pytest.mark.parametrize("kind", ["burst", "unrelated"])
def test_a_scene_removes_its_cameras_noise_from_an_animal_that_it_never_saw(
    lowlight, studio, tmp_path, quickly, kind
):
    tuning.STEPS[Mode.BEST] = 25
    unrelated = [255 * 0.15 * studio.bright(seed, (480, 384)) + 4 for seed in range(5)]
    lights = [shaken(COFFEE, seed) for seed in range(4)] if kind == "burst" else unrelated
    folder = studio.save(
        tmp_path / "night", [herringbone(it, n) / 255 for n, it in enumerate(lights)]
    )
    done = []
    summary = lowlight_cli.adapt(folder, "cam", advance=done.append)
    assert sum(done) == pytest.approx(1) and "% in fast mode" in " ".join(summary.findings)
    assert ("burst_crops" in scenes.read(scenes.named("cam").path).evidence) == (kind == "burst")
    photo = herringbone(CAT, 9)
    for mode in Mode:
        wanted = rounded(255 * Enhancer("cam", denoise=0)(CAT / 255))
        before, after = (psnr(Enhancer(scene, mode)(photo), wanted) for scene in (None, "cam"))
        assert after > before + 0.7

    assert lowlight("scenes", "export", "cam", exported := tmp_path / "cam.safetensors").code == 0
    assert np.array_equal(Enhancer(weights=exported)(photo), Enhancer("cam")(photo))
    assert set(read_file(exported, "weights")[0]) == set(load_weights().state_dict())


def test_many_pairs_teach_the_restorer_a_look_that_no_tone_has(
    studio, tmp_path, quickly, monkeypatch
):
    def pair(seed):
        """The reference's reds are redder, and its blues no bluer."""
        bright = studio.bright(seed, (384, 288))
        dark = 255 * 0.15 * bright + np.random.default_rng(seed).normal(0, 1, bright.shape)
        bright[..., 0] += (bright[..., 0] - bright[..., 2]).clip(0)
        return rounded(dark), rounded(255 * bright)

    for name, pictures in zip(
        ("low", "high"), zip(*map(pair, range(12)), strict=True), strict=True
    ):
        studio.save(tmp_path / name, [it / 255 for it in pictures])
    lowlight_cli.adapt(tmp_path, "few")
    monkeypatch.setattr(end_to_end, "MANY", 8)
    assert "error in colour" in " ".join(lowlight_cli.adapt(tmp_path, "many").findings)

    def closeness(scene):
        unseen = map(pair, range(20, 26))
        return np.mean([gt_mean_psnr(Enhancer(scene)(dark), wanted) for dark, wanted in unseen])

    assert closeness("many") > closeness("few") + 0.5
    day = rounded(255 * studio.bright(30) + np.random.default_rng(0).normal(0, 6, (144, 192, 3)))
    denoised = Enhancer("many", keep_exposure=True, force=True)(day)
    assert denoised.mean((0, 1)) == pytest.approx(day.mean((0, 1)), abs=1.5)


def test_a_scene_follows_a_retrained_restorer(studio, tmp_path):
    lowlight_cli.adapt(studio.save(tmp_path / "night", [studio.dark(0)]), "cam")
    model = load_weights()
    model.restorer(Mode.FAST).noise.out.bias.data += 0.01
    save_weights(model, retrained := tmp_path / "retrained.safetensors", {})
    assert "refitted" in Enhancer("cam", weights=retrained).notices[0]
    # A built-in scene has no pictures, so it gives its light and leaves that restorer alone.
    photo = rounded(CAT)
    own, shipped = (Enhancer("lol", weights=it)(photo) for it in (retrained, None))
    assert 0 < np.abs(own.mean() - shipped.mean()) < 5


def test_a_restorer_that_would_blur_is_not_kept():
    torch.manual_seed(0)
    sharp = (
        torch.from_numpy(data.gravel()[:384, :96] / np.float32(255))
        .view(4, 1, 96, 96)
        .expand(-1, 3, -1, -1)
    )
    detail = Patches(sharp, torch.full((4, 1, 96, 96), 4.0), torch.full((4, 5), 0.002), sharp)
    blurring = detail._replace(wanted=low_frequencies(sharp))
    blurs, default = TuningSet(blurring, blurring, detail, True), load_weights().restorer(Mode.FAST)
    assert tuning.tune(default, Mode.FAST, blurs, 30, "cpu", lambda: None) is None
    unguarded = replace(blurs, detail=blurring)
    assert tuning.tune(default, Mode.FAST, unguarded, 30, "cpu", lambda: None).gain > 1


def test_the_texture_of_clean_photos_is_not_taken_for_noise():
    random = np.random.default_rng(0)
    cloths = [
        cv2.GaussianBlur(random.normal(0, 0.004 * 1.4**n, (384, 384, 3)), (0, 0), 2)
        for n in range(8)
    ]
    photos = [np.float32(0.2 + cloth) for cloth in cloths]
    evidence = Evidence(*(torch.cat([*map(cut, photos)]) for cut in (thumbnail, noise_patches)))
    assert (
        make_tuning_set(evidence, torch.full((1, 1, 1, 1), 3.0), torch.zeros(1, 3, 1, 1), 16)
        is None
    )


def test_a_burst_is_aligned_and_what_moves_in_it_is_left_out():
    random, frames = np.random.default_rng(0), []
    for seed in range(5):
        light = shaken(COFFEE, seed)
        light[150:190, 100 * seed : 100 * seed + 40] = 90
        frames.append(AlignablePicture(rounded(light + random.normal(0, 2, light.shape))))
    crops = 255 * np.stack([*burst_crops(frames, 100)])
    errors = crops[..., :3] - crops[..., 3:]
    assert len(crops) > 30 and np.median(errors.std((1, 2, 3))) < 2.5 and np.abs(errors).max() < 20


def test_views_that_fit_only_roughly_are_no_burst():
    random, (rows, columns) = np.random.default_rng(0), np.indices(COFFEE.shape[:2], np.float32)
    views = [
        cv2.remap(COFFEE, columns + 0.7 * np.sin(rows / 5 + n), rows, cv2.INTER_CUBIC)
        for n in range(4)
    ]
    frames = [AlignablePicture(rounded(it + random.normal(0, 0.5, it.shape))) for it in views]
    assert not [*burst_crops(frames, 50)]


def test_copies_and_other_views_are_no_burst():
    photo = herringbone(COFFEE, 0)
    assert not [
        *burst_crops(
            [
                AlignablePicture(photo),
                AlignablePicture(photo.copy()),
                AlignablePicture(photo[::-1].copy()),
            ],
            50,
        )
    ]


def test_a_reference_is_aligned_at_full_size_unless_it_is_smaller():
    dark, reference = rounded(COFFEE), shaken(data.coffee(), 1)
    crops = np.stack([it.pixels for it in paired_crops(dark, reference, 12)])
    assert len(crops) > 5 and np.abs(255 * (crops[..., :3] - 0.2 * crops[..., 3:]) - 3).mean() < 0.6
    assert not [*paired_crops(dark, cv2.pyrDown(reference), 12)]


@given(st.floats(0.7, 3), st.sampled_from([np.uint8, np.uint16, np.float32]))
def test_row_noise_is_measured_and_taken_off(deviation, dtype):
    random, white = (
        np.random.default_rng(0),
        {np.uint8: 255, np.uint16: 65535, np.float32: 1}[dtype],
    )
    clean = COFFEE + 6 + random.normal(0, 1.5, COFFEE.shape)
    levels = clean + random.normal(0, deviation, (len(clean), 1, 1))
    striped = (levels * white / 255 + (white > 1) / 2).astype(dtype)
    assert measure_row_noise(rounded(clean)) < 0.2
    assert measure_row_noise(striped) == pytest.approx(deviation, rel=0.25)
    mended = without_offsets(striped, row_offsets(striped, deviation)) * (255 / white)
    assert (mended - clean).mean((1, 2)).std() < 0.2 + 0.35 * deviation


def test_a_pictures_own_bands_are_not_taken_for_row_noise():
    sunset = 60 + 12 * np.sin(np.arange(400) / 9)[:, None, None] + np.zeros((400, 600, 3))
    offsets = np.random.default_rng(0).normal(0, 1.5, 400)
    found = row_offsets(rounded(sunset + offsets[:, None, None]), 1.5)
    assert (found - offsets).std() < 0.6 * offsets.std()


def test_a_scene_takes_stripes_off_and_leaves_day_frames_alone(studio, tmp_path):
    def striped(light, seed):
        return rounded(light + 5 + np.random.default_rng(seed).normal(0, 2, (len(light), 1, 1)))

    folder = studio.save(
        tmp_path / "night", [striped(255 * studio.dark(n), n) / 255 for n in range(3)]
    )
    assert "stripes" in " ".join(lowlight_cli.adapt(folder, "cam").findings)
    photo = striped(CAT, 9)
    before, after = (np.diff(Enhancer(it)(photo).mean((1, 2))).std() for it in (None, "cam"))
    assert after < 0.3 * before
    assert np.array_equal(Enhancer("cam")(data.coffee()), data.coffee())
