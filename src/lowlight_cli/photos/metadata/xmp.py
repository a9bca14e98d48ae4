"""XMP packets. One that needs no change stays byte for byte."""

import hashlib
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from lxml import etree
from lxml.etree import _Element as Element

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
CAMERA_RAW = "{http://ns.adobe.com/camera-raw-settings/1.0/}"
TIFF, EXIF = "{http://ns.adobe.com/tiff/1.0/}", "{http://ns.adobe.com/exif/1.0/}"
_NOTE = "http://ns.adobe.com/xmp/note/"
_HAS_EXTENSION = f"{{{_NOTE}}}HasExtendedXMP"
_GAIN_MAP = ("http://ns.adobe.com/hdr-gain-map/", "http://ns.apple.com/HDRGainMap/")
_GOOGLE = "{http://ns.google.com/photos/"
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF[1:-1]}"/></x:xmpmeta>"""
_WRAPPER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>%s<?xpacket end="w"?>'.encode()

# Properties of the old pixels, by the start of their names, and what the summary calls them.
_STALE: dict[str, str | None] = {
    **{"{" + namespace: "gain map" for namespace in _GAIN_MAP},
    _GOOGLE + "1.0/depthmap/": "depth map or mask",
    _GOOGLE + "1.0/image/": "embedded original",
    _GOOGLE + "1.0/camera/}RelitInputImage": "embedded original",
    "{http://ns.xdm.org/": "depth map or mask",
    # These only point at data after the picture, which is counted where it is found.
    _GOOGLE + "1.0/container/": None,
    _GOOGLE + "dd/1.0/": None,
    _GOOGLE + "1.0/camera/}MotionPhoto": None,
    _GOOGLE + "1.0/camera/}MicroVideo": None,
    "{http://ns.adobe.com/xap/1.0/}Thumbnails": None,
}
# An editor would apply these to the result.
_UNAPPLIED: dict[str, str | None] = {CAMERA_RAW: "Camera Raw settings"}
_OF_THE_SIDECAR: dict[str, str | None] = {
    "{http://darktable.sf.net/}": "darktable settings",
    "{http://ns.adobe.com/photoshop/1.0/}SidecarForExtension": None,
    "{http://purl.org/dc/elements/1.1/}format": None,
    TIFF + "Orientation": None,
}


class Property(NamedTuple):
    """RDF lets a simple value be an attribute or an element."""

    owner: Element
    name: str
    element: Element | None

    @property
    def text(self) -> str:
        return (self.owner.get(self.name) if self.element is None else self.element.text) or ""

    def set(self, text: str) -> None:
        if self.element is None:
            self.owner.set(self.name, text)
        else:
            self.element.text = text

    def remove(self) -> None:
        if self.element is None:
            del self.owner.attrib[self.name]
        else:
            self.owner.remove(self.element)


def fields(owner: Element) -> Iterator[Property]:
    """The properties of a description, or the fields of a structure."""
    yield from (Property(owner, str(name), None) for name in owner.attrib if RDF not in str(name))
    yield from (Property(owner, child.tag, child) for child in owner.iterchildren("*"))


class Packet:
    """A packet as a tree. What cannot be parsed is an empty one."""

    def __init__(self, data: bytes = b"") -> None:
        parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
        try:
            root = etree.fromstring(data.lstrip(), parser)
        except etree.XMLSyntaxError:
            root = None
        if root is not None and next(root.iter(RDF + "RDF"), None) is None:
            root = None
        # Cameras leave zeros and other padding after the document.
        errors = {it.type_name for it in parser.error_log.filter_from_errors()}
        self.is_damaged = root is None or bool(errors - {"ERR_DOCUMENT_END"})
        self.root: Element = etree.fromstring(_EMPTY) if root is None else root
        etree.strip_elements(self.root, etree.Entity, with_tail=False)

    @property
    def rdf(self) -> Element:
        return next(self.root.iter(RDF + "RDF"))

    def properties(self) -> list[Property]:
        return [it for description in self.rdf.iterchildren("*") for it in fields(description)]

    def text(self, name: str) -> str:
        return next((it.text.strip() for it in self.properties() if it.name == name), "")

    def remove(self, unwanted: dict[str, str | None]) -> set[str | None]:
        """Remove properties by the start of their names, and give the labels of those found."""
        found = set()
        for each in self.properties():
            if start := next(filter(each.name.startswith, unwanted), None):
                found.add(unwanted[start])
                each.remove()
        return found

    def take(self, properties: list[Property]) -> None:
        """Copy another packet's properties in, in place of any of the same names."""
        names = {it.name for it in properties}
        for each in self.properties():
            if each.name in names:
                each.remove()
        about = next(self.rdf.iterchildren("*"), self.rdf).get(RDF + "about", "")
        copies: dict[Element, Element] = {}
        for owner, name, element in properties:
            if owner not in copies:
                prefixes = {prefix: uri for prefix, uri in owner.nsmap.items() if prefix}
                copies[owner] = etree.SubElement(self.rdf, RDF + "Description", nsmap=prefixes)
                copies[owner].set(RDF + "about", about)
            if element is None:
                copies[owner].set(name, owner.get(name, ""))
            else:
                copies[owner].append(deepcopy(element))

    def body(self) -> bytes:
        for description in list(self.rdf):
            if not any(fields(description)):
                self.rdf.remove(description)
        etree.cleanup_namespaces(self.root)
        return etree.tostring(self.root, encoding="UTF-8", xml_declaration=False)

    def wrapped(self) -> bytes:
        return _WRAPPER % self.body()


