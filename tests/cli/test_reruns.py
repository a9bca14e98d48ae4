"""What a rerun of `lowlight enhance` does, with the real model."""

import shutil
from pathlib import Path

import pytest

from lowlight_cli.batch import origins
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.weights import read_weights, write_weights


@pytest.fixture
def enhance(lowlight, studio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    studio.save(tmp_path, [studio.dark(0)])
    return lambda *options: lowlight("enhance", "0.png", "--format", "jpg", *options)


def write_other_weights(path, change):
    weights = read_weights()
    weights.arrays["illumination.head.whole.bias"][0] += change
    write_weights(path, weights.arrays, weights.architecture)


@pytest.mark.parametrize(
    "option",
    [
        ["--scene", "fivek"],
        ["--weights", "other"],
        ["--quality", "50"],
        ["--strength", "0.9"],
        ["--denoise", "0"],
        ["--mode", "best"],
    ],
)
def test_other_settings_are_a_conflict_until_overwrite(enhance, option):
    write_other_weights(Path("other"), 0.2)
    enhance()
    before = Path("enhanced/0.jpg").read_bytes()
    run = enhance(*option)
    assert run.code == 1 and "other settings" in run.err and "--overwrite" in run.err
    assert Path("enhanced/0.jpg").read_bytes() == before
    assert "1 enhanced" in enhance(*option, "--overwrite").err
    assert Path("enhanced/0.jpg").read_bytes() != before
    assert "1 skipped" in enhance(*option).err


def test_stripping_is_a_setting(enhance):
    enhance()
    assert "other settings" in enhance("--strip-metadata").err


def test_a_weights_file_counts_by_its_content_and_not_its_name(enhance):
    write_other_weights(Path("mine"), 0.2)
    enhance("--weights", "mine")
    assert "1 skipped" in enhance("--weights", shutil.copy("mine", "copy")).err
    write_other_weights(Path("mine"), 0.3)
    assert "other settings" in enhance("--weights", "mine").err


@pytest.mark.parametrize("options", [[], ["--scene", "lol"]])
@pytest.mark.parametrize("new", ["version", "weights"])
def test_an_upgrade_skips_what_is_done_until_overwrite(enhance, monkeypatch, new, options):
    enhance(*options)
    assert "earlier model" not in enhance(*options).err
    if new == "version":
        monkeypatch.setattr(origins, "__version__", "9.0")
    else:
        write_other_weights(Path("next"), 0.2)
        monkeypatch.setattr(
            origins, "shipped", lambda n: Path("next") if n == "base" else shipped(n)
        )
    run = enhance(*options)
    assert run.code == 0 and "1 skipped" in run.err and "1 from an earlier model" in run.err
    assert enhance(*options, "--strength", "2").code == 1
    assert "1 from an earlier model" in enhance(*options, "--compare").err
    assert "1 enhanced" in enhance(*options, "--overwrite").err
    run = enhance(*options, "--overwrite")
    assert "1 skipped" in run.err and "earlier model" not in run.err
