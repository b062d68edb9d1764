"""A CUDA graph is replayed after the tensor that it copies from has been freed."""

import torch

batch = torch.ones(4096, 4096, device="cuda")
inputs = torch.empty_like(batch)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    inputs.copy_(batch)

batch = torch.zeros_like(batch)  # should be batch.zero_(): the graph still has the old tensor's address
torch.cuda.empty_cache()
graph.replay()
print(inputs.sum().item())
