"""The store of scenes: their names, their files, and what lies beside them.

Only opening a scene's file imports NumPy. docs/reference/file-formats.md gives the format.
"""

import os
import re
import shutil
import unicodedata
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lowlight_cli.errors import SceneError, UsageError, WeightsError
from lowlight_cli.store.disk import atomic_write, cache_dir, remove_abandoned, shipped

if TYPE_CHECKING:
    from numpy import ndarray

BUILT_IN = ("fivek", "lol")
SUFFIX = ".safetensors"
LONGEST_NAME = 48
_WINDOWS_DEVICES = r"con|prn|aux|nul|(com|lpt)\d"
_FILES = ".files"  # stands for a name in the refits of scenes kept elsewhere; no name can be this


class Kind(StrEnum):
    """What a scene was fitted on."""

    DARK = "dark"
    PAIRS = "pairs"
    LIKE = "like"


@dataclass(frozen=True)
class CameraProfile:
    """Faults that many photos of a camera show, and that are taken off before the networks."""

    falloff: float = 0  # the logarithm of the centre's brightness over the corners'
    row_noise: float = 0  # the deviation of whole rows, in 8-bit levels
    cast: tuple[float, ...] = (0, 0, 0)  # the logarithms of red, green and blue, over neutral

    @classmethod
    def from_json(cls, stated: dict[str, Any]) -> CameraProfile:
        falloff, row_noise = (float(stated.get(key, 0)) for key in ("falloff", "row_noise"))
        red, green, blue = map(float, stated.get("cast", (0, 0, 0)))
        return cls(falloff, row_noise, (red, green, blue))


NO_FAULTS = CameraProfile()


@dataclass(frozen=True)
class Summary:
    """A scene file's header."""

    base: str  # the fingerprint of the illumination network that the head belongs to
    method: Kind
    photos: int
    locations: int
    steps: int
    share: float
    gain_db: float | None
    black_levels: list[float]  # red, green and blue, on the 8-bit scale
    noise_levels: float
    findings: list[str]
    camera: CameraProfile = NO_FAULTS
    # For each mode, the fingerprint of the restorer that tuning started from, and its gain in dB.
    restorers: dict[str, str] = field(default_factory=dict)
    noise_gain_db: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scene:
    summary: Summary
    head: dict[str, ndarray]
    camera_black: ndarray
    evidence: dict[str, ndarray]  # the pictures that it was fitted on; a built-in scene has none
    restorers: dict[str, ndarray] = field(default_factory=dict)  # of the modes that gained


@dataclass(frozen=True)
class Entry:
    """Where a scene is. `name` is None for a file kept outside the store."""

    name: str | None
    path: Path

    def __str__(self) -> str:
        return str(self.path) if self.name is None else f"scene '{self.name}'"

    @property
    def built_in(self) -> bool:
        return self.name in BUILT_IN

    @property
    def preview(self) -> Path:
        return self.path.with_suffix(".preview.jpg")

    @property
    def refits(self) -> Path:
        return _store() / "refits" / (self.name or _FILES)

    def refit(self, scene: Scene, base: str) -> Path:
        """Where this scene is cached once it is refitted to the weights of this fingerprint."""
        from lowlight_cli.store.container import fingerprint_of

        return self.refits / f"{fingerprint_of(scene.evidence)}-{base}{SUFFIX}"


def _store() -> Path:
    return cache_dir("scenes")


def _is_name(text: str) -> bool:
    # Marks are the vowels of many scripts, and `\w` leaves them out.
    letters = "".join("a" if unicodedata.category(c) in ("Mn", "Mc") else c for c in text)
    return (
        re.fullmatch(r"\w([\w .-]*\w)?", letters) is not None
        and len(text) <= LONGEST_NAME
        and not text.casefold().endswith(SUFFIX)
        and not re.fullmatch(_WINDOWS_DEVICES, text.casefold().partition(".")[0])
    )


def _entry(name: str) -> Entry:
    if name.casefold() in BUILT_IN:
        name = name.casefold()
        return Entry(name, shipped(name))
    name = unicodedata.normalize("NFC", name)
    return Entry(name, _store() / f"{name}{SUFFIX}")


