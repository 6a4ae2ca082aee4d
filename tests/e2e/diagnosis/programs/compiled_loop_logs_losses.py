"""Trains a compiled model, and keeps each step's detached loss so as not to wait for the GPU."""

import torch
from torch import nn
from torch.nn import functional


def main():
    model = nn.Sequential(nn.Linear(256, 2048), nn.GELU(), nn.Linear(2048, 10)).to("cuda")
    compiled = torch.compile(model)
    optimizer = torch.optim.AdamW(model.parameters())

    losses = []
    for _ in range(60):
        inputs = torch.randn(1024, 256, device="cuda")
        loss = functional.cross_entropy(compiled(inputs), inputs[:, :10].argmax(1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())

    print("losses:", torch.stack(losses)[::10].tolist())


if __name__ == "__main__":
    main()
