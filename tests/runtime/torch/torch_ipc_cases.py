"""Sending CUDA tensors to other processes, which needs memory from cudaMalloc."""

import tidemark.torch
import torch


def double_and_reply(connection, on_tidemark):
    if on_tidemark:
        start_on_segments()
    while (tensor := connection.recv()) is not None:
        reply = tensor.mul_(2) + 1
        del tensor
        torch.cuda.synchronize()
        connection.send(reply)
        connection.recv()


def start_on_segments():
    tidemark.torch.install()
    tidemark.runtime("cuda:0", backing="segments")


def test_tensors_go_both_ways_with_either_allocator_at_the_other_end():
    context = torch.multiprocessing.get_context("spawn")
    workers = []
    for on_tidemark in (True, False):
        ours, theirs = context.Pipe()
        workers.append((ours, context.Process(target=double_and_reply, args=(theirs, on_tidemark), daemon=True)))
        workers[-1][1].start()
        theirs.close()

    start_on_segments()
    for connection, process in workers:
        # The small ones lie in one allocation.
        tensors = [torch.full((size,), 3.0, device="cuda") for size in (100, 100, 1 << 22)]
        for tensor in tensors:
            connection.send(tensor)
            assert connection.recv().unique().tolist() == [7]
            connection.send("received")
        assert [tensor.unique().tolist() for tensor in tensors] == [[6]] * 3
        connection.send(None)
        process.join()
        assert process.exitcode == 0
