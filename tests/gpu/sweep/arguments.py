"""Sound arguments for each entry point of the driver, and the ways to spoil one of them.

An argument is a number, the name of a type in things.py, bytes to point at, or a list of such words to point at.
"""

import re
from fnmatch import fnmatchcase

PTX = b""".version 8.0
.target sm_75
.address_size 64
.global .u32 mark;
.visible .entry store(.param .u64 p) { .reg .b64 %a; ld.param.u64 %a, [p]; st.global.u32 [%a], 7; ret; }
"""
PAGE = 2 << 20


def pair(low, high):
    return low | high << 32


DEVICE = pair(1, 0)  # a CUmemLocation
FLOATS = pair(0x20, 1)  # a format and its channels
ONE_THREAD = [pair(1, 1)] * 3
KERNEL_ARGUMENTS = [["CUdeviceptr"]]
KERNEL_NODE = ["CUfunction", *ONE_THREAD, 0, KERNEL_ARGUMENTS, 0]
TO_ARRAY = [0, 0, 0, 0, 2, 0, "CUdeviceptr", 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, "CUarray", 0, 0, 0, 16, 1, 1]
WRITE_VALUE = [2, "CUdeviceptr"]
ALLOCATION = [pair(1, 1), DEVICE]

BY_TYPE = {
    "CUDA_ARRAY_DESCRIPTOR*": [64, 64, FLOATS],
    "CUDA_ARRAY3D_DESCRIPTOR*": [64, 64, 0, FLOATS],
    "CUDA_BATCH_MEM_OP_NODE_PARAMS*": ["CUcontext", 1, WRITE_VALUE],
    "CUDA_EXTERNAL_MEMORY_BUFFER_DESC*": [0, PAGE],
    "CUDA_EXT_SEM_SIGNAL_NODE_PARAMS*": [["CUexternalSemaphore"], [], 1],
    "CUDA_EXT_SEM_WAIT_NODE_PARAMS*": [["CUexternalSemaphore"], [], 1],
    "CUDA_HOST_NODE_PARAMS*": ["CUhostFn", 0],
    "CUDA_KERNEL_NODE_PARAMS*": KERNEL_NODE,
    "CUDA_KERNEL_NODE_PARAMS_v1*": KERNEL_NODE,
    "CUDA_LAUNCH_PARAMS*": ["CUfunction", *ONE_THREAD, 0, "CUstream", KERNEL_ARGUMENTS],
    "CUDA_MEMCPY2D*": [0, 0, 2, 0, "CUdeviceptr", 0, 16, 0, 0, 3, 0, 0, "CUarray", 0, 16, 1],
    "CUDA_MEMCPY3D*": TO_ARRAY,
    "CUDA_MEMCPY3D_PEER*": [*TO_ARRAY[:8], "CUcontext", *TO_ARRAY[9:19], "CUcontext", *TO_ARRAY[20:]],
    "CUDA_MEMCPY3D_BATCH_OP*": [1, "CUdeviceptr", 0, 0, 0, 2, "CUarray", 0, 0, 0, 4, 1, 1, 1],
    "CUDA_MEMSET_NODE_PARAMS*": ["CUdeviceptr", 0, pair(0, 4), 1, 1],
    "CUDA_MEM_ALLOC_NODE_PARAMS*": [1, DEVICE, *[0] * 9, [DEVICE, 3], 1, 256],
    "CUDA_RESOURCE_DESC*": [0, "CUarray"],
    "CUDA_RESOURCE_VIEW_DESC*": [0, 64, 64],
    "CUarrayMapInfo*": [0, "CUarray", 0, 0, 0, 0, 0, pair(1, 0), "CUmemGenericAllocationHandle", 0, 1],
    "CUgraphNodeParams*": [0, 0, *KERNEL_NODE],
    "CUlaunchConfig*": [*ONE_THREAD, 0, "CUstream", [2], 1],
    "CUmemAccessDesc*": [DEVICE, 3],
    "CUmemAllocationProp*": ALLOCATION,
    "CUmemLocation": DEVICE,
    "CUmemLocation*": [DEVICE],
    "CUmemPoolProps*": ALLOCATION,
    "CUmemcpyAttributes*": [1],
    "CUmemAllocationHandleType": 1,
    "CUmemAllocationType": 1,
    "CUmemRangeHandleType": 1,
    "CUmem_advise": 1,
    "CUmem_range_attribute": 1,
    "CUmem_range_attribute*": [1],
    "CUmemPool_attribute": 4,
    "CUpointer_attribute": 2,
    "CUpointer_attribute*": [2],
    "CUdevice_attribute": 1,
    "CUdevResourceType": 1,
    "CUjitInputType": 1,
    "CUjit_option*": [2],
    "CUkernelNodeAttrID": 8,
    "CUstreamAttrID": 8,
    "CUarray_format": 0x20,
    "CUcoredumpSettings": 1,
    "CUstreamBatchMemOpParams*": WRITE_VALUE,
}

