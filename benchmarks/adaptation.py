"""Adapt on one part of a set, score the other locations, and print the figures as Markdown.

    python benchmarks/adaptation.py --shared DIR --extra DIR

Exits with 1 if a figure misses its requirement.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import behaviour
import cv2
import denoising
import numpy as np
import odd_cameras
from adaptation_sets import PHOTOS, Fault, Split, black_offsets, row_noise, split_sets, vignetting
from command import run
from figures import Figure

from lowlight_cli import Enhancer
from lowlight_cli.adaptation.adapt import adapt_to
from lowlight_cli.adaptation.folders import Sources
from lowlight_cli.cores import usable_cores
from lowlight_cli.datasets import Pair, read_pair
from lowlight_cli.metrics import luma, psnr, ssim
from lowlight_cli.photos import encode_rgb, find_photos, read_rgb
from lowlight_cli.store import scenes

STRIP = 256  # pixels
BANNER = 0.022  # of the trail camera's frame, at the top and at the bottom


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch
        self.default = Enhancer(weights=arguments.weights, device=arguments.device)
        self._default_scores = cache(lambda pair: self.scores(self.default, [pair]))

    @cached_property
    def splits(self) -> dict[str, list[Split]]:
        first = self.arguments.first_seed
        return split_sets(self.arguments.shared, range(first, first + self.arguments.splits))

    def adapted(self, sources: Sources) -> Enhancer:
        settings = {"weights": self.arguments.weights, "device": self.arguments.device}
        entry = scenes.claim("benchmark", overwrite=True)
        adapt_to(entry, sources, overwrite=True, tell=lambda _: None, **settings)
        return Enhancer(scene=entry.path, **settings)

    @staticmethod
    def scores(enhancer: Enhancer, pairs: Sequence[Pair]) -> np.ndarray:
        """PSNR and SSIM."""
        results = ((enhancer(low), high) for low, high in map(read_pair, pairs))
        return np.mean([[psnr(*both), ssim(*both)] for both in results], 0)

    def gain(self, split: Split, sources: Sources) -> np.ndarray:
        before = np.mean([self._default_scores(pair) for pair in split.score_on], 0)
        return self.scores(self.adapted(sources), split.score_on) - before

    def gains(
        self,
        title: str,
        sources: Callable[[Split], Sources],
        each_set: float | None = None,
        mean: float | None = None,
        worst: float | None = None,
    ) -> Iterator[Figure]:
        found = []
        for name, splits in self.splits.items():
            gains, structure = np.transpose([self.gain(split, sources(split)) for split in splits])
            detail = (
                f"splits from {min(gains):+.2f} to {max(gains):+.2f}; SSIM {structure.mean():+.3f}"
            )
            yield Figure(f"{title}: gain on {name}, dB", np.mean(gains), each_set, detail=detail)
            found.append(gains)
        yield Figure(f"{title}: mean gain, dB", np.mean(found), mean)
        yield Figure(f"{title}: the worst split, dB", np.min(found), worst)

    def pairs(self) -> Iterator[Figure]:
        yield from self.gains("Pairs", lambda split: Sources(split.adapt_on), mean=0.9, worst=-0.3)

    def dark(self) -> Iterator[Figure]:
        yield from self.gains("Dark only", lambda split: Sources(_unpaired(split.adapt_on)), -0.1)

    def like(self) -> Iterator[Figure]:
        def sources(split: Split) -> Sources:
            # Disjoint halves, so that no liked photo is a dark photo's own reference.
            return Sources(_unpaired(split.adapt_on[::2]), [p.high for p in split.adapt_on[1::2]])

        def users_way(split: Split) -> Sources:
            return Sources(_unpaired(split.score_on), [pair.high for pair in split.adapt_on])

        for title, make in (("Like", users_way), ("Like, unseen dark photos", sources)):
            yield from self.gains(title, make, worst=-0.3)

    def _damaged(self, pairs: Sequence[Pair], fault: Fault, seed: int, part: str) -> list[Pair]:
        random, damaged = np.random.default_rng(seed), []
        for index, pair in enumerate(pairs):
            pixels = np.rint(fault(read_rgb(pair.low), random)).clip(0, 255).astype(np.uint8)
            path = self.scratch / f"{part}{index}.bmp"
            path.write_bytes(encode_rgb(pixels, "bmp"))
            damaged.append(replace(pair, low=path))
        return damaged

    def _recovery(
        self, title: str, draw: Callable[[int], Fault], least: float | None = None, draws: int = 1
    ) -> Iterator[Figure]:
        for name, splits in self.splits.items():
            scores = []
            for split, turn in itertools.product(splits, range(draws)):
                fault = draw(split.seed + 100 * turn)
                folder = self._damaged(split.adapt_on, fault, 2 * split.seed, "adapt")
                scored = self._damaged(split.score_on, fault, 2 * split.seed + 1, "score")
                enhancers = self.default, self.adapted(Sources(_unpaired(folder)))
                healthy = np.mean([self._default_scores(pair)[0] for pair in split.score_on])
                scores.append([healthy, *(self.scores(each, scored)[0] for each in enhancers)])
            healthy, faulty, adapted = np.mean(scores, 0)
            cost, won = healthy - faulty, adapted - faulty
            needed = None if least is None else round(least * cost, 2)
            detail = f"the fault cost {cost:.2f}"
            yield Figure(f"{title}: won back on {name}, dB", won, needed, detail=detail)

    def faults(self) -> Iterator[Figure]:
        yield from self._recovery("Black offsets and noise", black_offsets, 0.5, draws=2)

    def other_faults(self) -> Iterator[Figure]:
        yield from self._recovery("Vignetting", vignetting, 0.5)
        yield from self._recovery("Row noise", row_noise, 0.5)

    def _saved(self, name: str, pictures: Sequence[np.ndarray]) -> Sources:
        (folder := self.scratch / name).mkdir(exist_ok=True)
        for index, pixels in enumerate(pictures):
            (folder / f"{index}.bmp").write_bytes(encode_rgb(pixels, "bmp"))
        return Sources([Pair(path.name, path, None) for path in find_photos(folder)])

    def odd_cameras(self) -> Iterator[Figure]:
        """Other subjects than the scene saw, against the default's result of them without noise."""
        paths = find_photos(self.arguments.extra / "bsds" / "test")[
            40 * self.arguments.first_seed :
        ]
        lights = [
            0.2
            * cv2.resize(read_rgb(path), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC).astype(
                np.float32
            )
            + 3
            for path in paths[: 2 * PHOTOS]
        ]
        undenoised = Enhancer(weights=self.arguments.weights, denoise=0)
        wanted = [
            np.rint(255 * undenoised(light / 255)).astype(np.uint8) for light in lights[PHOTOS:]
        ]
        for name, noise in odd_cameras.CAMERAS.items():
            random = np.random.default_rng(0)
            photos = [odd_cameras.taken(light, noise, random) for light in lights]
            burst = [
                odd_cameras.taken(odd_cameras.hand_held(lights[0], random), noise, random)
                for _ in range(8)
            ]
            for kind, folder, least in (
                ("a burst", burst, 1.5),
                ("ten photos", photos[:PHOTOS], 0.7),
            ):
                adapted = self.adapted(self._saved(kind, folder))
                before, after = (
                    np.mean(
                        [
                            psnr(run(it), clean)
                            for it, clean in zip(photos[PHOTOS:], wanted, strict=True)
                        ]
                    )
                    for run in (self.default, adapted)
                )
                yield Figure(
                    f"The {name} camera: gain from {kind}, dB",
                    after - before,
                    least,
                    detail=f"from {before:.2f}",
                )

    def _noise_removed(self, paths: list[Path]) -> Iterator[Figure]:
        """Adapted on every other upright strip of the frames, and scored on those between."""
        frames = [read_rgb(path) for path in paths]
        unseen = np.arange(frames[0].shape[1]) // STRIP % 2 == 1
        self.adapted(self._saved("strips", [frame[:, ~unseen] for frame in frames]))
        for mode in ("fast", "best"):
            default, adapted = (
                denoising.noise_removed(
                    *(
                        Enhancer(scene, mode, denoise=it, weights=self.arguments.weights)
                        for it in (1, 0)
                    ),
                    paths[0].parent,
                    0,
                    unseen,
                ).value
                for scene in (None, "benchmark")
            )
            name = f"Trail camera: noise removed in {mode} mode, dB"
            yield Figure(
                name, adapted, round(max(5.5, default), 2), detail=f"{default:.2f} by default"
            )

    def trailcam(self) -> Iterator[Figure]:
        paths = find_photos(self.arguments.shared / "trailcam")
        yield from self._noise_removed(paths)
        enhancer = self.adapted(Sources([Pair(path.name, path, None) for path in paths]))
        frames = [read_rgb(path) for path in paths]
        results = [enhancer(frame) for frame in frames]
        pairs = zip(frames, results, strict=True)
        yield behaviour.tint("Trail camera: tint of grey pixels, levels", pairs)
        rows = round(BANNER * len(frames[0]))
        kept = min(
            ssim(result[:rows], frame[:rows]) for frame, result in zip(frames, results, strict=True)
        )
        yield Figure(
            "Trail camera: SSIM of the banner to the original", kept, 0.9, detail="worst frame"
        )
        before, after = (
            np.stack([_coarse_luma(p[rows:-rows]) for p in each]) for each in (frames, results)
        )
        spread = np.ptp(before, axis=0)
        still = spread <= np.median(spread)
        for title, drift in (
            ("mean", lambda levels: np.ptp(levels[:, still].mean(1))),
            ("median patch", lambda levels: np.median(np.ptp(levels[:, still], axis=0))),
        ):
            name = f"Trail camera: range of the still background's {title}, levels"
            yield Figure(
                name, drift(after), at_most=2, detail=f"{drift(before):.2f} in the originals"
            )

    def speed(self) -> Iterator[Figure]:
        """Noisy, textured 13 MP JPEGs, and the whole command from a cold start."""
        folder, random = self.scratch / "large", np.random.default_rng(0)
        paths = sorted((self.arguments.extra / "polyu" / "OriginalImages").glob("*_Real.*"))
        for part in ("low", "high"):
            (folder / part).mkdir(parents=True)
        grain = random.normal(0, 2, (3120, 4160, 3)).astype(np.float32)
        for index, path in enumerate(paths[:20]):
            bright = cv2.resize(read_rgb(path), (4160, 3120))
            dark = cv2.addWeighted(bright, 0.2, grain, 1, 4, dtype=cv2.CV_8U)
            for part, pixels in (("low", dark), ("high", bright)):
                (folder / part / f"{index}.jpg").write_bytes(encode_rgb(pixels, "jpg", 92))
        command = [sys.executable, "-m", "lowlight_cli", "adapt", "--scene", "timed", "--overwrite"]
        command += [
            "--device",
            "cpu",
            *(["--weights", self.arguments.weights] if self.arguments.weights else []),
        ]
        for title, given in (("photos", folder / "low"), ("pairs", folder)):
            start, spent = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run([*command, given], check=True, capture_output=True)
            detail = f"{usable_cores()} cores, {sum(os.times()[2:4]) - spent:.1f} s of CPU time"
            name = f"{len(paths[:20])} {title} of 13 MP: seconds"
            yield Figure(name, time.perf_counter() - start, at_most=45, detail=detail)


