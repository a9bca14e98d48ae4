"""The container of AVIF and HEIC (ISO/IEC 23008-12): what decoders do not report or check."""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from lowlight_cli.errors import PhotoError
from lowlight_cli.photos.formats import boxes, extents
from lowlight_cli.photos.formats.boxes import Reader, box
from lowlight_cli.photos.formats.extents import Extent
from lowlight_cli.photos.formats.refusals import TRUNCATED
from lowlight_cli.photos.metadata import exif
from lowlight_cli.photos.photo import Metadata, Size, upright

_HEADER_LIMIT = 4 << 20
_XMP_TYPE = b"application/rdf+xml"
_CODED = (b"av01", b"hvc1")
_VERSION_0 = bytes(4)

Properties = list[tuple[bytes, bytes]]


class Item(NamedTuple):
    kind: bytes  # four letters, or a media type
    extents: list[Extent]  # in the file


class Container:
    def __init__(self, data: bytes) -> None:
        self.data = data
        meta = next((it for it in boxes.spans(data) if it.name == b"meta"), boxes.Box(b"", 0, 0))
        extents.require_present(data, [(0, meta.end)])
        self._start = meta.start + len(_VERSION_0)
        self._meta = data[self._start : meta.end]
        self._boxes = dict(boxes.children(self._meta))
        self._tables = dict(boxes.children(self._boxes.get(b"iprp", b"")))
        if b"pitm" not in self._boxes or b"ipma" not in self._tables:
            raise PhotoError("it holds no still picture: it is a sequence, damaged or truncated")
        self._primary = int.from_bytes(self._boxes[b"pitm"][4:])
        self._all_properties = list(boxes.children(self._tables[b"ipco"]))
        linked = dict(self._links()).get(self._primary, [])
        self.properties: Properties = [self._all_properties[at - 1] for at, _ in linked if at]
        """The name and payload of each property of the main picture."""

    def _links(self) -> Iterator[tuple[int, list[tuple[int, int]]]]:
        """Each item, with the index of each of its properties and whether that is essential."""
        fields = Reader(self._tables[b"ipma"])
        id_size, index_size = 4 if fields.integer(1) else 2, 1 + fields.integer(3) % 2
        for _ in range(fields.integer(4)):
            item, count = fields.integer(id_size), fields.integer(1)
            links = [fields.integer(index_size) for _ in range(count)]
            yield item, [divmod(link, 1 << 8 * index_size - 1)[::-1] for link in links]

    def _locations(self) -> Iterator[tuple[int, list[Extent]]]:
        fields = Reader(self._boxes[b"iloc"])
        version = fields.take(4)[0]
        offset_size, length_size = divmod(fields.integer(1), 16)
        base_size, index_size = divmod(fields.integer(1), 16)
        id_size = 4 if version == 2 else 2
        inline = next((it.start for it in boxes.spans(self._meta) if it.name == b"idat"), 0)
        for _ in range(fields.integer(id_size)):
            item, method = fields.integer(id_size), fields.integer(2 if version else 0) % 16
            fields.take(2)  # which file: always this one
            base = fields.integer(base_size) + (self._start + inline if method == 1 else 0)
            count, parts = fields.integer(2), []
            for _ in range(count if length_size else 1):
                fields.take(index_size if version else 0)
                offset = base + fields.integer(offset_size)
                parts.append((offset, fields.integer(length_size) or len(self.data) - offset))
            yield item, parts

    def _entries(self) -> bytes:
        return self._boxes[b"iinf"][8 if self._boxes[b"iinf"][0] else 6 :]

    def items(self) -> dict[int, Item]:
        locations, items = dict(self._locations()), {}
        for _, entry in boxes.children(self._entries()):
            fields = Reader(entry)
            item = fields.integer(4 if fields.take(4)[0] == 3 else 2)
            kind = fields.take(6)[2:]
            if kind == b"mime":
                kind = entry[fields.position :].split(b"\0")[1]
            items[item] = Item(kind, locations.get(item, []))
        return items

    def require_whole(self) -> None:
        for kind, parts in self.items().values():
            extents.require_present(self.data, parts)
            if kind in _CODED:
                extents.require_coded(self.data, parts[-1:], padding=7)
                if any(self.data.find(extents.SECTOR, at, at + size) >= 0 for at, size in parts):
                    raise PhotoError(TRUNCATED)

    def metadata(self) -> Metadata:
        """The EXIF and XMP of the main picture. A gain map or a mask may have its own."""
        found: dict[bytes, bytes] = {}
        others = self._describing_others()
        for item, (kind, parts) in self.items().items():
            if kind in (b"Exif", _XMP_TYPE) and item not in others and kind not in found:
                found[kind] = b"".join(self.data[at : at + size] for at, size in parts)
        block = exif.from_payload(found.get(b"Exif"))
        return Metadata(block, found.get(_XMP_TYPE), dpi=exif.dpi(block))

    def _describing_others(self) -> set[int]:
        references, others = self._boxes.get(b"iref", _VERSION_0), set()
        id_size = 4 if references[0] else 2
        for name, payload in boxes.children(references[4:]):
            fields = Reader(payload)
            item, count = fields.integer(id_size), fields.integer(2)
            targets = [fields.integer(id_size) for _ in range(count)]
            if name == b"cdsc" and self._primary not in targets:
                others.add(item)
        return others

    def colour(self) -> tuple[bytes | None, tuple[int, int] | None]:
        """The ICC profile, and the H.273 primaries and transfer."""
        found = {payload[:4]: payload[4:] for name, payload in self.properties if name == b"colr"}
        codes = struct.unpack_from(">HH", found[b"nclx"]) if b"nclx" in found else None
        return found.get(b"prof") or found.get(b"rICC"), codes

    def bits(self) -> int:
        by_name = dict(self.properties)
        if b"av1C" in by_name:
            return {0x40: 10, 0x60: 12}.get(by_name[b"av1C"][2] & 0x60, 8)
        return by_name[b"pixi"][5] if b"pixi" in by_name else 8

    def orientation(self) -> int:
        """The container's turns and mirrorings as one EXIF orientation. EXIF's own is void here."""
        stored = shown = np.arange(6, dtype=np.uint8).reshape(2, 3, 1)
        for name, payload in self.properties:
            if name == b"irot":
                shown = np.rot90(shown, payload[0] & 3)
            elif name == b"imir":
                shown = np.flip(shown, payload[0] & 1)
        return next(way for way in range(1, 9) if np.array_equal(upright(stored, way), shown))

    def has_gain_map(self) -> bool:
        return b"tmap" in self.data[: int.from_bytes(self.data[:4])]

    def with_metadata(self, metadata: Metadata, profile: bytes | None) -> bytes:
        """An encoder's plain file, with EXIF, XMP and a colour profile added."""
        contents = {
            item: b"".join(self.data[at : at + size] for at, size in parts)
            for item, parts in self._locations()
        }
        entries, references = self._entries(), self._boxes.get(b"iref", _VERSION_0)
        for kind, content in (
            (b"Exif\0", metadata.exif and bytes(4) + metadata.exif),  # after its offset, 0
            (b"mime\0" + _XMP_TYPE + b"\0", metadata.xmp),
        ):
            if content:
                contents[item := max(contents) + 1] = content
                entries += box(b"infe", struct.pack(">B3xH2x", 2, item), kind)
                references += box(b"cdsc", struct.pack(">3H", item, 1, self._primary))
        replaced = {
            b"iinf": _VERSION_0 + len(contents).to_bytes(2) + entries,
            b"iprp": self._properties_with(profile),
        } | ({b"iref": references} if references != _VERSION_0 else {})

        def head(position: int) -> bytes:
            table = struct.pack(">4xBxH", 0x44, len(contents))  # offsets and lengths of 4 bytes
            for item, content in contents.items():
                table += struct.pack(">H2xHII", item, 1, position, len(content))
                position += len(content)
            meta = (box(*it) for it in (self._boxes | replaced | {b"iloc": table}).items())
            return box(*next(boxes.children(self.data))) + box(b"meta", _VERSION_0, *meta)

        return head(len(head(0)) + 8) + box(b"mdat", *contents.values())

    def _properties_with(self, profile: bytes | None) -> bytes:
        listed, links = list(self._all_properties), dict(self._links())
        if profile:
            listed.append((b"colr", b"prof" + profile))
            links[self._primary].append((len(listed), 0))
        table = b"".join(
            struct.pack(">HB", item, len(linked)) + bytes(at + 128 * must for at, must in linked)
            for item, linked in links.items()
        )
        return box(b"ipco", *(box(*it) for it in listed)) + box(
            b"ipma", _VERSION_0, len(links).to_bytes(4), table
        )


def measure(file: BinaryIO) -> Size:
    head = file.read(_HEADER_LIMIT)
    is_enough = any(it.name == b"meta" and it.end <= len(head) for it in boxes.spans(head))
    container = Container(head if is_enough else head + file.read())
    width, height = struct.unpack(">4xII", dict(container.properties)[b"ispe"])
    return Size(width, height, container.bits() > 8)
