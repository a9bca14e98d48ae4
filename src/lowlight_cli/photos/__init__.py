"""The only code that touches codecs, colour profiles and metadata."""

from lowlight_cli.photos.folders import find_photos
from lowlight_cli.photos.names import is_photo_name
from lowlight_cli.photos.plain import encode_rgb, read_rgb

__all__ = ["encode_rgb", "find_photos", "is_photo_name", "read_rgb"]
