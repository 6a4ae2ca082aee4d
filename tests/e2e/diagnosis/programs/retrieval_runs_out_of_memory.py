"""Trains a retrieval model on a shared GPU, then ranks every document for every query at once."""

import torch
from torch import nn
from torch.nn import functional

torch.cuda.set_per_process_memory_fraction(0.02)

documents = torch.randn(65536, 64, device="cuda")
queries = documents + 0.1 * torch.randn_like(documents)
tower = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 64)).to("cuda")
optimizer = torch.optim.Adam(tower.parameters())

for _ in range(20):
    rows = torch.randint(len(documents), (512,), device="cuda")
    logits = tower(queries[rows]) @ tower(documents[rows]).T
    loss = functional.cross_entropy(logits, torch.arange(512, device="cuda"))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

with torch.no_grad():
    query_vectors = tower(queries)
    document_vectors = tower(documents)
    similarity = query_vectors @ document_vectors.T
    hits = similarity.argmax(1) == torch.arange(len(queries), device="cuda")
print(f"recall at 1: {hits.float().mean().item():.3f}")
