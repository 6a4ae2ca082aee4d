"""torch.compile."""

import copy

import tidemark.torch
import torch
import torch._inductor.config
from torch._inductor import cudagraph_trees
from torch_support import clean_start  # noqa: F401

tidemark.torch.install()
torch._inductor.config.compile_threads = 1  # its workers take longer to start than these take to compile


def function(values):
    return values.sin() * 2


def replayed_graphs():
    return list(cudagraph_trees.get_manager(0, create_if_none_exists=False).get_roots())


def test_reduce_overhead_trains_on_graph_trees_as_the_eager_model_does():
    eager = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh()).cuda()
    model = copy.deepcopy(eager)
    compiled = torch.compile(model, mode="reduce-overhead")
    for _ in range(5):
        inputs = torch.randn(32, 64, device="cuda")
        for each in (eager, compiled):
            each.zero_grad()
            each(inputs).sum().backward()
        torch.testing.assert_close(model[0].weight.grad, eager[0].weight.grad)
    (forward,) = replayed_graphs()
    assert forward.graph is not None
    assert any(forward.children.values())


def test_graphs_without_trees_can_be_asked_for():
    compiled = torch.compile(function, options={"triton.cudagraphs": True, "triton.cudagraph_trees": False})
    for _ in range(4):
        values = torch.randn(4096, device="cuda")
        torch.testing.assert_close(compiled(values), function(values))


def test_a_tree_branches_from_a_checkpoint_with_its_outputs_intact():
    first, left, right = (
        torch.compile(each, backend="cudagraphs") for each in (function, lambda x: x + 1, lambda x: x - 1)
    )
    for branch, shift in [(left, 1)] * 3 + [(right, -1)] * 3 + [(left, 1)]:
        torch.compiler.cudagraph_mark_step_begin()
        values = torch.randn(4096, device="cuda")
        between = first(values)
        torch.testing.assert_close((branch(between), between), (function(values) + shift, function(values)))
    assert cudagraph_trees.get_manager(0, create_if_none_exists=False).debug_checkpointing_counter > 0
