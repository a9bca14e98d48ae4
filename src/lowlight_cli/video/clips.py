"""From a clip's file to its result's: every picture track enhanced, and all else carried over."""

import heapq
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import av

from lowlight_cli.errors import PhotoError
from lowlight_cli.video import decoding
from lowlight_cli.video.carrying import Remuxer, kept_tags
from lowlight_cli.video.decoding import ClipFrame, opened, picture_streams, read_frames
from lowlight_cli.video.encoding import Track
from lowlight_cli.video.frames import FrameEnhancer, enhanced, needs_work

Progress = Callable[[int, int], None]
"""Told how many frames are done, and about how many there are."""


def muxer_of(path: Path) -> str:
    """The name of what writes a clip's own container. Its content decides, and not its name."""
    with opened(path) as container:
        picture_streams(container)
        name, brand = container.format.name, container.metadata.get("major_brand", "qt")
    with path.open("rb") as file:
        is_webm = b"webm" in file.read(64)
    if name.startswith("mov"):
        return "mov" if brand.startswith("qt") else "mp4"
    return {"matroska,webm": "webm" if is_webm else "matroska", "mpeg": "vob"}.get(name, name)


def _counted(
    frames: Iterator[Any], numbers: Iterator[int], total: int, progress: Progress
) -> Iterator[Any]:
    for frame in frames:
        progress(done := next(numbers), max(done, total))
        yield frame


def is_to_change(path: Path, enhancer: FrameEnhancer, progress: Progress) -> bool:
    """Whether any frame needs something. This also refuses a truncated clip."""
    with opened(path) as container:
        tracks = len(picture_streams(container))
        decoding.require_whole(path, container)
    for number in range(tracks):
        with opened(path) as container:
            stream = picture_streams(container)[number]
            total = decoding.frame_count(container, stream)
            if needs_work(
                _counted(read_frames(container, stream), count(1), total, progress), enhancer
            ):
                return True
    return False


def _seconds(packet: av.Packet) -> float:
    time = packet.pts if packet.dts is None else packet.dts
    return float((time or 0) * packet.time_base)


def _muxer_options(muxer: str, tags: dict[str, str], name: Path) -> dict[str, str]:
    if muxer in ("mp4", "mov"):
        # With its index first, a browser plays a clip while it loads.
        has_keys = any(key.startswith("com.") for key in tags)
        return {"movflags": "+faststart" + "+use_metadata_tags" * has_keys}
    if muxer == "mpegts":
        return {"mpegts_m2ts_mode": str(int(name.suffix.lower() in (".mts", ".m2ts")))}
    return {}


def write_result(
    path: Path,
    file: BinaryIO,
    changed: bool,
    enhancer: FrameEnhancer,
    progress: Progress,
    muxer: str,
    quality: int | None,
    strip_metadata: bool,
) -> set[str]:
    """Returns what the result lacks. A clip that is not `changed` is copied, if that will do."""
    target, is_converted = Path(file.name), muxer != muxer_of(path)
    if not (changed or is_converted or strip_metadata):
        with path.open("rb") as original:
            shutil.copyfileobj(original, file)
        return set()
    with ExitStack() as files:
        source = files.enter_context(opened(path))
        tags, chapters = kept_tags(source.metadata, strip_metadata), source.chapters()
        if muxer == "avi" and "creation_time" in tags:
            tags["date"] = tags.pop("creation_time")
        options = _muxer_options(muxer, tags, path)
        output = files.enter_context(
            av.open(str(target.absolute()), "w", muxer, container_options=options)
        )
        output.metadata.update(tags)
        if chapters and not strip_metadata:
            output.set_chapters(chapters)
        remuxer, pictures = (
            Remuxer(source, output, is_converted, strip_metadata),
            picture_streams(source),
        )
        total, done, tracks = sum(decoding.frame_count(source, it) for it in pictures), count(1), []
        for stream in source.streams:
            if not isinstance(stream, av.VideoStream) or stream not in pictures:
                remuxer.add(stream)
                continue
            own = files.enter_context(opened(path))
            frames = read_frames(own, picture_streams(own)[pictures.index(stream)])
            first: ClipFrame = next(frames)
            track = Track(output, stream, first, is_converted, quality)
            remuxer.describe(track.stream, stream)
            if first.is_hdr:
                remuxer.dropped.add("HDR range (tone-mapped)")
            results = files.enter_context(closing(enhanced(chain([first], frames), enhancer)))
            tracks.append(track.packets(_counted(results, done, total, progress)))
        try:
            for packet in heapq.merge(remuxer.packets(), *tracks, key=_seconds):
                output.mux(packet)
        except OSError, MemoryError:
            raise
        except av.FFmpegError as error:
            raise PhotoError(
                f"it cannot be written as {muxer} ({error.strerror}); try --format mkv"
            ) from error
    return remuxer.dropped | _lost(target, tags, len(chapters) * (not strip_metadata))


def _lost(result: Path, tags: dict[str, str], chapters: int) -> set[str]:
    """Muxers pass over what they cannot hold without a word, so the result is asked."""
    with opened(result) as written:
        kept = {key.lower() for key in written.metadata}
        lost = {"chapters"} if len(written.chapters()) < chapters else set()
    return lost | ({"some of a clip's tags"} if {key.lower() for key in tags} - kept else set())
