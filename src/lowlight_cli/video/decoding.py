"""Reading a clip's frames, through the `video` extra."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import cast

import av
import av.filter
import cv2
import numpy as np
from av.container import InputContainer

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos import hdr
from lowlight_cli.photos.formats.refusals import TRUNCATED
from lowlight_cli.photos.photo import Photo
from lowlight_cli.photos.working import as_srgb, set_colour
from lowlight_cli.video.frames import Frame
from lowlight_cli.video.planes import BT_601, BT_709, LUMA_WEIGHTS, Coding, Planes

MAX_PIXELS = 8192 * 4320
# These hold their own data. A playlist would name other files, or addresses.
_ONLY_LOCAL = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf", "protocol_whitelist": "none"}
_FULL_RANGE, _PROGRESSIVE = 2, 1
_DAMAGED = "the clip is damaged or truncated"


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options=_ONLY_LOCAL)
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise PhotoError(
                "not an MP4, MOV, MKV, WebM, AVI, MPEG or WMV clip, or a damaged or truncated one"
            ) from error
        with container:
            yield container


def picture_streams(container: InputContainer) -> list[av.VideoStream]:
    """Those that are not just a cover."""
    cover = av.stream.Disposition.attached_pic
    streams = [it for it in container.streams.video if not it.disposition & cover]
    if not streams:
        raise PhotoError("it holds no video")
    for stream in streams:
        if (context := stream.codec_context) is None or not context.width:
            raise PhotoError("its video is damaged, or in a codec that FFmpeg cannot read")
        if context.width * context.height > MAX_PIXELS:
            raise PhotoError(f"{context.width} x {context.height} pixels is over the limit of 8K")
    return streams


def _declared_length(path: Path) -> int:
    """Of a Matroska file, unless it was streamed."""
    with path.open("rb") as file:
        head, segment, rest = file.read(64).partition(b"\x18\x53\x80\x67")
    if not (head.startswith(b"\x1a\x45\xdf\xa3") and rest):
        return 0
    digits = 9 - rest[0].bit_length()
    unknown = (1 << 7 * digits) - 1
    length = int.from_bytes(rest[:digits]) & unknown
    return 0 if length == unknown else len(head + segment) + digits + length


def require_whole(path: Path, container: InputContainer) -> None:
    """Reads the packets, which is quick beside decoding them."""
    if _declared_length(path) > path.stat().st_size:
        raise PhotoError(TRUNCATED)
    for stream in container.streams:
        if any(entry.pos + entry.size > (container.size or 0) for entry in stream.index_entries):
            raise PhotoError(TRUNCATED)
    end = 0.0
    try:
        for packet in container.demux():
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
    except av.FFmpegError as error:
        raise PhotoError(_DAMAGED) from error
    stated = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg shortens its duration to what is there
        stated = max(float(it.frames * (it.time_base or 0)) for it in container.streams.video)
    leeway = 1 if container.format.name == "asf" else np.clip(0.05 * stated, 0.1, 1)
    if container.format.name in ("avi", "asf", "matroska,webm") and end < stated - leeway:
        raise PhotoError(TRUNCATED)


def frame_count(container: InputContainer, stream: av.VideoStream) -> int:
    """A guess, for progress."""
    seconds = (container.duration or 0) / av.time_base
    return stream.frames or round(seconds * (stream.guessed_rate or 25))


def bits_of(format: av.VideoFormat) -> int:
    return format.components[0].bits


def samples(frame: av.VideoFrame) -> list[np.ndarray]:
    """A planar frame's own memory."""
    dtype = np.dtype(np.uint8 if bits_of(frame.format) == 8 else "<u2")
    return [
        np.frombuffer(cast(bytes, plane), dtype).reshape(-1, plane.line_size // dtype.itemsize)[
            : plane.height, : plane.width
        ]
        for plane in frame.planes
    ]


