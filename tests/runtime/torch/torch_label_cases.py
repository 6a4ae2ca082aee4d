"""Scopes and label_modules, as a recording has them."""

import contextlib
import copy
import gc
import json
import pickle
import subprocess
import weakref

import pytest
import tidemark.torch
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_support import MIB, block, clean_start  # noqa: F401

tidemark.torch.install()
tidemark.runtime("cuda:0", limit="1GiB")

# Blocks that tell by their size, in MiB, where they were allocated.
markers = []


def mark(size):
    markers.append(block(size))


class Marking(torch.autograd.Function):
    @staticmethod
    def forward(context, values, size, failure):
        context.size, context.failure = size, failure
        context.save_for_backward(values)
        return values + 1

    @staticmethod
    def backward(context, gradient):
        _ = context.saved_tensors  # which makes a checkpoint run its forward pass again
        mark(context.size + 1)
        if context.failure:
            raise context.failure
        return gradient, None, None


class Leaf(nn.Module):
    forward_failure = backward_failure = None

    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, values):
        mark(self.size)
        if self.forward_failure:
            raise self.forward_failure
        return Marking.apply(values, self.size, self.backward_failure)


class Net(nn.Module):
    def __init__(self, reentrant=None):
        super().__init__()
        self.body, self.head, self.reentrant = nn.Sequential(Leaf(20)), Leaf(30), reentrant

    def forward(self, values):
        values = Marking.apply(values, 10, None)
        if self.reentrant is None:
            values = self.body(values)
        else:
            values = checkpoint(self.body, values, use_reentrant=self.reentrant)
        mark(10)
        return {"output": self.head(values=values)}


def inputs():
    return Marking.apply(torch.ones(4, device="cuda", requires_grad=True), 40, None)


@pytest.fixture
def sites(prefix, tmp_path):
    """Gives the label and scopes of the markers so far, and forgets them."""

    def find():
        recording = tmp_path / "now.tidemark"
        tidemark.Profiler(record=recording).close()
        report = subprocess.run([prefix / "bin/tidemark", "report", "--json", recording], stdout=subprocess.PIPE)
        markers.clear()
        found = json.loads(report.stdout)
        large = [owner for owner in found["leaks"] + found["held"] if owner["bytes"] >= MIB]
        return {(owner["label"] or "", owner["scopes"] or ""): owner["bytes"] // MIB for owner in large}

    return find


def train(model):
    with tidemark.scope("forward"):
        loss = model(inputs())["output"].sum()
    with tidemark.scope("step"), tidemark.scope("backward"):
        loss.backward()


@pytest.mark.parametrize("reentrant", [None, False, True], ids=["plain", "checkpoint", "reentrant checkpoint"])
def test_both_passes_have_the_module_and_the_scope(sites, reentrant):
    model = Net(reentrant)
    with tidemark.torch.label_modules(model):
        train(model)
    recomputed = {} if reentrant is None else {("Net.body.0", "step/backward"): 20}
    assert sites() == {
        ("Net", "forward"): 10,
        ("Net.body.0", "forward"): 20,
        ("Net.head", "forward"): 30,
        ("Net (backward)", "step/backward"): 11,
        ("Net.body.0 (backward)", "step/backward"): 21,
        ("Net.head (backward)", "step/backward"): 31,
        ("", "step/backward"): 41,
        **recomputed,
    }


def test_removing_one_models_labels_leaves_the_others(sites):
    first, second = Leaf(10), Leaf(20)
    labels = tidemark.torch.label_modules(first, "first")
    with tidemark.torch.label_modules(second, 'второй "%s"'):
        labels.remove()
        labels.remove()
        second(first(inputs()))
    assert sites() == {("", ""): 10, ('второй "%s"', ""): 20}
    assert not nn.modules.module._has_any_global_hook()


@pytest.mark.parametrize("where", ["forward_failure", "backward_failure"])
def test_no_label_or_scope_outlives_an_exception(sites, where):
    model = Net()
    setattr(model.head, where, ZeroDivisionError)
    with tidemark.torch.label_modules(model):
        with pytest.raises(ZeroDivisionError):
            train(model)
        markers.clear()
        mark(5)
        inputs().sum().backward()
    assert sites() == {("", ""): 5 + 41}


def test_the_next_call_recovers_from_a_keyboard_interrupt(sites):
    model = Net()
    model.head.forward_failure = KeyboardInterrupt
    with tidemark.torch.label_modules(model):
        with contextlib.suppress(KeyboardInterrupt):
            model(inputs())
        markers.clear()
        model.body(inputs())
        mark(5)
        assert sites() == {("Net.body.0", ""): 20, ("", ""): 5}


def test_an_oom_names_the_modules():
    model = nn.Sequential(Leaf(600), Leaf(601))
    with tidemark.torch.label_modules(model, "net"), pytest.raises(torch.OutOfMemoryError) as refusal:
        model(inputs())
    markers.clear()
    assert '601 MiB of device memory for "net.1"' in str(refusal.value)
    assert '600 MiB in 1 block: "net.0"' in str(refusal.value)


@pytest.mark.filterwarnings("ignore:Using `torch.compile")
def test_a_labelled_model_is_copied_pickled_compiled_and_collected_as_before():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh()).cuda()
    values = torch.randn(2, 4, device="cuda")
    with tidemark.torch.label_modules(model):
        assert torch.equal(pickle.loads(pickle.dumps(model))(values), model(values))
        assert torch.equal(torch.compile(model, backend="eager", fullgraph=True)(values), model(values))
        twin = copy.deepcopy(model)
        with tidemark.torch.label_modules(twin):
            twin(values)
            alive = weakref.ref(twin)
            del twin
            gc.collect()
            assert alive() is None
