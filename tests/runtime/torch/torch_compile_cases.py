"""torch.compile."""

import pytest
import tidemark.torch
import torch
import torch._inductor.config
from torch_support import clean_start  # noqa: F401

tidemark.torch.install()
torch._inductor.config.compile_threads = 1  # its workers take longer to start than these take to compile


def function(values):
    return values.sin() * 2


def test_reduce_overhead_warns_and_runs_without_graphs():
    with pytest.warns(UserWarning, match="compiled without CUDA graphs"):
        compiled = torch.compile(function, mode="reduce-overhead")
    inputs = [torch.randn(4096, device="cuda") for _ in range(4)]
    torch.testing.assert_close(list(map(compiled, inputs)), list(map(function, inputs)))


def test_graphs_without_trees_can_be_asked_for():
    compiled = torch.compile(function, options={"triton.cudagraphs": True, "triton.cudagraph_trees": False})
    for _ in range(4):
        values = torch.randn(4096, device="cuda")
        torch.testing.assert_close(compiled(values), function(values))


def test_trees_that_are_asked_for_directly_are_refused():
    with pytest.raises(NotImplementedError, match="CUDA graph trees need PyTorch's own allocator"):
        torch.compile(function, backend="cudagraphs")(torch.randn(4096, device="cuda"))
