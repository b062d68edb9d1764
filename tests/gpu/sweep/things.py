"""Makes and ends whatever an argument of the sweep can name, on the real driver."""

import ctypes
import mmap

from arguments import BY_TYPE, DEVICE, KERNEL_NODE, PAGE, PTX, pair

driver = ctypes.CDLL("libcuda.so.1")
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_uint64
WILD = 0x3F8000003F80
READ_ONLY = libc.mmap(None, 8192, mmap.PROT_READ, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_long(0))
OUT = object()

# The function that makes each, with its arguments, and the one that ends it.
RECIPES = {
    "CUarray": ("cuArray3DCreate_v2", [OUT, [64, 64, 0, pair(0x20, 1), 2]], "cuArrayDestroy"),
    "CUmipmappedArray": (
        "cuMipmappedArrayCreate",
        [OUT, [64, 64, 0, pair(0x20, 1)], 2],
        "cuMipmappedArrayDestroy",
    ),
    "CUtexObject": ("cuTexObjectCreate", [OUT, [0, "CUarray"], [], 0], "cuTexObjectDestroy"),
    "CUsurfObject": ("cuSurfObjectCreate", [OUT, [0, "CUarray"]], "cuSurfObjectDestroy"),
    "CUtexref": ("cuTexRefCreate", [OUT], "cuTexRefDestroy"),
    "CUcontext": ("cuCtxGetCurrent", [OUT], None),
    "other_context": ("cuCtxCreate_v2", [OUT, 0, 0], "cuCtxDestroy_v2"),
    "CUdevResourceDesc": ("cuDevResourceGenerateDesc", [OUT, "resource", 1], None),
    "CUgreenCtx": ("cuGreenCtxCreate", [OUT, "CUdevResourceDesc", 0, 1], "cuGreenCtxDestroy"),
    "CUstream": ("cuStreamCreate", [OUT, 1], "cuStreamDestroy_v2"),
    "CUevent": ("cuEventCreate", [OUT, 0], "cuEventDestroy_v2"),
    "CUmodule": ("cuModuleLoadData", [OUT, PTX], "cuModuleUnload"),
    "CUlibrary": ("cuLibraryLoadData", [OUT, PTX, 0, 0, 0, 0, 0, 0], "cuLibraryUnload"),
    "CUfunction": ("cuModuleGetFunction", [OUT, "CUmodule", b"store"], "CUmodule"),
    "CUkernel": ("cuLibraryGetKernel", [OUT, "CUlibrary", b"store"], "CUlibrary"),
    "CUlinkState": ("cuLinkCreate_v2", [0, 0, 0, OUT], "cuLinkDestroy"),
    "CUmemoryPool": ("cuMemPoolCreate", [OUT, BY_TYPE["CUmemPoolProps*"]], "cuMemPoolDestroy"),
    "CUdeviceptr": ("cuMemAlloc_v2", [OUT, 4096], "cuMemFree_v2"),
    "managed": ("cuMemAllocManaged", [OUT, 4096, 1], "cuMemFree_v2"),
    "pinned": ("cuMemHostAlloc", [OUT, 4096, 2], "cuMemFreeHost"),
    "reservation": ("cuMemAddressReserve", [OUT, PAGE, 0, 0, 0], None),
    "CUmemGenericAllocationHandle": ("cuMemCreate", [OUT, PAGE, [pair(1, 1), DEVICE], 0], "cuMemRelease"),
    "CUgraph": ("cuGraphCreate", [OUT, 0], "cuGraphDestroy"),
    "other_graph": ("cuGraphCreate", [OUT, 0], "cuGraphDestroy"),
    "clone": ("cuGraphClone", [OUT, "filled_graph"], "cuGraphDestroy"),
    "other_node": ("cuGraphAddEmptyNode", [OUT, "CUgraph", 0, 0], "cuGraphDestroyNode"),
    "CUgraphExec": ("cuGraphInstantiateWithFlags", [OUT, "filled_graph", 0], "cuGraphExecDestroy"),
    "CUuserObject": ("cuUserObjectCreate", [OUT, 0, "CUhostFn", 1, 1], None),
    "CUlogsCallbackHandle": ("cuLogsRegisterCallback", ["CUhostFn", 0, OUT], "cuLogsUnregisterCallback"),
}
# A node of the kind that a function's name asks for.
NODES = {
    "Memcpy": ("cuGraphAddMemcpyNode", [BY_TYPE["CUDA_MEMCPY3D*"], "CUcontext"]),
    "Memset": ("cuGraphAddMemsetNode", [BY_TYPE["CUDA_MEMSET_NODE_PARAMS*"], "CUcontext"]),
    "Host": ("cuGraphAddHostNode", [["CUhostFn"]]),
    "Child": ("cuGraphAddChildGraphNode", ["other_graph"]),
    "EventRecord": ("cuGraphAddEventRecordNode", ["CUevent"]),
    "EventWait": ("cuGraphAddEventWaitNode", ["CUevent"]),
    "BatchMemOp": ("cuGraphAddBatchMemOpNode", [BY_TYPE["CUDA_BATCH_MEM_OP_NODE_PARAMS*"]]),
    "": ("cuGraphAddKernelNode_v2", [KERNEL_NODE]),
}
CALLBACKS = ["CUhostFn", "CUstreamCallback", "CUlogsCallback", "CUasyncCallback"]
# These take another API to make.
FOREIGN = [
    "CUexternalMemory",
    "CUexternalSemaphore",
    "CUgraphicsResource",
    "CUsurfref",
    "CUasyncCallbackHandle",
]
TYPES = {*RECIPES, *CALLBACKS, *FOREIGN, "CUgraphNode"}


