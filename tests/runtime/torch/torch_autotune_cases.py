"""torch.compile's max-autotune, which times its candidates and replays the winners as graph trees."""

import tidemark.torch
import torch
import torch._inductor.config
from torch._inductor import cudagraph_trees

tidemark.torch.install()
torch._inductor.config.compile_threads = 1


def layer(inputs, weights):
    return (inputs @ weights).relu()


def test_max_autotune_gives_the_eager_results():
    compiled = torch.compile(layer, mode="max-autotune")
    for _ in range(4):
        inputs, weights = (torch.randint(-4, 5, (16, 16), device="cuda").half() for _ in range(2))
        assert compiled(inputs, weights).equal(layer(inputs, weights))
    (root,) = cudagraph_trees.get_manager(0, create_if_none_exists=False).get_roots()
    assert root.graph is not None
