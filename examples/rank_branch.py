"""Only rank 1 takes a branch with a collective in it: torchrun --nproc-per-node 2 rank_branch.py."""

import torch
import torch.distributed as dist
from two_ranks import join

rank = join()
for step in range(3):
    loss = torch.tensor([1e9 if (rank, step) == (1, 2) else 0.5], device="cuda")
    if loss.item() > 100:
        skip = torch.ones(1, device="cuda")
        dist.all_reduce(skip, dist.ReduceOp.MAX)  # meant to tell the others, who do not expect it
        continue
    dist.all_reduce(loss)
torch.cuda.synchronize()
dist.destroy_process_group()
