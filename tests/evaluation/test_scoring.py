import cv2
import numpy as np
import pytest

from lowlight_cli.datasets import Pair
from lowlight_cli.evaluation import UNTOUCHED, choose_measures, enhancing, score_methods, to_8_bits


@pytest.fixture
def pair(tmp_path):
    pair = Pair("1.png", tmp_path / "low.png", tmp_path / "high.png")
    cv2.imwrite(pair.low, np.full((12, 12, 3), 10 * 257, np.uint16))
    cv2.imwrite(pair.high, np.full((12, 12, 3), 61, np.uint8))
    return pair


def test_a_function_that_works_in_place_does_not_change_other_rows(pair):
    def brighten(pixels):
        pixels += 50 * 257
        return pixels

    methods = [enhancing("mine", brighten), UNTOUCHED]
    mine, untouched = score_methods([pair], methods, choose_measures("psnr", True))
    assert mine.images == [{"psnr": pytest.approx(20 * np.log10(255))}]
    assert untouched.images == [{"psnr": pytest.approx(20 * np.log10(255 / 51))}]


def test_a_function_on_another_scale_is_refused(pair):
    floats = enhancing("mine", lambda pixels: pixels / 65535)
    with pytest.raises(ValueError, match=r"uint16 into .* float64"):
        score_methods([pair], [floats], choose_measures("psnr", True))


def test_sixteen_bits_round_to_the_nearest_of_eight():
    levels = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    assert np.array_equal(to_8_bits(levels), np.rint(levels / 257))
