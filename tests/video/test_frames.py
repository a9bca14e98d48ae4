import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowlight_cli import Enhancer
from lowlight_cli.metrics import psnr
from lowlight_cli.video.planes import LUMA_WEIGHTS, Coding


@pytest.fixture(scope="module")
def enhancer():
    return Enhancer(device="cpu")


def jitter(frames):
    return np.abs(np.diff(np.log([frame.mean() for frame in frames]), 2)).mean()


def test_a_clip_is_as_steady_as_its_input_while_something_passes(enhancer, camcorder):
    lights = [0.15 * camcorder.view + 3 for _ in range(40)]
    for number, light in enumerate(lights):
        light[40:70, 4 * number : 4 * number + 20] = 120
        light *= 1 + 0.01 * (number % 3)
    frames = camcorder.noisy(lights)
    assert jitter(enhancer.frames(frames)) < 1.1 * jitter(frames)


def test_a_pan_is_cleaner_than_its_frames_as_photos(enhancer, camcorder):
    lights = [0.2 * camcorder.view[:, 2 * number :][:, :160] + 6 for number in range(12)]
    frames, undenoised = camcorder.noisy(lights, 4), Enhancer(denoise=0)
    wanted = [
        np.rint(255 * it).astype(np.uint8) for it in undenoised.frames(it / 255 for it in lights)
    ]
    video, photos = (
        np.mean([psnr(*both) for both in zip(results, wanted, strict=True)])
        for results in (enhancer.frames(frames), map(enhancer, frames))
    )
    assert video > photos + 0.7


@pytest.mark.parametrize("level", [10, 45])
def test_what_moves_leaves_no_ghost(enhancer, camcorder, level):
    lights = [np.full((128, 192, 3), 20.0) for _ in range(8)]
    for number, light in enumerate(lights):
        light[56:72, 22 * number : 22 * number + 16] = level
    last = [*enhancer.frames(camcorder.noisy(lights))][-1].mean(2)
    wall, subject, before = (
        last[8:40].mean(),
        last[59:69, 157:167].mean(),
        last[59:69, 135:145].mean(),
    )
    assert abs(before - wall) < 0.05 * abs(subject - wall)


def test_a_light_that_is_switched_on_is_followed_at_once(enhancer, camcorder):
    frames = camcorder.noisy([0.08 * camcorder.view + 2] * 20 + [0.3 * camcorder.view + 2] * 20)
    means = [it.mean() for it in enhancer.frames(frames)]
    assert means[19] == pytest.approx(means[0], abs=2) and means[20] == pytest.approx(
        means[-1], abs=2
    )


def test_dusk_fades_in_and_the_day_is_untouched(enhancer, camcorder):
    frames = camcorder.noisy(
        [camcorder.view * it for it in (*[1.3] * 15, *np.geomspace(1.3, 0.2, 60))], 0
    )
    results = list(enhancer.frames(frames, rate=10))
    assert np.array_equal(results[0], frames[0]) and results[-1].mean() > 3 * frames[-1].mean()
    assert np.abs(np.diff([it.mean() for it in results])).max() < 4


@given(
    st.integers(1, 70), st.integers(1, 70), st.sampled_from(["u1", "u2", "f4"]), st.integers(0, 4)
)
def test_frames_of_any_size_come_back_alike(enhancer, height, width, dtype, count):
    white = {"u1": 255, "u2": 65535, "f4": 1}[dtype]
    frames = list(
        (np.random.default_rng(0).random((count, height, width, 3)) * 0.1 * white).astype(dtype)
    )
    results = list(enhancer.frames(frames))
    assert [(it.shape, it.dtype) for it in results] == [(it.shape, it.dtype) for it in frames]


def test_an_endless_source_is_streamed_and_may_reuse_its_array(enhancer, camcorder):
    def camera(read):
        frame = np.empty((128, 192, 3), np.uint8)
        for number in itertools.count():
            frame[...] = camcorder.view * 1.3 if number == 0 else 10
            read.append(number)
            yield frame

    assert next(enhancer.frames(camera(read := []))).std() > 30 and len(read) < 40


def test_frames_of_two_sizes_are_refused(enhancer, camcorder):
    with pytest.raises(ValueError, match="frame 1 has the shape"):
        list(enhancer.frames([*camcorder.night(1), camcorder.night(1)[0][:50]]))


@given(st.sampled_from(sorted(LUMA_WEIGHTS)), st.booleans())
def test_rgb_survives_the_way_through_planes(matrix, is_full_range):
    pixels, coding = (
        np.random.default_rng(0).integers(0, 65536, (8, 8, 3), np.uint16),
        Coding(matrix, is_full_range),
    )
    assert np.abs(coding.to_rgb(coding.from_rgb(pixels)).astype(int) - pixels).max() <= 4


def test_one_step_of_chroma_in_the_black_is_not_lifted_into_colour(enhancer):
    frame = np.full((128, 192, 3), 4, np.uint8)
    frame[:, 96:], frame[40:80, 20:70] = (5, 3, 6), (24, 14, 6)
    result = [*enhancer.frames([frame] * 3)][-1].astype(int)
    assert (
        result.mean() > 20
        and np.ptp(result[64, 160]) < 0.6 * np.ptp(enhancer(frame)[64, 160])
        and np.ptp(result[60, 45]) > 50
    )
