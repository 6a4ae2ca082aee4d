"""CUDA graphs."""

import copy
import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
import tidemark.torch
import torch
from torch_support import MIB, block, clean_start, settle, stall  # noqa: F401

tidemark.torch.install()
tidemark.runtime("cuda:0", limit="2GiB")


def work(values):
    """Both large and small temporaries."""
    return (values * 2 + 1).square() + (values[:64] + 3).sum()


def expected(value):
    return (value * 2 + 1) ** 2 + 64 * (value + 3)


def scribble(*streams):
    """Tensors that cover whatever memory the streams can get without growing."""
    tensors = []
    for stream in (torch.cuda.current_stream(), *streams):
        with torch.cuda.stream(stream):
            tensors += [torch.full((size,), -1.0, device="cuda") for size in (1, 64, MIB) for _ in range(8)]
    torch.cuda.synchronize()
    return tensors


def check_replays(graphs, values, output, right, *streams):
    for value in (1, 2, 3):
        bystanders = scribble(*streams)
        values.fill_(value)
        for graph in graphs:
            graph.replay()
        assert output.unique().tolist() == [right(value)]
        assert all(each.eq(-1).all() for each in bystanders)
        del bystanders
        torch.cuda.empty_cache()


@pytest.fixture
def values():
    return torch.zeros(MIB, device="cuda")


def in_pools():
    """The bytes that PyTorch's own allocator keeps, once the cache has been emptied."""
    settle()
    return torch.cuda.memory_reserved() - tidemark.stats().reserved


def test_a_shared_pool_costs_no_more_than_its_largest_graph():
    source, pool, before = torch.ones(16 * MIB, device="cuda"), torch.cuda.graph_pool_handle(), in_pools()
    results, graphs = torch.zeros(10, device="cuda"), [torch.cuda.CUDAGraph() for _ in range(10)]
    for index, graph in enumerate(graphs):
        with torch.cuda.graph(graph, pool=pool):
            output = source[: (16 - index) * MIB] * 2 + 1
            results[index] = output.max()
        del output
    for graph in graphs:
        graph.replay()
    assert results.unique().tolist() == [3]
    assert in_pools() - before <= 132 * MIB


def test_a_capture_survives_another_threads_miss(values):
    def miss():
        with torch.cuda.stream(streams[1]):
            block(300)

    graph, streams = torch.cuda.CUDAGraph(), [torch.cuda.Stream() for _ in range(3)]
    with torch.cuda.stream(streams[0]):
        block(200)
    with torch.cuda.stream(streams[2]):
        graph.capture_begin(capture_error_mode="thread_local")
        with ThreadPoolExecutor(1) as other:
            other.submit(miss).result()
        output = work(values)
        graph.capture_end()
    check_replays([graph], values, output, expected)


def test_a_tensor_in_a_mempool_is_held_for_a_recorded_stream():
    pool, side = torch.cuda.MemPool(), torch.cuda.Stream()
    with torch.cuda.use_mem_pool(pool):
        first = block(20)
        address = first.data_ptr()
        with torch.cuda.stream(side):
            torch.cuda._sleep(500_000_000)
        first.record_stream(side)
        del first
        assert block(20).data_ptr() != address


def test_a_graphs_memory_is_its_own_until_it_goes(values):
    graph, stream, before = torch.cuda.CUDAGraph(), torch.cuda.Stream(), in_pools()
    with torch.cuda.graph(graph, stream=stream):
        output = work(values)
    check_replays([graph], values, output, expected, stream)
    assert in_pools() > before

    stall()
    graph.replay()
    del graph
    scribble(stream)
    assert output.unique().tolist() == [expected(3)]
    del output
    assert in_pools() == before


def test_graphs_that_share_a_pool_share_their_temporaries(values):
    first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(first):
        between = work(values)
    reserved = torch.cuda.memory_reserved()
    with torch.cuda.graph(second, pool=first.pool()):
        output = (between * 2).add_(1)
    assert torch.cuda.memory_reserved() <= reserved
    check_replays([first, second], values, output, lambda value: expected(value) * 2 + 1)

    del first
    between.fill_(5)
    check_replays([second], values, output, lambda _: 11)


def test_a_side_stream_that_joins_the_capture(values):
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    scribble(side)
    with torch.cuda.graph(graph):
        origin = torch.cuda.current_stream()
        shifted = values + 1
        side.wait_stream(origin)
        with torch.cuda.stream(side):
            branch = work(shifted)
        shifted.record_stream(side)
        del shifted
        trunk = work(values)
        origin.wait_stream(side)
        output = trunk + branch
        del trunk, branch
    check_replays([graph], values, output, lambda value: expected(value) + expected(value + 1), side)


def test_a_capture_on_an_external_stream(values):
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
    graph, before = torch.cuda.CUDAGraph(), in_pools()
    with torch.cuda.graph(graph, stream=torch.cuda.ExternalStream(handle.value)):
        output = work(values)
    assert driver.cuStreamDestroy_v2(handle) == 0
    check_replays([graph], values, output, expected)
    del graph, output
    assert in_pools() == before


def test_a_capture_survives_an_oom(values):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(torch.OutOfMemoryError):
            block(2047)
        output = work(values)
    check_replays([graph], values, output, expected)


def test_graphed_callables_train_as_the_eager_model_does():
    eager = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.Tanh(), torch.nn.Linear(2048, 512)).cuda()
    graphed = copy.deepcopy(eager)
    samples = tuple((torch.zeros(256, size, device="cuda", requires_grad=size > 512),) for size in (512, 2048))
    torch.cuda.make_graphed_callables((graphed[0], graphed[2]), samples)
    for _ in range(3):
        inputs = torch.randn(256, 512, device="cuda")
        for model in (eager, graphed):
            model.zero_grad()
            model(inputs).square().mean().backward()
        scribble()
        for ours, theirs in zip(graphed.parameters(), eager.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, theirs.grad)


def test_a_capture_that_cuda_rejects_does_not_keep_the_cache_from_being_emptied():
    """It comes last, as PyTorch's random generator does not recover from that."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        block(100).fill_(1)
        with pytest.raises(RuntimeError):
            torch.cuda.synchronize()
        with pytest.raises(RuntimeError):
            graph.capture_end()
    del graph
    block(200)
    assert settle().cached < 100 * MIB
