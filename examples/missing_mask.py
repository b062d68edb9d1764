"""A Triton kernel stores a whole block with no mask, and so overwrites the next tensor. Nothing faults."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[misc]
def clear(values: tl.tensor, block: tl.constexpr) -> None:
    tl.store(values + tl.arange(0, block), 0.0)


gradients = torch.empty(768, device="cuda")
weights = torch.ones(768, device="cuda")
clear[(1,)](gradients, 1024)
torch.cuda.synchronize()
print(f"The 768 weights of 1.0 add up to {weights.sum().item()}")
