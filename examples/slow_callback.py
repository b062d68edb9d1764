"""A host function in a CuPy stream takes four seconds, and the wait for that stream seems to hang."""

import time

import cupy as cp

stream = cp.cuda.Stream()
stream.launch_host_func(time.sleep, 4)
stream.synchronize()
