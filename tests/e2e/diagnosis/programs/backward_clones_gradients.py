"""Samples one layer's gradient every tenth step, to study its noise."""

import torch
from torch import nn
from torch.nn import functional


class GradientProbe:
    def __init__(self, parameter, every):
        self.every = every
        self.calls = 0
        self.samples = []
        parameter.register_hook(self.on_gradient)

    def on_gradient(self, gradient):
        if self.calls % self.every == 0:
            sample = gradient.clone()
            self.samples.append(sample)
        self.calls += 1


model = nn.Sequential(nn.Linear(64, 2048), nn.ReLU(), nn.Linear(2048, 4096), nn.ReLU(), nn.Linear(4096, 10)).to("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
probe = GradientProbe(model[2].weight, every=10)

for _ in range(60):
    inputs = torch.randn(128, 64, device="cuda")
    loss = functional.cross_entropy(model(inputs), inputs[:, :10].argmax(1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"loss: {loss.item():.3f}, samples: {len(probe.samples)}")
