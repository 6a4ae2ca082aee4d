"""Decodes by replaying one CUDA graph, which allocates nothing, and keeps a copy of each request's cache."""

import torch
from torch import nn

WORDS, WIDTH, SLOTS = 4096, 512, 8192

torch.set_default_device("cuda")
torch.set_grad_enabled(False)
embedding, head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
token, position = torch.zeros(1, dtype=torch.long), torch.zeros(1, dtype=torch.long)
cache = torch.zeros(SLOTS, WIDTH)


def decode():
    cache.index_copy_(0, position, embedding(token))
    token.copy_(head(cache.mean(0, keepdim=True)).argmax(-1))
    position.add_(1)


decode()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    decode()

finished = {}
for request in range(7):
    position.zero_()
    token.fill_(request)
    answer = []
    for _ in range(24):
        graph.replay()
        answer.append(token.item())
    finished[request] = (answer, cache.clone())

print(f"{len(finished)} requests")
