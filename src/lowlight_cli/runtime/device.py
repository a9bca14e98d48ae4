"""Which GPU can run the model. Torch is imported only where there may be one that it can use."""

import ctypes
import importlib.util
import os
import re
import runpy
import sys
from pathlib import Path

from lowlight_cli.errors import DeviceError, UsageError

CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"unknown device '{name}'; use auto, cpu, cuda or cuda:N")


def choose_device(name: str) -> str:
    """`auto` is a usable GPU, else the CPU; a GPU that was asked for must work."""
    check_device_name(name)
    if name == "cpu" or (name == "auto" and not may_have_gpu()):
        return "cpu"
    if name == "auto":
        import torch

        # Several processes, as on a cluster's node, spread over its GPUs.
        count = torch.cuda.device_count()
        order = ((os.getpid() + n) % count for n in range(count))
        return next((f"cuda:{index}" for index in order if _obstacle(index) is None), "cpu")
    index = int(name.partition(":")[2] or 0)
    if obstacle := _obstacle(index):
        raise DeviceError(f"cannot use {name}: {obstacle}; use --device cpu")
    return f"cuda:{index}"


def may_have_gpu() -> bool:
    if not _torch_has_cuda():
        return False
    try:
        ctypes.CDLL(CUDA_DRIVER)
    except OSError:
        return False
    return True


def _torch_has_cuda() -> bool:
    """`torch.version.cuda`, without the seconds that importing torch takes."""
    package = importlib.util.find_spec("torch")
    assert package and package.origin
    return bool(runpy.run_path(str(Path(package.origin).with_name("version.py")))["cuda"])


def _obstacle(index: int) -> str | None:
    if not _torch_has_cuda():
        return "this build of torch has no CUDA support"
    import torch

    if index >= (count := torch.cuda.device_count()):
        return f"torch sees {count} GPUs"
    try:  # a visible card may still be full, or too old for this build of torch
        torch.ones(1, device=f"cuda:{index}").add(1).item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None
