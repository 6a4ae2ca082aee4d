"""The layers of tests/ops/dnn/layer_cases.cpp, with the same names and parameters, and the tensor ops."""

import torch
from torch.nn import functional as f


def layer(inputs, forward, *operands):
    """The operands, the result, a gradient for that, and the operands' gradients."""
    leaves = [operand.clone().requires_grad_() for operand in operands]
    y = forward(*leaves)
    dy = inputs(*y.shape)
    tensors = {"y": y, "dy": dy}
    for i, gradient in enumerate(torch.autograd.grad(y, leaves, dy)):
        tensors |= {f"in{i}": operands[i], f"gradient{i}": gradient}
    return tensors


def convolutions(inputs):
    def case(forward, *extents):
        return layer(inputs, forward, *(inputs(*each) for each in extents))

    image, filters = (2, 2, 4, 5), (3, 2, 2, 3)
    yield "plain", case(f.conv2d, image, filters)
    yield "strided", case(lambda x, w: f.conv2d(x, w, padding=(1, 2), stride=(2, 3)), image, filters)
    yield "dilated", case(lambda x, w: f.conv2d(x, w, padding=1, dilation=(3, 2)), image, filters)
    yield "grouped", case(lambda x, w: f.conv2d(x, w, groups=2), (2, 4, 3, 3), (6, 2, 2, 2))
    yield "depthwise", case(lambda x, w: f.conv2d(x, w, padding=1, groups=3), (1, 3, 3, 4), (3, 1, 3, 3))
    yield "flipped", case(lambda x, w: f.conv2d(x, w.flip(2, 3), stride=2), image, filters)
    yield (
        "volume",
        case(lambda x, w: f.conv3d(x, w, padding=(1, 0, 0), stride=(2, 1, 1)), (1, 2, 3, 3, 4), (2, 2, 2, 2, 3)),
    )
    for name, function in {"identity": lambda y: y, "relu": f.relu, "tanh": torch.tanh}.items():
        yield f"fused_{name}", case(lambda *operands, then=function: then(f.conv2d(*operands)), image, filters, (3,))


def activations(inputs):
    # Off the multiples of 1/64, so that no value is on a kink.
    x = inputs(3, 5, low=-2, high=2) + 1 / 128
    functions = {
        "identity": lambda x: x + 0,
        "relu": f.relu,
        "clipped_relu": lambda x: x.clamp(0, 0.5),
        "elu": lambda x: f.elu(x, 0.5),
        "sigmoid": torch.sigmoid,
        "tanh": torch.tanh,
        "swish": lambda x: x * torch.sigmoid(0.5 * x),
    }
    for name, function in functions.items():
        yield name, layer(inputs, function, x)


def other_layers(inputs):
    window = {"kernel_size": (3, 2), "stride": (2, 1), "padding": 1}
    image, volume, channels = inputs(1, 2, 5, 4), inputs(1, 2, 4, 2, 5), inputs(2, 6, 1, 2)
    yield "max", layer(inputs, lambda x: f.max_pool2d(x, **window), image)
    yield "average", layer(inputs, lambda x: f.avg_pool2d(x, **window, count_include_pad=False), image)
    yield "average_with_padding", layer(inputs, lambda x: f.avg_pool2d(x, **window), image)
    yield "max_volume", layer(inputs, lambda x: f.max_pool3d(x, 2), volume)
    yield "average_volume", layer(inputs, lambda x: f.avg_pool3d(x, 2), volume)
    yield "lrn_odd", layer(inputs, lambda x: f.local_response_norm(x, 3, 2, 0.75, 1.5), channels)
    # PyTorch puts the longer side of an even window first, and cuDNN last.
    yield "lrn_even", layer(inputs, lambda x: f.local_response_norm(x.flip(1), 4, 2, 0.75, 1.5).flip(1), channels)
    yield "softmax", layer(inputs, lambda x: x.softmax(1), channels)
    yield "log_softmax", layer(inputs, lambda x: x.log_softmax(-1), channels)
    yield "sample_softmax", layer(inputs, lambda x: x.flatten(1).softmax(1).view_as(x), channels)


def tensor_ops(inputs):
    a, b, c = inputs(2, 3, 4, low=0.25), inputs(3, 1), inputs(2, 3, 4)
    left, right = 2 * a, 3 * b
    results = [left + right, left * right, left.minimum(right), left.maximum(right), left.sqrt(), 1 - left]
    yield "blend", {"a": a, "b": b, "c": c, "add": 2 * b + 0.5 * c, "transform": 2 * a + 0.5 * c}
    yield "operation", {str(i): result + 0.5 * c for i, result in enumerate(results)}

    rows = c.transpose(0, 1).flatten(1)
    selections = [rows.min(1), rows.max(1), rows.abs().max(1)]
    statistics = [rows.sum(1), rows.prod(1), rows.mean(1), *(each.values for each in selections)]
    statistics += [rows.norm(1, 1), rows.norm(2, 1)]
    yield "statistic", {str(i): each.view(1, 3, 1) for i, each in enumerate(statistics)}
    yield "indices", {str(i): each.indices.view(1, 3, 1) for i, each in enumerate(selections, start=3)}


def cases(inputs):
    for group in (convolutions, activations, other_layers, tensor_ops):
        yield from group(inputs)
