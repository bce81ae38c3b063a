"""Choosing a device, and how much work to give it at once."""

import ctypes
import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchlock_frozen.cache import cache_folder
from benchlock_frozen.errors import BenchlockError
from benchlock_frozen.hashing import digest

GIB = 2**30
DEVICES = Path("/dev")
_GPU_NODES = ("nvidia*", "nvhost*", "nvgpu", "kfd", "dxg")  # NVIDIA, Jetson, AMD, and any under WSL


@dataclass(frozen=True)
class Limits:
    """Set by the device and the model alone, never by timing or free memory, so a plan is repeatable."""

    chunk_tokens: int  # fed in one forward pass
    block_tokens: int  # queries in one attention call, within a branching chunk
    rows: int  # answers generated at once
    row_bytes: int  # for the keys and values that those rows do not share
    extra_rows: int = 0  # more may start, while the rows' keys and values so far take at most `extra_row_bytes`
    extra_row_bytes: int = 0

    def halved(self) -> "Limits | None":
        """None if one token and one row at a time is already the plan."""
        if self.chunk_tokens == self.rows == 1:
            return None
        return Limits(
            *(max(1, limit // 2) for limit in (self.chunk_tokens, self.block_tokens, self.rows, self.row_bytes))
        )


def choose_device(requested: str) -> str:
    if requested != "auto":
        if not re.fullmatch(r"(cpu|cuda|mps)(:\d+)?", requested):
            raise BenchlockError(f"unknown device {requested!r}", "use auto, cpu, cuda, cuda:N or mps")
        return requested
    return _detected_device()


def _detected_device() -> str:
    """A fully cached run should not import torch, so an accelerator that torch has found is remembered."""
    nodes = sorted(path.name for pattern in _GPU_NODES for path in DEVICES.glob(pattern))
    if version("torch").endswith("+cpu") or (platform.system() == "Linux" and not nodes):
        return "cpu"
    visible = {name: value for name, value in os.environ.items() if name.endswith("_VISIBLE_DEVICES")}
    memo = cache_folder("devices") / digest([version("torch"), platform.node(), nodes, visible])
    if memo.is_file() and (known := memo.read_text()) in ("cuda", "mps"):
        return known
    import torch

    found = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    memo.write_text(found)
    return found


def input_device(model: Any) -> Any:
    """Where the first weights are that have not been offloaded."""
    return next((weights.device for weights in model.parameters() if not weights.is_meta), "cpu")


def limits_for(model: Any, chunk_tokens: int | None, rows: int | None) -> Limits:
    weight_bytes = model.get_memory_footprint()
    if gpus := {weights.device for weights in model.parameters() if weights.is_cuda}:
        import torch

        spare = sum(torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus) - weight_bytes
        return Limits(chunk_tokens or 2048, 1024, rows or 256, max(spare // 2, GIB // 4))
    # Every step reads all the weights, however few its rows. So while rows are short, there are more of them.
    return Limits(
        chunk_tokens or 512, 64, rows or 16, max(weight_bytes // 2, GIB), 0 if rows else 48, weight_bytes // 7
    )


def return_freed_memory() -> None:
    """glibc keeps freed blocks that the next, slightly larger tensors cannot use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def tune_torch() -> None:
    """Takes effect only before torch is imported, and yields to the user's own settings."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: each chunk's logits are fresh memory
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # threads that spin for long starve on a busy machine
