"""Between H x W x 3 arrays (uint8, uint16, or float from 0 to 1) and the model's tensors."""

import cv2
import numpy as np
import torch
from torch import Tensor

from lowlight_cli.model.cells import CELL
from lowlight_cli.model.illumination import THUMBNAIL


def white_level(pixels: np.ndarray) -> int:
    return 1 if pixels.dtype.kind == "f" else int(np.iinfo(pixels.dtype).max)


def _in_range(pixels: np.ndarray) -> np.ndarray:
    return np.nan_to_num(pixels).clip(0, 1) if pixels.dtype.kind == "f" else pixels


def to_tensor(pixels: np.ndarray) -> Tensor:
    """Shape 1, 3, H, W."""
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32) / white_level(pixels)
    return torch.from_numpy(planes)[None]


def to_bytes(picture: Tensor) -> np.ndarray:
    """An 8-bit array of a 1, 3, H, W tensor."""
    return (255 * picture[0].clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


def thumbnail(pixels: np.ndarray, side: int = THUMBNAIL) -> Tensor:
    """The whole frame averaged into a square, 1, 3, side, side.

    The average is taken in floats: in a dark photo, most of the picture lies between the levels.
    A large photo is sampled, at some 50 pixels for each of the thumbnail's.
    """
    rows, columns = (max(1, size // (side * 7)) | 1 for size in pixels.shape[:2])
    sample = pixels[rows // 2 :: rows].take(np.arange(columns // 2, pixels.shape[1], columns), 1)
    levels = _in_range(sample).astype(np.float32, copy=False)
    small = cv2.resize(levels, (side, side), interpolation=cv2.INTER_AREA)
    return to_tensor(small / white_level(pixels))


def pixels_to_cells(pixels: np.ndarray, device: torch.device) -> Tensor:
    """`to_cells` of `to_tensor`, with the pixels rearranged, and sent, while they are small."""
    height, width = (size // CELL for size in pixels.shape[:2])
    pixels = _in_range(pixels)
    if device.type == "cuda":
        sent = torch.from_numpy(pixels).pin_memory().to(device, non_blocking=True)
        planes = sent.view(height, CELL, width, CELL, 3).permute(4, 1, 3, 0, 2)
    else:  # OpenCV transposes bytes several times quicker than torch does
        columns = torch.from_numpy(cv2.transpose(pixels.reshape(-1, 3 * CELL)))
        planes = columns.view(CELL, 3, height, CELL, width).permute(1, 3, 0, 2, 4)
    cells = torch.empty(planes.shape, device=device).copy_(planes).view(1, -1, height, width)
    return cells.mul_(1 / white_level(pixels))


def from_cells(cells: Tensor, dtype: np.dtype) -> np.ndarray:
    """The inverse of `pixels_to_cells`, clamped and rounded."""
    height, width = cells.shape[2:]
    like = np.empty(0, dtype)
    white, stored = white_level(like), torch.from_numpy(like).dtype
    if cells.is_cuda or white == 1:
        levels = cells.nan_to_num().clamp_(0, 1).mul_(white).view(3, CELL, CELL, height, width)
        levels = (levels if white == 1 else levels.round_()).permute(3, 1, 4, 2, 0)
        pixels = torch.empty(levels.shape, dtype=stored, pin_memory=cells.is_cuda)
        pixels.copy_(levels.to(stored, memory_format=torch.contiguous_format))
        return pixels.numpy().reshape(CELL * height, -1, 3)
    # OpenCV scales, rounds and saturates in one pass.
    depth, planes = cv2.CV_8U if white == 255 else cv2.CV_16U, cells.numpy().reshape(-1, width)
    scaled = cv2.addWeighted(planes, white, planes, 0, 0, dtype=depth)
    columns = scaled.reshape(3, CELL, CELL, height, width).transpose(2, 0, 3, 1, 4)
    return cv2.transpose(columns.reshape(3 * CELL, -1)).reshape(CELL * height, -1, 3)
