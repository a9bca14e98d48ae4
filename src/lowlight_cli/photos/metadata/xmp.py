"""XMP packets, edited as text so that all else stays byte for byte."""

import re

_ANY = rb"[\w.-]+"
_GAIN_MAP = (b"http://ns.adobe.com/hdr-gain-map/", b"http://ns.apple.com/HDRGainMap/")

# Properties that describe the old pixels, or data that followed them in the old file.
_STALE = (
    *((namespace, _ANY) for namespace in _GAIN_MAP),
    (b"http://ns.google.com/photos/1.0/container/", _ANY),
    (b"http://ns.google.com/photos/dd/1.0/device/", _ANY),
    (b"http://ns.google.com/photos/1.0/camera/", rb"(?:MotionPhoto|MicroVideo)\w*"),
    (b"http://ns.adobe.com/xap/1.0/", b"Thumbnails"),
)


def _without(packet: bytes, namespace: bytes, names: bytes) -> bytes:
    declaration = rb"""\s+xmlns:(%s)\s*=\s*["']%s[^"']*["']""" % (_ANY, re.escape(namespace))
    for prefix in set(re.findall(declaration, packet)):
        name = re.escape(prefix) + b":" + names
        packet = re.sub(rb"<%s(?:\s[^<>]*)?/>" % name, b"", packet)
        packet = re.sub(rb"(?s)<(%s)[\s>].*?</\1\s*>" % name, b"", packet)
        packet = re.sub(rb"""\s%s\s*=\s*(?:"[^"]*"|'[^']*')""" % name, b"", packet)
    return re.sub(declaration, b"", packet) if names == _ANY else packet


def mentions_gain_map(data: bytes) -> bool:
    return any(namespace in data for namespace in _GAIN_MAP)


def without_stale(packet: bytes) -> bytes:
    """The packet without thumbnails, or pointers to gain maps, depth maps and videos."""
    for namespace, names in _STALE:
        if namespace in packet:
            packet = _without(packet, namespace, names)
    return packet


def without_development(packet: bytes) -> bytes:
    """The packet without Camera Raw's settings, which an editor would apply a second time."""
    return _without(packet, b"http://ns.adobe.com/camera-raw-settings/", _ANY)


def without_padding(packet: bytes) -> bytes:
    body, trailer, rest = packet.rpartition(b"<?xpacket end")
    return body.rstrip() + trailer + rest


def for_upright(packet: bytes) -> bytes:
    return re.sub(rb"""(tiff:Orientation\s*(?:=\s*["']|>))\s*[2-8]""", rb"\g<1>1", packet)
