"""Uses a stream after destroying it, from CuPy. Needs a GPU; run it with and without `rollcage`."""

import cupy as cp


def fetch(values: cp.ndarray, stream: int) -> None:
    values.get(stream=cp.cuda.ExternalStream(stream))


handle = cp.cuda.runtime.streamCreate()
result = cp.ones(1024)
cp.cuda.runtime.streamDestroy(handle)
fetch(result, handle)
