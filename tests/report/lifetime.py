"""Uses a stream after its context has gone, with work on two threads."""

import ctypes
import threading

cuda = ctypes.CDLL("libcuda.so.1")
PTX = b".version 7.8\n.target sm_75\n.address_size 64\n.visible .entry relax() { ret; }"


def new(function, *arguments):
    handle = ctypes.c_void_p()
    function(ctypes.byref(handle), *arguments)
    return handle


def work(stream):
    cuda.cuCtxSetCurrent(context)
    for step in range(1, 4):
        cuda.cuLaunchKernel(kernel, step, 1, 1, 128, 1, 1, 0, stream, None, None)
        cuda.cuStreamSynchronize(stream)


cuda.cuInit(0)
context = new(cuda.cuCtxCreate_v4, None, 0, 0)
kernel = new(cuda.cuModuleGetFunction, new(cuda.cuModuleLoadData, PTX), b"relax")
results = new(cuda.cuStreamCreate, 0)
helper = threading.Thread(target=work, args=[new(cuda.cuStreamCreate, 1)])
helper.start()
work(results)
helper.join()
cuda.cuCtxDestroy_v2(context)
context = new(cuda.cuCtxCreate_v4, None, 0, 0)
cuda.cuStreamQuery(results)
