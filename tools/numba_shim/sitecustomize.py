"""numba-cuda 0.30 needs numpy.row_stack, which NumPy 2.5 lacks. On PYTHONPATH, this reaches spawned children too."""

import contextlib

with contextlib.suppress(ImportError):
    import numpy

    vars(numpy).setdefault("row_stack", numpy.vstack)