@dataclass(eq=False)
class ClipFrame(Frame):
    decoded: av.VideoFrame
    pts: int
    duration: int

    def _widened(self, plane: np.ndarray) -> np.ndarray:
        return np.left_shift(plane, 16 - bits_of(self.decoded.format), dtype=np.uint16)

    def planes(self) -> Planes:
        luma, *chroma = samples(self.decoded)
        return Planes(self._widened(luma), self._widened(cv2.merge(chroma)))

    def luma_sample(self) -> np.ndarray:
        step = max(1, self.decoded.height // 256) | 1
        return self._widened(samples(self.decoded)[0][::step, ::step])

    @property
    def is_hdr(self) -> bool:
        return self.decoded.color_trc in (hdr.PQ, hdr.HLG)

    def to_rgb(self, planes: Planes) -> np.ndarray:
        photo = Photo(super().to_rgb(planes), "video")
        if not self.is_hdr:
            return photo.pixels
        set_colour(photo, None, (self.decoded.color_primaries, self.decoded.color_trc))
        return as_srgb(photo)


def _decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    try:
        for frame in container.decode(stream):
            if frame.is_corrupt or frame.decode_error_flags:
                raise PhotoError(f"{_DAMAGED} at {frame.time or 0:.1f} s")
            yield frame
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise PhotoError(_DAMAGED) from error


def _progressive(
    frames: Iterator[av.VideoFrame], stream: av.VideoStream
) -> Iterator[av.VideoFrame]:
    """One frame for each, with its own timestamp."""
    if (first := next(frames, None)) is None:
        raise PhotoError("it holds no frames")
    if not first.interlaced_frame and stream.codec_context.field_order <= _PROGRESSIVE:
        yield from chain([first], frames)
        return
    graph, times = av.filter.Graph(), deque[tuple[int | None, int]]()
    graph.link_nodes(
        graph.add_buffer(template=stream),
        graph.add("bwdif", "mode=send_frame:deint=interlaced"),
        graph.add("buffersink"),
    ).configure()
    for frame in chain([first], frames, [None]):
        if frame is not None:
            times.append((frame.pts, frame.duration))
        graph.push(frame)
        while len(times) > (frame is not None):
            whole = graph.vpull()
            whole.pts, whole.duration = times.popleft()
            yield whole


def _planar(frame: av.VideoFrame, size: tuple[int, int]) -> tuple[av.VideoFrame, Coding]:
    """In planes of luma and chroma, and of the clip's first size."""
    name, matrix = frame.format.name, int(frame.colorspace)
    is_full = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    if not re.fullmatch(r"yuvj?4\d\dp(1\dle)?", name):
        name, matrix, is_full = (
            "yuv444p10le" if bits_of(frame.format) > 8 else "yuv444p",
            BT_709,
            False,
        )
        frame = frame.reformat(format=name, dst_colorspace="itu709", dst_color_range="MPEG")
    if matrix not in LUMA_WEIGHTS:  # unstated, so as players guess
        matrix = BT_709 if min(size) > 576 else BT_601
    return frame.reformat(*size), Coding(matrix, is_full)


def read_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[ClipFrame]:
    size = stream.codec_context.width, stream.codec_context.height
    base = stream.time_base or Fraction(1, 90000)
    usual, last = max(1, round(1 / (base * (stream.guessed_rate or 25)))), None
    end = (stream.start_time or 0) + (stream.duration or 0) if "mov" in container.format.name else 0
    for frame in _progressive(_decoded(container, stream), stream):
        # An encoder needs each timestamp, and needs them to rise.
        pts = frame.best_effort_timestamp if frame.pts is None else frame.pts
        if pts is None or (last is not None and pts <= last):
            pts = 0 if last is None else last + usual
        last, duration = pts, frame.duration or usual
        if pts < end < pts + duration:  # an edit list may end within a frame
            duration = end - pts
        frame, coding = _planar(frame, size)
        held = sum(plane.buffer_size for plane in frame.planes)
        yield ClipFrame(
            float(pts * base), coding, 1 << 16 - bits_of(frame.format), held, frame, pts, duration
        )


def read_still(path: Path, share: float) -> tuple[np.ndarray, int]:
    """The frame at this share of a clip's length, as stored, and its EXIF orientation."""
    with opened(path) as container:
        stream = picture_streams(container)[0]
        start = (container.start_time or 0) + share * (container.duration or 0)
        with suppress(av.FFmpegError):  # then it is read from its beginning
            container.seek(round(start))
        for frame in read_frames(container, stream):
            if frame.seconds >= start / av.time_base:
                break
        return frame.as_photo(), (1, 8, 3, 6)[round(frame.decoded.rotation / 90) % 4]
