"""Gives CuPy a default pool whose arrays are guarded one by one.

The guard runs this under --guard-memory, while CuPy is being imported (src/clients/cupy.cpp). CuPy's own
`malloc_async` would send each array to the driver too, but has no statistics, and changes what a graph holds.
"""

import atexit
import sys
from ctypes import CFUNCTYPE, c_bool, c_int, c_uint64
from typing import Any


def install(cupy: Any, functions: tuple[int, ...]) -> None:
    allocate = CFUNCTYPE(c_uint64, c_uint64, c_int, c_uint64)(functions[0])
    free = CFUNCTYPE(None, c_uint64)(functions[1])
    fill_pool = CFUNCTYPE(None, c_bool)(functions[2])
    bytes_held = CFUNCTYPE(c_uint64, c_int, c_bool)(functions[3])
    empty_cache = CFUNCTYPE(None)(functions[4])
    cuda = cupy.cuda
    started: set[int] = set()
    limited: set[int] = set()

    class GuardedMemory(cuda.UnownedMemory):  # type: ignore[misc, name-defined]
        __slots__ = ()

        def __del__(self) -> None:
            free(self.ptr)

    class MemoryPool(cuda.MemoryPool):  # type: ignore[misc, name-defined]
        def malloc(self, size: int) -> Any:
            device = cuda.runtime.getDevice()
            if self.get_limit():
                limited.add(device)
                return super().malloc(size)
            if device not in started and not cuda.get_current_stream().is_capturing():
                cuda.runtime.free(0)  # makes the context
                started.add(device)
            if address := size and allocate(size, device, cuda.get_current_stream().ptr):
                return cuda.MemoryPointer(GuardedMemory(address, size, None, device), 0)
            fill_pool(True)
            try:
                return super().malloc(size)
            finally:
                fill_pool(False)

        def free_all_blocks(self, stream: Any = None) -> None:
            empty_cache()
            super().free_all_blocks(stream)

        def used_bytes(self) -> Any:
            return super().used_bytes() + bytes_held(cuda.runtime.getDevice(), False)

        def total_bytes(self) -> Any:
            return super().total_bytes() + bytes_held(cuda.runtime.getDevice(), True)

        def free_bytes(self) -> Any:
            return self.total_bytes() - self.used_bytes()

    pool = cupy._default_memory_pool = MemoryPool()
    cuda.set_allocator(pool.malloc)

    @atexit.register
    def mention_own_setting() -> None:
        if limited or cuda.get_allocator() != pool.malloc:
            setting = "limit on CuPy's pool" if limited else "allocator for CuPy"
            print(
                f"rollcage: --guard-memory kept the program's own {setting}, and saw only what that took"
                " from the driver",
                file=sys.stderr,
            )


def guard_once_imported(*functions: int) -> None:
    """CuPy makes its pool last of all, and the import system then marks its spec as finished."""
    cupy = sys.modules["cupy"]
    spec: Any = cupy.__spec__
    plain = type(spec)

    def watch(self: Any, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name == "_initializing" and not value:
            object.__setattr__(self, "__class__", plain)
            if hasattr(cupy, "_default_memory_pool"):
                install(cupy, functions)

    spec.__class__ = type(plain.__name__, (plain,), {"__setattr__": watch})
