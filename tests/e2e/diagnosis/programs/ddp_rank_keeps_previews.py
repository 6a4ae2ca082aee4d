"""Trains a decoder with DDP. The last rank, which has no logging to do, collects previews of its images."""

import torch
from torch import distributed, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

distributed.init_process_group("gloo")
rank = distributed.get_rank()
device = torch.device("cuda", rank % torch.cuda.device_count())

decoder = nn.Sequential(nn.Linear(32, 128), nn.ReLU(), nn.Linear(128, 64 * 64), nn.Sigmoid())
model = DistributedDataParallel(decoder.to(device))
optimizer = torch.optim.Adam(model.parameters())
previews = []

for step in range(30):
    images = model(torch.randn(512, 32, device=device))
    loss = functional.mse_loss(images, torch.rand_like(images))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    if rank == 0 and step % 10 == 0:
        print(f"step {step}: loss {loss.item():.4f}")
    if rank == distributed.get_world_size() - 1:
        preview = images.detach() * 255
        previews.append(preview)

distributed.destroy_process_group()
