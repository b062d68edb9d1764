"""Link one kernel with nvJitLink, in this process, as Numba does: link_kernel.py [LIBRARY].

The kernel is sound, but the name of its source is 20,000 characters long, as generated names can be.
"""

import ctypes
import sys

PTX = f""".version 7.8
.target sm_75
.address_size 64
.file 1 "{"d" * 20000}"
.visible .entry kernel() {{ .loc 1 1 0
  ret; }}
""".encode()
INPUT_PTX = 2

linker = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libnvJitLink.so.13")
link, size = ctypes.c_void_p(), ctypes.c_size_t()
status = (
    linker.nvJitLinkCreate(ctypes.byref(link), 1, (ctypes.c_char_p * 1)(b"-arch=sm_90"))
    or linker.nvJitLinkAddData(link, INPUT_PTX, PTX, ctypes.c_size_t(len(PTX) + 1), b"kernel.ptx")
    or linker.nvJitLinkComplete(link)
    or linker.nvJitLinkGetLinkedCubinSize(link, ctypes.byref(size))
)
print(f"The link failed with status {status}." if status else f"Linked a cubin of {size.value} bytes.")
sys.exit(1 if status else 0)
