"""Decides whose gradients a thread may read.

A backward pass replaces a gradient without Python's lock, and `weight.grad = None` gives the lock up while the weight
still points to the freed tensor. Reading it then crashes the process. So beside other threads, a thread reads only the
gradients that it has just written or used itself.
"""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import torch  # type: ignore[import-not-found]

Tensor: TypeAlias = Any
#: Lists the weights whose gradients the calling thread has just written or used.
OwnWeights: TypeAlias = Callable[[], Iterable[Tensor]]


def no_weights() -> Iterable[Tensor]:
    return ()


def is_only_thread() -> bool:
    # Before Python 3.12, a collection in this call can deadlock on the interpreter's list of threads.
    pauses_collector = sys.version_info < (3, 12) and gc.isenabled()
    try:
        if pauses_collector:
            gc.disable()
        return len(sys._current_frames()) == 1
    finally:
        if pauses_collector:
            gc.enable()


def readable_gradients(own: OwnWeights) -> Callable[[Tensor], bool]:
    """Returns a test of a weight, which holds until the calling thread goes on with the program."""
    if is_only_thread():
        return lambda _: True
    addresses = set(map(id, own()))
    return lambda weight: id(weight) in addresses


def weights_of_optimizer(optimizer: object) -> Iterator[Tensor]:
    for group in vars(optimizer).get("param_groups", ()):
        yield from group["params"]


def weights_of_pass(roots: Iterable[Any]) -> Iterator[Tensor]:
    """The leaves under a backward pass's tensors or `GradientEdge`s. A graph keeps its edges after it has run."""
    nodes = [root.grad_fn if isinstance(root, torch.Tensor) else root.node for root in roots]
    seen = {None}
    while nodes:
        if (node := nodes.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, torch._C._functions.AccumulateGrad):
            yield node.variable
        nodes += (earlier for earlier, _ in node.next_functions)
