"""Calls a driver that has every name and does nothing, with one bad argument at a time.

It reads [[function, arguments]] as JSON, where null stands for a page of zeros, and prints which calls got through.
"""

import ctypes
import json
import sys

REACHED_THE_DRIVER = 999

driver = ctypes.CDLL("libcuda.so.1")
reached = []
for name, arguments in json.load(sys.stdin):
    values = [ctypes.create_string_buffer(4096) if a is None else ctypes.c_uint64(a) for a in arguments]
    reached.append(getattr(driver, name)(*values) == REACHED_THE_DRIVER)
print(json.dumps(reached))
