"""Time and memory of every path, beside the stated baseline and an earlier release.

Prints a Markdown table. Only the ratios of one run compare: seconds vary between machines.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import baseline
import torch
from speed_inputs import make_inputs
from timing import Timing, in_turns, timed
from torch.utils.flop_counter import FlopCounterMode

from lowlight_cli.cores import usable_cores
from lowlight_cli.model.forward import restore
from lowlight_cli.model.geometry import NOISE_SUBBANDS
from lowlight_cli.store.modules import load_weights

CASES = {  # folder: title, whether the baseline reads it, the modes
    "small": ("one 0.3 MP JPEG", True, ("fast", "best")),
    "jpg": ("one 13 MP JPEG", True, ("fast", "best")),
    "batch": ("12 JPEGs of 12 to 24 MP", True, ("fast", "best")),
    "frames": ("400 JPEGs of 0.5 MP, one size", True, ("fast",)),
    "sizes": ("400 JPEGs of 0.5 MP, 400 sizes", True, ("fast",)),
    "day": ("100 JPEGs of 3 MP that need nothing", False, ("fast",)),
    "png": ("one 13 MP PNG", True, ("fast",)),
    "tif": ("one 13 MP 16-bit TIFF", False, ("fast",)),
    "heic": ("one 13 MP HEIC", False, ("fast",)),
    "130": ("one 130 MP JPEG", False, ("fast",)),
}
LOWLIGHT = sys.executable, "-m", "lowlight_cli"
# Each in a process of its own, since what a process has freed before decides its page faults.
WARM = """
import statistics, sys, timeit, numpy
from PIL import Image
photo, repeats = numpy.array(Image.open(sys.argv[1])), int(sys.argv[2])
{}
print(statistics.median(timeit.repeat(lambda: enhance(photo), number=1, repeat=repeats)[2:]))
"""
OURS = "from lowlight_cli import Enhancer; enhance = Enhancer(mode={!r}, device={!r})"
THEIRS = (
    f"sys.path.append({str(Path(__file__).parent)!r}); import baseline, functools;"
    "enhance = functools.partial(baseline.enhance, baseline.Baseline().eval())"
)
SIZES = """
import sys, numpy
from PIL import Image
from lowlight_cli import Enhancer
photo, enhancer = numpy.array(Image.open(sys.argv[1])), Enhancer(device="cpu")
for number, size in enumerate(numpy.random.default_rng(0).permutation(600**2)[:5000], 1):
    enhancer(photo[: 200 + size // 600, : 200 + size % 600])
    if number % 1000 == 0:
        print(next(it for it in open("/proc/self/status") if "VmRSS" in it).split()[1])
"""


def multiply_adds(mode: str) -> float:
    """Of the restorer, for each pixel."""
    with FlopCounterMode(display=False) as counter:
        picture = torch.rand(1, 3, 256, 256)
        restore(load_weights().restorer(mode), picture, picture, torch.rand(1, NOISE_SUBBANDS))
    return counter.get_total_flops() / 2 / 256**2


def row(title: str, ours: Timing, first: Timing | None, *others: Timing | None) -> str:
    cells = [title, f"{ours.seconds:.3g}", f"{first.seconds:.3g}" if first else ""]
    cells.append(f"{ours.megabytes:.0f}" if ours.megabytes else "")
    cells += [f"{it.seconds / ours.seconds:.2f}" if it else "" for it in others]
    return "| " + " | ".join(cells) + " |"


def enhance_rows(options: argparse.Namespace, out: Path, cache: Path) -> Iterator[str]:
    for case, (title, has_baseline, modes) in CASES.items():
        if case not in options.cases:
            continue
        folder, commands = options.inputs / case, {}
        for mode in (mode for mode in modes if mode in options.modes):
            given = "enhance", folder, "-o", out, "--mode", mode, "--device", options.device
            commands[mode] = *LOWLIGHT, *given
            if options.release:
                commands[f"released {mode}"] = options.release, *LOWLIGHT[1:], *given
        shutil.rmtree(cache, ignore_errors=True)
        first = {it: timed(commands[it], out, cache) for it in options.modes if it in commands}
        if has_baseline:
            commands["baseline"] = sys.executable, baseline.__file__, out, *sorted(folder.iterdir())
        found = in_turns(commands, out, cache, options.repeats * (3 if case == "small" else 1))
        for mode in first:
            others = found.get("baseline"), found.get(f"released {mode}")
            yield row(f"`{mode}`, {title}", found[mode], first[mode], *others)


def _printed(python: object, script: str, *arguments: object) -> str:
    return subprocess.check_output([str(python), "-c", script, *map(str, arguments)], text=True)


def array_rows(options: argparse.Namespace) -> Iterator[str]:
    for case, size, repeats in (("small", "0.3 MP", 60), ("jpg", "13 MP", 5)):
        ours = OURS.format("fast", options.device)
        sides = (sys.executable, ours), (sys.executable, THEIRS), (options.release, ours)
        photo = options.inputs / case / "photo.jpg"
        rounds = [
            [
                python and float(_printed(python, WARM.format(it), photo, repeats))
                for python, it in sides
            ]
            for _ in range(options.repeats if case == "small" else 1)
        ]
        own, *others = (side[0] and Timing(median(side), 0) for side in zip(*rounds, strict=True))
        yield row(f"`Enhancer`, a {size} array, warm", own, None, *others)


def other_rows(options: argparse.Namespace, out: Path, cache: Path) -> Iterator[str]:
    def lowlight(*arguments: object) -> Timing:
        return timed([*LOWLIGHT, *arguments, "--device", options.device], out, cache)

    if "adapt" in options.cases:
        found = lowlight("adapt", "--scene", "timed", options.inputs / "batch")
        yield row(f"`adapt`, {CASES['batch'][0]}", found, None, None, None)
    if "eval" in options.cases and options.lol:
        found = lowlight("eval", "--dataset", "LOL", "--root", options.lol)
        yield row("`eval --dataset LOL`", found, None, None, None)
    if "learn" in options.cases and options.lol:
        given = "learn", "--dataset", options.lol, "--out", out / "weights", "--steps"
        few, more = (lowlight(*given, steps) for steps in (10, 110))
        found = Timing(more.seconds - few.seconds, more.megabytes)
        yield row("`learn`, 100 more steps", found, None, None, None)


def main() -> None:
    cases = [*CASES, "arrays", "memory", "adapt", "eval", "learn"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polyu", type=Path, help="PolyU's OriginalImages, to make inputs from")
    parser.add_argument("--inputs", type=Path, default=Path("build/speed"), help="kept for reuse")
    parser.add_argument("--lol", type=Path, help="the LOL data set, to time eval and learn")
    parser.add_argument("--release", metavar="PYTHON", help="one that has an earlier lowlight")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--modes", nargs="+", default=["fast", "best"])
    parser.add_argument("--device", default="cpu", help="the baseline always runs on the CPU")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.polyu:
        make_inputs(options.polyu, options.inputs)
    counts = ", ".join(f"{mode} {multiply_adds(mode):,.0f}" for mode in options.modes)
    print(f"{usable_cores()} cores; multiply-adds a pixel: {counts}\n")
    print(
        "| Case | Seconds | With nothing cached | Peak MB | Over the baseline | Over the release |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        places = Path(folder) / "out", Path(folder) / "cache"
        arrays = array_rows(options) if "arrays" in options.cases else ()
        for rows in (enhance_rows(options, *places), arrays, other_rows(options, *places)):
            for line in rows:
                print(line, flush=True)
    if "memory" in options.cases:
        held = _printed(sys.executable, SIZES, options.inputs / "jpg" / "photo.jpg").split()
        print("\nMB after each 1,000 of 5,000 sizes:", *(int(it) // 1024 for it in held))


if __name__ == "__main__":
    main()
