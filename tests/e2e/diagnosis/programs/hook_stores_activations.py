"""Watches a layer's activations while the learning rate warms up, then trains on without the hook."""

from collections import defaultdict

import torch
from torch import nn
from torch.nn import functional

WARMUP_STEPS = 20


class Regressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.expand = nn.Linear(128, 4096)
        self.activation = nn.GELU()
        self.reduce = nn.Linear(4096, 1)

    def forward(self, x):
        x = self.expand(x)
        x = self.activation(x)
        return self.reduce(x)


captured = defaultdict(list)


def capture(module, inputs, output):
    captured[type(module).__name__].append(output.detach())


model = Regressor().to("cuda")
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=WARMUP_STEPS)
hook = model.activation.register_forward_hook(capture)

for step in range(60):
    if step == WARMUP_STEPS:
        hook.remove()
    batch = torch.randn(512, 128, device="cuda")
    loss = functional.mse_loss(model(batch), batch.sum(1, keepdim=True))
    loss.backward()
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()

print(f"loss: {loss.item():.3f}")
