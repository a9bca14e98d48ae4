"""From the arrays and tensors that callers hold to the RGB arrays that are enhanced, and back."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from lowlight_cli.errors import UsageError
from lowlight_cli.photos.working import ChangeInPlace

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor


def working_view(photo: np.ndarray) -> np.ndarray:
    """An RGB array in a type that is enhanced; the array itself if that will do."""
    _check(photo)
    kind = np.dtype(np.float32) if photo.dtype.kind == "f" else photo.dtype.newbyteorder("=")
    return photo.astype(kind, copy=False)


def working_copy(photo: np.ndarray) -> np.ndarray:
    return np.array(working_view(photo), order="C")


def changed_copy(photo: np.ndarray, change: ChangeInPlace) -> np.ndarray:
    """Of an RGB or a grey array."""
    is_grey = isinstance(photo, np.ndarray) and photo.ndim > 1 and photo.shape[2:] in ((), (1,))
    pixels = working_copy(np.atleast_3d(photo).repeat(3, 2) if is_grey else photo)
    if not change(pixels):
        return photo.copy()
    result = pixels[..., 1].reshape(photo.shape).copy() if is_grey else pixels
    return result.astype(photo.dtype, copy=False)


def _is_instance(photo: object, module: str, name: str) -> bool:
    """Whoever holds such an object has imported its module. Another thread may be halfway."""
    return isinstance(photo, getattr(sys.modules.get(module), name, ()))


def is_pillow_image(photo: object) -> TypeGuard[Image]:
    return _is_instance(photo, "PIL.Image", "Image")


def is_tensor(photo: object) -> TypeGuard[Tensor]:
    return _is_instance(photo, "torch", "Tensor")


def changed_tensor(photo: Tensor, changed: Callable[[np.ndarray], np.ndarray]) -> Tensor:
    """Tensors have their channels first."""
    import torch

    if photo.ndim not in (2, 3, 4) or (photo.ndim > 2 and photo.shape[-3] not in (1, 3)):
        raise UsageError(
            "expected a tensor of shape (height, width), (channels, height, width) or (photos,"
            f" channels, height, width), with 1 or 3 channels, not {tuple(photo.shape)}"
        )
    planes = photo[None] if photo.ndim == 2 else photo
    known = planes.float() if photo.dtype == torch.bfloat16 else planes  # NumPy lacks that type
    result = torch.from_numpy(changed(known.movedim(-3, -1).numpy(force=True)))
    return result.movedim(-1, -3).reshape(photo.shape).contiguous().to(photo.device, photo.dtype)


def _check(photo: object) -> None:
    if not isinstance(photo, np.ndarray):
        raise TypeError(
            f"expected a Pillow image, an array or a tensor, not {type(photo).__name__}"
        )
    if photo.ndim != 3 or photo.shape[2] != 3 or photo.size == 0:
        raise UsageError(
            f"expected an RGB array of shape (height, width, 3), not {photo.shape};"
            " a batch of grey photos needs a last axis of 1"
        )
    if photo.dtype.kind == "f":
        # Resampling overshoots a little; a scale of 0 to 255 is a mistake.
        if not -0.25 <= photo.min() <= photo.max() <= 1.25:
            raise UsageError(f"floats must be from 0 to 1, not {photo.min()} to {photo.max()}")
    elif photo.dtype.kind != "u" or photo.dtype.itemsize > 2:
        raise UsageError(f"expected an array of uint8, uint16 or floats, not {photo.dtype}")