# By function and parameter. The first match wins.
BY_NAME = {
    "cuLaunch*:kernelParams": KERNEL_ARGUMENTS,
    "*:extra": 0,
    "*:userData": 0,
    "cuGetProcAddress:symbol": b"cuInit",
    "*:cudaVersion": 12000,
    "cu*Get[FK]*:name": b"store",
    "cu*Get[GMST]*:name": b"mark",
    "cu*:image": PTX,
    "cu*:code": PTX,
    "cu*:fatCubin": PTX,
    "cuLinkAddData:data": PTX,
    "cuLinkAddData:size": len(PTX),
    "cuGraphDebugDotPrint:path": b"graph.dot",
    "cuLogsDumpToFile:pathToFile": b"log.txt",
    "cuDeviceGetByPCIBusId:pciBusId": b"0:0:0",
    "cuPointerGetAttributes:data": [[]],
    "cuMemRangeGetAttributes:data": [[]],
    "cuMemRangeGetAttributes:dataSizes": [4],
    "cuMemRangeGetAttribute:dataSize": 4,
    "cuMemRangeGet*:devPtr": "managed",
    "cuMem[PAD][rdi]*:devPtr": "managed",
    "cuMem[PD][ri]*:dptrs": ["managed"],
    "cuStreamAttachMemAsync:dptr": "managed",
    "cuStreamAttachMemAsync:length": 0,
    "cuStreamAttachMemAsync:flags": 1,
    "cuMemAllocManaged:flags": 1,
    "cuMemAllocPitch:ElementSizeBytes": 4,
    "cuMemHostRegister:p": [],
    "cuMem*Host*:p": "pinned",
    "cuMemMap:ptr": "reservation",
    "cuMemAddressFree:ptr": "reservation",
    "cuMemAddressReserve:addr": 0,
    "cuMem[USG]*[ps]:ptr": "mapping",
    "cuMemRetainAllocationHandle:addr": "mapping",
    "cuMemRetainAllocationHandle:handle": [],
    "cuMem[CMUSAG]*:size": PAGE,
    "cuMemcpyBatchAsync:dsts": ["CUdeviceptr"],
    "cuMemcpyBatchAsync:srcs": ["CUdeviceptr"],
    "cuGraphMemFreeNode*:dptr*": [],
    "cuGraphAddMemFreeNode:dptr": "graph_memory",
    "cuGraph*Get*:[ftd][roe]*": [],
    "cuGraph*:from": ["CUgraphNode"],
    "cuGraph*:to": ["other_node"],
    "cuGraph*:dependencies": ["CUgraphNode"],
    "cuGraph*:childGraph": "other_graph",
    "cuGraph*:hClonedGraph": "clone",
    "cuStream*Capture[TD]*:dependencies": ["CUgraphNode"],
    "cuGraphGet*:num*": [4],
    "cuGraphNodeGetDep*:num*": [4],
    "cuGraphics*apResources:resources": ["CUgraphicsResource"],
    "*:extSemArray": ["CUexternalSemaphore"],
    "cuCtx[DP][eu][st]*:ctx": "other_context",
    "cuDev*:input": "resource",
    "cuDevResourceGenerateDesc:resources": "resource",
    "cuDevSmResourceSplitByCount:nbGroups": [1],
    "cuGreenCtx*Create:flags": 1,
    "cuUserObjectCreate:flags": 1,
    "cuTexObjectCreate:pResViewDesc": 0,
    "cuTensorMapEncode*:tensorRank": 3,
    "cuTensorMap*:globalAddress": "CUdeviceptr",
    "cuTensorMap*:globalDim": [16, 4, 4],
    "cuTensorMap*:globalStrides": [16, 64],
    "cuTensorMap*:boxDim": [pair(16, 1), 1],
    "cuTensorMap*:elementStrides": [pair(1, 1), 1],
    "cuTensorMapReplaceAddress:tensorMap": "tensor_map",
    "cuOccupancy*:blockSizeToDynamicSMemSize": 0,
    "cuStreamWaitValue*:value": 0,
    "cuCtxCreate:numParams": 0,
    "cuLibraryLoad*:libraryOptions": [1],
    "*:sizes": [16],
    "*:size": 16,
}
ONES = re.compile(r"(?i)^n$|^nb|^num|count$|dim|^(grid_)?(width|height)$|^[xyz]$|^blocksize$|enabled")
SIXTEENS = re.compile(r"(?i)bytes|pitch|^len$|^buffersize$|perpixel|percolumn")

