"""Tells whether Numba is calling a driver function with too few arguments (src/intercept/driver/numba.cpp)."""

import sys


def short_caller(symbol: str, parameters: int) -> str:
    """The client and its version, or nothing if its prototype is right. Numba's wrapper is the caller."""
    wrapper = sys._getframe(1)
    function = wrapper.f_locals.get("libfn")
    prototype = getattr(function, "argtypes", None)
    if prototype is None or getattr(function, "__name__", "") != symbol or len(prototype) >= parameters:
        return ""
    separate = "/numba_cuda/" in wrapper.f_code.co_filename
    title, module = ("numba-cuda", "numba_cuda") if separate else ("Numba", "numba")
    return f"{title} {getattr(sys.modules.get(module), '__version__', '')}".strip()
