"""Calls a driver that has every name and does nothing, with one bad argument at a time.

It reads [[function, arguments]] as JSON, where a list stands for a page that begins with those words, and prints
which calls got through.
"""

import ctypes
import json
import sys

FROM_THE_DRIVER = (0, 999)

driver = ctypes.CDLL("libcuda.so.1")
reached = []
for name, arguments in json.load(sys.stdin):
    values = [(ctypes.c_uint64 * 512)(*a) if isinstance(a, list) else ctypes.c_uint64(a) for a in arguments]
    reached.append(getattr(driver, name)(*values) in FROM_THE_DRIVER)
print(json.dumps(reached))
