"""Sending CUDA tensors to other processes."""

import pytest
import tidemark.torch
import torch
from torch_support import MIB


def double_and_reply(connection, backing):
    if backing:
        tidemark.torch.install()
        tidemark.runtime("cuda:0", backing=backing)
    while (tensor := connection.recv()) is not None:
        reply = tensor.mul_(2) + 1
        del tensor
        torch.cuda.synchronize()
        connection.send(reply)
        connection.recv()


@pytest.fixture(scope="module")
def workers():
    tidemark.torch.install()
    context = torch.multiprocessing.get_context("spawn")
    started = {}
    for backing in ("pages", "segments", None):
        ours, theirs = context.Pipe()
        started[backing] = ours, context.Process(target=double_and_reply, args=(theirs, backing), daemon=True)
        started[backing][1].start()
        theirs.close()
    yield {backing: connection for backing, (connection, _) in started.items()}
    for connection, _ in started.values():
        connection.send(None)
    for _, process in started.values():
        process.join()
        assert process.exitcode == 0


def double_in(connection, tensor):
    connection.send(tensor)
    reply = connection.recv().unique().tolist()
    connection.send("received")
    return reply


@pytest.mark.parametrize("backing", ["pages", "segments", None])
def test_tensors_go_both_ways_with_any_allocator_at_the_other_end(workers, backing):
    # The small ones lie in one page, and the large one in many.
    tensors = [torch.full((size,), 3.0, device="cuda") for size in (100, 100, 25 * MIB + 1)]
    assert [double_in(workers[backing], tensor) for tensor in tensors] == [[7]] * 3
    assert [tensor.unique().tolist() for tensor in tensors] == [[6]] * 3


def test_a_tensor_stays_where_a_graph_has_it(workers):
    weights, graph = torch.full((MIB,), 3.0, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = weights + 1
    double_in(workers[None], weights)
    graph.replay()
    assert double_in(workers[None], output) == [15]
