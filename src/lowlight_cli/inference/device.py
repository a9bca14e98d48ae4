"""Which device runs the model, and in which precision."""

import re

import torch

from lowlight_cli.errors import DeviceError, UsageError


def choose_device(name: str) -> torch.device:
    """`auto` is the first usable GPU, else the CPU; a GPU that was asked for must work."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"unknown device '{name}'; use auto, cpu, cuda or cuda:N")
    if name == "cpu":
        return torch.device("cpu")
    if name == "auto":
        gpus = (torch.device("cuda", index) for index in range(torch.cuda.device_count()))
        return next((gpu for gpu in gpus if _obstacle(gpu) is None), torch.device("cpu"))
    gpu = torch.device("cuda", torch.device(name).index or 0)
    if obstacle := _obstacle(gpu):
        raise DeviceError(f"cannot use {name}: {obstacle}; use --device cpu")
    return gpu


def _obstacle(gpu: torch.device) -> str | None:
    if not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA support"
    if gpu.index >= (count := torch.cuda.device_count()):
        return f"torch sees {count} GPUs"
    try:  # a visible card may still be full, or too old for this build of torch
        torch.ones(1, device=gpu).add(1).item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None


def restorer_precision(device: torch.device) -> torch.dtype:
    """Reduced precision where the hardware gains from it. Only the residual passes through it."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
