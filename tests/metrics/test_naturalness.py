import math

import cv2
import numpy as np
import pytest
from skimage import data

from lowlight_cli.metrics import niqe
from lowlight_cli.photos import read_rgb


def test_niqe_matches_the_official_value(shared_data):
    assert niqe(read_rgb(shared_data / "metrics/baboon.png")) == pytest.approx(5.7296, abs=0.001)


def test_niqe_matches_basicsr_on_a_bundled_photo():
    assert niqe(data.astronaut()) == pytest.approx(3.0649, abs=0.02)


def test_noise_and_blur_both_make_niqe_worse():
    photo = data.astronaut()
    noise = np.random.default_rng(0).normal(0, 20, photo.shape)
    assert niqe((photo + noise).clip(0, 255).astype(np.uint8)) > niqe(photo) + 1
    assert niqe(cv2.GaussianBlur(photo, (0, 0), 3)) > niqe(photo) + 1


@pytest.mark.filterwarnings("error")
def test_flat_patches_are_left_out_and_too_few_give_no_score():
    photo = data.astronaut()
    assert math.isnan(niqe(photo[:96, :191]))
    photo[:250] = 255
    assert math.isfinite(niqe(photo))
    assert math.isnan(niqe(np.full_like(photo, 77)))
