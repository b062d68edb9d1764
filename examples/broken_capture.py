"""Another thread waits for the GPU while a CUDA graph is being captured, which breaks the capture."""

import contextlib
import threading

import torch


def log_progress() -> None:
    with contextlib.suppress(RuntimeError):
        torch.cuda.synchronize()


values = torch.ones(1024, device="cuda")
values.mul_(2)
logger = threading.Thread(target=log_progress)
with torch.cuda.graph(torch.cuda.CUDAGraph()):
    logger.start()
    logger.join()
    values.mul_(2)
