"""Snapshots, history and the statistics that must agree with them, and the libraries that make pools unasked."""

import collections

import pytest
import tidemark.torch
import torch
import torch.distributed._symmetric_memory as symmetric_memory
from torch_support import MIB, block, clean_start  # noqa: F401

tidemark.torch.install()


@pytest.fixture
def history():
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=100)
    yield
    torch.cuda.memory._record_memory_history(None)


def blocks_of(segments):
    return {each["address"]: each for segment in segments for each in segment["blocks"]}


def test_the_statistics_are_the_sums_of_a_snapshot():
    pool = torch.cuda.MemPool()
    kept = [torch.empty(size, device="cuda") for size in (1, 1000, MIB + 1, 9 * MIB, 77, 5 * MIB)][::2]
    with torch.cuda.use_mem_pool(pool):
        kept += [block(3), torch.empty(5, device="cuda")]

    sums = collections.Counter()
    for segment in torch.cuda.memory_snapshot():
        for name in ("all", f"{segment['segment_type']}_pool"):
            sums[f"reserved_bytes.{name}.current"] += sum(each["size"] for each in segment["blocks"])
            sums[f"allocation.{name}.current"] += sum(each["state"] == "active_allocated" for each in segment["blocks"])
            for figure in ("allocated", "active", "requested"):
                sums[f"{figure}_bytes.{name}.current"] += segment[f"{figure}_size"]
    stats = torch.cuda.memory_stats()
    assert {key: stats[key] for key in sums} == sums
    assert {each.data_ptr() for each in kept} <= blocks_of(torch.cuda.memory_snapshot()).keys()
    assert {each.data_ptr() for each in kept} & blocks_of(pool.snapshot()).keys() == {
        each.data_ptr() for each in kept[-2:]
    }
    for key in (key.removesuffix("current") for key in stats if key.endswith(".current")):
        assert stats[key + "peak"] >= stats[key + "current"] == stats[key + "allocated"] - stats[key + "freed"]


def test_history_has_the_events_and_stacks_of_both_sides_in_order(history):
    def make_ours():
        return torch.empty(311 * 411, device="cuda")

    pool, ours = torch.cuda.MemPool(), make_ours()
    with torch.cuda.use_mem_pool(pool):
        pooled = block(2)
    large = block(50).data_ptr()
    torch.cuda.empty_cache()

    snapshot = torch.cuda.memory._snapshot()
    found = blocks_of(snapshot["segments"])[ours.data_ptr()]
    assert (found["requested_size"], found["frames"][0]["name"]) == (ours.nbytes, "make_ours")
    trace = snapshot["device_traces"][0]
    assert [each["addr"] for each in trace if each["action"] == "alloc"] == [ours.data_ptr(), pooled.data_ptr(), large]
    actions = [each["action"] for each in trace if each["addr"] == large]
    assert actions == ["segment_map", "alloc", "free_requested", "free_completed", "segment_unmap"]
    assert "make_ours" in str(trace)
    assert "50.0MiB" in torch.cuda._memory_viz.trace(snapshot)


def test_history_keeps_the_latest_events_and_an_oom(history):
    for _ in range(100):
        block(1)
    with pytest.raises(torch.OutOfMemoryError):
        block(1 << 20)
    trace = torch.cuda.memory._snapshot()["device_traces"][0]
    assert (len(trace), trace[-1]["action"], trace[-1]["size"]) == (100, "oom", 1 << 40)


def test_nccl_and_symmetric_memory_get_their_pools():
    torch.distributed.init_process_group(
        "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda:0")
    )
    nccl = torch.distributed.group.WORLD._get_backend(torch.device("cuda"))
    # NCCL offers its own allocator only where the GPU has multicast.
    pool = torch.cuda.MemPool(nccl.mem_allocator if nccl.supports_tensor_alloc(torch.device("cuda:0")) else None)
    with torch.cuda.use_mem_pool(pool):
        registered = torch.ones(MIB, device="cuda")
    nccl.register_mem_pool(pool)
    for tensor in (registered, torch.ones(MIB, device="cuda"), symmetric_memory.empty(MIB, device="cuda").fill_(1)):
        torch.distributed.all_reduce(tensor)
        assert tensor.sum().item() == MIB
    nccl.deregister_mem_pool(pool)
    torch.distributed.destroy_process_group()
