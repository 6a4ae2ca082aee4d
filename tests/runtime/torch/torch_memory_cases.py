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
    assert message.startswith("CUDA out of memory. Tidemark is out of memory on cuda:0: cannot allocate 600 MiB")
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


def test_the_summary_is_ours():
    summary = torch.cuda.memory_summary(abbreviated=True)
    assert summary.startswith(f"Tidemark on cuda:0, {torch.cuda.get_device_name()}\n")
    assert "  limit          1,024.0 MiB\n" in summary


def test_installing_again_is_harmless_but_the_limit_is_fixed():
    block(1)
    tidemark.torch.install()
    torch.cuda.set_per_process_memory_fraction(torch.cuda.get_per_process_memory_fraction())
    with pytest.raises(tidemark.InvalidInputError, match="fixed at 1,024 MiB"):
        torch.cuda.set_per_process_memory_fraction(0.9)
    assert tidemark.stats().limit == LIMIT * MIB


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


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (torch.cuda.memory_snapshot, "TIDEMARK_RECORD"),
        (torch.cuda.memory._record_memory_history, "TIDEMARK_RECORD"),
        (torch.cuda.MemPool, "needs PyTorch's own allocator"),
        (lambda: torch._C._cuda_attach_out_of_memory_observer(print), "catch torch.OutOfMemoryError"),
    ],
)
def test_what_cannot_work_says_so(call, advice):
    with pytest.raises(NotImplementedError, match=advice):
        call()


def test_pages_cannot_be_sent_to_another_process():
    with pytest.raises(RuntimeError, match="set TIDEMARK_BACKING=segments"):
        block(1).untyped_storage()._share_cuda_()
    assert torch.ones(4, device="cuda").sum().item() == 4
