"""One rank of a job on the stand-ins: jobs.py LIBNCCL NAME. A finding must name the lines that are marked."""

import ctypes
import os
import signal
import sys
import threading
import time
import zlib
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

RANK = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
SIZE = int(os.environ.get("WORLD_SIZE") or os.environ["OMPI_COMM_WORLD_SIZE"])
ODD = SIZE - 2
UINT8, INT32, FLOAT32, SUM, MAX = 1, 2, 7, 0, 2
SPIN = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry spin(.param .u64 duration) { ret; }\n"

cuda, nccl = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(sys.argv[1])
all_reduce, broadcast, send, receive = nccl.ncclAllReduce, nccl.ncclBroadcast, nccl.ncclSend, nccl.ncclRecv
all_reduce.argtypes = broadcast.argtypes = [
    c_void_p,
    c_void_p,
    c_size_t,
    *[ctypes.c_int] * 2,
    c_void_p,
    c_void_p,
]
send.argtypes = receive.argtypes = all_reduce.argtypes[1:]
wait = cuda.cuCtxSynchronize


class Id(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char * 128)]


def made(function, *arguments):
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


def join(name="world", rank=RANK, size=SIZE):
    return made(nccl.ncclCommInitRank, size, Id(f"{name}-{zlib.crc32(os.getcwdb())}".encode()), rank)


def split(parent, colour):
    child = c_void_p()
    nccl.ncclCommSplit(parent, colour, 0, byref(child), None)
    return child


def step(comm):
    all_reduce(None, None, 1024, FLOAT32, SUM, comm, None)  # USUAL
    wait()


def begun():
    world = join()
    step(world)
    if RANK == 0:
        print("begun", flush=True)
    return world


def until_told():
    """Whether to go on waiting. The test makes the file when it has seen enough."""
    time.sleep(0.05)
    return not Path("go").exists()


def is_slow():
    world = begun()
    while RANK == ODD and until_told():  # CULPRIT
        pass
    step(world)


def never_joins():
    while RANK == ODD and until_told():  # CULPRIT
        pass
    step(join())


def exits_early():
    world = begun()
    if RANK != ODD:
        step(world)


def crashes():
    world = begun()
    if RANK == ODD:
        time.sleep(2.5)
        os.kill(os.getpid(), signal.SIGSEGV)
    step(world)


def is_given_up_on():
    world = begun()
    signal.alarm(4 if RANK == 0 else 0)
    while RANK == ODD and until_told():  # CULPRIT
        pass
    step(world)


def waits_for_its_own_kernel():
    world = begun()
    if RANK == ODD:
        kernel = made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoadData, SPIN), b"spin")
        duration = ctypes.c_uint64(6 * 10**9)
        cuda.cuLaunchKernel(kernel, *[1] * 6, 0, None, byref(ctypes.pointer(duration)), None)  # CULPRIT
        wait()
    step(world)


def holds_up_a_chain():
    world = begun()
    half = split(world, RANK % 2)
    while RANK == ODD and until_told():  # CULPRIT
        pass
    step(half)
    step(world)


def never_sends():
    world = begun()
    while RANK == ODD and until_told():  # CULPRIT
        pass
    if RANK == ODD:
        send(None, 8, FLOAT32, 0, world, None)
    if RANK == 0:
        receive(None, 8, FLOAT32, ODD, world, None)
        wait()
    step(world)


def takes_another_order():
    first, second = begun(), join("second")
    for comm in (second, first) if RANK == ODD else (first, second):
        step(comm)


def differ(function, *arguments):
    world = begun()
    if RANK == ODD:
        function(None, None, *arguments, world, None)  # CULPRIT
    else:
        step(world)
    step(world)


def has_another_count():
    differ(all_reduce, 512, FLOAT32, SUM)


def has_another_type():
    differ(all_reduce, 1024, INT32, SUM)


def has_another_reduction():
    differ(all_reduce, 1024, FLOAT32, MAX)


