"""For Numba 0.59: print PTX whose symbols spell out two records of 400 fields. Needs no GPU."""

from collections import namedtuple
from types import SimpleNamespace
from unittest import mock

import numpy as np
from numba import cuda, from_dtype
from numba.cuda.cudadrv.runtime import Runtime

wide = np.dtype([(f"field_{number:04}", "f4", 2) for number in range(400)], align=True)
record = from_dtype(np.dtype([("wide", wide)], align=True))
Pair = namedtuple("Pair", "first second")
device = SimpleNamespace(compute_capability=(8, 6))


def identity(one):
    return one


def kernel(one):
    on_device(Pair(one, one))


with mock.patch("numba.cuda.dispatcher.get_current_device", lambda: device):
    Runtime.get_version = lambda _: (12, 2)
    on_device = cuda.jit(identity, device=True, debug=True, opt=False)
    print(cuda.compile_ptx(kernel, (record,), debug=True, opt=False, cc=device.compute_capability)[0])
