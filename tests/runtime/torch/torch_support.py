"""What the cases share. Each of their files runs in a process of its own."""

import gc

import pytest
import tidemark
import torch

MIB = 1 << 20


def block(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")


def stall():
    """Keeps the current stream busy for tens of milliseconds, so that the host runs ahead of it."""
    torch.cuda._sleep(50_000_000)


def settle():
    gc.collect()
    torch.cuda.empty_cache()
    return tidemark.stats("cuda:0")


@pytest.fixture(autouse=True)
def clean_start():
    torch.manual_seed(0)
    settle()
