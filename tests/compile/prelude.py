"""What the programs of these tests start with."""

import ctypes
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from compile.inputs import *  # noqa: F403
from compiler_client import CUBIN, FATBIN, LIBRARY, LTOIR, JitLink, Nvrtc, Nvvm

NVVM, NVRTC, JITLINK, STAND_IN = sys.argv[1:5]
LIBDEVICE = Path(sys.argv[5])


def say(*values):
    """Hands values to the test, which reads them as `run.said`."""
    print("said", json.dumps(values, default=lambda data: data.decode("latin-1")), flush=True)


def stand_in(source):
    return Nvrtc(STAND_IN, source).compile()


def compiled_by(program):
    return int(program.get("PTX").split()[-1])


def helpers():
    """The template and the workers of this process."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
        except OSError:
            continue
        if words[0].endswith(b"rollcage-worker") and int(words[1]) == os.getpid():
            found.append(int(process.name))
    return found
