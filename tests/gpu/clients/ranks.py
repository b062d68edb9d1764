"""Jobs of two NCCL ranks on one GPU, under torchrun: ranks.py NAME. Rank 1 makes the mistakes."""

import datetime
import os
import signal
import sys
import time

rank = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU unless it takes them for two hosts.
os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def train(wrap):
    torch.manual_seed(0)
    model = wrap(torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)).cuda())
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(4):
        model(torch.full((8, 64), rank + 1.0, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def is_healthy():
    from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

    for wrap in torch.nn.parallel.DistributedDataParallel, FullyShardedDataParallel, fully_shard:
        train(wrap)
    other = torch.empty_like(values)
    for turn in 0, 1:
        dist.send(values, 1 - rank) if turn == rank else dist.recv(other, 1 - rank)
    both = [dist.P2POp(dist.isend, values, 1 - rank), dist.P2POp(dist.irecv, other, 1 - rank)]
    for work in dist.batch_isend_irecv(both):
        work.wait()
    sent, taken = [[1, 2], [3, 4]][rank], [[1, 3], [2, 4]][rank]
    dist.all_to_all_single(other[: sum(taken)], values[: sum(sent)], taken, sent)
    dist.all_gather_object([None, None], "x" * (1 + 9 * rank))
    dist.broadcast(values, 1, dist.split_group(split_ranks=[[0, 1]]))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(values)
    for _ in range(3):
        graph.replay() if rank == 0 else dist.all_reduce(values)
    torch.cuda.synchronize()
    time.sleep(1.5 * rank)
    dist.barrier()


def is_slow():
    time.sleep(7 * rank)  # CULPRIT
    dist.all_reduce(values)  # NAMED


def has_another_reduction():
    if rank == 0:
        dist.all_reduce(values)  # NAMED
    else:
        dist.all_reduce(values, dist.ReduceOp.MAX)  # NAMED


dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=60), device_id=torch.device("cuda", 0))
values = torch.ones(1024, device="cuda")
dist.all_reduce(values)
values.sum().item()
signal.alarm(60)  # NCCL's kernels spin for no longer
globals()[sys.argv[1]]()
print("RESULT", values.sum().item())
dist.destroy_process_group()
