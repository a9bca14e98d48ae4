import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "enhance a.jpg -o x --output y",
        "enhance a.jpg --scene a --scene=b",
        "adapt folder --scene a --like b --like c",
        "eval --dataset LOL --dataset LSRW",
        "learn --dataset LOL --out w --root a --root b",
        "learn --dataset LOL --out w --perceptual --no-perceptual",
        "scenes export lol w --weights a --weights b",
    ],
)
def test_a_repeated_option_is_not_dropped(lowlight, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    run = lowlight(*command.split())
    assert run.code == 2 and "is given 2 times" in run.err


@pytest.mark.parametrize(
    "command",
    ["", "enhance", "adapt", "eval", "learn", "scenes"]
    + [f"scenes {name}" for name in ("list", "show", "remove", "export")],
)
def test_each_help_has_an_example_of_its_own(lowlight, command):
    assert f"  lowlight {command}" in lowlight(*command.split(), "--help").out.split("Examples:")[1]


@pytest.mark.parametrize("command", ["enhance", "adapt", "eval", "learn"])
def test_no_option_is_left_out_of_the_groups(lowlight, command):
    rest = lowlight(command, "--help").out.split("\nOptions:\n")[1].split("\n\n")[0]
    assert rest.split()[0] == "--help" and rest.count("--") == 1


@pytest.mark.parametrize("command", ["learn --out w", "eval"])
def test_root_does_not_go_with_a_folder(lowlight, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    run = lowlight(*command.split(), "--dataset", tmp_path, "--root", tmp_path)
    assert run.code == 2 and "--root says where a named set is" in run.err


def test_jobs_limits_how_many_threads_compute(studio, tmp_path):
    folder = studio.save(tmp_path / "in", [0.15 * studio.bright(n, (1300, 200)) for n in range(4)])
    script = """
import time
from lowlight_cli.cli import main
from lowlight_cli.runtime.engine import Engine
real, inside, crowds = Engine._run, [], []
def counted(*given):
    inside.append(None), time.sleep(0.02), crowds.append(len(inside))
    return real(*given), inside.pop()
Engine._run = lambda *given: counted(*given)[0]
try: main()
finally: print(len(crowds), max(crowds))
"""
    command = [sys.executable, "-c", script, "enhance", folder, "--jobs", "1"]
    found = subprocess.run(command, capture_output=True, text=True, check=True)
    assert found.stdout.split() == ["12", "1"]
