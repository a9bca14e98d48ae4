"""Steadiness, noise, speed and wholeness of video. It needs ffmpeg and ffprobe.

    python benchmarks/video.py --shared DIR --vid4 DIR

Exits with 1 if a figure misses its requirement.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import timing
from command import run
from figures import Figure

from lowlight_cli import Enhancer
from lowlight_cli.photos import find_photos, read_rgb
from lowlight_cli.video import clips, decoding

DIMMING, PHOTONS, READ_NOISE = 20, 4000, 3  # white before dimming has this many photons
PEER = "-vf nlmeans=4:7:5:7:7,eq=gamma=2 -preset veryfast -crf 18"


def ffmpeg(*arguments: object, given: bytes = b"") -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], input=given, check=True)


def frames_of(path: Path) -> Iterator[np.ndarray]:
    """RGB from 0 to 1."""
    with decoding.opened(path) as container:
        for frame in decoding.read_frames(container, container.streams.video[0]):
            yield frame.to_rgb(frame.planes()) / np.float32(65535)


def jitter(path: Path) -> float:
    with decoding.opened(path) as container:
        frames = decoding.read_frames(container, container.streams.video[0])
        means = [it.coding.brightness(it.planes().luma).mean(dtype=float) for it in frames]
    return float(np.abs(np.diff(np.log(means), 2)).mean())


def dimmed(clean: np.ndarray, random: np.random.Generator) -> np.ndarray:
    light = np.where(clean > 0.04045, ((clean + 0.055) / 1.055) ** 2.4, clean / 12.92) / DIMMING
    light = (
        (random.poisson(light * PHOTONS) + random.normal(0, READ_NOISE, light.shape)) / PHOTONS
    ).clip(0)
    levels = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return np.rint(255 * levels).clip(0, 255).astype(np.uint8)


def psnr_but_for_tone(results: list[np.ndarray], clean: list[np.ndarray]) -> float:
    """After a quadratic from result to clean frame, and without the error's coarse part."""
    scores = []
    for result, wanted in zip(results, clean, strict=True):
        small, goal = (
            cv2.resize(it, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
            for it in (result, wanted)
        )
        curves = [np.polyfit(small[..., c].ravel(), goal[..., c].ravel(), 2) for c in range(3)]
        error = (
            np.dstack([np.polyval(curves[c], result[..., c]) for c in range(3)]).astype(np.float32)
            - wanted
        )
        scores.append(-10 * np.log10(np.square(error - cv2.GaussianBlur(error, (0, 0), 12)).mean()))
    return float(np.mean(scores))


def probed(path: Path) -> list[dict]:
    entries = "stream=codec_type,duration:stream_side_data=rotation:frame=stream_index,pts_time"
    command = ["ffprobe", "-v", "quiet", "-show_entries", entries, "-of", "json", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return [
        {
            "kind": stream["codec_type"],
            "seconds": float(stream.get("duration", 0)),
            "turn": [it["rotation"] for it in stream.get("side_data_list", []) if "rotation" in it],
            "times": [
                float(it.get("pts_time", 0))
                for it in found["frames"]
                if it.get("stream_index") == index
            ],
        }
        for index, stream in enumerate(found["streams"])
        if stream["codec_type"] != "data"
    ]


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch

    def enhanced(self, path: Path, **settings: object) -> Path:
        result, model = self.scratch / f"result{path.suffix}", Enhancer(**settings).frame_enhancer()
        with result.open("w+b") as file:
            encoding = clips.muxer_of(path), None, False
            clips.write_result(path, file, True, model, lambda *_: None, *encoding)
        return result

    def steadiness(self) -> Iterator[Figure]:
        for path in sorted((self.arguments.shared / "video" / "night").iterdir()):
            ffmpeg(
                "-i",
                path,
                "-frames:v",
                self.arguments.frames,
                "-an",
                "-c",
                "copy",
                part := self.scratch / path.name,
            )
            yield Figure(
                f"Jitter over the input's: {path.stem}",
                jitter(self.enhanced(part)) / jitter(part),
                at_most=1.1,
            )

    def noise(self) -> Iterator[Figure]:
        enhancer, undenoised, scores = Enhancer(), Enhancer(denoise=0), []
        noisy, filtered = self.scratch / "noisy.mp4", self.scratch / "filtered.mp4"
        for folder in sorted(self.arguments.vid4.glob("*/hr")):
            clean, random = (
                [read_rgb(it) / np.float32(255) for it in find_photos(folder)],
                np.random.default_rng(0),
            )
            size = f"{clean[0].shape[1]}x{clean[0].shape[0]}"
            given = b"".join(dimmed(it, random).tobytes() for it in clean)
            ffmpeg(
                "-f",
                "rawvideo",
                "-pix_fmt",
                "rgb24",
                "-s",
                size,
                "-i",
                "-",
                "-pix_fmt",
                "yuv420p",
                "-crf",
                14,
                noisy,
                given=given,
            )
            ffmpeg("-i", noisy, "-vf", "hqdn3d", "-qp", 0, filtered)
            frames = list(frames_of(noisy))
            as_photos = [
                enhancer(np.rint(255 * it).astype(np.uint8)) / np.float32(255) for it in frames
            ]
            by_ffmpeg = [undenoised(it) for it in frames_of(filtered)]
            results = (
                list(enhancer.frames(frames, 25)),
                list(frames_of(self.enhanced(noisy))),
                as_photos,
                by_ffmpeg,
            )
            scores.append([psnr_but_for_tone(it, clean) for it in results])
        arrays, clip, photos, peer = np.transpose(scores)
        for name, other in (("the frames as photos", photos), ("hqdn3d", peer)):
            detail = f"{(clip - other).round(2)} from {other.mean():.2f}"
            detail += f"; before encoding {(arrays - other).mean():.2f}"
            yield Figure(f"Vid4: gain over {name}, dB", (clip - other).mean(), 1, detail=detail)

    def speed(self) -> Iterator[Figure]:
        path, out = self.arguments.shared / "video" / "night" / "yard.mp4", self.scratch / "out"
        for count in (self.arguments.frames // 4, self.arguments.frames):
            ffmpeg("-i", path, "-frames:v", count, "-c", "copy", part := self.scratch / "part.mp4")
            ours = timing.timed(
                [sys.executable, "-m", "lowlight_cli", "enhance", part, "-o", out],
                out,
                out / "cache",
            )
            yield Figure(f"1080p, {count} frames: peak MB", ours.megabytes, at_most=900)
        theirs = timing.seconds_of(
            lambda: ffmpeg("-i", part, *PEER.split(), self.scratch / "peer.mp4")
        )
        detail = f"{count / ours.seconds:.1f} against {count / theirs:.1f} frames a second"
        yield Figure("1080p: speed over the peer's", theirs / ours.seconds, 2, detail=detail)

    def containers(self) -> Iterator[Figure]:
        for path in sorted((self.arguments.shared / "video" / "containers").iterdir()):
            result = self.enhanced(path, force=True)
            before, after = probed(path), probed(result)
            is_same = [(it["kind"], it["turn"], len(it["times"])) for it in before] == [
                (it["kind"], it["turn"], len(it["times"])) for it in after
            ]
            with av.open(str(path)) as old, av.open(str(result)) as new:
                stated = f"the files state {old.duration / 1e6:.3f} and {new.duration / 1e6:.3f} s"
            apart = [0.0]
            for old, new in zip(before, after, strict=False) if is_same else ():
                apart += np.abs(np.subtract(old["times"], new["times"])).tolist()
                # A transport stream states no duration, so ffprobe's is a guess.
                apart.append(abs(old["seconds"] - new["seconds"]) * (path.suffix != ".mts"))
            detail = stated if is_same else f"frames {[len(it['times']) for it in before + after]}"
            yield Figure(
                f"{path.name}: ms apart",
                1000 * max(apart) if is_same else np.inf,
                at_most=30,
                detail=detail,
            )


PARTS = ("steadiness", "noise", "speed", "containers")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shared", type=Path, required=True, metavar="DIR", help="holds video")
    parser.add_argument("--vid4", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--frames", type=int, default=600, help="of each night clip, at most")
    arguments, misses = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for part in arguments.only:
            for figure in getattr(bench, part)():
                print(figure, flush=True)
                misses += not figure.passes
    return 1 if misses else 0


if __name__ == "__main__":
    run(main)
