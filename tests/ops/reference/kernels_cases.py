"""Element-wise ops and reductions."""

import torch

BINARY = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "minimum": torch.minimum,
    "maximum": torch.maximum,
}
UNARY = {"negate": torch.neg, "abs": torch.abs, "exp": torch.exp, "log": torch.log, "sqrt": torch.sqrt}
AXES = ([0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2])


def reductions(x, axes):
    rest = [axis for axis in range(x.dim()) if axis not in axes]
    tads = x.permute(rest + axes).flatten(len(rest))
    return {
        "sum": x.sum(axes),
        "mean": x.mean(axes),
        "min": x.amin(axes),
        "max": x.amax(axes),
        "argmin": tads.argmin(-1),
        "argmax": tads.argmax(-1),
        "norm_l1": torch.linalg.vector_norm(x, 1, axes),
        "norm_l2": torch.linalg.vector_norm(x, 2, axes),
        "norm_inf": torch.linalg.vector_norm(x, torch.inf, axes),
    }


def cases(inputs):
    a, b = inputs(3, 1, 4, low=-2, high=2), inputs(2, 4, low=0.25, high=2)
    yield "binary", {"a": a, "b": b} | {name: function(a, b) for name, function in BINARY.items()}
    yield "unary", {"a": b} | {name: function(b) for name, function in UNARY.items()}

    x = inputs(3, 4, 5, low=-0.125, high=0.125)  # few values, so that there are ties
    yield "reduce", {"x": x}
    for axes in AXES:
        yield f"along{axes}", reductions(x, axes)
