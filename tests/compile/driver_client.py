"""The driver's JIT through ctypes. Importing this makes a context."""

import ctypes as c
from pathlib import Path

cuda = c.CDLL("libcuda.so.1")
context = c.c_void_p()
assert (
    cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
)

INFO_LOG, INFO_SIZE, ERROR_LOG, ERROR_SIZE, VERBOSE, LINE_INFO = 3, 4, 5, 6, 12, 13
INPUT_PTX = 1


class Options:
    """Log buffers full of junk, as PyCUDA and CUDA.jl pass them."""

    def __init__(self, size=4000):
        self.size = size
        self.info, self.errors = (c.create_string_buffer(b"?" * (size + 1)) for _ in range(2))
        given = {
            INFO_LOG: c.addressof(self.info),
            INFO_SIZE: size,
            ERROR_LOG: c.addressof(self.errors),
            ERROR_SIZE: size,
            LINE_INFO: 1,
        }
        self.values = (c.c_uint64 * len(given))(*given.values())
        self.arguments = len(given), (c.c_int * len(given))(*given), self.values

    def logs(self):
        """Each as its reported size and that much of its text. The driver may count the NUL of a full one."""
        sizes = (min(self.values[at], self.size - 1) for at in (1, 3))
        return [(size, text.raw[:size]) for size, text in zip(sizes, (self.info, self.errors))]


def link(*modules, options=None, from_files=False):
    """The status, and the cubin or None."""
    options = options or Options()
    state, cubin, size = c.c_void_p(), c.c_void_p(), c.c_size_t()
    status = cuda.cuLinkCreate_v2(*options.arguments, c.byref(state))
    for module in modules:
        if from_files:
            Path("linked.ptx").write_text(module)
            status = status or cuda.cuLinkAddFile_v2(state, INPUT_PTX, b"linked.ptx", 0, None, None)
        else:
            length = c.c_size_t(len(module) + 1)
            status = status or cuda.cuLinkAddData_v2(
                state, INPUT_PTX, module.encode(), length, b"input", 0, None, None
            )
    status = status or cuda.cuLinkComplete(state, c.byref(cubin), c.byref(size))
    linked = None if status else c.string_at(cubin, size.value)
    cuda.cuLinkDestroy(state)
    return status, linked


def load(how, image, options=None):
    """The status and the module or library. `how` is the function's name, or cuLink to link the image first."""
    options = options or Options()
    image = image.encode() if isinstance(image, str) else image
    loaded = c.c_void_p()
    if how.startswith("cuLink"):
        status, cubin = link(image.decode(), options=options, from_files=how == "cuLinkAddFile")
        return (status, None) if status else load("cuModuleLoadData", cubin)
    if how in ("cuModuleLoad", "cuLibraryLoadFromFile"):
        Path("image").write_bytes(image)
        image = b"image"
    count, names, values = options.arguments
    more = (names, values, count, None, None, 0) if "Library" in how else options.arguments
    return getattr(cuda, how)(c.byref(loaded), image, *more), loaded


def function(how, loaded, name):
    """The status and the function."""
    found = c.c_void_p()
    if "Library" not in how:
        return cuda.cuModuleGetFunction(c.byref(found), loaded, name.encode()), found
    kernel = c.c_void_p()
    status = cuda.cuLibraryGetKernel(c.byref(kernel), loaded, name.encode())
    return status or cuda.cuKernelGetFunction(c.byref(found), kernel), found


def variable(how, loaded, name):
    """The status and the size."""
    address, size = c.c_uint64(), c.c_size_t()
    getter = cuda.cuLibraryGetGlobal if "Library" in how else cuda.cuModuleGetGlobal_v2
    return getter(c.byref(address), c.byref(size), loaded, name.encode()), size.value


def computed_by(kernel):
    """What a kernel of `inputs.ptx` stores."""
    out, value = c.c_uint64(), c.c_int()
    assert cuda.cuMemAlloc_v2(c.byref(out), c.c_size_t(4)) == 0
    assert (
        cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, (c.c_void_p * 1)(c.addressof(out)), None) == 0
    )
    assert cuda.cuMemcpyDtoH_v2(c.byref(value), out, c.c_size_t(4)) == 0
    return value.value


LOADERS = (
    "cuLinkAddData",
    "cuLinkAddFile",
    "cuModuleLoad",
    "cuModuleLoadData",
    "cuModuleLoadDataEx",
    "cuLibraryLoadData",
    "cuLibraryLoadFromFile",
)
