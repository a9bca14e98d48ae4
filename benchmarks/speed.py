"""Time and memory of every path, as whole commands from a cold start, beside the stated baseline.

Prints a Markdown table. Only the ratios of one run compare: seconds vary between machines.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import baseline
import cv2
import torch
from speed_inputs import make_inputs
from torch.utils.flop_counter import FlopCounterMode

from lowlight_cli import Enhancer
from lowlight_cli.cores import usable_cores
from lowlight_cli.model.forward import restore
from lowlight_cli.model.geometry import NOISE_BANDS
from lowlight_cli.photos import encode_rgb, read_rgb
from lowlight_cli.store.modules import load_weights

# A child's peak memory starts at its parent's, so a small process does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
CASES = {  # folder: title, whether the baseline reads it, the modes
    "small": ("one 0.3 MP JPEG", True, ("fast", "best")),
    "jpg": ("one 13 MP JPEG", True, ("fast", "best")),
    "24": ("one 24 MP JPEG", True, ("fast", "best")),
    "batch": ("12 JPEGs of 12 to 24 MP", True, ("fast", "best")),
    "frames": ("1,000 JPEGs of 0.3 MP", True, ("fast", "best")),
    "png": ("one 13 MP PNG", True, ("fast",)),
    "tif": ("one 13 MP 16-bit TIFF", False, ("fast",)),
    "heic": ("one 13 MP HEIC", False, ("fast",)),
    "130": ("one 130 MP JPEG", False, ("fast",)),
}
LONG_RUN = 15  # seconds; a longer command is not repeated


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float | None = None


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def command(*arguments: object, out: Path, repeats: int = 3) -> Timing:
    """The median run of a Python command; `out` is emptied before each."""
    runs: list[Timing] = []
    while len(runs) < repeats and not (runs and runs[0].seconds > LONG_RUN):
        shutil.rmtree(out, ignore_errors=True)
        line = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
        environment = os.environ | {"LOWLIGHT_CACHE_DIR": str(out / "cache")}
        run = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(run.stderr)
        runs.append(Timing(*map(float, run.stdout.split())))
    return sorted(runs, key=lambda timing: timing.seconds)[len(runs) // 2]


@cache
@torch.inference_mode()
def convolution_rate() -> float:
    """Multiply-adds a second of one core, in a wide convolution."""
    layer = torch.nn.Conv2d(64, 64, 3, padding=1).to(memory_format=torch.channels_last)
    features = torch.rand(1, 64, 96, 96).to(memory_format=torch.channels_last)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    seconds = seconds_of(lambda: layer(features), repeats=21)
    torch.set_num_threads(threads)
    return layer.weight.numel() * 96 * 96 / seconds


@cache
def multiply_adds(mode: str) -> float:
    """Of the restorer, for each pixel."""
    with FlopCounterMode(display=False) as counter:
        picture = torch.rand(1, 3, 256, 256)
        restore(load_weights().restorer(mode), picture, picture, torch.rand(1, NOISE_BANDS))
    return counter.get_total_flops() / 2 / 256**2


def codec_work(photos: list[Path]) -> tuple[float, int]:
    """Seconds of one core to decode and encode the photos, and their pixels, from a sample."""
    sample, pixels, start = photos[:50], 0, time.perf_counter()
    for path in sample:
        photo = read_rgb(path)
        encode_rgb(photo, path.suffix)
        pixels += photo[..., 0].size
    scale = len(photos) / len(sample)
    return (time.perf_counter() - start) * scale, round(pixels * scale)


def row(title: str, ours: Timing, floor: float | None = None, theirs: Timing | None = None) -> str:
    cells = [
        title,
        f"{ours.seconds:.3g}",
        ours.megabytes and f"{ours.megabytes:.0f}",
        floor and f"{floor:.2g}" if (floor or 0) < 100 else f"{floor:.0f}",
        theirs and f"{theirs.seconds:.3g}",
        theirs and theirs.megabytes and f"{theirs.megabytes:.0f}",
        theirs and f"{theirs.seconds / ours.seconds:.2f}",
    ]
    return "| " + " | ".join(cell or "" for cell in cells) + " |"


def enhance_rows(options: argparse.Namespace, out: Path) -> Iterator[str]:
    for case, (title, has_baseline, modes) in CASES.items():
        if case not in options.cases:
            continue
        photos, repeats = sorted((options.inputs / case).iterdir()), options.repeats
        codec_seconds, pixels = codec_work(photos)
        theirs = None
        if has_baseline:
            theirs = command(baseline.__file__, out, *photos, out=out, repeats=repeats)
        for mode in (mode for mode in modes if mode in options.modes):
            given = "enhance", photos[0].parent, "-o", out, "--mode", mode, *options.on_device
            ours = command("-m", "lowlight_cli", *given, out=out, repeats=repeats)
            floor = codec_seconds / min(usable_cores(), len(photos))
            if options.device == "cpu":
                floor += pixels * multiply_adds(mode) / convolution_rate() / usable_cores()
            yield row(f"`{mode}`, {title}", ours, floor, theirs)


def array_rows(options: argparse.Namespace) -> Iterator[str]:
    network = baseline.Baseline().eval()
    for case, size, repeats in (("small", "0.3 MP", 15), ("jpg", "13 MP", 3)):
        photo = read_rgb(options.inputs / case / "photo.jpg")
        theirs = Timing(seconds_of(lambda p=photo: baseline.enhance(network, p), repeats))
        for mode in options.modes:
            enhancer = Enhancer(mode=mode, device=options.device)
            ours = Timing(seconds_of(lambda e=enhancer, p=photo: e(p), repeats))
            floor = photo[..., 0].size * multiply_adds(mode) / convolution_rate() / usable_cores()
            title = f"`Enhancer`, `{mode}`, {size} array, warm"
            yield row(title, ours, floor if options.device == "cpu" else None, theirs)


def other_rows(options: argparse.Namespace, out: Path) -> Iterator[str]:
    def lowlight(*arguments: object) -> Timing:
        return command("-m", "lowlight_cli", *arguments, *options.on_device, out=out, repeats=1)

    if "adapt" in options.cases:
        photos = options.inputs / "batch"
        yield row(f"`adapt`, {CASES['batch'][0]}", lowlight("adapt", "--scene", "timed", photos))
    if "eval" in options.cases and options.lol:
        yield row(
            "`eval --dataset LOL`", lowlight("eval", "--dataset", "LOL", "--root", options.lol)
        )
    if "learn" in options.cases and options.lol:
        given = "learn", "--dataset", options.lol, "--out", out / "weights", "--steps"
        few, more = (lowlight(*given, steps) for steps in (10, 110))
        yield row("`learn`, 100 more steps", Timing(more.seconds - few.seconds, more.megabytes))


def main() -> None:
    cases = [*CASES, "arrays", "adapt", "eval", "learn"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polyu", type=Path, help="PolyU's OriginalImages, to make inputs from")
    parser.add_argument("--inputs", type=Path, default=Path("build/speed"), help="kept for reuse")
    parser.add_argument("--lol", type=Path, help="the LOL data set, to time eval and learn")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--modes", nargs="+", default=["fast", "best"])
    parser.add_argument("--device", default="cpu", help="the baseline always runs on the CPU")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.on_device = "--device", options.device
    if options.polyu:
        make_inputs(options.polyu, options.inputs)
    cv2.setNumThreads(1)
    counts = ", ".join(f"{mode} {multiply_adds(mode):,.0f}" for mode in options.modes)
    print(f"{usable_cores()} cores of {convolution_rate() / 1e9:.0f} GMAC/s;", end=" ")
    print(f"multiply-adds a pixel: {counts}\n")
    print("| Case | Seconds | Peak MB | Floor, s | Baseline, s | Baseline, MB | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        arrays = array_rows(options) if "arrays" in options.cases else ()
        for rows in (enhance_rows(options, out), arrays, other_rows(options, out)):
            for line in rows:
                print(line, flush=True)


if __name__ == "__main__":
    main()
