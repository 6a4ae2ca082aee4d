"""Shortage, statistics, and the parts of PyTorch that ask the allocator questions."""

import pytest
import tidemark.torch
import torch
from torch_support import MIB, block, clean_start, settle  # noqa: F401

LIMIT = 1024
tidemark.torch.install()
tidemark.runtime("cuda:0", limit=LIMIT * MIB)


def test_a_tensor_of_no_bytes_takes_nothing():
    before = tidemark.stats().allocations
    empty = torch.empty(0, 3, device="cuda")
    empty.record_stream(torch.cuda.Stream())
    for address in [torch.cuda.caching_allocator_alloc(0) for _ in range(2)]:
        torch.cuda.caching_allocator_delete(address)
    assert (empty.data_ptr(), tidemark.stats().allocations) == (0, before)


def test_an_oom_is_pytorchs_error_with_our_explanation_and_the_program_goes_on():
    held = block(600)
    with pytest.raises(torch.OutOfMemoryError) as refusal:
        block(600)
    message = str(refusal.value)
    assert message.startswith("CUDA out of memory. Tried to allocate 600.00 MiB. GPU 0 has a total capacity of")
    assert "is free. 1024.00 MiB allowed; Of the allocated memory 600.00 MiB is allocated by PyTorch" in message
    assert "live blocks leave too little of the limit" in message
    del held, refusal
    assert block(600).fill_(3)[-1].item() == 3


def test_an_oom_on_the_autograd_thread_is_the_same_error():
    weight = torch.ones(1, device="cuda", requires_grad=True)
    loss = weight * 2
    loss.register_hook(lambda _: block(LIMIT + 1))
    with pytest.raises(torch.OutOfMemoryError, match="larger than the limit"):
        loss.backward()

    # Here no Python code lies between the allocator and the engine.
    table = torch.zeros(150 * MIB, device="cuda", requires_grad=True)
    with pytest.raises(torch.OutOfMemoryError, match="cannot allocate 600 MiB"):
        table[0].backward()


