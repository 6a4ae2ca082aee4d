"""Training in less memory than it needs, and a limit that changes."""

import contextlib
import threading
import time

import pytest
import tidemark.torch
import torch
from tidemark._torch_saved import IS_SUPPORTED
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_support import MIB, block, clean_start, settle, stall  # noqa: F401

ROOMY = 4096 * MIB

tidemark.torch.install()
tidemark.runtime("cuda:0", limit=ROOMY, overflow="2GiB")
offloads = pytest.mark.skipif(not IS_SUPPORTED, reason="offloading needs PyTorch 2.10")


@contextlib.contextmanager
def room_for(mebibytes):
    tidemark.set_limit(settle().reserved + mebibytes * MIB)
    try:
        yield
    finally:
        tidemark.set_limit(ROOMY)


@pytest.fixture
def layers():
    """Each saves 32 MiB."""
    return nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.GELU()) for _ in range(16))).cuda()


def gradients(layers, loss_of, steps=3):
    inputs = torch.linspace(-1, 1, 8192 * 512, device="cuda").view(8192, 512)
    for _ in range(steps):
        layers.zero_grad()
        stall()
        loss_of(layers, inputs).backward()
    return torch.cat([weight.grad.flatten() for weight in layers.parameters()]).cpu()


def plain(layers, inputs):
    return layers(inputs).square().sum()


def with_own_hooks(layers, inputs):
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        hidden = layers[:2](inputs)
    return plain(layers[2:], hidden)


def checkpointed(is_reentrant):
    return lambda layers, inputs: plain(
        layers[3:], checkpoint(layers[1:3], layers[0](inputs), use_reentrant=is_reentrant)
    )


def compiled_layer_by_layer(layers, inputs):
    for layer in layers:
        inputs = torch.compile(layer, backend="aot_eager", fullgraph=True)(inputs)
    return inputs.square().sum()


def with_two_passes(layers, inputs):
    loss = plain(layers, inputs)
    loss.backward(retain_graph=True)
    return loss


def with_a_dropped_graph(layers, inputs):
    plain(layers, inputs)
    return plain(layers, inputs)


def with_a_side_stream(layers, inputs):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        stall()
        hidden = layers[:4](inputs)
    torch.cuda.current_stream().wait_stream(side)
    hidden.record_stream(torch.cuda.current_stream())
    return plain(layers[4:], hidden)


def with_a_gradient_penalty(layers, inputs):
    (slope,) = torch.autograd.grad(plain(layers[:6], inputs), layers[0][0].weight, create_graph=True)
    return slope.square().sum() + plain(layers[6:], inputs[:8])


@offloads
@pytest.mark.parametrize(
    "loss_of",
    [
        plain,
        with_own_hooks,
        checkpointed(is_reentrant=False),
        checkpointed(is_reentrant=True),
        compiled_layer_by_layer,
        with_two_passes,
        with_a_dropped_graph,
        with_a_gradient_penalty,
    ],
)
def test_activations_leave_and_the_gradients_are_the_same(layers, loss_of):
    expected, in_host_pages = gradients(layers, loss_of), []
    for layer in layers:
        layer[0].weight.register_hook(lambda _: in_host_pages.append(tidemark.stats().overflowed))
    with room_for(320):
        before = tidemark.stats()
        assert torch.equal(gradients(layers, loss_of), expected)
        after = tidemark.stats()
    assert after.moved_to_host > before.moved_to_host
    assert after.offloaded == 0
    # A pass that keeps its graph finds nothing to offload among the nodes that it has run.
    if loss_of not in (with_two_passes, with_a_gradient_penalty):
        assert set(in_host_pages) == {0}


@offloads
def test_the_waits_for_activations_count_as_time_that_overflow_cost(layers):
    def stats():
        torch.cuda.synchronize()
        torch.ones(1, requires_grad=True).backward()  # the end of a step counts what the device has passed
        return tidemark.stats()

    with room_for(320):
        before, began = stats(), time.perf_counter_ns()
        gradients(layers, plain)
        after = stats()
    # The layers take next to no time, and no bus carries 1,000 bytes in a nanosecond.
    least = (after.moved_to_host - before.moved_to_host) / 1000
    assert least < after.stalled_ns - before.stalled_ns < time.perf_counter_ns() - began


@offloads
def test_the_program_can_still_give_hooks_to_what_has_been_offloaded(layers):
    def with_late_hooks(layers, inputs):
        node = (hidden := layers[0](inputs)).grad_fn
        loss = plain(layers[1:], hidden)
        node._raw_saved_self.register_hooks(torch.Tensor.cpu, torch.Tensor.cuda)
        return loss

    expected = gradients(layers, plain)
    with room_for(320):
        assert torch.equal(gradients(layers, with_late_hooks), expected)


def test_layers_on_a_side_stream(layers):
    expected = gradients(layers, with_a_side_stream)
    with room_for(480):
        assert torch.equal(gradients(layers, with_a_side_stream), expected)


def test_what_cannot_be_offloaded_overflows(layers):
    def whole(layers, inputs):
        with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda tensor: tensor):
            return plain(layers, inputs)

    expected = gradients(layers, whole, steps=1)
    with room_for(480):
        assert torch.equal(gradients(layers, whole, steps=1), expected)
        assert tidemark.stats().stalled_ns > 0


def test_two_threads_train_at_once(layers):
    halves, found = (layers[:8], layers[8:]), {}
    expected = [gradients(half, plain) for half in halves]
    threads = [
        threading.Thread(target=lambda half=half: found.update({half: gradients(half, plain)})) for half in halves
    ]
    with room_for(480):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert all(torch.equal(found[half], each) for half, each in zip(halves, expected, strict=True))


@offloads
def test_an_interrupt_that_comes_while_activations_leave_reaches_the_program(layers, monkeypatch):
    def interrupt(*_, **__):
        monkeypatch.undo()
        raise KeyboardInterrupt

    expected = gradients(layers, plain)
    with room_for(320):
        monkeypatch.setattr("tidemark._torch_offload.saved_storages", interrupt)
        with pytest.raises(KeyboardInterrupt):
            gradients(layers, plain)
        assert torch.equal(gradients(layers, plain), expected)


def test_a_lower_limit_moves_the_cold_tensor_and_a_higher_one_brings_it_back():
    cold, hot = block(128).fill_(1), block(128).fill_(2)
    tidemark.advise(cold, "cold")
    tidemark.advise(hot, "hot")
    tidemark.advise(torch.empty(0, device="cuda"), "cold")
    with room_for(-64):
        assert tidemark.stats().overflowed >= 64 * MIB
        assert (cold.min().item(), hot.max().item()) == (1, 2)
    assert tidemark.stats().overflowed == 0


def test_a_private_pool_gets_room_too():
    held = block(256).fill_(3)
    with room_for(16), torch.cuda.use_mem_pool(torch.cuda.MemPool()):
        assert block(128).fill_(4).min().item() == 4
    assert held.min().item() == 3


def test_a_capture_gets_room_before_it_begins():
    held = block(512).fill_(3)
    torch.cuda.reset_peak_memory_stats()
    expected = (held[: held.numel() // 4] + 1).max()
    graph = torch.cuda.CUDAGraph()
    with room_for(16):
        with torch.cuda.graph(graph):
            found = (held[: held.numel() // 4] + 1).max()
        graph.replay()
        assert torch.equal(found, expected)


def test_beyond_the_overflow_there_is_an_oom():
    with room_for(64), pytest.raises(torch.OutOfMemoryError, match="overflow"):
        block(3000)