def has_another_operation():
    differ(broadcast, 1024, FLOAT32, 0)


def has_another_root():
    world = begun()
    broadcast(None, None, 8, FLOAT32, RANK == ODD, world, None)  # CULPRIT
    step(world)


def sends_another_count():
    world = begun()
    nccl.ncclGroupStart()
    send(None, 4 if RANK == ODD else 8, FLOAT32, (RANK + 1) % SIZE, world, None)
    receive(None, 8, FLOAT32, (RANK - 1) % SIZE, world, None)
    nccl.ncclGroupEnd()
    step(world)


def has_another_count_in_a_graph():
    world, stream, graph = begun(), made(cuda.cuStreamCreate, 1), c_void_p()
    cuda.cuStreamBeginCapture_v2(stream, 0)
    all_reduce(None, None, 4 if RANK == ODD else 8, FLOAT32, SUM, world, stream)  # CULPRIT
    cuda.cuStreamEndCapture(stream, byref(graph))
    cuda.cuGraphLaunch(made(cuda.cuGraphInstantiateWithFlags, graph, ctypes.c_uint64(0)), stream)
    step(world)


def is_healthy():
    world = begun()
    half = split(world, RANK % 2)
    for _ in range(3 + RANK % 2):
        all_reduce(None, None, 8 + RANK % 2, FLOAT32, SUM, half, None)
    broadcast(None, None, *((32, UINT8) if RANK == ODD else (8, FLOAT32)), 0, world, None)
    nccl.ncclGroupStart()
    for function, peer in [(send, RANK + 1), (receive, RANK - 1)][:: 1 if RANK % 2 else -1]:
        function(None, 8, FLOAT32, peer % SIZE, world, None)
    nccl.ncclGroupEnd()
    time.sleep(1.5 if RANK == ODD else 0)
    for _ in range(20):
        step(world)
    nccl.ncclCommDestroy(half)


def fails_after_a_long_last_wait():
    world = begun()
    time.sleep(2 if RANK == ODD else 0)
    step(world)
    if RANK == 0:
        time.sleep(1)
        sys.exit(1)


def fails_after_a_slow_rank_has_come():
    is_slow()
    time.sleep(2)
    if RANK == 0:
        os.kill(os.getpid(), signal.SIGSEGV)


def joins_a_subgroup_late():
    if RANK != 1:
        time.sleep(RANK)
        step(join("pair", RANK // 2, 2))


def joins_late():
    """Rank 1 is late before it has called CUDA, below."""
    step(join(f"world-{os.environ['RUN']}"))


def goes_on_after_a_signal():
    signal.signal(signal.SIGINT, lambda *_: None)
    world = begun()
    time.sleep(2)
    while RANK == ODD and until_told():  # CULPRIT
        pass
    step(world)


def starts_again_after_a_mismatch():
    world = begun()
    all_reduce(None, None, 1 + RANK, FLOAT32, SUM, world, None)
    time.sleep(1.5)
    nccl.ncclCommDestroy(world)
    world = join("again")
    while RANK == ODD and until_told():  # CULPRIT
        pass
    step(world)


def has_a_thread_for_each_rank():
    def run(rank):
        cuda.cuCtxSetCurrent(made(cuda.cuDevicePrimaryCtxRetain, 0))
        comm = join("threads", rank, 2)
        while rank == 1 and until_told():
            pass
        step(comm)

    threading.Thread(target=run, args=[1]).start()
    run(0)


def works_until_told():
    world = begun()
    while until_told():
        step(world)


signal.alarm(60)
Path(f"started-{RANK}").touch()
while len(list(Path().glob("started-*"))) < SIZE:
    time.sleep(0.05)
if sys.argv[2] == "joins_late":
    time.sleep(2 * RANK)
cuda.cuInit(0)
cuda.cuCtxSetCurrent(made(cuda.cuDevicePrimaryCtxRetain, 0))
globals()[sys.argv[2]]()
