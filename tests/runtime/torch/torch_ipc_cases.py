"""Sending CUDA tensors to other processes."""

import pickle
import subprocess
import sys

import pytest
import tidemark.torch
import torch
from torch.multiprocessing.reductions import reduce_tensor
from torch_support import MIB

# It is isolated from the sender's PYTHONPATH, so it cannot import the package.
STRANGER = """
import pickle, sys
rebuild, arguments = pickle.load(sys.stdin.buffer)
print(rebuild(*arguments).add_(1).sum().item())
"""


def double_and_reply(connection, backing):
    if backing:
        tidemark.torch.install()
        tidemark.runtime("cuda:0", backing=backing)
    while (tensor := connection.recv()) is not None:
        if isinstance(tensor, list):
            connection.send([(each.data_ptr(), each.item()) for each in tensor])
            continue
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


def test_a_receiver_maps_a_page_once_for_all_its_tensors(workers):
    tensors = [torch.full((1,), index, device="cuda") for index in range(500)]
    workers[None].send(tensors)
    addresses, values = zip(*workers[None].recv(), strict=True)
    assert values == tuple(range(500))
    assert len({address - each.data_ptr() for address, each in zip(addresses, tensors, strict=True)}) <= 2


def test_new_pages_at_an_old_address_have_another_handle(workers):
    def share_and_drop():
        torch.cuda.ipc_collect()
        torch.cuda.empty_cache()
        storage = torch.empty(64 * MIB, device="cuda").untyped_storage()
        _, handle, _, _, counter_file, counter_offset, *_ = storage._share_cuda_()
        torch.UntypedStorage._release_ipc_counter_cuda(counter_file, counter_offset)
        return storage.data_ptr(), bytes(handle)

    (first, old), (second, new) = share_and_drop(), share_and_drop()
    assert first == second
    assert old != new


def test_a_stranger_receives_a_tensor_while_the_sender_captures_a_graph(workers):
    tensor, graph = torch.ones(MIB, device="cuda"), torch.cuda.CUDAGraph()
    sent = pickle.dumps(reduce_tensor(tensor))
    with torch.cuda.graph(graph):
        total = tensor.sum()
        printed = subprocess.check_output([sys.executable, "-I", "-c", STRANGER], input=sent, timeout=120)
    graph.replay()
    assert float(printed) == total.item() == 2 * MIB
