"""Ways to hold tensors, and what `find_holders` must say of each. On the CPU, tensors lie in host blocks."""

import ctypes
import gc
import sys
import threading

import tidemark
import torch
from holder_support import run_cases
from tidemark import _watch
from tidemark._watch.torch_passes import passes
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20
DEVICE = sys.argv[2]
kept = None

if DEVICE == "cuda":
    tidemark.torch.install()
runtime = tidemark.runtime("cuda:0" if DEVICE == "cuda" else "host:0")
stream = runtime.make_stream()


def tensor():
    if DEVICE == "cuda":
        return torch.zeros(MIB // 4, device=DEVICE)
    block = runtime.allocate(MIB, stream)
    memory = (ctypes.c_char * MIB).from_address(block.address)
    memory.block = block  # which only the tensor's deleter leads to
    return torch.frombuffer(memory, dtype=torch.float32)


def weight():
    return torch.ones((), device=DEVICE, requires_grad=True)


def expect(name, description, count=3):
    [holder] = tidemark.find_holders()
    assert (holder.name, holder.description, holder.size) == (name, description, count * MIB), holder
    return holder.chain


def case_views_and_storages():
    global kept
    kept = [tensor()[5:6], tensor()[7:].detach(), tensor().untyped_storage()]
    expect("__main__.kept", "a list of 3")


def case_gradients():
    global kept
    kept = torch.zeros((), device=DEVICE).expand(MIB // 4).detach().requires_grad_()
    kept.grad = tensor()
    expect("__main__.kept.grad", "a tensor", 1)


def case_modules_and_hooks():
    global kept
    kept = torch.nn.ModuleDict({"layers": torch.nn.Sequential(torch.nn.Identity())})
    kept.layers[0].register_buffer("bank", tensor())
    expect("__main__.kept.layers[0].bank", "a tensor", 1)
    del kept.layers[0].bank
    captured = [tensor() for _ in range(3)]
    kept.register_forward_hook(lambda *_: captured)
    expect("__main__.kept._forward_hooks[...] closure captured", "a list of 3")


def case_a_sum_of_losses():
    global kept
    kept, scale = 0, weight()
    for _ in range(100):
        kept += (tensor() * scale).sum()
    chain = expect("__main__.kept", "a tensor with an autograd graph of 301 nodes", 100)
    assert "._saved_self: a tensor" in chain, chain


def case_a_list_of_losses():
    global kept
    kept = [(tensor() * weight()).sum() for _ in range(3)]
    expect("__main__.kept", "a list of 3")
    for loss in kept:
        loss.backward()
    assert tidemark.find_holders() == []


def case_a_custom_function():
    global kept

    class Custom(torch.autograd.Function):
        @staticmethod
        def forward(context, value):
            context.save_for_backward(tensor(), None, tensor())
            context.extra = tensor()
            return value.clone().view(1)

    kept = Custom.apply(weight())
    expect("__main__.kept", "a tensor with an autograd graph of 2 nodes")


def case_nothing_is_unpacked_or_recomputed():
    global kept
    calls = []
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: [saved], calls.append):
        kept = (tensor() * weight()).sum()
    expect("__main__.kept", "a tensor with an autograd graph of 3 nodes", 1)
    kept = checkpoint(lambda x, scale: calls.append(0) or (x * scale).sum(), tensor(), weight(), use_reentrant=False)
    assert [(holder.name, holder.size) for holder in tidemark.find_holders()] == [("__main__.kept", MIB)]
    assert calls == [0]


def case_subclasses_and_modes_see_nothing():
    global kept
    calls = []

    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, *_):
            calls.append(function)

    class Mode(torch.overrides.TorchFunctionMode):
        __torch_function__ = Spy.__torch_function__

    with torch._subclasses.FakeTensorMode():
        fake = torch.empty(3)
    odd = [fake, fake.untyped_storage(), torch.eye(2).to_sparse(), torch.empty(1, device="meta"), weight() * 2]
    kept = [odd, [[torch.Tensor._make_subclass(Spy, tensor()) for _ in range(3)]]]
    with Mode():
        expect("__main__.kept[1][0]", "a list of 3")
    assert calls == []


def case_a_cycle():
    gc.disable()
    for _ in range(3):
        state = {"value": tensor()}
        state["self"] = state
    del state
    expect("<unreachable dict>", "an unreachable cycle through a dict")
    gc.enable()


def case_graphs_are_read_only_while_no_pass_runs():
    global kept
    kept = (tensor() * weight()).sum()
    _watch.start_part("torch_steps")
    inside, may_end = threading.Event(), threading.Event()

    def linger(_):
        inside.set()
        may_end.wait(60)

    leaf = torch.ones(1, requires_grad=True)
    leaf.register_hook(linger)
    trainer = threading.Thread(target=leaf.backward)
    with passes.gate:
        trainer.start()
        assert not inside.wait(0.2)
        assert tidemark.find_holders() == []
    assert inside.wait(60)
    assert tidemark.find_holders() == []
    may_end.set()
    trainer.join()

    idler = threading.Timer(60, print)
    idler.start()
    expect("__main__.kept", "a tensor with an autograd graph of 3 nodes", 1)
    idler.cancel()


run_cases()
