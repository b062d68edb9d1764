"""A mistake on each client, which prints the exception that it becomes: mistaken.py NAME."""

import ctypes
import mmap
import sys
import warnings

import numpy as np

warnings.simplefilter("ignore")


def read_only_array(size):
    memory = mmap.mmap(-1, size)
    array = np.frombuffer(memory, np.uint8)
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(size), mmap.PROT_READ)
    return array


def use_numba():
    from numba import cuda

    values = cuda.to_device(np.ones(1 << 20, np.uint8))
    values.copy_to_host(read_only_array(1 << 20))  # numba's mistake


def use_cupy():
    import cupy as cp

    values = cp.ones(16)
    handle = cp.cuda.runtime.streamCreate()  # cupy's stream is made
    cp.cuda.runtime.streamDestroy(handle)  # cupy's stream is ended
    cp.cuda.runtime.memsetAsync(values.data.ptr, 0, 8, handle)  # cupy's mistake


def use_torch():
    import torch

    values = torch.ones(1 << 20, dtype=torch.uint8, device="cuda")
    torch.from_numpy(read_only_array(1 << 20)).copy_(values)  # torch's mistake


try:
    globals()[f"use_{sys.argv[1]}"]()
except Exception as error:
    print("raised", type(error).__name__, *getattr(error, "__notes__", []))
