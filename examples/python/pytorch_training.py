"""Trains a small network on Tidemark's memory, halving the batch until it fits. It needs a GPU and PyTorch.

TIDEMARK_RECORD=train.tidemark python pytorch_training.py && tidemark view train.tidemark
"""

import tidemark.torch
import torch  # type: ignore[import-not-found]
from torch import nn

tidemark.torch.install()
tidemark.runtime("cuda:0", limit="1200MiB")  # so that the first batch does not fit

with tidemark.scope("weights"):
    model = nn.Sequential(nn.Linear(256, 2048), nn.GELU(), nn.Linear(2048, 256)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
tidemark.torch.label_modules(model, "mlp")


@tidemark.scope("step")
def step(batch: int) -> float:
    inputs = torch.randn(batch, 256, device="cuda")
    with tidemark.scope("forward"):
        loss = nn.functional.mse_loss(model(inputs), inputs)
    with tidemark.scope("backward"):
        loss.backward()
    with tidemark.scope("update"):
        optimizer.step()
        optimizer.zero_grad()
    return float(loss.item())


batch = 1 << 16
losses: list[float] = []
while len(losses) < 20:
    try:
        losses.append(step(batch))
    except torch.OutOfMemoryError as error:
        print(f"A batch of {batch:,} does not fit. {error}\n")
        optimizer.zero_grad()
        batch //= 2

print(f"With batches of {batch:,}, the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}.\n")
print(torch.cuda.memory_summary(), end="")
