"""Two NCCL ranks on one GPU, under torchrun. Rank 1 indexes out of range."""

import datetime
import os
import signal

rank = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU unless it takes them for two hosts.
os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402

torch.distributed.init_process_group("nccl", timeout=datetime.timedelta(seconds=30))
values = torch.ones(1024, device="cuda")
torch.distributed.all_reduce(values)
values.sum().item()
signal.alarm(30)
if rank == 1:
    torch.cuda._sleep(200_000_000)
    values[torch.tensor([4096]).pin_memory().cuda(non_blocking=True)]  # rank 1's launch
torch.distributed.all_reduce(values)
values.sum().item()
