"""Giving the GPU's memory back, and getting it again."""

import pytest
import tidemark.torch
import torch
from torch_support import MIB, block, clean_start, stall  # noqa: F401

# Made before Tidemark watches for modules.
model = torch.nn.Linear(4096, 4096)
tidemark.torch.install()
model.cuda()


@pytest.fixture(autouse=True)
def awake():
    yield
    tidemark.wake()


def test_a_graph_replays_with_the_same_results():
    inputs = torch.randn(64, 4096, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(inputs)
        with torch.cuda.graph(graph):
            outputs = model(inputs)
    graph.replay()
    expected = outputs.cpu()
    for _ in range(2):
        stall()
        assert tidemark.sleep() >= 64 * MIB
        assert tidemark.wake() >= 64 * MIB
        outputs.zero_()
        graph.replay()
        assert torch.equal(outputs.cpu(), expected)


def test_what_is_kept_works_while_the_training_state_sleeps():
    optimizer = torch.optim.Adam(model.parameters())
    inputs = torch.randn(64, 4096, device="cuda")
    model(inputs).sum().backward()
    optimizer.step()
    moments = optimizer.state[model.weight]["exp_avg"]
    with torch.no_grad():
        expected, saved = model(inputs).cpu(), moments.cpu()
        inputs = inputs.cpu()
        assert tidemark.sleep(keep="parameters", discard="gradients") >= 180 * MIB
        assert torch.equal(model(inputs.cuda()).cpu(), expected)
    assert tidemark.wake("optimizer") >= 120 * MIB
    assert torch.equal(moments.cpu(), saved)
    assert tidemark.stats().asleep >= 60 * MIB
    model.zero_grad()


def test_a_scope_is_discarded_without_a_copy():
    with tidemark.scope("cache"):
        cache = block(256)
    pinned = tidemark.stats(kind="pinned").reserved
    assert tidemark.sleep(discard="cache", otherwise="keep") >= 250 * MIB
    assert tidemark.stats(kind="pinned").reserved == pinned
    tidemark.wake()
    assert cache.fill_(1).min().item() == 1


def test_small_tensors_that_die_asleep_give_up_their_pages():
    with tidemark.scope("cache"):
        pieces = [torch.ones(1 << 17, device="cuda") for _ in range(400)]
    assert tidemark.sleep(save="cache", otherwise="keep") >= 190 * MIB
    pieces.clear()
    assert tidemark.wake() == 0
    assert tidemark.stats().asleep == 0


def test_a_wake_without_room_can_be_tried_again():
    held, limit = block(256).fill_(5), tidemark.stats().limit
    tidemark.sleep()
    tidemark.set_limit("200MiB")
    with pytest.raises(tidemark.OutOfMemoryError):
        tidemark.wake()
    tidemark.set_limit(limit)
    tidemark.wake()
    assert held.min().item() == 5


def test_a_limit_that_cannot_be_met_is_refused():
    limit = tidemark.stats().limit
    with pytest.raises(tidemark.OutOfMemoryError):
        tidemark.set_limit("8MiB")
    assert tidemark.stats().limit == limit


def test_a_module_takes_advice_and_a_host_tensor_does_not():
    tidemark.advise(model, "hot")
    with pytest.raises(tidemark.InvalidInputError, match="no device memory"):
        tidemark.advise(torch.ones(4), "cold")
