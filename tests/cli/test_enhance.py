"""`lowlight enhance` with the real model, and as a real process."""

import io
import os
import shlex
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from PIL import Image

from lowlight_cli import cli

COMMAND = [sys.executable, "-m", "lowlight_cli", "enhance"]


def night(path, height=96, width=128):
    random = np.random.default_rng(0)
    scene = cv2.resize(random.uniform(4, 40, (6, 8, 3)), (width, height))
    noisy = (scene + random.normal(0, 2, scene.shape)).clip(0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save(path)
    return path


def test_strength_zero_gives_the_input_back_and_brightness_rises_with_it(lowlight, tmp_path):
    source = night(tmp_path / "x.png")
    for strength in (0, 1, 2):
        run = lowlight("enhance", source, "--strength", strength, "-o", tmp_path / str(strength))
        assert run.code == 0
    none, normal, double = (np.mean(Image.open(tmp_path / str(n) / "x.png")) for n in (0, 1, 2))
    assert (tmp_path / "0" / "x.png").read_bytes() == source.read_bytes()
    assert none < normal < double


def test_layers_have_the_photos_size(lowlight, tmp_path):
    assert lowlight("enhance", night(tmp_path / "x.jpg"), "--layers").code == 0
    layers = {path.name: Image.open(path).size for path in tmp_path.glob("enhanced/x.*.png")}
    assert {"x.illumination.png", "x.noise.png"} < set(layers)
    assert set(layers.values()) == {(128, 96)}


def test_help_imports_no_heavy_library():
    profiled = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    run = subprocess.run(profiled, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "--strip-metadata" in run.stdout and "typer" in imported
    assert not imported & {"torch", "numpy", "cv2", "PIL"}


def test_a_pipe_carries_only_the_picture_and_codecs_keep_quiet(tmp_path):
    source = night(tmp_path / "x.jpg")
    stray_bytes = source.read_bytes().replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
    run = subprocess.run([*COMMAND, "-", "-q"], input=stray_bytes, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    assert np.mean(Image.open(io.BytesIO(run.stdout))) > np.mean(Image.open(source)) * 1.5


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_names_as_plain_text(tmp_path):
    (tmp_path / "[red]\x1b[2J.jpg").touch()
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    run = subprocess.run([*COMMAND, "."], cwd=tmp_path, stderr=terminal, env=environment)
    shown = os.read(screen, 65536)
    os.close(screen), os.close(terminal)
    assert run.returncode == 1 and b"Enhancing" in shown
    assert b"[red]\\x1b[2J.jpg: the file is empty" in shown


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_leaves_whole_pictures_and_resumes(lowlight, tmp_path, name, code):
    data = night(tmp_path / "0.png", 400, 600).read_bytes()
    for number in range(30):
        (tmp_path / f"{number}.png").write_bytes(data)
    with subprocess.Popen([*COMMAND, tmp_path], stderr=subprocess.PIPE) as process:
        while not any(tmp_path.glob("enhanced/*.png")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.communicate()[1]
    written = list(tmp_path.glob("enhanced/*.png"))
    assert process.returncode == code and 0 < len(written) < 30
    assert all(np.asarray(Image.open(path)).shape == (400, 600, 3) for path in written)
    run = lowlight("enhance", tmp_path)
    assert run.code == 0 and f"{30 - len(written)} enhanced, {len(written)} skipped" in run.err


def test_force_and_keep_exposure_reach_the_model(lowlight, studio, tmp_path):
    folder = studio.save(tmp_path / "in", [studio.bright(0), studio.dark(0, noise=5)])
    assert "1 needed nothing" in lowlight("enhance", folder).err
    assert "2 enhanced" in lowlight("enhance", folder, "--force", "--overwrite").err
    assert "1 enhanced" in lowlight("enhance", folder, "--keep-exposure", "--overwrite").err
    before, after = (np.mean(Image.open(it / "1.png")) for it in (folder, folder / "enhanced"))
    assert after == pytest.approx(before, abs=1)


def test_any_name_survives_a_redirect_in_a_narrow_code_page(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "夜.png")
    command = [*COMMAND, "--dry-run", tmp_path]
    run = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert run.returncode == 0 and "夜.png" in run.stdout.decode()


def test_on_windows_patterns_reach_lowlight_unexpanded(monkeypatch):
    seen = {}
    monkeypatch.setattr(cli, "app", lambda *_, **options: seen.update(options))
    cli.main([])
    assert seen["windows_expand_args"] is False


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("redirect", "succeeds"), [(">&-", True), (">/dev/full", False)])
def test_a_closed_or_full_stdout_ends_without_a_traceback(tmp_path, redirect, succeeds):
    night(tmp_path / "0.png", 40, 60)
    line = f"{shlex.join([*COMMAND, str(tmp_path), '--json'])} {redirect}"
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    run = subprocess.run(line, shell=True, capture_output=True, env=buffered)
    assert (run.returncode == 0) == succeeds and b"Traceback" not in run.stderr
