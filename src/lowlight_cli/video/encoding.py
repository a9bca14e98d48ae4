"""Encoding enhanced frames in the clip's own codec, or in one that phones and browsers play."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, cast

import av
import cv2
import numpy as np
from av.container import OutputContainer

from lowlight_cli.cores import usable_cores
from lowlight_cli.video.decoding import ClipFrame, bits_of, samples
from lowlight_cli.video.planes import BT_601, BT_709, Coding

DEFAULT_QUALITY = 90
_LIMITED_RANGE, _FULL_RANGE = 1, 2


class _Encoder(NamedTuple):
    name: str
    formats: tuple[str, ...] = ("yuv420p", "yuv420p10le")  # for 8 bits, and last for more
    options: dict[str, str] = {}  # noqa: RUF012
    crf: tuple[float, float] | None = None  # at a quality of 100, and its rise for each point less


_ENCODERS = {
    "h264": _Encoder("libx264", options={"preset": "veryfast"}, crf=(11, 0.45)),
    "hevc": _Encoder(
        "libx265",
        options={"preset": "superfast", "x265-params": "log-level=none:info=0"},
        crf=(11, 0.5),
    ),
    "vp9": _Encoder(
        "libvpx-vp9",
        options={"deadline": "realtime", "cpu-used": "6", "row-mt": "1", "b": "0"},
        crf=(8, 0.7),
    ),
    "vp8": _Encoder("libvpx", ("yuv420p",), {"cpu-used": "4", "b": "100M"}, (4, 0.5)),
    "av1": _Encoder("libsvtav1", options={"preset": "10"}, crf=(10, 0.7)),
    "mjpeg": _Encoder("mjpeg", ("yuvj422p",)),
    "prores": _Encoder("prores_ks", ("yuv422p10le",), {"profile": "hq"}),
    "ffv1": _Encoder("ffv1", ("yuv444p", "yuv444p10le")),
    **{name: _Encoder(name, ("yuv420p",)) for name in ("mpeg4", "mpeg2video", "wmv2")},
}
_MP4_VIDEO_CODECS = _NEEDS_EVEN_SIDES = "h264", "hevc", "av1"
_TIME_BASE_LIMIT = 65535  # of MPEG-4 part 2


def _codec_for(stream: av.VideoStream, muxer: str, is_converted: bool, is_deep: bool) -> str:
    own = stream.codec_context.codec.canonical_name
    is_fit = own in _MP4_VIDEO_CODECS or not (is_converted and muxer == "mp4")
    if own == "mpeg4" and (
        stream.time_base is None or stream.time_base.denominator > _TIME_BASE_LIMIT
    ):
        is_fit = False
    if own in _ENCODERS and is_fit:
        return own
    return {"asf": "wmv2", "vob": "mpeg2video"}.get(muxer, "hevc" if is_deep else "h264")


class Track:
    """One video stream of the result."""

    def __init__(
        self,
        output: OutputContainer,
        source: av.VideoStream,
        first: ClipFrame,
        is_converted: bool,
        quality: int | None,
    ) -> None:
        shown, muxer = first.decoded, output.format.name
        is_deep = bits_of(shown.format) > 8
        codec = _codec_for(source, muxer, is_converted, is_deep)
        encoder, loss = _ENCODERS[codec], 100 - (quality or DEFAULT_QUALITY)
        options = dict(encoder.options)
        if encoder.crf:
            options["crf"] = str(min(51, round(encoder.crf[0] + encoder.crf[1] * loss)))
        elif codec not in ("prores", "ffv1"):
            options |= dict.fromkeys(("qmin", "qmax"), str(round(1 + 0.12 * loss)))
        rate = source.guessed_rate if codec == "mpeg2video" else source.average_rate
        stream: Any = output.add_stream(encoder.name, rate or source.guessed_rate, options)
        context = stream.codec_context
        step = 2 if codec in _NEEDS_EVEN_SIDES else 1
        context.width, context.height = (
            side + -side % step for side in (shown.width, shown.height)
        )
        context.pix_fmt = encoder.formats[-1 if is_deep else 0]
        stream.time_base = self._time_base = source.time_base
        context.time_base = 1 / context.framerate if codec == "mpeg2video" else source.time_base
        context.thread_type, context.thread_count = "AUTO", usable_cores()
        if source.sample_aspect_ratio:
            context.sample_aspect_ratio = source.sample_aspect_ratio
        if matrix := shown.side_data.get("DISPLAYMATRIX"):
            stream.set_display_matrix(np.frombuffer(cast(bytes, matrix), np.int32).tolist())
        if codec == "hevc" and muxer in ("mp4", "mov"):
            context.codec_tag = "hvc1"  # Apple's players refuse the other one
        # B-frames make a still view pulse, and neither AVI nor a sparse track can time them.
        context.max_b_frames = 0
        if codec == "mjpeg":
            self._coding = Coding(BT_601, is_full_range=True)
        else:
            self._coding = Coding(
                BT_709 if first.is_hdr else first.coding.matrix, is_full_range=False
            )
        context.colorspace = self._coding.matrix
        context.color_range = _FULL_RANGE if self._coding.is_full_range else _LIMITED_RANGE
        context.color_primaries = BT_709 if first.is_hdr else shown.color_primaries
        context.color_trc = BT_709 if first.is_hdr else shown.color_trc
        self.stream: av.VideoStream = stream
        self._start = first.pts  # which need not be a whole number of frames
        self._range = context.color_range
        self._shape = context.width, context.height, context.pix_fmt

    def _frame(self, source: ClipFrame, pixels: np.ndarray) -> av.VideoFrame:
        frame = av.VideoFrame(*self._shape)
        extra = frame.height - pixels.shape[0], frame.width - pixels.shape[1]
        if any(extra):
            pixels = cv2.copyMakeBorder(pixels, 0, extra[0], 0, extra[1], cv2.BORDER_REPLICATE)
        targets, bits = samples(frame), bits_of(frame.format)
        luma, chroma = self._coding.from_rgb(pixels, (targets[1].shape[1], targets[1].shape[0]))
        for target, plane in zip(targets, (luma, *cv2.split(chroma)), strict=True):
            half = 1 << 15 - bits
            np.right_shift(cv2.add(plane, half), 16 - bits, out=target, casting="unsafe")
        frame.pts, frame.duration = source.pts - self._start, source.duration
        frame.time_base = self._time_base
        frame.colorspace, frame.color_range = self._coding.matrix, self._range
        return frame

    def packets(self, results: Iterable[tuple[ClipFrame, np.ndarray, bool]]) -> Iterator[av.Packet]:
        packet: Any
        durations = {}  # which encoders forget, and the last frame needs
        for frame in chain((self._frame(source, pixels) for source, pixels, _ in results), [None]):
            if frame is not None:
                durations[frame.pts] = frame.duration
            for packet in self.stream.encode(frame):
                packet.rescale_ts(self._time_base)
                packet.duration = durations.pop(packet.pts, packet.duration)
                packet.pts, packet.dts = packet.pts + self._start, packet.dts + self._start
                yield packet
