"""Trains a transformer on batches of which one is long. It knows nothing of Tidemark, and needs a GPU and PyTorch.

TIDEMARK_LIMIT=8GiB tidemark run --allocator --overflow 8GiB -- python one_long_batch.py
"""

import time

import torch  # type: ignore[import-not-found]
from torch import nn

WORDS, WIDTH = 8192, 1024

torch.manual_seed(0)
torch.set_default_device("cuda")
layers = [nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, batch_first=True) for _ in range(12)]
model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS)).bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

for step in range(1, 104):
    began = time.perf_counter()
    tokens = torch.randint(WORDS, (8, 2560 if step == 100 else 1536))
    loss = nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if loss.isfinite() and step >= 98:
        print(f"step {step}: {tokens.numel():,} tokens, {1e3 * (time.perf_counter() - began):.0f} ms", flush=True)
