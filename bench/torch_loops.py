"""The PyTorch loops that the benchmarks time: transformers in bfloat16, run eagerly."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, Callable

VOCABULARY = 8192

# One step, which ends in a wait, and how many of them take about 40 ms on an H100.
Loop = tuple[Callable[[], object], int]


def each_loop() -> Iterator[tuple[str, Loop]]:
    """Makes a model only when its loop is asked for, the largest first."""
    import torch
    from torch import nn

    torch.set_num_threads(1)

    def network(width: int, depth: int) -> Any:
        block = nn.TransformerEncoderLayer(width, 8, 4 * width, dropout=0.0, batch_first=True)
        blocks = nn.TransformerEncoder(block, depth, enable_nested_tensor=False)
        whole = nn.Sequential(nn.Embedding(VOCABULARY, width), blocks, nn.Linear(width, VOCABULARY))
        return whole.to("cuda", torch.bfloat16)

    def training(model: Any, batch: int, length: int) -> Callable[[], object]:
        adam = torch.optim.AdamW(model.parameters(), lr=1e-5)
        tokens = torch.randint(VOCABULARY, (batch, length), device="cuda")

        def step() -> object:
            loss = nn.functional.cross_entropy(model(tokens).view(-1, VOCABULARY), tokens.view(-1))
            loss.backward()
            adam.step()
            adam.zero_grad()
            return loss.item()

        return step

    yield "train-large", (training(network(768, 12), 16, 512), 2)
    small, last = network(512, 6), torch.zeros((1, 1), dtype=torch.long, device="cuda")
    yield "train-small", (training(small, 4, 64), 5)
    yield "decode", (torch.no_grad()(lambda: last.copy_(small(last).argmax(-1)).item()), 20)


def loops() -> dict[str, Loop]:
    return dict(each_loop())


def keep_to_two_cores() -> None:
    """For every thread, and those to come. Cores differ by more than is to be measured."""
    cores = sorted(os.sched_getaffinity(0))[-4::2]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)
