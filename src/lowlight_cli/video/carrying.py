"""What a result takes over from its clip: sound, subtitles, other tracks, and tags."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

_MP4_OTHER_CODECS = "aac", "mp3", "mov_text"
_TEXT = "ass", "mov_text", "ssa", "subrip", "text", "webvtt"
_DESCRIBES_THE_FILE = "encoder", "major_brand", "minor_version", "compatible_brands", "vendor_id"
_DESCRIBES_THE_FILE_IN_MATROSKA = "duration", "bps", "number_of_", "_statistics"
_NOT_PERSONAL = "language", "filename", "mimetype"


def kept_tags(tags: dict[str, str], is_stripped: bool) -> dict[str, str]:
    return {
        key: value
        for key, value in tags.items()
        if not key.lower().startswith(_DESCRIBES_THE_FILE + _DESCRIBES_THE_FILE_IN_MATROSKA)
        and (not is_stripped or key in _NOT_PERSONAL)
    }


class Remuxer:
    """Copies tracks as they are, and encodes them anew where another container needs that."""

    def __init__(
        self, source: InputContainer, output: OutputContainer, is_converted: bool, is_stripped: bool
    ) -> None:
        self._source, self._output = source, output
        self._is_converted, self._is_stripped = is_converted, is_stripped
        self._copied: dict[int, Stream] = {}
        self._encoded: dict[int, Any] = {}
        self.dropped: set[str] = set()

    def describe(self, new: Stream, old: Stream) -> None:
        new.metadata.update(kept_tags(old.metadata, self._is_stripped))
        new.disposition = old.disposition

    def _fits(self, stream: Stream, codec: str | None) -> bool:
        muxer = self._output.format.name
        if stream.type == "data":
            return "GoPro MET" in stream.metadata.get("handler_name", "") and muxer in (
                "mp4",
                "mov",
            )
        if stream.type == "attachment":
            return muxer == "matroska"
        if codec is None or not self._is_converted:
            return codec is not None
        if muxer == "mp4" and stream.type != "video":
            return codec in _MP4_OTHER_CODECS
        return codec in self._output.supported_codecs

    def add(self, stream: Stream) -> None:
        if self._is_stripped and stream.type not in ("audio", "subtitle"):
            return
        context: Any = stream.codec_context
        codec = context and context.codec.canonical_name
        new: Any
        if self._fits(stream, codec):
            new = self._copied[stream.index] = self._output.add_stream_from_template(
                stream, opaque=True
            )
        elif codec and stream.type == "audio":
            layout = {1: "mono", 2: "stereo"}.get(context.channels, context.layout.name)
            new = self._output.add_stream(
                "aac", 48000, layout=layout, bit_rate=96000 * context.channels
            )
            self._encoded[stream.index] = new
        elif codec in _TEXT:
            context.open()
            new = self._output.add_stream(
                "ass" if self._output.format.name == "matroska" else "mov_text"
            )
            new.time_base = new.codec_context.time_base = stream.time_base
            new.codec_context.subtitle_header = context.subtitle_header
            self._encoded[stream.index] = new
        else:
            # The muxer makes its own tracks of chapters and time codes.
            is_made_anew = "timecode" in stream.metadata or self._source.chapters()
            if not (stream.type == "data" and is_made_anew):
                self.dropped.add(f"{stream.type} track")
            return
        self.describe(new, stream)

    def packets(self) -> Iterator[av.Packet]:
        packet: Any
        for packet in self._source.demux():
            if packet.stream.index in self._copied and packet.size:
                packet.stream = self._copied[packet.stream.index]
                yield packet
            elif (new := self._encoded.get(packet.stream.index)) is None:
                continue
            elif new.type == "audio":
                for frame in [*packet.decode(), *([] if packet.size else [None])]:
                    yield from new.encode(frame)
            elif packet.size and (text := packet.stream.codec_context.decode2(packet)):
                line = new.codec_context.encode_subtitle(text)
                line.stream, line.time_base, line.duration = new, packet.time_base, packet.duration
                line.pts = line.dts = packet.pts
                yield line