def entries() -> list[Entry]:
    """The built-in scenes, then the user's."""
    own = sorted(path.stem for path in _store().glob(f"*{SUFFIX}"))
    own = [name for name in own if _is_name(name) and name.casefold() not in BUILT_IN]
    return [_entry(name) for name in (*BUILT_IN, *own)]


def named(name: str) -> Entry:
    """The scene of this name, which must exist."""
    if _is_name(name) and (entry := _entry(name)).path.is_file():
        return entry
    known = ", ".join(str(entry.name) for entry in entries())
    raise SceneError(f"unknown scene '{name}'; known scenes: {known}")


def find(scene: str | os.PathLike[str]) -> Entry:
    """A scene by name or by path. A name in the store wins over a file in the working folder."""
    path = Path(scene)
    if isinstance(scene, str) and path.name == scene and not scene.endswith(SUFFIX):
        stored = _is_name(scene) and _entry(scene).path.is_file()
        if stored or not path.is_file():
            return named(scene)
    return Entry(None, path)


def claim(name: str, *, overwrite: bool) -> Entry:
    """Where a new scene of this name will go, checked before any work is done."""
    if not _is_name(name):
        raise UsageError(
            f"'{name}' cannot name a scene; use up to {LONGEST_NAME} letters and digits,"
            " with '-', '_', '.' or spaces between them"
        )
    entry = _entry(name)
    if entry.built_in:
        raise UsageError(f"'{name}' is a built-in scene; choose another name")
    if entry.path.exists() and not overwrite:
        raise _taken(entry)
    _store().mkdir(mode=0o700, parents=True, exist_ok=True)
    remove_abandoned(_store())
    return entry


def _taken(entry: Entry) -> SceneError:
    return SceneError(f"{entry} already exists; pass --overwrite to replace it")


def save(entry: Entry, scene: Scene, preview: bytes, *, overwrite: bool) -> None:
    """Of two runs that claimed one name without `overwrite`, the later one fails here."""
    try:
        write(entry.path, scene, replace=overwrite)
    except FileExistsError:
        raise _taken(entry) from None
    _remove_refits(entry)
    with atomic_write(entry.preview, private=True) as file:
        file.write(preview)


def remove(name: str) -> Entry:
    """Delete a scene, even a damaged one, with its preview and its refits."""
    entry = named(name)
    if entry.built_in:
        raise SceneError(f"{entry} is built in and cannot be removed")
    _remove_refits(entry)
    entry.preview.unlink(missing_ok=True)
    entry.path.unlink(missing_ok=True)
    remove_abandoned(_store())
    return entry


def _remove_refits(entry: Entry) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(entry.refits)


def write(path: Path, scene: Scene, *, private: bool = True, replace: bool = True) -> None:
    from lowlight_cli.store.container import write_file

    tensors = {"camera_black": scene.camera_black}
    tensors |= {f"head.{name}": value for name, value in scene.head.items()}
    tensors |= {f"evidence.{name}": value for name, value in scene.evidence.items()}
    tensors |= {f"restorers.{name}": value for name, value in scene.restorers.items()}
    write_file(path, "scene", tensors, asdict(scene.summary), private=private, replace=replace)


def read(path: Path) -> Scene:
    """A whole scene, checked against its checksum."""
    from lowlight_cli.store.container import read_file, under
    from lowlight_cli.store.migrations import migrate_scene

    tensors, details = read_file(path, "scene")
    try:
        tensors = migrate_scene(tensors, details)
        head, evidence, tuned = (under(it, tensors) for it in ("head.", "evidence.", "restorers."))
        return Scene(_summary(details), head, tensors["camera_black"], evidence, tuned)
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(path, error) from error


def read_summary(path: Path) -> Summary:
    """The header alone. That is quick, and blind to damage in the tensors."""
    from lowlight_cli.store.container import read_header

    try:
        return _summary(read_header(path, "scene"))
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path, error) from error


def _summary(details: dict[str, Any]) -> Summary:
    known = {it.name: details[it.name] for it in fields(Summary) if it.name in details}
    known["method"] = Kind(known["method"])
    known["camera"] = CameraProfile.from_json(known.get("camera", {}))
    return Summary(**known)


def _damaged(path: Path, error: Exception) -> WeightsError:
    return WeightsError(f"{path} is damaged, or not a lowlight scene file ({error})")
