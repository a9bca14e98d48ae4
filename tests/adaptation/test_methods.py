import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli.adaptation import fitting
from lowlight_cli.adaptation.evidence import Evidence, noise_patches
from lowlight_cli.adaptation.examples import whole
from lowlight_cli.adaptation.locations import folds, locations_of
from lowlight_cli.adaptation.methods import fit_scene
from lowlight_cli.adaptation.objective import smoothness, unsupervised_loss
from lowlight_cli.model.forward import divide
from lowlight_cli.model.pictures import luma
from lowlight_cli.runtime.arrays import thumbnail
from lowlight_cli.runtime.flat_field import flattened, squared_radius
from lowlight_cli.store.modules import fingerprint, load_weights
from lowlight_cli.store.scenes import NO_FAULTS
from lowlight_cli.training.losses import psnr

SEEN, UNSEEN = range(6), range(10, 16)


@pytest.fixture(scope="module")
def base():
    return load_weights().illumination


def stack(make, seeds, **settings):
    return torch.cat([thumbnail(make(seed, **settings), 256) for seed in seeds])


def evidence(studio, black=(0, 0, 0), **more):
    return Evidence(stack(studio.dark, SEEN, black=black), noise_patches(studio.dark(0)), **more)


@torch.no_grad()
def results(illumination, photos):
    features = illumination.encode(whole(photos), illumination.camera_black)
    return divide(whole(photos), illumination.head(features))[0].clamp(0, 1)


@pytest.mark.parametrize("many", [fitting.MANY, 2])
def test_pairs_teach_a_retouching_that_holds_elsewhere(base, studio, monkeypatch, many):
    monkeypatch.setattr(fitting, "MANY", many)
    warm_and_dim = torch.tensor([0.75, 0.65, 0.55]).view(1, 3, 1, 1)
    untouched = fingerprint(base)
    fit = fit_scene(base, evidence(studio, references=warm_and_dim * stack(studio.bright, SEEN)))
    dark, wanted = stack(studio.dark, UNSEEN), whole(warm_and_dim * stack(studio.bright, UNSEEN))
    before, after = (psnr(results(m, dark), wanted).mean() for m in (base, fit.illumination))
    assert after > before + 2 and fit.gain > 2
    good = stack(studio.bright, UNSEEN)
    assert psnr(results(fit.illumination, good), results(base, good)).median() > 35
    assert fingerprint(base) == untouched
    assert fingerprint(fit.illumination.encoder) == fingerprint(base.encoder)


def test_references_that_agree_with_the_default_change_nothing(base, studio):
    agreeing = results(base, stack(studio.dark, SEEN))
    references = torch.nn.functional.interpolate(agreeing, scale_factor=2)
    fit = fit_scene(base, evidence(studio, references=references))
    assert fingerprint(fit.illumination) == fingerprint(base) and fit.gain == 0


def test_dark_photos_alone_undo_a_shadow_cast(base, studio):
    fit = fit_scene(base, evidence(studio, black=(9, 3, 7)))
    healthy = results(base, stack(studio.dark, UNSEEN))
    faulty = stack(studio.dark, UNSEEN, black=(9, 3, 7))
    before, after = (psnr(results(m, faulty), healthy).mean() for m in (base, fit.illumination))
    assert after > before + 5 and fit.gain is None


def test_dark_photos_of_a_healthy_camera_keep_the_default(base, studio):
    assert fingerprint(fit_scene(base, evidence(studio)).illumination) == fingerprint(base)


def test_like_draws_results_toward_the_liked_brightness(base, studio):
    liked = stack(studio.bright, range(20, 40))
    liked *= 0.28 / luma(liked).mean((2, 3), keepdim=True)
    fit = fit_scene(base, evidence(studio, like=liked))
    dark = stack(studio.dark, UNSEEN)
    before, after = (abs(luma(results(m, dark)).mean() - 0.28) for m in (base, fit.illumination))
    assert after < 0.6 * before and fit.gain is None


def test_one_pair_is_fitted_cautiously_repeatably_and_claims_no_gain(base, studio):
    one = Evidence(
        stack(studio.dark, [0]), noise_patches(studio.dark(0)), 0.5 * stack(studio.bright, [0])
    )
    first = fit_scene(base, one)
    with torch.inference_mode():
        second = fit_scene(base, one)
    assert 0 < first.share <= 0.5 and first.gain is None
    assert fingerprint(first.illumination) == fingerprint(second.illumination)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_fits_what_the_processor_does(base, studio):
    pairs = evidence(studio, references=0.6 * stack(studio.bright, SEEN))
    on_gpu = fit_scene(base, pairs, "cuda")
    assert on_gpu.gain == pytest.approx(fit_scene(base, pairs).gain, abs=0.3)


@given(st.lists(st.integers(0, 6), min_size=2, max_size=30))
def test_folds_hold_out_each_photo_once_and_split_no_location(labels):
    locations = torch.tensor(labels)
    parts = folds(locations)
    assert torch.stack(parts).sum(0).eq(1).all() and all(part.any() for part in parts)
    is_split = any(torch.isin(locations[part], locations[~part]).any() for part in parts)
    assert is_split == (len(set(labels)) == 1)


def test_other_views_of_one_room_are_one_location(studio):
    room = studio.bright(0)
    views = [room, np.rot90(room), room[:, ::-1], studio.bright(1)]
    locations = locations_of(torch.cat([thumbnail(view) for view in views]))
    assert locations[0] == locations[1] == locations[2] != locations[3]


def test_eq_11_lets_the_illumination_step_only_at_the_photos_edges():
    step = torch.zeros(1, 3, 8, 8)
    step[..., 4:] = 0.5
    flat = torch.full_like(step, 0.2)
    assert smoothness(step, flat) == pytest.approx(0.5 / 7)
    assert smoothness(step, step) < 1e-5
    assert unsupervised_loss(flat + 0.5, flat) == pytest.approx(0.2 * 0.5**2)


def test_a_few_liked_photos_move_the_head_less_than_many(base, studio):
    liked = 0.5 * stack(studio.bright, range(20, 44))
    few, many = (fit_scene(base, evidence(studio, like=liked[:count])) for count in (4, 24))
    assert few.capped and 0 < few.share < 0.25 < many.share


@pytest.mark.parametrize("fault", ["fall-off", "cast"])
def test_what_all_photos_share_is_the_cameras(base, studio, fault):
    lens = 1 - 0.55 * torch.from_numpy(squared_radius(256))
    factor = lens if fault == "fall-off" else torch.tensor([0.75, 1.1, 0.75]).view(3, 1, 1)
    photos, noise = stack(studio.dark, range(12)), noise_patches(studio.dark(0))
    assert fit_scene(base, Evidence(photos, noise)).camera == NO_FAULTS
    camera = fit_scene(base, Evidence(factor * photos, noise)).camera
    mended = torch.from_numpy(flattened((factor * photos).numpy(), camera))
    ratio = mended.mean(0) / photos.mean(0)
    assert ratio.std() < 0.45 * factor.expand_as(ratio).std()
    # Of one view, it may as well be the subject.
    assert fit_scene(base, Evidence(factor * photos[[0] * 8], noise)).camera == NO_FAULTS
