"""A small client of the driver that, like numba-cuda, never asks for an error string."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")


class DriverError(Exception):
    pass


def check(status):
    if status:
        raise DriverError(f"status {status}")


def start():
    context = ctypes.c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))
    return context


def live_stream():
    start()
    stream = ctypes.c_void_p()
    check(cuda.cuStreamCreate(ctypes.byref(stream), 0))
    return stream


def dead_stream():
    stream = live_stream()
    check(cuda.cuStreamDestroy_v2(stream))
    return stream


def wait(stream):
    check(cuda.cuStreamSynchronize(stream))


def failing_kernel():
    """The double fails an assertion in the kernel of this name."""
    start()
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    code = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry fail_assertion() { ret; }"
    check(cuda.cuModuleLoadData(ctypes.byref(module), code))
    check(cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"fail_assertion"))
    return kernel


def copy_to_nowhere():
    """Segfaults in the driver."""
    start()
    memory = ctypes.c_uint64()
    check(cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4096)))
    check(cuda.cuMemcpyDtoH_v2(ctypes.c_void_p(4096), memory, ctypes.c_size_t(4096)))


def allocate(size):
    start()
    memory = ctypes.c_uint64()
    check(cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(size)))
    return memory.value


def store(address):
    """Launches a kernel that writes four bytes there."""
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    code = b""".version 8.0\n.target sm_75\n.address_size 64
        .visible .entry store(.param .u64 to, .param .u32 what) {
          .reg .b64 %a; .reg .b32 %v; ld.param.u64 %a, [to]; ld.param.u32 %v, [what]; st.global.u32 [%a], %v; ret;
        }"""
    check(cuda.cuModuleLoadData(ctypes.byref(module), code))
    check(cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"store"))
    values = ctypes.c_uint64(address), ctypes.c_uint32(1)
    arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, values))
    check(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None))