def _unpaired(pairs: Sequence[Pair]) -> list[Pair]:
    return [replace(pair, high=None) for pair in pairs]


def _coarse_luma(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(luma(picture), (16, 12), interpolation=cv2.INTER_AREA)


def markdown_row(figure: Figure) -> str:
    bounds = {"≥": figure.at_least, "≤": figure.at_most}
    required = " ".join(f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None)
    verdict = "" if not required else "pass" if figure.passes else "**fail**"
    return f"| {figure.name} | {figure.value:.2f} | {required} | {verdict} | {figure.detail} |"


PARTS = ("pairs", "dark", "faults", "other_faults", "like", "odd_cameras", "trailcam", "speed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--shared",
        type=Path,
        required=True,
        metavar="DIR",
        help="holds lsrw-huawei, lom, fivek and trailcam",
    )
    parser.add_argument("--extra", type=Path, metavar="DIR", help="holds polyu and bsds")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--splits", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--weights", type=Path, metavar="FILE")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    if arguments.extra is None and {"speed", "odd_cameras"} & set(arguments.only):
        parser.error("--extra is needed for speed and odd_cameras")

    misses = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LOWLIGHT_CACHE_DIR"] = scratch
        bench = Bench(arguments, Path(scratch))
        print(f"Weights `{bench.default.weights_fingerprint}`, {arguments.splits} splits.\n")
        print("| Figure | Measured | Required | | Note |\n|---|---|---|---|---|")
        for part in arguments.only:
            for figure in getattr(bench, part)():
                print(markdown_row(figure), flush=True)
                misses += not figure.passes
    return 1 if misses else 0


if __name__ == "__main__":
    run(main)
