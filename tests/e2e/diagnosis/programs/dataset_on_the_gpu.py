"""Normalises a data set shard by shard on the GPU, where it stays for all the epochs."""

import torch
from torch import nn
from torch.nn import functional


def load_shard(number):
    generator = torch.Generator().manual_seed(number)
    return torch.randint(256, (2048, 1024), dtype=torch.uint8, generator=generator)


shards = []
for number in range(24):
    pixels = load_shard(number).to("cuda").float()
    shards.append((pixels - pixels.mean()) / pixels.std())

model = nn.Sequential(nn.Linear(1024, 64), nn.ReLU(), nn.Linear(64, 1024)).to("cuda")
optimizer = torch.optim.Adam(model.parameters())

for epoch in range(2):
    for shard in shards:
        loss = functional.mse_loss(model(shard), shard)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
