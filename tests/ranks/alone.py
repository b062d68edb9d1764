"""Programs of one process to ask the status of: alone.py NAME."""

import ctypes
import functools
import signal
import sys
import threading
import time
from ctypes import byref, c_uint64

SPIN = b""".version 8.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 duration) {
  .reg .b64 %end, %now; .reg .pred %early;
  mov.u64 %now, %globaltimer; ld.param.u64 %end, [duration]; add.u64 %end, %end, %now;
look: mov.u64 %now, %globaltimer; setp.lt.u64 %early, %now, %end; @%early bra look; ret;
}
"""


def made(function, *arguments):
    handle = c_uint64()
    assert function(byref(handle), *arguments) == 0
    return handle


def start():
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(made(cuda.cuDevicePrimaryCtxRetain, 0))
    kernel = made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoadData, SPIN), b"spin")
    return cuda, functools.partial(cuda.cuLaunchKernel, kernel, *[1] * 6, 0, None)


def lasting(seconds):
    return byref(ctypes.pointer(c_uint64(int(seconds * 1e9)))), None


def waits():
    cuda, spin = start()
    for _ in range(3):
        cuda.cuMemAlloc_v2(byref(c_uint64()), c_uint64(1 << 20))  # HOLDS
    spin(*lasting(0.001))
    spin(*lasting(5))  # SPINS
    spin(*lasting(0.001))
    spin(*lasting(0.001))
    print("ready", flush=True)
    cuda.cuCtxSynchronize()  # WAITS


def waits_with_no_handler():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    waits()


def waits_briefly():
    cuda, spin = start()
    print("ready", flush=True)
    for _ in range(600):
        spin(*lasting(0.05))
        cuda.cuCtxSynchronize()


def frees_twice():
    cuda, _ = start()
    block = made(cuda.cuMemAlloc_v2, c_uint64(8))
    cuda.cuMemFree_v2(block)
    cuda.cuMemFree_v2(block)  # FREES AGAIN
    print("ready", flush=True)
    time.sleep(30)


def is_stuck_outside_cuda():
    def take_twice(lock):
        with lock, lock:  # IS LOCKED
            pass

    threading.Thread(target=take_twice, args=[threading.Lock()], daemon=True).start()
    print("ready", flush=True)
    time.sleep(30)  # SLEEPS


for number in signal.SIGTERM, signal.SIGINT:
    signal.signal(number, lambda *_: sys.exit("saved"))
globals()[sys.argv[1]]()
