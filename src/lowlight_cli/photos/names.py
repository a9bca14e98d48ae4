"""What a file's name says about it."""

from pathlib import Path

from lowlight_cli.errors import UsageError

OUTPUT_FOLDER = "enhanced"  # where `lowlight enhance` writes, beside its inputs
FORMAT_OF_EXTENSION = {
    **dict.fromkeys([".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"], "JPEG"),
    ".png": "PNG",
    **dict.fromkeys([".tif", ".tiff"], "TIFF"),
    ".webp": "WebP",
    ".avif": "AVIF",
    ".bmp": "BMP",
    **dict.fromkeys([".heic", ".heif", ".hif"], "HEIC"),
}
RAW_EXTENSIONS = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos",
    ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw",
})  # fmt: skip
VIDEO_EXTENSIONS = frozenset({
    ".3gp", ".asf", ".avi", ".lrv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg",
    ".mts", ".webm", ".wmv",
})  # fmt: skip
MUXER_OF_EXTENSION = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}  # that --format can ask for
UNSUPPORTED_EXTENSIONS = frozenset({".exr", ".gif", ".jp2", ".jxl", ".psd", ".tga", ".x3f"})


def dotted(extension: str) -> str:
    return "." + extension.lower().lstrip(".")


def format_of(extension: str) -> str:
    """The format to write for an extension, with or without its dot."""
    if dotted(extension) not in FORMAT_OF_EXTENSION:
        raise UsageError(
            f"cannot write '{extension}'; use jpg, png, tif, webp, avif, bmp or heic,"
            " or for videos mp4, mov or mkv"
        )
    return FORMAT_OF_EXTENSION[dotted(extension)]


def is_hidden(path: Path) -> bool:
    """Dot files, and the folders where systems keep thumbnails and deleted files."""
    system_folders = ("@eaDir", "__MACOSX", "$RECYCLE.BIN", "System Volume Information")
    return path.name.startswith(".") or path.name in system_folders


def is_raw_name(path: Path) -> bool:
    return path.suffix.lower() in RAW_EXTENSIONS


def is_video_name(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_EXTENSIONS


def is_visible_video(path: Path) -> bool:
    return is_video_name(path) and not is_hidden(path)


def is_photo_name(path: Path) -> bool:
    """Whether a folder's entry is a photo to read, and not a sidecar, hidden file or video."""
    return not is_hidden(path) and (path.suffix.lower() in FORMAT_OF_EXTENSION or is_raw_name(path))
