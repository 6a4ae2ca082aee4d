"""Captures a CUDA graph for each batch size as it starts, then serves requests by replaying them."""

import random

import torch
from torch import nn

BATCH_SIZES = range(256, 2049, 256)

model = nn.Sequential(nn.Linear(512, 4096), nn.ReLU(), nn.Linear(4096, 1024)).to("cuda").eval()


@torch.no_grad()
def capture(batch_size, stream):
    inputs = torch.zeros(batch_size, 512, device="cuda")
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model(inputs)
    torch.cuda.current_stream().wait_stream(stream)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = model(inputs)
    return graph, inputs, outputs


side_stream = torch.cuda.Stream()
graphs = {batch_size: capture(batch_size, side_stream) for batch_size in BATCH_SIZES}

random.seed(0)
for _ in range(50):
    request = torch.randn(random.randint(1, max(BATCH_SIZES)), 512, device="cuda")
    graph, inputs, outputs = graphs[min(size for size in BATCH_SIZES if size >= len(request))]
    inputs[: len(request)].copy_(request)
    graph.replay()
    score = outputs[: len(request)].mean().item()

print(f"last score: {score:.4f}")
