"""Trains with DDP. Rank 0 alone starts a moving average of the weights after a warm-up, and saves a checkpoint."""

import tempfile

import torch
from torch import distributed, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

distributed.init_process_group("gloo")
rank = distributed.get_rank()
device = torch.device("cuda", rank % torch.cuda.device_count())

network = nn.Sequential(nn.Linear(256, 2048), nn.SiLU(), nn.Linear(2048, 2048), nn.SiLU(), nn.Linear(2048, 256))
model = DistributedDataParallel(network.to(device))
optimizer = torch.optim.AdamW(model.parameters())
average = None

for step in range(30):
    clean = torch.randn(256, 256, device=device)
    noise = torch.randn_like(clean)
    loss = functional.mse_loss(model(clean + noise), noise)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    if rank == 0 and step >= 10:
        if average is None:
            average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99))
        average.update_parameters(network)
    if rank == 0 and step == 20:
        with tempfile.TemporaryFile() as file:
            state = {"model": network.state_dict(), "ema": average.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state, file)

distributed.destroy_process_group()
