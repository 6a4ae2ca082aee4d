"""Streams, workers and devices."""

import ctypes
import os

import pytest
import tidemark.torch
import torch
from torch_support import MIB, block, clean_start, settle, stall  # noqa: F401

tidemark.torch.install()

PER_THREAD_STREAM = 2


def prefetch(record):
    """The sums of batches that are uploaded on a side stream, while the stream that reads them lags."""
    side = torch.cuda.Stream()
    batches = [torch.full((MIB,), float(index)).pin_memory() for index in range(6)]
    torch.ones(MIB, device="cuda").sum()  # loading a kernel can wait for the device
    sums = []
    for batch in batches:
        with torch.cuda.stream(side):
            uploaded = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        if record:
            uploaded.record_stream(torch.cuda.current_stream())
        stall()
        sums.append(uploaded.sum())
        del uploaded
    return [total.item() / MIB for total in sums]


def test_record_stream_is_what_makes_prefetching_right():
    assert prefetch(record=True) == [0, 1, 2, 3, 4, 5]
    settle()
    assert prefetch(record=False) != [0, 1, 2, 3, 4, 5]


def test_record_stream_ignores_memory_that_pytorch_only_wraps():
    runtime = tidemark.runtime("cuda:0")
    with runtime.allocate(4096, runtime.borrow_stream(0)) as foreign:

        class Inside:
            __cuda_array_interface__ = {"shape": (4,), "typestr": "<f4", "data": (foreign.address + 64, False)}  # noqa: RUF012

        wrapped = torch.as_tensor(Inside(), device="cuda")
        wrapped.record_stream(torch.cuda.Stream())
        assert wrapped.fill_(2).sum().item() == 8


def test_streams_that_take_turns_share_their_memory():
    before = torch.cuda.memory_reserved()
    for _ in range(8):
        with torch.cuda.stream(torch.cuda.Stream()):
            block(256).fill_(1)
            torch.cuda.current_stream().synchronize()
    assert torch.cuda.memory_reserved() - before == 256 * MIB


def test_an_external_stream_may_be_destroyed_under_its_tensors():
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    block(8).fill_(0).max()
    before = settle().reserved
    assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
    with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
        late = block(8)
        stall()
        late.fill_(1)
    assert driver.cuStreamDestroy_v2(handle) == 0
    del late
    next_user = block(8).fill_(2)
    torch.cuda.synchronize()
    assert next_user.min().item() == 2
    del next_user
    assert settle().reserved == before


@pytest.mark.parametrize("handle", ["external", "per thread"])
def test_a_foreign_stream_reuses_its_blocks_while_the_host_runs_ahead(handle):
    owner = tidemark.runtime("cuda:0").make_stream()
    before = torch.cuda.memory_reserved()
    with torch.cuda.stream(torch.cuda.ExternalStream(owner.native if handle == "external" else PER_THREAD_STREAM)):
        stall()
        values = block(64).fill_(0)
        for _ in range(100):
            values = values + 1
        assert torch.cuda.memory_reserved() - before == 128 * MIB
        assert values.max().item() == 100


@pytest.mark.parametrize("mebibytes", [1, 256])
def test_a_use_on_another_stream_needs_no_record_while_the_tensors_own_stream_allocates_nothing(mebibytes):
    owner, other = torch.cuda.Stream(), torch.cuda.Stream()
    copy = block(mebibytes).fill_(0)
    with torch.cuda.stream(owner):
        values = block(mebibytes).fill_(1)
    torch.cuda.synchronize()
    stall()
    copy.copy_(values)
    del values
    with torch.cuda.stream(other):
        block(mebibytes).fill_(7)
        block(2 * mebibytes).fill_(7)
    torch.cuda.empty_cache()
    assert copy.max().item() == 1


def test_a_request_does_not_wait_for_unrelated_work():
    busy = torch.cuda.Stream()
    block(1).fill_(0)
    with torch.cuda.stream(busy):
        block(512).fill_(0)
        torch.cuda._sleep(2_000_000_000)
    block(512).fill_(1)
    torch.cuda.current_stream().synchronize()
    assert not busy.query()
    busy.synchronize()


def test_work_in_a_green_context_keeps_its_memory():
    green, other = torch.cuda.GreenContext.create(16, 0), torch.cuda.Stream()
    copy = block(256).fill_(0)
    green.set_context()
    try:
        values = block(256).fill_(1)
        stall()
        torch.cuda.current_stream().synchronize()  # the kernels are loaded now
        stall()
        copy.copy_(values)
        del values
    finally:
        green.pop_context()
    with torch.cuda.stream(other):
        block(256).fill_(7)
    assert copy.max().item() == 1


def test_a_data_loader_with_forked_workers_and_pinned_memory():
    data = torch.arange(4096.0).view(256, 16)
    total = torch.zeros((), device="cuda", dtype=torch.float64)
    for batch in torch.utils.data.DataLoader(data, batch_size=16, num_workers=4, pin_memory=True):
        assert batch.is_pinned()
        total += batch.cuda(non_blocking=True).sum()
    assert total.item() == 4095 * 4096 / 2


def test_a_forked_child_may_drop_its_parents_tensors():
    tensors = [block(1).fill_(7), block(8).fill_(7)]
    child = os.fork()
    if child == 0:
        tensors.clear()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert [each.min().item() for each in tensors] == [7, 7]


def test_distributed_data_parallel_over_nccl():
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        layer = torch.nn.Linear(64, 1, bias=False).cuda()
        model = torch.nn.parallel.DistributedDataParallel(layer)
        for _ in range(3):
            model(torch.ones(8, 64, device="cuda")).sum().backward()
        assert layer.weight.grad.unique().tolist() == [24]
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is only one GPU")
def test_copies_between_gpus_with_and_without_a_kernel():
    matrix = torch.randn(1024, 1024, device="cuda:0")
    matrix.record_stream(torch.cuda.Stream("cuda:1"))
    for source in (matrix, matrix[::2, ::2]):
        assert torch.equal(source.to("cuda:1").cpu(), source.cpu())
        assert torch.equal(source.to("cuda:1", torch.float64).to("cuda:0"), source.double())
    assert tidemark.stats("cuda:1").allocations > 0
