"""A job that links kernels and makes mistakes by turns, and prints a digest of each result.

job.py NVJITLINK STEPS [mistakes [lingers]]

One that lingers ends only when its input does.
"""

import ctypes
import sys

from compile.inputs import ptx
from compiler_client import JitLink


def link(library, number):
    handle = JitLink(library, "-arch=sm_90").add(ptx(f"k{number}")).complete()
    result = handle.status or handle.everything()["LinkedCubin"]
    handle.destroy()
    return result


if __name__ == "__main__":
    for step in range(int(sys.argv[2])):
        print(link(sys.argv[1], step), flush=True)
        if sys.argv[3:]:
            eval("\n" * step + "ctypes.CDLL('libcuda.so.1').cuStreamQuery(0x1230)", {"ctypes": ctypes})
    if sys.argv[4:]:
        sys.stdin.read()
