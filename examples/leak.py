"""A list keeps every step's output alive. Then an attention matrix asks for more than any GPU has."""

import torch

history = []
for _ in range(12):
    output = torch.ones(8192, 8192, device="cuda")
    history.append(output)

keys = torch.ones(600_000, 64, device="cuda")
scores = keys @ keys.T
