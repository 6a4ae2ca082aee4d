"""Trains with a side-stream prefetcher and batches of varying size, and prints a digest of the weights after each run.

It knows nothing of Tidemark. Usage: prefetched_training.py fsdp2|fsdp1|ddp RUNS
"""

import hashlib
import sys

import torch
import torch.distributed
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

WIDTH, ROWS = 4096, 8192


def distribute(model, strategy):
    if strategy == "ddp":
        return torch.nn.parallel.DistributedDataParallel(model)
    if strategy == "fsdp1":
        return FullyShardedDataParallel(model, auto_wrap_policy=ModuleWrapPolicy([torch.nn.Linear]))
    for module in (*model, model):
        fully_shard(module)
    return model


def batches(data, steps):
    """Uploads each batch while the one before is worked on."""
    side = torch.cuda.Stream()
    for step in range(steps):
        with torch.cuda.stream(side):
            batch = data[: 512 + step * 3001 % (ROWS - 512)].to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        batch.record_stream(torch.cuda.current_stream())
        yield batch


def train(strategy, data):
    torch.manual_seed(0)
    with torch.device("cuda"):
        layers = [torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.SiLU()) for _ in range(6)]
    model = distribute(torch.nn.Sequential(*layers), strategy)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    for batch in batches(data, 16):
        loss = torch.nn.functional.mse_loss(model(batch), batch.flip(1))
        loss.backward()
        loss.item()
        optimizer.step()
        optimizer.zero_grad()

    digest = hashlib.sha256()
    for weights in model.parameters():
        digest.update((weights.to_local() if strategy == "fsdp2" else weights).detach().cpu().numpy())
    return digest.hexdigest()


if __name__ == "__main__":
    torch.cuda.set_device(0)
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    samples = torch.randn(ROWS, WIDTH, generator=torch.Generator().manual_seed(1)).pin_memory()
    for _ in range(int(sys.argv[2])):
        print(train(sys.argv[1], samples))
    torch.distributed.destroy_process_group()