def test_holes_cause_no_oom():
    blocks = [block(20).fill_(index) for index in range(LIMIT // 20 - 2)][::2]
    block(400).fill_(255)
    assert [each.max().item() for each in blocks] == list(range(0, 2 * len(blocks), 2))


@pytest.mark.parametrize("api", [torch.cuda, torch.accelerator], ids=["cuda", "accelerator"])
def test_statistics_peaks_and_emptying_the_cache(api):
    live, reserved = api.memory_allocated(), api.memory_reserved()
    api.reset_peak_memory_stats()
    api.reset_accumulated_memory_stats()
    kept = block(100)
    block(200)
    assert (api.memory_allocated(), api.max_memory_allocated()) == (live + 100 * MIB, live + 300 * MIB)
    assert api.memory_reserved() == api.max_memory_reserved() == reserved + 300 * MIB
    stats = api.memory_stats()
    assert (stats["allocation.all.allocated"], stats["allocation.all.freed"], stats["num_ooms"]) == (2, 1, 0)

    api.empty_cache()
    api.reset_peak_memory_stats()
    assert api.memory_reserved() == api.max_memory_reserved() == reserved + kept.numel()
    assert api.max_memory_allocated() == live + kept.numel()


def test_the_summary_is_pytorchs_table_with_our_figures():
    kept = block(100)
    (row,) = (line for line in torch.cuda.memory_summary().splitlines() if line.startswith("| Allocated memory"))
    assert row.split()[4:6] == [str(torch.cuda.memory_allocated() >> 10), "KiB"]
    assert torch.cuda.memory_allocated() >= kept.numel()


def test_the_fraction_can_change_at_any_time():
    tidemark.torch.install()
    whole, fraction = torch.cuda.mem_get_info()[1], torch.cuda.get_per_process_memory_fraction()
    kept = block(100).fill_(1)
    block(600)
    try:
        torch.cuda.set_per_process_memory_fraction(300 * MIB / whole)
        assert torch.cuda.memory_reserved() <= 300 * MIB
        with pytest.raises(torch.OutOfMemoryError):
            block(300)
        torch.cuda.set_per_process_memory_fraction(0.0)
        assert kept[-1].item() == 1
        torch.cuda.set_per_process_memory_fraction(16 * LIMIT * MIB / whole)
        assert block(12 * LIMIT).fill_(2)[-1].item() == 2
    finally:
        torch.cuda.set_per_process_memory_fraction(fraction)
    assert abs(tidemark.stats().limit - LIMIT * MIB) <= 1


@pytest.mark.parametrize("search", [False, True])
def test_cudnn_finds_a_plan_in_what_room_there_is(search, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", search)
    batch = 31 if search else 32  # PyTorch remembers a plan for each shape
    images, weights = torch.ones(batch, 64, 56, 56, device="cuda"), torch.ones(64, 64, 3, 3, device="cuda")
    # That leaves room for the output, and none for the workspace of a fast plan.
    ballast = block(LIMIT - settle().reserved // MIB - 30)
    ooms = tidemark.stats().ooms
    output = torch.nn.functional.conv2d(images, weights, padding=1)
    del ballast
    assert output[:, :, 1:-1, 1:-1].sub(64 * 9).abs().max().item() < 1
    # Without a search, PyTorch tries the plans in turn and must catch our error.
    if not search and tidemark.stats().ooms == ooms:
        pytest.skip("this GPU's first plan needs no large workspace")


def test_pytorchs_profiler_sees_allocations():
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        kept = block(8)
    usage = {event.key: event.device_memory_usage for event in profile.key_averages()}
    assert usage["aten::empty"] == kept.numel()


def test_one_limit_covers_the_private_pools_and_each_side_reclaims_the_others_cache():
    block(800)
    pool, ooms = torch.cuda.MemPool(), torch.cuda.memory_stats()["num_ooms"]
    with torch.cuda.use_mem_pool(pool):
        pooled = block(700)
        with pytest.raises(torch.OutOfMemoryError, match="Those figures are of the private pools"):
            block(700)
    with pytest.raises(torch.OutOfMemoryError, match="700 MiB in the framework's private pools"):
        block(700)
    assert torch.cuda.memory_reserved() <= LIMIT * MIB
    del pooled, pool

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        block(700).fill_(1)
    del graph
    assert block(800).fill_(5)[-1].item() == 5
    assert torch.cuda.memory_stats()["num_ooms"] == ooms + 2


def test_a_pool_for_ooms_serves_a_request_that_has_no_other_room():
    pool = torch.cuda.MemPool(use_on_oom=True)
    with torch.cuda.use_mem_pool(pool):
        address = block(700).data_ptr()
    assert block(600).data_ptr() == address


def test_the_peaks_cover_both_sides_at_once():
    live, pool = torch.cuda.memory_allocated(), torch.cuda.MemPool()
    torch.cuda.reset_peak_memory_stats()
    with torch.cuda.use_mem_pool(pool):
        pooled = block(100)
    block(200), torch.empty(1, device="cuda")
    del pooled
    block(250)
    assert torch.cuda.max_memory_allocated() == live + 300 * MIB + 512


def test_observers_hear_of_each_oom_once():
    heard = []
    torch._C._cuda_attach_out_of_memory_observer(lambda *arguments: heard.append(arguments[:3]))
    with pytest.raises(torch.OutOfMemoryError):
        block(2000)
    assert heard == [(0, 2000 * MIB, tidemark.stats().limit)]
    with pytest.raises(torch.OutOfMemoryError, match="more than 1EB"):
        torch.empty(1 << 61, dtype=torch.uint8, device="cuda")


def test_the_cache_can_be_switched_off():
    kept = block(1)
    before = tidemark.stats().allocations
    torch.cuda.memory.caching_allocator_enable(False)
    try:
        assert block(2000).fill_(1)[-1].item() == 1
        del kept
    finally:
        torch.cuda.memory.caching_allocator_enable(True)
    assert tidemark.stats().allocations == before
