"""Prints all that Dynamo makes of a program that compiles its whole step. With an argument, PyTorch is watched."""

import re
import sys

import torch
from torch import nn

if sys.argv[1:]:
    from tidemark import _watch

    _watch.start("torch")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(3))

    def forward(self, x):
        for layer in self.layers[:2]:
            x = nn.Softmax(dim=1)(nn.Tanh()(layer(x)))
        return x


class Plain(torch.optim.Optimizer):
    """Dynamo traces this one's whole step, and not PyTorch's own optimizers'."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                weight.sub_(weight.grad)


def print_graph(graph, _, **__):
    print("graph", [node.name for node in graph.graph.nodes])
    return graph


def print_guards(guards):
    print("guards", sorted(re.sub(r"\d{3,}", "", guard.name) for guard in guards))
    return [True] * len(guards)


def train(model, optimizer):
    model(torch.ones(2, 8)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


for kind in (torch.optim.SGD, Plain):
    torch.compiler.reset()
    model = Net()
    optimizer = kind(model.parameters())
    compiled = torch.compile(train, backend=print_graph, options={"guard_filter_fn": print_guards})
    for _ in range(3):
        compiled(model, optimizer)
    counters = torch._dynamo.utils.counters
    print(kind.__name__, dict(counters["frames"]), dict(counters["stats"]), sum(counters["graph_break"].values()))
