"""`eval` promises the scores of the very files that `enhance --format png` writes."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps
from skimage import data
from skimage.metrics import peak_signal_noise_ratio


def linear_profile():
    """sRGB's primaries with a gamma of 1, which must be converted for the model."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    curve = profile.index(b"para\0\0\0\0")
    return profile[: curve + 8] + bytes.fromhex("0000 0000 00010000") + profile[curve + 16 :]


@pytest.fixture
def mixed_files(tmp_path):
    low, high = tmp_path / "pairs/low", tmp_path / "pairs/high"
    low.mkdir(parents=True)
    high.mkdir()
    reference = data.astronaut()[:384:4, :256:4]
    dark = Image.fromarray(reference // 6)
    turned = Image.Exif()
    turned[0x0112] = 6
    dark.save(low / "plain.jpg")
    dark.transpose(Image.Transpose.ROTATE_90).save(low / "rotated.jpg", exif=turned)
    dark.convert("L").save(low / "grey.png")
    dark.save(low / "profiled.png", icc_profile=linear_profile())
    cv2.imwrite(low / "deep.png", reference[..., ::-1].astype(np.uint16) * 43)
    dark.putalpha(Image.fromarray(np.tri(96, 64, dtype=np.uint8) * 255))
    dark.save(low / "transparent.png")
    for path in low.iterdir():
        Image.fromarray(reference).save(high / f"{path.stem}.png")
    return low.parent


def test_scores_are_those_of_the_written_files(lowlight, mixed_files, tmp_path):
    written = tmp_path / "written"
    assert lowlight("enhance", mixed_files / "low", "-o", written, "--format", "png").code == 0
    command = ("eval", "--dataset", mixed_files, "--json")
    direct = json.loads(lowlight(*command).out)
    assert direct["images"] == json.loads(lowlight(*command, "--outputs", written).out)["images"]
    assert direct["mean"]["psnr"] != direct["baselines"][0]["mean"]["psnr"]
    scores = {image["name"]: image["psnr"] for image in direct["images"]}
    for name in ("plain", "rotated"):
        with (
            Image.open(written / f"{name}.png") as result,
            Image.open(mixed_files / f"high/{name}.png") as reference,
        ):
            pictures = np.asarray(reference), np.asarray(ImageOps.exif_transpose(result))
        assert scores[f"{name}.jpg"] == pytest.approx(peak_signal_noise_ratio(*pictures))


def test_sidd_is_scored_on_denoising_alone_and_never_trained_on(lowlight, studio, tmp_path):
    root = tmp_path / "data" / "SIDD_Val"
    studio.save(root / "noisy", [studio.dark(seed, noise=6) for seed in range(2)])
    studio.save(root / "GT", [studio.dark(seed, noise=0) for seed in range(2)])
    run = lowlight(
        "eval", "--dataset", "SIDD", "--root", root.parent, "--metrics", "psnr", "--json"
    )
    result = json.loads(run.out)
    assert "denoising alone" in result["method"] and len(result["images"]) == 2
    assert result["mean"]["psnr"] > 38  # as they came, 32.6; brightened, under 15
    assert "test set" in lowlight("learn", "--dataset", "SIDD", "--out", tmp_path / "w").err