# Those that act on other processes or on how the GPU is run, the private one, and those that wait for other GPUs.
LEFT_OUT = ["cuCheckpoint*", "cuCoredumpSet*", "cuProfiler*", "cuGetExportTable", "cuMulticastBind*"]


def sound(function, parameter, handle_types):
    type_ = parameter.type.removeprefix("const ")
    for pattern, value in BY_NAME.items():
        if fnmatchcase(f"{function.base_name}:{parameter.name}", pattern):
            return [value] if type_.endswith("*") and pattern == "*:size" else value
    is_result = not parameter.type.startswith("const") and "Get" in function.name and "CUmemLoc" not in type_
    if type_ in BY_TYPE and not (is_result and type_.endswith("*") and "attribute" not in type_):
        return BY_TYPE[type_]
    if type_ in handle_types:
        return type_
    if type_.endswith("*"):
        return b"kernels.ptx" if parameter.type == "const char*" else []
    return 16 if SIXTEENS.search(parameter.name) else int(bool(ONES.search(parameter.name)))


def spoilings(argument, path, writable=False):
    """(path, way) for each word of the argument that is a handle or a pointer."""
    if isinstance(argument, str):
        yield from ((path, way) for way in ("dead", "wild", "wrong-kind"))
    elif not isinstance(argument, int):
        yield path, "wild"
        if writable:
            yield path, "read-only"
        for index, word in enumerate(argument if isinstance(argument, list) else []):
            yield from spoilings(word, [*path, index])


def cases(functions, handle_types):
    """(name, function, arguments, path, way), with one for each function that has nothing spoiled."""
    for function in functions:
        obsolete = function.has_32_bit_pointers or any("DESCRIPTOR_v1" in p.type for p in function.parameters)
        if obsolete or function.name.endswith(("_ptsz", "_ptds")):
            continue
        if any(fnmatchcase(function.name, pattern) for pattern in LEFT_OUT):
            continue
        arguments = [sound(function, parameter, handle_types) for parameter in function.parameters]
        yield f"{function.name} sound", function.name, arguments, [], "sound"
        for index, parameter in enumerate(function.parameters):
            writable = arguments[index] == [] and not parameter.type.startswith("const")
            for path, way in spoilings(arguments[index], [index], writable):
                place = ".".join([parameter.name, *map(str, path[1:])])
                yield f"{function.name}:{place} {way}", function.name, arguments, path, way
