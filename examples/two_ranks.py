"""Set-up for the NCCL examples: the ranks share one GPU, by posing as hosts that talk over loopback."""

import datetime
import os
import signal

import torch
import torch.distributed as dist


def join() -> int:
    """Joins the job that torchrun has started, and returns this process's rank."""
    rank = int(os.environ["RANK"])
    os.environ["NCCL_HOSTID"] = f"rank-{rank}"
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    for transport in "IB", "P2P", "SHM":
        os.environ[f"NCCL_{transport}_DISABLE"] = "1"
    # After a time-out, PyTorch otherwise spends a minute waiting for its own dumps.
    os.environ["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "250"
    signal.alarm(60)  # NCCL's kernels spin until their process ends

    torch.cuda.set_device(0)
    torch.cuda.synchronize()
    dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=10))
    return rank
