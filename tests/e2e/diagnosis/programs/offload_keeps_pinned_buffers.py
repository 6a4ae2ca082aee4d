"""Extracts features, and downloads them in the background through pinned buffers."""

import torch
from torch import nn


class Offloader:
    def __init__(self):
        self.in_flight = []

    def download(self, tensor):
        buffer = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
        buffer.copy_(tensor, non_blocking=True)
        self.in_flight.append(buffer)

    def latest(self):
        torch.cuda.synchronize()
        return self.in_flight[-1]


backbone = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 2048)).to("cuda").eval()
offloader = Offloader()
total = 0.0

with torch.no_grad():
    for _ in range(40):
        offloader.download(backbone(torch.randn(1024, 256, device="cuda")))
        total += offloader.latest().mean().item()

print(f"mean feature: {total / 40:.4f}")