class UnavailableError(Exception):
    pass


class Things:
    """One of each, made at its first use, for one call of `function`."""

    kept = []  # noqa: RUF012 (the driver may hold on to any of it)

    def __init__(self, function):
        self.function = function
        self.made = {}

    def word(self, argument):
        if isinstance(argument, int):
            return argument
        if isinstance(argument, str):
            if argument not in self.made:
                self.made[argument] = self.make(argument)
            return self.made[argument]
        self.kept.append(memory := ctypes.create_string_buffer(2048 + 64))
        start = -ctypes.addressof(memory) % 64 + ctypes.addressof(memory)
        if isinstance(argument, list):
            argument = b"".join(self.word(word).to_bytes(8, "little") for word in argument)
        ctypes.memmove(start, argument, len(argument))
        return start

    def call(self, name, *arguments):
        """Returns what was put at OUT."""
        out = self.word([])
        words = [ctypes.c_uint64(out if argument is OUT else self.word(argument)) for argument in arguments]
        if result := getattr(driver, name)(*words):
            raise UnavailableError(f"{name} returned {result}")
        return ctypes.c_uint64.from_address(out).value

    def make(self, name):
        if name in RECIPES:
            thing = self.call(RECIPES[name][0], *RECIPES[name][1])
            if name == "other_context":
                self.call("cuCtxPopCurrent_v2", OUT)
            return thing
        if name in CALLBACKS:
            return ctypes.cast(libc.getpid, ctypes.c_void_p).value
        if name in FOREIGN:
            return 0
        return getattr(self, name.removeprefix("CU"))()

    def graphNode(self):  # noqa: N802 (as in cuda.h)
        add, arguments = next(node for kind, node in NODES.items() if kind in self.function)
        return self.call(add, OUT, "CUgraph", 0, 0, *arguments)

    def filled_graph(self):
        self.word("CUgraphNode")
        return self.word("CUgraph")

    def graph_memory(self):
        node = self.word(BY_TYPE["CUDA_MEM_ALLOC_NODE_PARAMS*"])
        self.call("cuGraphAddMemAllocNode", OUT, "other_graph", 0, 0, node)
        return ctypes.c_uint64.from_address(node + 14 * 8).value

    def mapping(self):
        self.call("cuMemMap", "reservation", PAGE, 0, "CUmemGenericAllocationHandle", 0)
        return self.word("reservation")

    def resource(self):
        whole, part = self.word([]), self.word([])
        self.call("cuDeviceGetDevResource", 0, whole, 1)
        self.call("cuDevSmResourceSplitByCount", part, [1], whole, 0, 0, 16)
        return part

    def tensor_map(self):
        made, ones = self.word([]), [pair(1, 1)]
        self.call("cuTensorMapEncodeTiled", made, 0, 1, "CUdeviceptr", [64], [], [16], ones, 0, 0, 0, 0)
        return made

    def end(self, name):
        if name == "CUuserObject":
            return self.call("cuUserObjectRelease", name, 1)
        if name == "mapping":
            return self.call("cuMemUnmap", name, PAGE)
        ending = "cuGraphDestroyNode" if name == "CUgraphNode" else name in RECIPES and RECIPES[name][2]
        if not ending:
            raise UnavailableError("it has no end")
        return self.end(ending) if ending in RECIPES else self.call(ending, name)

    def spoiled(self, argument, way):
        """Call after all else has been made, so that nothing takes a dead thing's address."""
        if way == "wrong-kind":
            return self.word("CUstream" if argument == "CUevent" else "CUevent")
        if way != "dead":
            return WILD if way == "wild" else READ_ONLY
        own = Things(self.function)
        name = "other_context" if argument == "CUcontext" else argument
        dead = own.word(name)
        own.end(name)
        return dead
