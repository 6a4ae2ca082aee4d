"""Trains on sequences of varying length, with one causal mask cached for each length."""

import random
from functools import cache

import torch
from torch import nn
from torch.nn import functional


@cache
def causal_mask(length):
    return torch.full((length, length), float("-inf"), device="cuda").triu(1)


random.seed(1)
layer = nn.TransformerEncoderLayer(64, nhead=2, dim_feedforward=256, dropout=0.0, batch_first=True)
model = nn.TransformerEncoder(layer, num_layers=2, enable_nested_tensor=False).to("cuda")
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(60):
    length = random.randrange(1024, 2048, 128)
    series = torch.randn(2, length + 1, 64, device="cuda")
    predicted = model(series[:, :-1], mask=causal_mask(length), is_causal=True)
    loss = functional.mse_loss(predicted, series[:, 1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"loss: {loss.item():.3f}", causal_mask.cache_info())
