"""Which device runs the model. Torch is imported only where there may be a GPU."""

import ctypes
import re
import sys

from lowlight_cli.errors import DeviceError, UsageError

CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def choose_device(name: str) -> str:
    """`auto` is the first usable GPU, else the CPU; a GPU that was asked for must work."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"unknown device '{name}'; use auto, cpu, cuda or cuda:N")
    if name == "cpu" or (name == "auto" and not _has_driver()):
        return "cpu"
    if name == "auto":
        import torch

        usable = (n for n in range(torch.cuda.device_count()) if _obstacle(n) is None)
        return next((f"cuda:{index}" for index in usable), "cpu")
    index = int(name.partition(":")[2] or 0)
    if obstacle := _obstacle(index):
        raise DeviceError(f"cannot use {name}: {obstacle}; use --device cpu")
    return f"cuda:{index}"


def _has_driver() -> bool:
    try:
        ctypes.CDLL(CUDA_DRIVER)
    except OSError:
        return False
    return True


def _obstacle(index: int) -> str | None:
    import torch

    if not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA support"
    if index >= (count := torch.cuda.device_count()):
        return f"torch sees {count} GPUs"
    try:  # a visible card may still be full, or too old for this build of torch
        torch.ones(1, device=f"cuda:{index}").add(1).item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None
