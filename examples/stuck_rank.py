"""Rank 1 is stuck loading data, and rank 0 times out: torchrun --nproc-per-node 2 stuck_rank.py."""

import time

import torch
import torch.distributed as dist
from two_ranks import join


def load_batch(rank: int, step: int) -> torch.Tensor:
    if (rank, step) == (1, 2):
        time.sleep(40)  # stands for a file server that does not answer
    return torch.ones(1024, device="cuda")


rank = join()
for step in range(3):
    gradients = load_batch(rank, step)
    dist.all_reduce(gradients)
    torch.cuda.synchronize()
    if rank == 0:
        print(f"Step {step} is done", flush=True)
dist.destroy_process_group()
