"""PyTorch's pinned tensors on Tidemark's pinned pool."""

import gc
import os
from pathlib import Path

import pytest
import tidemark
import tidemark.torch
import torch

MIB = 1 << 20

tidemark.torch.install()


def pinned(size, value=0):
    return torch.empty(size, dtype=torch.uint8, pin_memory=True).fill_(value)


def pool():
    return tidemark.stats("cuda:0", "pinned")


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def empty_host_cache():
    gc.collect()
    torch.cuda.synchronize()
    torch._C._host_emptyCache()


@pytest.fixture(autouse=True)
def clean_start():
    pinned(16).cuda()
    empty_host_cache()


@pytest.mark.parametrize(("size", "count"), [(136 * MIB, 2), (9 * MIB + 4, 20), (2 * MIB + 4096, 80), (700_000, 200)])
def test_pinning_takes_little_more_than_the_tensors(size, count):
    torch.ones(size, dtype=torch.uint8, device="cuda").min()  # loads the kernels
    before = resident()
    tensors = [pinned(size) for _ in range(count)]
    assert all(tensor.is_pinned() for tensor in tensors)
    assert tensors[0].fill_(7).to("cuda", non_blocking=True).min().item() == 7
    assert size * count <= pool().reserved <= 1.02 * size * count
    assert resident() - before <= 1.02 * size * count


def test_only_a_few_small_tensors_are_rounded_up():
    tensors = [pinned(70_000) for _ in range(2000)]
    size = sum(tensor.nbytes for tensor in tensors)
    assert size <= torch.cuda.host_memory_stats()["allocated_bytes.current"] <= 1.02 * size


def test_a_block_is_reused_at_once_unless_a_copy_still_reads_it():
    address = pinned(4 * MIB).data_ptr()
    source = pinned(4 * MIB, 1)
    assert source.data_ptr() == address
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1_000_000_000)
        uploaded = source[MIB:].to("cuda", non_blocking=True)
    del source
    other = pinned(4 * MIB, 2)
    assert other.data_ptr() != address
    torch.cuda.synchronize()
    assert uploaded.unique().tolist() == [1]
    assert pinned(4 * MIB).data_ptr() == address


def test_emptying_the_host_cache_gives_memory_back():
    pinned(8 * MIB)
    assert pool().reserved == 8 * MIB
    empty_host_cache()
    assert pool().reserved == 0


def test_the_statistics_cover_the_pool():
    torch.cuda.reset_accumulated_host_memory_stats()
    torch.cuda.reset_peak_host_memory_stats()
    before = torch.cuda.host_memory_stats()
    kept = pinned(6 * MIB)
    during = torch.cuda.host_memory_stats()
    del kept
    empty_host_cache()
    after = torch.cuda.host_memory_stats()
    assert during["allocated_bytes.current"] - before["allocated_bytes.current"] == 6 * MIB
    assert after["allocated_bytes.current"] == before["allocated_bytes.current"]
    assert (after["num_host_alloc"], after["num_host_free"], after["host_alloc_time.count"]) == (1, 1, 1)


def test_graphs_replay_their_copies():
    outside, side = pinned(MIB, 3), torch.cuda.Stream()
    with torch.cuda.stream(side):
        dropped = pinned(MIB)
        dropped.to("cuda", non_blocking=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        del dropped
        inside = pinned(MIB + 5, 4)[:MIB]
        total = outside.to("cuda", non_blocking=True) + inside.to("cuda", non_blocking=True)
    outside.fill_(5)
    graph.replay()
    assert total.unique().tolist() == [9]
    del graph, inside, outside
    empty_host_cache()
    assert pool().reserved == 0


def test_a_loader_with_forked_workers_pins_on_its_own_thread():
    inherited = pinned(MIB + 5, 1)
    data = torch.arange(64 * 4000).reshape(64, 4000)
    total = 0
    for batch in torch.utils.data.DataLoader(data, batch_size=8, num_workers=2, pin_memory=True):
        assert batch.is_pinned()
        assert pool().requested >= MIB + batch.nbytes
        total += batch.to("cuda", non_blocking=True).sum()
    assert total.item() == data.sum().item()
    if (child := os.fork()) == 0:
        value = inherited[0].item()
        del inherited
        os._exit(value)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


def test_a_request_that_cannot_be_met_raises_pytorchs_error():
    assert torch.empty(0, pin_memory=True).numel() == 0
    with pytest.raises(RuntimeError, match=r"out of memory|invalid argument"):
        pinned(1 << 50)
