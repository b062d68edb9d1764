"""numba-cuda 0.30 needs numpy.row_stack, which NumPy 2.5 lacks."""

import contextlib

with contextlib.suppress(ImportError):
    import numpy

    if not hasattr(numpy, "row_stack"):
        numpy.row_stack = numpy.vstack
