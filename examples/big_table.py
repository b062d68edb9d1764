"""A Triton kernel looks up rows of a 2.4 GiB table. Its 32-bit offset overflows for the last rows."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[misc]
def look_up(out: tl.tensor, table: tl.tensor, ids: tl.tensor, width: tl.constexpr) -> None:
    columns = tl.arange(0, width)
    start = tl.load(ids + tl.program_id(0)) * width
    row = tl.load(table + start + columns)
    tl.store(out + tl.program_id(0) * width + columns, row)


users = torch.tensor([7, 1_000], dtype=torch.int32, device="cuda")
items = torch.tensor([52, 2_400_000], dtype=torch.int32, device="cuda")
left, right = torch.empty(2, 2, 1024, dtype=torch.int8, device="cuda")
table = torch.ones(2_500_000, 1024, dtype=torch.int8, device="cuda")
look_up[(2,)](left, table, users, 1024)
look_up[(2,)](right, table, items, 1024)
torch.cuda.synchronize()
print((left * right).sum().item())
