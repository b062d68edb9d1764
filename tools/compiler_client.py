"""NVIDIA's compilers through ctypes, as Numba and CuPy call them. For the tests and benchmarks."""

from __future__ import annotations

import ctypes as c
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

CUBIN, PTX, LTOIR, FATBIN, LIBRARY = 1, 2, 3, 4, 6


def raw(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def strings(texts: Sequence[str]) -> Any:
    return (c.c_char_p * len(texts))(*map(raw, texts))


class Handle:
    """One program or link. `status` is that of the last call that did any work."""

    prefix = ""
    logs: Sequence[str] = ("ProgramLog",)
    outputs: Sequence[str] = ()

    def __init__(self, library: str) -> None:
        self.library = c.CDLL(library)
        self.handle = c.c_void_p()
        self.status = 0

    def function(self, name: str) -> Any:
        return getattr(self.library, self.prefix + name)

    def call(self, name: str, *arguments: object) -> int:
        return int(self.function(name)(self.handle, *arguments))

    def get(self, name: str) -> bytes | int:
        """The bytes, or the status if there are none."""
        size = c.c_size_t()
        status = self.call(f"Get{name}Size", c.byref(size))
        buffer = c.create_string_buffer(size.value + 1)
        return status or self.call(f"Get{name}", buffer) or buffer.raw[: size.value]

    def log(self) -> str:
        text = self.get(self.logs[0])
        return text.rstrip(b"\0").decode() if isinstance(text, bytes) else ""

    def everything(self) -> dict[str, object]:
        """All that a program can learn from the handle, with long outputs as digests."""
        seen: dict[str, object] = {"status": self.status}
        for name in (*self.logs, *self.outputs):
            value = self.get(name)
            long = isinstance(value, bytes) and name in self.outputs and len(value) > 8
            seen[name] = (
                hashlib.sha256(value).hexdigest() if long and isinstance(value, bytes) else repr(value)
            )
        return seen

    def destroy(self) -> None:
        self.function("Destroy" if self.prefix == "nvJitLink" else "DestroyProgram")(c.byref(self.handle))


class Nvvm(Handle):
    prefix = "nvvm"
    outputs = ("CompiledResult",)

    def __init__(self, library: str, *modules: str | bytes) -> None:
        super().__init__(library)
        self.function("CreateProgram")(c.byref(self.handle))
        for module in modules:
            self.add(module)

    def add(self, module: str | bytes, function: str = "AddModuleToProgram") -> Nvvm:
        self.status = self.call(function, raw(module), c.c_size_t(len(raw(module))), b"module")
        return self

    def compile(self, *options: str, function: str = "CompileProgram") -> Nvvm:
        self.status = self.call(function, len(options), strings(options))
        return self


class Nvrtc(Handle):
    prefix = "nvrtc"
    outputs = ("PTX", "CUBIN", "LTOIR", "OptiXIR")

    def __init__(
        self, library: str, source: str, name: str = "a.cu", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(library)
        given = headers or {}
        lists = strings(list(given.values())), strings(list(given))
        self.function("CreateProgram")(c.byref(self.handle), raw(source), raw(name), len(given), *lists)

    def compile(self, *options: str) -> Nvrtc:
        self.status = self.call("CompileProgram", len(options), strings(options))
        return self

    def lowered(self, expression: str) -> str | int:
        name = c.c_char_p()
        return self.call("GetLoweredName", raw(expression), c.byref(name)) or (name.value or b"").decode()


class JitLink(Handle):
    prefix = "nvJitLink"
    logs = ("ErrorLog", "InfoLog")
    outputs = ("LinkedCubin", "LinkedPtx")

    def __init__(self, library: str, *options: str, abi: str = "") -> None:
        super().__init__(library)
        self.abi = abi
        self.status = self.function("Create")(c.byref(self.handle), len(options), strings(options))

    def function(self, name: str) -> Any:
        return getattr(self.library, f"__nvJitLink{name}_{self.abi}") if self.abi else super().function(name)

    def add(self, data: str | bytes, kind: int = PTX) -> JitLink:
        size = c.c_size_t(len(raw(data)) + (kind == PTX))
        self.status = self.status or self.call("AddData", kind, raw(data), size, b"input")
        return self

    def add_file(self, path: str, kind: int = PTX) -> JitLink:
        self.status = self.status or self.call("AddFile", kind, raw(path))
        return self

    def complete(self) -> JitLink:
        self.status = self.status or self.call("Complete")
        return self
