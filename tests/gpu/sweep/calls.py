"""calls.py CASES: makes the pickled calls of the sweep, and prints a line for each: its name and result.

A call that crashes has its thread parked, which spares starting the driver again for each. The process ends when the
driver no longer answers.
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
import time

from things import OUT, Things, UnavailableError, driver, libc

outcomes = queue.SimpleQueue()


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def park(_signal):
    outcomes.put("crashed")
    time.sleep(600)


def make_call(function, arguments, path, way):
    things = Things(function)
    things.call("cuCtxSetCurrent", context)
    if "EndCapture" in function or "CaptureInfo" in function or "UpdateCapture" in function:
        things.word("CUgraphNode")
        things.call("cuStreamBeginCaptureToGraph", "CUstream", "CUgraph", 0, 0, 0, 2)
    words = (ctypes.c_uint64 * len(arguments))(*map(things.word, arguments))
    place, argument = ctypes.addressof(words), arguments
    for depth, index in enumerate(path):
        place = (ctypes.c_uint64.from_address(place).value if depth else place) + 8 * index
        argument = argument[index]
    if path:
        ctypes.c_uint64.from_address(place).value = things.spoiled(argument, way)
    outcomes.put("calling")
    result = getattr(driver, function)(*map(ctypes.c_uint64, words))
    driver.cuStreamSynchronize(
        ctypes.c_uint64(things.made.get("CUstream", 0) * function.endswith(("Func", "back")))
    )
    if "other_context" in things.made and not (result == 0 and function.startswith(("cuCtxDe", "cuCtxPush"))):
        things.end("other_context")
    if result == 0 and function.startswith("cuCtxCreate") and way != "wild":
        things.call("cuCtxDestroy_v2", things.call("cuCtxGetCurrent", OUT))
    return result


def attempt(case):
    try:
        outcomes.put(str(make_call(*case)))
    except (UnavailableError, AttributeError) as error:
        outcomes.put(f"unavailable: {error}")


Things("").call("cuInit", 0)
context = Things("").call("cuDevicePrimaryCtxRetain", OUT, 0)
for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE):
    libc.signal(number, park)
with open(sys.argv[1], "rb") as file:
    cases = pickle.load(file)
has_crashed = False
for name, *case in cases:
    threading.Thread(target=attempt, args=(case,), daemon=True).start()
    try:
        outcome = outcomes.get(timeout=0.25 if has_crashed else 10)
        if outcome == "calling":
            outcome = outcomes.get(timeout=0.25 if has_crashed else 10)
        elif name != cases[0][0] and "no end" not in outcome and "symbol" not in outcome:
            break  # what went before may be the cause
    except queue.Empty:
        if name != cases[0][0]:
            break
        outcome = "hung"
    has_crashed |= outcome == "crashed"
    os.write(1, f"{name}\t{outcome}\n".encode())
    if outcome == "hung" or name.startswith(("cuDevicePrimaryCtxRe", "cuStreamBegin", "cuCtxDetach")):
        break
os._exit(0)
