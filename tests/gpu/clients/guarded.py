"""Programs of the frameworks for --guard-memory. A finding must name the lines that are marked."""

import functools
import os
import sys
import threading

FILL = 'extern "C" __global__ void fill(float* p, int from, int to) { for (int i = from; i < to; ++i) p[i] = 7; }'


def triton_copy():
    import triton
    import triton.language as tl

    @triton.jit
    def copy(to, source, block: tl.constexpr):
        tl.store(to + tl.arange(0, block), tl.load(source + tl.arange(0, block)))

    return copy


def filler(address, start, end):
    import cupy

    arguments = cupy.uint64(address), cupy.int32(start), cupy.int32(end)
    return functools.partial(cupy.RawKernel(FILL, "fill"), (1,), (1,), arguments)


def triton_reads_past_a_tensor():
    import torch

    copy, to = triton_copy(), torch.zeros(1024, device="cuda")
    short = torch.zeros(600, device="cuda")  # NAMED
    copy[(1,)](to, short, 512)
    copy[(1,)](to, short, 1024)  # CULPRIT
    torch.cuda.synchronize()


def triton_writes_into_the_slack():
    import torch

    copy, source = triton_copy(), torch.ones(1024, device="cuda")
    short = torch.zeros(1023, device="cuda")  # NAMED
    copy[(1,)](short, source, 1024)  # NAMED


def pytorchs_own_kernel_leaves_a_tensor():
    import torch

    class Longer:
        def __init__(self, tensor):
            self.__cuda_array_interface__ = {**tensor.__cuda_array_interface__, "shape": (1 << 16,)}

    other = torch.zeros(1 << 16, device="cuda")
    short = torch.zeros(128, device="cuda")  # NAMED
    longer = torch.as_tensor(Longer(short), device="cuda")
    torch.neg(other, out=longer)  # CULPRIT
    torch.cuda.synchronize()


def triton_is_given_a_freed_tensor():
    import torch

    class Stale:
        dtype = torch.float32

        def __init__(self, address):
            self.data_ptr = lambda: address

    copy, to, old = triton_copy(), torch.zeros(512, device="cuda"), torch.ones(512, device="cuda")
    stale = Stale(old.data_ptr())
    del old  # NAMED
    new = torch.zeros(512, device="cuda")
    copy[(1,)](to, stale, 512)  # NAMED
    return new


def cupys_first_array_is_overrun():
    import cupy

    array = cupy.zeros(601, "f")  # NAMED
    filler(array.data.ptr, 0, 602)()  # NAMED


def numba_writes_before_an_array():
    from numba import cuda

    array = cuda.device_array(600, "f")  # NAMED
    filler(array.__cuda_array_interface__["data"][0], -1, 600)()  # NAMED


def jaxs_array_is_overrun():
    import jax.numpy as jnp

    array = jnp.zeros(601).block_until_ready()
    filler(array.unsafe_buffer_pointer(), 0, 2000)()  # CULPRIT
    import cupy

    cupy.cuda.Device().synchronize()


def pytorchs_statistics():
    import torch

    small = torch.empty(1000, dtype=torch.uint8, device="cuda")
    large = torch.empty(40 << 20, dtype=torch.uint8, device="cuda")
    print(small.data_ptr() % 512, torch.cuda.memory_allocated(), torch.cuda.get_allocator_backend())
    del large
    print(
        torch.cuda.memory_allocated(),
        torch.cuda.max_memory_allocated(),
        torch.cuda.memory_reserved() > 40 << 20,
    )
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.empty_cache()
    print(
        torch.cuda.max_memory_allocated(), torch.cuda.memory_reserved(), len(torch.cuda.memory_summary()) > 0
    )
    print(torch.cuda.memory_stats()["requested_bytes.all.current"], torch._lazy_clone(small).shape)


def pytorchs_streams():
    import torch

    side, sums = torch.cuda.Stream(), []
    for recorded in True, False:
        tensor = torch.ones(1 << 20, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(400_000_000)
            sums.append(tensor.add_(1).sum())
        if recorded:
            tensor.record_stream(side)
        del tensor
        if not recorded:
            torch.cuda.current_stream().wait_stream(side)
        for _ in range(300):
            torch.zeros(1 << 20, device="cuda")
        torch.cuda.synchronize()
    print([total.item() for total in sums])


def pytorchs_graphs_and_pools():
    import torch

    torch.manual_seed(0)
    layer, given = torch.nn.Linear(33, 7).cuda(), torch.ones(5, 33, device="cuda", requires_grad=True)
    graphed = torch.cuda.make_graphed_callables(layer, (given,))
    for _ in range(3):
        graphed(given).sum().backward()
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        pooled = torch.ones(10, device="cuda")
    print(round(given.grad.sum().item(), 3), len(pool.snapshot()), pooled.sum().item())
    del pooled


def pytorch_in_a_forked_child():
    import torch

    tensor = torch.ones(10, device="cuda")
    if (child := os.fork()) == 0:
        del tensor
        os._exit(0)
    print(os.waitpid(child, 0)[1], tensor.sum().item())


def pytorch_empties_its_cache_to_fit():
    import torch

    size = torch.cuda.mem_get_info()[0] * 6 // 10
    torch.empty(size, dtype=torch.uint8, device="cuda")
    torch.empty(size + (1 << 28), dtype=torch.uint8, device="cuda")
    try:
        torch.empty(1 << 61, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        print(torch.ones(3, device="cuda").sum().item())


def cupys_pool_and_streams():
    import cupy

    pool = cupy.get_default_memory_pool()
    array = cupy.arange(1000, dtype="f")
    print(array.data.ptr % 512, pool.used_bytes(), isinstance(pool, cupy.cuda.MemoryPool))
    stream = cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with stream:
        doubled = array * 2
        stream.begin_capture()
        tripled = array * 3
        stream.end_capture().launch()
        stream.synchronize()
    del stream
    thread = threading.Thread(target=lambda: print(cupy.fft.fft(doubled).real.max(), cupy.sort(tripled)[-1]))
    thread.start()
    thread.join()
    print((cupy.linalg.inv(cupy.eye(33) * 2) @ cupy.ones(33)).sum(), cupy.random.rand(7).shape)
    cupy.fft.config.get_plan_cache().clear()
    before = pool.used_bytes()
    array = None
    print(before - pool.used_bytes())
    pool.free_all_blocks()


def cupy_with_its_own_allocator():
    import cupy

    cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)
    print(cupy.ones(3).sum())


def pytorch_leaks():
    import torch

    history = [torch.empty(1 << 29, dtype=torch.uint8, device="cuda") for _ in range(4)]  # NAMED
    torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    history.append(torch.empty(1 << 28, dtype=torch.uint8, device="cuda"))
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")  # NAMED


def cupy_leaks():
    import cupy

    history = [cupy.empty(1 << 29, "u1") for _ in range(4)]  # NAMED
    history.append(cupy.empty(1 << 40, "u1"))  # NAMED


if __name__ == "__main__":
    globals()[sys.argv[1]]()
