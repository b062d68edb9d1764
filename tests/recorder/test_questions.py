"""Which of the frequent queries are on record."""

import json
import sys

from harness import on_both
from python.programs import IMPORTS, write

PROGRAM = """
    def ask():
        for _ in range(5):
            check(cuda.cuKernelGetFunction(ctypes.byref(ctypes.c_void_p()), kernel))

    start()
    library, kernel, other = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    ptx = b".version 8.0 .target sm_75 .address_size 64 .visible .entry k() { ret; }"
    check(cuda.cuLibraryLoadData(ctypes.byref(library), ptx, None, None, 0, None, None, 0))
    check(cuda.cuLibraryGetKernel(ctypes.byref(kernel), library, b"k"))
    ask()
    check(cuda.cuCtxCreate_v2(ctypes.byref(other), 0, 0))
    ask()
    cuda.cuStreamQuery(dead_stream())
"""


@on_both
def test_first_question_about_a_kernel_in_each_context(driver, rollcage, tmp_path):
    """The driver may load the kernel then, and so hang or crash."""
    run = rollcage(sys.executable, write(tmp_path, PROGRAM), env=IMPORTS)
    assert run.rules == ["stream-destroyed"], run
    calls = json.loads((run.incidents[0] / "calls.json").read_text())
    assert sum(call.get("count", 1) for call in calls if call["call"] == "cuKernelGetFunction") == 2