def mentions_gain_map(data: bytes) -> bool:
    return any(namespace.encode() in data for namespace in _GAIN_MAP)


def without_stale(data: bytes, dropped: set[str]) -> bytes:
    """The packet without what describes the old pixels, or would change the new ones."""
    packet = Packet(data)
    is_applied = packet.text(CAMERA_RAW + "AlreadyApplied").lower() == "true"
    if not (removed := packet.remove(_STALE if is_applied else _STALE | _UNAPPLIED)):
        return data
    dropped |= {label for label in removed if label}
    if packet.is_damaged:
        dropped.add("damaged metadata")
    return packet.wrapped()


def with_sidecar(data: bytes | None, sidecar: Packet, dropped: set[str]) -> bytes:
    """The sidecar is where an editor keeps the user's changes, so it wins."""
    dropped |= {label for label in sidecar.remove(_OF_THE_SIDECAR | _UNAPPLIED) if label}
    packet = Packet(data or b"")
    packet.take(sidecar.properties())
    return packet.wrapped()


def position(packet: Packet) -> tuple[float, float] | None:
    """Latitude and longitude in degrees, from XMP's "DDD,MM.mmK" or "DDD,MM,SSK"."""
    degrees = []
    for name, sides in (("GPSLatitude", "NS"), ("GPSLongitude", "EW")):
        number = r"\d{1,3}(?:\.\d+)?"
        found = re.fullmatch(
            rf"({number}(?:,{number}){{0,2}})([{sides}])", packet.text(EXIF + name)
        )
        if not found:
            return None
        size = sum(float(part) / 60**place for place, part in enumerate(found[1].split(",")))
        degrees.append(size if found[2] == sides[0] else -size)
    return degrees[0], degrees[1]


def digest(extension: bytes) -> bytes:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()


def joined(data: bytes, extension: bytes) -> bytes:
    """A JPEG's standard and extended packets as one (XMP part 3, 1.1.3.1)."""
    packet = Packet(data)
    packet.take(Packet(extension).properties())
    packet.remove({_HAS_EXTENSION: None})
    return packet.wrapped()


def split(data: bytes, room: int) -> tuple[bytes, bytes]:
    """A packet that fits, and an extension with the largest properties. Few programs read that."""
    packet, extension = Packet(data), Packet()
    if len(whole := packet.wrapped()) <= room:
        return whole, b""

    def size(each: Property) -> int:
        return len(each.text if each.element is None else etree.tostring(each.element))

    by_size = sorted(packet.properties(), key=size, reverse=True)
    count = 1
    while by_size and len(packet.wrapped()) > room - 300:  # which the pointer takes
        extension.take(by_size[:count])
        for each in by_size[:count]:
            each.remove()
        by_size, count = by_size[count:], 1 + len(extension.properties()) // 4
    if not by_size:
        packet = Packet()  # comments and the like may be what is long
    body = extension.body()
    pointer = etree.SubElement(packet.rdf, RDF + "Description", nsmap={"xmpNote": _NOTE})
    pointer.set(RDF + "about", "")
    pointer.set(_HAS_EXTENSION, digest(body).decode())
    return packet.wrapped(), body
