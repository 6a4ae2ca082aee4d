"""Which storages may leave, and what backward then finds. Tensors are on the CPU, and the backend is a stand-in."""

import ctypes
import gc
import weakref

import pytest
import torch
from tidemark import _torch_offload, _torch_saved
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.skipif(not _torch_saved.IS_SUPPORTED, reason="offloading needs PyTorch 2.10")

CPU = -1
SHAPE = 512, 512  # 1 MiB


class Backend:
    def __init__(self):
        self.copies, self.away, self.is_busy = {}, set(), False
        self.tensors = _torch_offload.SavedTensors(self)

    def offload(self, wanted=1 << 40, is_for_all=True):
        """Returns how many storages are away."""
        self.tensors.search(CPU, wanted, is_for_all)
        for storage in set(self.copies) - self.away:
            self.away.add(storage)
            self.tensors.empty(storage)
        return len(self.away)

    def tidemark_torch_offload_offer(self, _, storage, block, size):
        self.copies[storage] = ctypes.string_at(block, size)
        return True

    def tidemark_torch_offload_claim(self, *_):
        pass

    def tidemark_torch_offload_hand_over(self, _, storage, block):
        if (contents := self.copies.pop(storage, None)) is not None:
            ctypes.memmove(block, contents, len(contents))
        self.away.discard(storage)

    def tidemark_torch_offload_try_drop(self, _, storage):
        if not self.is_busy:
            self.copies.pop(storage, None)
            self.away.discard(storage)
        return not self.is_busy

    def tidemark_torch_offload_end_step(self):
        pass


@pytest.fixture
def backend(capfd):
    yield Backend()
    assert "tidemark: " not in capfd.readouterr().err


@pytest.fixture
def weight():
    return torch.randn(SHAPE, generator=torch.Generator().manual_seed(0)).div(32).requires_grad_()


def chain(weight, layers=3):
    """Each layer saves one storage, as a node's result and through a view."""
    hidden = weight
    for _ in range(layers):
        hidden = (hidden.view(2, -1, SHAPE[1]) @ weight).relu_()
    return hidden.sum()


def gradient(loss, weight, **options):
    return torch.autograd.grad(loss, weight, **options)[0]


def test_backward_finds_what_was_saved(backend, weight):
    loss = chain(weight)
    assert backend.offload() == 3
    assert torch.equal(gradient(loss, weight), gradient(chain(weight), weight))
    assert not backend.copies


def test_the_oldest_go_first_and_a_later_search_goes_on_from_there(backend, weight):
    loss = (weight + 1).sin().cos().tan().sum()
    assert backend.offload(wanted=1) == 1
    assert next(iter(backend.copies.values())) == (weight + 1).detach().numpy().tobytes()
    assert backend.offload(is_for_all=False) == 3
    del loss


@pytest.mark.parametrize(
    "hold",
    [
        lambda tensor: tensor,
        lambda tensor: tensor[0],
        lambda tensor: tensor.detach(),
        lambda tensor: tensor.data,
        lambda tensor: tensor.untyped_storage(),
        lambda tensor: tensor.detach().numpy(),
        lambda tensor: torch.utils.dlpack.to_dlpack(tensor.detach()),
        lambda tensor: weakref.ref(tensor),
        lambda tensor: setattr(tensor, "note", 1),
        lambda tensor: [[[tensor.cos()]]],  # another graph, which no variable leads to
    ],
)
@pytest.mark.parametrize("through_a_view", [False, True])
def test_what_the_program_can_reach_stays(backend, weight, hold, through_a_view):
    hidden = weight + 1
    held = hold(hidden)
    loss = (hidden.t() if through_a_view else hidden).sin().sum()
    del hidden
    assert backend.offload() == 0
    del held, loss


def test_a_search_keeps_no_variable_alive(backend, weight):
    hidden = (weight + 1).sin()
    watch = weakref.ref(hidden)
    backend.offload()
    hidden = None
    assert watch() is None


def test_a_search_leaves_the_programs_locals_alone(backend):
    variables = locals()
    backend.offload()
    assert "backend" in variables


def test_an_in_place_change_is_still_an_error(backend, weight):
    hidden = weight + 1
    loss = hidden.sin().sum()
    hidden.mul_(2)
    del hidden
    assert backend.offload() == 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


class Spoiling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor):
        ctx.save_for_backward(tensor * 2, None)
        return tensor.sum()

    @staticmethod
    def backward(ctx, incoming):
        return ctx.saved_tensors[0].mul_(incoming)


