from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from skimage import data

VIEW = cv2.resize(data.coffee(), (192, 128), interpolation=cv2.INTER_AREA).astype(np.float32)


class Camcorder:
    """Draws clips, and reads them with FFmpeg's own conversions."""

    view = VIEW

    @staticmethod
    def noisy(lights, noise=2.0):
        random = np.random.default_rng(0)
        return [
            np.rint(it + random.normal(0, noise, it.shape)).clip(0, 255).astype(np.uint8)
            for it in lights
        ]

    @classmethod
    def night(cls, count=12):
        return cls.noisy([0.15 * VIEW + 3] * count)

    @staticmethod
    def save(
        name,
        frames,
        codec="libx264",
        format="yuv420p",
        times=None,
        sound=None,
        prepare=None,
        **coding,
    ):
        """`times` are in milliseconds. `prepare` may add to the container and the stream."""
        Path(name).parent.mkdir(exist_ok=True)
        options = {"movflags": "faststart"} if name.endswith(".mp4") else {}
        with av.open(name, "w", container_options=options) as file:
            quality = {"crf": "8"} if codec.startswith("lib") else {"qmax": "2"}
            quality |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
            video = file.add_stream(codec, 25, quality)
            coding |= {"height": len(frames[0]), "width": frames[0].shape[1], "pix_fmt": format}
            video.time_base = video.codec_context.time_base = Fraction(1, 1000 if times else 25)
            for key, value in coding.items():
                setattr(video.codec_context, key, value)
            audio = sound and file.add_stream(sound, 48000, layout="mono")
            for packet in (prepare and prepare(file, video)) or ():
                file.mux(packet)
            for number, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                    format=format,
                    dst_colorspace="itu709" if coding.get("colorspace") == 1 else "itu601",
                    dst_color_range="JPEG"
                    if coding.get("color_range") == 2 or "j" in format
                    else "MPEG",
                )
                frame.pts, frame.time_base = (
                    times[number] if times else number,
                    video.codec_context.time_base,
                )
                file.mux(video.encode(frame))
            file.mux(video.encode())
            if audio:
                wave = np.sin(np.arange(1920 * len(frames)) / 9) * (
                    np.arange(1920 * len(frames)) > 9600
                )
                tone = av.AudioFrame.from_ndarray(
                    (9000 * wave[None]).astype(np.int16), "s16", "mono"
                )
                tone.sample_rate, tone.pts = 48000, 0
                file.mux([*audio.encode(tone), *audio.encode()])
        return name

    @staticmethod
    def frames(name):
        with av.open(name) as file:
            return list(file.decode(video=0))

    @classmethod
    def pictures(cls, name):
        return np.stack(
            [it.reformat(format="yuv444p").to_ndarray(format="rgb24") for it in cls.frames(name)]
        ).astype(float)

    @staticmethod
    def tone_begins(name):
        with av.open(name) as file:
            for frame in file.decode(audio=0):
                samples = frame.to_ndarray()[0]
                if (loud := np.abs(samples) > (0.1 if samples.dtype.kind == "f" else 3000)).any():
                    return frame.time + loud.argmax() / frame.sample_rate


@pytest.fixture
def camcorder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Camcorder
