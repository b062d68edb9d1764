"""Correct uses of NVIDIA's libraries and the frameworks, for compare.py. Each needs a GPU.

Each runs in a process of its own, since most depend on how their process starts. None should have a finding.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from typing import Any, Callable

import pytest

WORKLOADS: dict[str, tuple[Callable[[], None], dict[str, str]]] = {}


def workload(**variables: str) -> Callable[[Callable[[], None]], None]:
    return lambda function: WORKLOADS.update({function.__name__: (function, variables)})


def agrees_with_cpu(function: Callable[..., Any], *shapes: tuple[int, ...], on_gpu: Any = None) -> None:
    """In its value and its gradients."""
    import torch

    results = []
    for device, run in ("cpu", function), ("cuda", on_gpu or function):
        torch.manual_seed(0)
        inputs = [torch.randn(shape, dtype=torch.float64).to(device).requires_grad_() for shape in shapes]
        value = run(*inputs)
        gradients = torch.autograd.grad(value.square().sum(), inputs)
        results.append([tensor.detach().cpu() for tensor in (value, *gradients)])
    torch.testing.assert_close(*results)


@workload()
def cublas() -> None:
    agrees_with_cpu(lambda a, b: (a @ b).tanh() @ b.mT, (8, 96, 64), (8, 64, 48))


@workload()
def cudnn() -> None:
    import torch

    torch.backends.cudnn.benchmark = True
    agrees_with_cpu(torch.nn.functional.conv2d, (4, 3, 32, 32), (8, 3, 3, 3))


def learns(model: Any, *shape: int) -> None:
    """In fp32, with the small and odd sizes for which cuBLAS and cuDNN have kernels of their own."""
    import torch

    torch.manual_seed(0)
    model, given = model.cuda(), torch.randn(shape, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        loss = (model(given) - 1).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]


@workload()
def fp32_training() -> None:
    from torch import nn

    attention = nn.TransformerEncoderLayer(128, 2, batch_first=True)
    learns(nn.Sequential(attention, nn.Linear(128, 384), nn.GELU(), nn.Linear(384, 1000)), 8, 64, 128)
    learns(nn.Sequential(nn.Linear(4099, 33), nn.Tanh(), nn.Linear(33, 1)), 7, 4099)


@workload()
def convolutional_training() -> None:
    from torch import nn

    first = [nn.Conv2d(3, 17, 3), nn.BatchNorm2d(17), nn.ReLU(), nn.MaxPool2d(2)]
    second = [
        nn.Conv2d(17, 34, 3, groups=17),
        nn.ConvTranspose2d(34, 8, 2),
        nn.Flatten(),
        nn.Linear(1568, 10),
    ]
    learns(nn.Sequential(*first, *second), 5, 3, 32, 32)


@workload()
def cufft() -> None:
    import torch

    agrees_with_cpu(lambda signal: torch.fft.rfft2(signal).abs(), (4, 60, 127))


@workload()
def torch_compile() -> None:
    import torch

    def layer(given: Any, weights: Any) -> Any:
        return (given @ weights).sigmoid().softmax(-1) * 3

    for mode in "default", "reduce-overhead":
        compiled = torch.compile(layer, mode=mode)
        for _ in range(3):
            agrees_with_cpu(layer, (64, 32), (32, 16), on_gpu=compiled)


@workload(NCCL_SOCKET_IFNAME="lo")
def nccl_with_one_rank() -> None:
    import torch
    import torch.distributed as group

    group.init_process_group("nccl", store=group.HashStore(), rank=0, world_size=1)
    values = torch.arange(1000.0, device="cuda")
    gathered = torch.empty_like(values)
    group.all_reduce(values)
    group.all_gather_into_tensor(gathered, values)
    assert gathered.sum().item() == 499_500
    group.destroy_process_group()


def churn() -> None:
    import torch

    for size in range(1, 40):
        blocks = [torch.full((size << 18,), float(number), device="cuda") for number in range(4)]
        assert torch.cat(blocks[1::2]).cpu().mean().item() == 2
        del blocks
        if size % 3 == 0:
            torch.cuda.empty_cache()


@workload(PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
def expandable_segments() -> None:
    churn()


@workload(PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
def stream_ordered_allocator() -> None:
    churn()


@workload()
def data_loader_workers() -> None:
    import torch

    data = torch.utils.data.TensorDataset(torch.arange(256.0))
    total = torch.zeros((), device="cuda")
    for method in "fork", "spawn":
        options = {"num_workers": 2, "pin_memory": True, "multiprocessing_context": method}
        for (batch,) in torch.utils.data.DataLoader(data, batch_size=16, **options):
            total += batch.cuda(non_blocking=True).sum()
    assert total.item() == 2 * 32_640


def add_one(shared: Any, filled: Any) -> None:
    import torch

    filled.wait()
    shared += 1
    torch.cuda.synchronize()


@workload()
def ipc() -> None:
    import torch

    shared = torch.full((1 << 20,), 1.0, device="cuda")
    filled = torch.cuda.Event(interprocess=True)
    filled.record()
    for _ in range(2):
        process = torch.multiprocessing.get_context("spawn").Process(target=add_one, args=(shared, filled))
        process.start()
        process.join()
    assert shared.mean().item() == 3


@workload(CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1")
def per_thread_default_streams() -> None:
    from concurrent.futures import ThreadPoolExecutor

    import cupy

    def total(number: int) -> int:
        return int((cupy.arange(1000) * number).sum())

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(total, range(64))) == [499_500 * number for number in range(64)]


@workload(XLA_PYTHON_CLIENT_PREALLOCATE="false")
def jax_training() -> None:
    import jax
    import jax.numpy as jnp

    def step(weights: Any, _: None) -> tuple[Any, None]:
        return weights - 0.25 * jax.grad(lambda w: ((jnp.eye(64) @ w - 3) ** 2).sum())(weights), None

    weights, _ = jax.jit(lambda start: jax.lax.scan(step, start, length=50))(jnp.zeros((64, 64)))
    assert jax.default_backend() == "gpu"
    assert abs(float(weights.mean()) - 3) < 0.01


@pytest.mark.parametrize("name", list(WORKLOADS))
def test_workload(name: str) -> None:
    subprocess.run([sys.executable, __file__, name], env={**os.environ, **WORKLOADS[name][1]}, check=True)


if __name__ == "__main__":
    WORKLOADS[sys.argv[1]][0]()
    # PyTorch aborts, with or without Rollcage, if Python ends while an autograd thread still holds its objects.
    time.sleep(0.5)