def test_so_is_one_that_backward_makes(backend, weight):
    loss = Spoiling.apply(weight)
    assert backend.offload() == 1
    assert torch.equal(gradient(loss, weight, retain_graph=True), weight * 2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_retained_graph_is_idle_unless_something_has_its_tensor(backend, weight):
    loss = (weight + 1).sin()
    backend.offload()
    (storage,) = backend.copies
    unpacked = loss.grad_fn._saved_self
    assert torch.equal(unpacked, weight + 1)
    assert not backend.tensors.is_idle(storage)
    del unpacked
    assert backend.tensors.is_idle(storage)


def test_double_backward(backend, weight):
    def penalty(offload):
        loss = (weight * 2).tanh().sin().sum()
        offload()
        squares = gradient(loss, weight, create_graph=True).square().sum()
        offload()
        return gradient(squares, weight)

    assert torch.equal(penalty(backend.offload), penalty(lambda: None))


def test_a_dropped_graph_goes_at_once(backend, weight):
    gc.disable()
    try:
        loss = chain(weight)
        assert backend.offload() == 3
        del loss
        assert not backend.copies
    finally:
        gc.enable()


def test_a_block_lives_until_the_backend_has_heard_of_its_end(backend, weight):
    loss = chain(weight)
    backend.offload()
    backend.is_busy = True
    del loss
    assert len(_torch_offload.Stash.undropped) == 3
    backend.is_busy = False
    assert backend.offload() == 0


def test_a_search_from_within_backward_takes_what_has_yet_to_run(backend, weight):
    counts = []
    last = (weight + 1).sin().cos().tan()
    last.register_hook(lambda _: counts.append(backend.offload()))
    found = backend.tensors.run_pass(lambda: gradient(last.sum(), weight))
    assert counts == [2]
    assert torch.equal(found, gradient((weight + 1).sin().cos().tan().sum(), weight))


def test_nothing_is_searched_beside_a_running_pass(backend, weight):
    loss = chain(weight)
    assert backend.tensors.run_pass(backend.offload) == 0
    del loss


def test_the_programs_own_hooks_are_neither_called_nor_replaced(backend, weight):
    unpacked = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor, lambda tensor: unpacked.append(1) or tensor):
        hidden = (weight + 1).sin()
    loss = hidden.cos().sum()
    del hidden
    assert (backend.offload(), unpacked) == (1, [])
    loss.backward()
    assert unpacked == [1]


def test_hooks_that_come_later_take_an_offloaded_tensor_over(backend, weight):
    loss = (weight + 1).sin().sum()
    saved = loss.grad_fn.next_functions[0][0]._raw_saved_self
    assert backend.offload() == 1
    with pytest.raises(TypeError):
        saved.register_hooks(None, None)
    saved.register_hooks(lambda tensor: [tensor * 2], lambda packed: packed[0] * 4)
    assert not backend.away
    with pytest.raises(RuntimeError, match="already been set"):
        saved.register_hooks(lambda tensor: tensor, lambda tensor: tensor)
    assert torch.equal(gradient(loss, weight), ((weight + 1) * 8).cos())


def test_a_later_hook_may_not_change_an_offloaded_tensor(backend, weight):
    sine = (weight + 1).sin()
    assert backend.offload() == 1
    with pytest.raises(RuntimeError, match="modifying its input in place"):
        sine.grad_fn._raw_saved_self.register_hooks(torch.Tensor.zero_, lambda tensor: tensor)


def test_the_first_search_may_come_from_inside_an_op(backend, weight):
    _torch_saved.sole_references.cache_clear()
    loss = chain(weight)
    with torch._C._AutoDispatchBelowAutograd(), torch.inference_mode():
        assert backend.offload() == 3
    del loss


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing(backend, weight, is_reentrant):
    def run(offload):
        weight.grad = None
        loss = checkpoint(lambda x: x.sin().cos(), (weight + 1).tan(), use_reentrant=is_reentrant).tan().sum()
        offload()
        loss.backward()
        return weight.grad

    assert torch.equal(run(backend.offload), run(lambda: None))


def test_function_transforms(backend, weight):
    def loss_of(tensor, offload):
        hidden = (tensor + 1).sin().cos()
        offload()
        return hidden.sum()

    transformed = torch.func.vmap(torch.func.grad(loss_of), in_dims=(0, None))
    assert torch.equal(transformed(weight[None], backend.offload), transformed(weight[None], lambda: None))


class Tagged(torch.Tensor):
    pass


def test_subclasses_and_sparse_tensors_stay(backend, weight):
    losses = [(weight + 1).as_subclass(Tagged).sin().sum(), torch.sparse.mm(torch.eye(512).to_sparse(), weight).sum()]
    assert backend.offload() == 0
    del losses


def test_a_search_is_hidden_from_modes(backend, weight):
    class Counting(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            pytest.fail(f"it saw {function}")

    loss = chain(weight)
    with Counting():
        assert backend.offload() == 3
    del loss


def test_a_compiled_region(backend, weight):
    compiled = torch.compile(lambda x: (x @ x).sin() @ x, backend="aot_eager", fullgraph=True)
    loss = compiled(weight).sum()
    assert backend.offload() > 0
    assert torch.equal(gradient(loss, weight), gradient(compiled(weight).sum(), weight))


def test_a_search_from_within_a_compiled_region(backend, weight):
    counts = []

    def searching(graph, _):
        return lambda *inputs: counts.append(backend.offload()) or graph(*inputs)

    hidden = (weight + 1).sin().cos()
    torch.compile(lambda x: x.tan(), backend=searching, fullgraph=True)(hidden)
    assert counts == [2]
