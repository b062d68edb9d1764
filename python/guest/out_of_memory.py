"""Tells an exception that says that the GPU is out of memory, and asks the frameworks what they have cached.

The guard runs this in the program, once the driver has run out of memory (src/clients/python/notes.cpp).
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress

WORDS = re.compile("out.?of.?memory|RESOURCE_EXHAUSTED|ALLOC_FAILED|cudaErrorMemoryAllocation", re.IGNORECASE)


def cached_by_pytorch() -> Iterator[str]:
    torch = sys.modules["torch"]
    for segment in torch.cuda.memory_snapshot() if torch.cuda.is_initialized() else []:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                yield f"PyTorch {address} {block['size']}"
            address += block["size"]


def cached_by_cupy() -> Iterator[str]:
    cupy = sys.modules["cupy"]
    # Under --guard-memory the pool is of a subclass, which counts our own cache too.
    yield f"CuPy 0 {cupy.cuda.MemoryPool.free_bytes(cupy.get_default_memory_pool())}"


def caches(error: BaseException) -> str | None:
    """A line for each free range, with 0 for an address that is not known. None for any other exception."""
    if not WORDS.search(f"{type(error).__name__} {error}"):
        return None
    lines: list[str] = []
    for ask in cached_by_pytorch, cached_by_cupy:
        with suppress(Exception):  # it is not in use, or its allocator keeps no such account
            lines += ask()
    return "\n".join(lines)
