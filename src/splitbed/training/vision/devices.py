"""Chooses where and in what precision to train."""

import torch

from splitbed.errors import InputError


def pick_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU where there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device: torch cannot use {name!r} here. Use auto or cpu.") from error


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast("cpu", torch.bfloat16, native)


def fast_layout(module: torch.nn.Module, shape: tuple[int, ...]) -> torch.memory_format:
    """Channels last, unless the model takes a `view` that needs the usual layout. It must be on the CPU."""
    try:
        with torch.no_grad():
            module(torch.zeros(shape).contiguous(memory_format=torch.channels_last))
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last
