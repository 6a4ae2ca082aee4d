"""Loads float32 weights from slow storage one by one, converts them to bfloat16, and scores a few batches."""

import time

import torch
from torch import nn


def make_model():
    layer = nn.TransformerEncoderLayer(768, nhead=12, dim_feedforward=3072, batch_first=True)
    return nn.TransformerEncoder(layer, num_layers=4, enable_nested_tensor=False)


def read_checkpoint():
    for name, tensor in make_model().state_dict().items():
        time.sleep(0.06)  # A network file system.
        yield name, tensor


weights = {}
for name, tensor in read_checkpoint():
    weights[name] = tensor.to("cuda").to(torch.bfloat16)

with torch.device("meta"):
    model = make_model()
model.load_state_dict(weights, assign=True)
model.eval()

with torch.inference_mode():
    for _ in range(20):
        score = model(torch.randn(4, 64, 768, device="cuda", dtype=torch.bfloat16)).mean().item()
print(f"last score: {score:.4f}")
