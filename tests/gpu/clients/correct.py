"""Correct programs on each client: correct.py NAME. With a second argument, ends with a call that must be refused."""

import ctypes
import os
import sys
import threading
import warnings

import numpy as np

warnings.simplefilter("ignore")


def use_numba():
    from numba import cuda

    @cuda.jit
    def scale(values, factor):
        index = cuda.grid(1)
        cuda.cg.this_grid().sync()
        if index < values.size:
            values[index] *= factor

    for _ in range(2):
        stream = cuda.stream()
        host = np.arange(4096, dtype=np.float32)
        with cuda.pinned(host):
            values = cuda.to_device(host, stream=stream)
            scale[32, 128, stream](values, 3)
            values.copy_to_host(host, stream=stream)
            stream.synchronize()
        mapped = cuda.mapped_array(64, np.float32)
        mapped[:] = 1
        scale[1, 64](mapped, 2)
        scale[1, 64](values[:0], 2)
        cuda.synchronize()
        print(host.sum(), mapped.sum())
        del values, mapped, stream


def use_cupy():
    import cupy as cp

    values = cp.arange(4096, dtype=cp.float64).reshape(64, 64)
    double = cp.RawKernel('extern "C" __global__ void twice(double* p) { p[threadIdx.x] *= 2; }', "twice")
    with cp.cuda.Stream(non_blocking=False) as stream:
        double((1,), (64,), (values,))
        print((values @ values.T).sum(), abs(cp.fft.fft(values)).max().round(3), cp.sort(values.ravel())[-1])
        stream.synchronize()
    worker = threading.Thread(target=lambda: print(cp.asnumpy(values[::2, ::3]).sum()))
    worker.start()
    worker.join()
    cp.get_default_memory_pool().free_all_blocks()


def use_torch():
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3),
        torch.nn.BatchNorm2d(8),
        torch.nn.Flatten(),
        torch.nn.Linear(8 * 14 * 14, 10),
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randn(32, 3, 16, 16), torch.arange(32) % 10)
    loader = torch.utils.data.DataLoader(data, batch_size=8, num_workers=2, pin_memory=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for images, labels in loader:
            loss = torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels.cuda())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print(loss.item(), any("kernel" in event.key.lower() for event in profile.key_averages()))

    given = torch.ones(64, 64, device="cuda")
    given @ given
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = (given @ given).relu() + 1
    given.fill_(2)
    graph.replay()
    print(result.sum().item())
    torch.cuda.empty_cache()


def use_triton():
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def shift(source, target, count, width: tl.constexpr):
        offsets = tl.program_id(0) * width + tl.arange(0, width)
        tl.store(target + offsets, tl.load(source + offsets, mask=offsets < count) + 1, mask=offsets < count)

    globals()["tl"] = tl  # where Triton looks for it
    source = torch.arange(1000.0, device="cuda")
    target = torch.empty_like(source)
    shift[(8,)](source, target, 1000, width=128)
    print(target.sum().item())


def use_jax():
    import jax
    import jax.numpy as jnp

    gradient = jax.jit(jax.grad(lambda weights, given: jnp.tanh(given @ weights).sum()))
    print(jax.default_backend(), round(float(gradient(jnp.eye(64), jnp.ones((8, 64))).sum()), 1))


def use_torch_graphs():
    import torch

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 8)).cuda()
    compiled = torch.compile(model, mode="reduce-overhead")
    for rows in (16, 16, 16, 32, 32, 32, 16):
        torch.compiler.cudagraph_mark_step_begin()
        loss = compiled(torch.ones(rows, 64, device="cuda")).sum()
        loss.backward()
        print(round(loss.item(), 3))
        model.zero_grad()
        torch.cuda.empty_cache()

    host = torch.ones(64).pin_memory()
    for _ in range(3):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = host.cuda(non_blocking=True).clone() * 2
        for _ in range(3):
            host += 1
            graph.replay()
            print(result.sum().item())
            torch.cuda.empty_cache()


def use_cupy_graphs():
    import cupy as cp

    values = cp.arange(4096.0)
    with cp.cuda.Stream(non_blocking=False) as stream:
        for _ in range(3):
            cp.fft.fft(values * 2).copy()
            stream.begin_capture()
            result = cp.fft.fft(values * 2).copy()
            graph = stream.end_capture()
            graph.upload()
            for _ in range(3):
                values += 1
                graph.launch()
                stream.launch_host_func(print, "from the driver's thread")
                stream.synchronize()
                print(abs(result).max().round(3))


def use_jax_graphs():
    os.environ["XLA_FLAGS"] = (
        "--xla_gpu_graph_min_graph_size=1 --xla_gpu_enable_command_buffer=FUSION,CUBLAS,WHILE,CONDITIONAL"
    )
    import jax
    import jax.numpy as jnp

    def step(index, values):
        return jax.lax.cond(index % 2 == 0, lambda: jnp.tanh(values @ values), lambda: values / 2)

    run = jax.jit(lambda values, steps: jax.lax.fori_loop(0, steps, step, values + 1).sum())
    # Each input is a new buffer, so its graphs are updated.
    inputs = [jnp.eye(64) * scale for scale in range(5)]
    print([round(float(run(values, 4)), 1) for values in inputs])


globals()[f"use_{sys.argv[1]}"]()
if len(sys.argv) > 2:
    ctypes.CDLL("libcuda.so.1").cuStreamQuery(ctypes.c_void_p(0x1234))
