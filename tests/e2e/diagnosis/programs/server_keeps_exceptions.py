"""Answers scoring requests, and lists the ones that failed at the end."""

import torch
from torch import nn

COLUMNS = {"cat": 0, "dog": 1}

model = nn.Sequential(nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 8192)).to("cuda").eval()
failures = []


@torch.inference_mode()
def answer(label):
    inputs = torch.randn(256, 64, device="cuda")
    probabilities = model(inputs).softmax(dim=-1)
    return probabilities[:, COLUMNS[label]].mean().item()


for label in ["cat", "Dog", "dog", "bird"] * 15:
    try:
        answer(label)
    except KeyError as error:
        failures.append(error)

print(len(failures), "requests failed:", sorted({str(failure) for failure in failures}))
