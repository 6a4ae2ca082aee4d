"""PyTorch's side of the ops' benchmark, in eager mode. It fills, digests and times as ops/ does for Tidemark."""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from op_cases import Case, Operand

Tensor = Any  # PyTorch is imported only where it is needed, as that takes seconds
Call = Callable[[], Tensor]

TYPES = {"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16"}
PERIOD = 65537
DIGEST_SIZE = 251


class PyTorchSide:
    def __init__(self, device: str) -> None:
        self.torch = import_module("torch")
        self.device = device
        self.torch.backends.cuda.matmul.allow_tf32 = True
        self.torch.backends.cudnn.allow_tf32 = True

    def digest(self, case: Case) -> list[float]:
        result = self.prepare(case)()
        rows = result.numel() // DIGEST_SIZE + 1
        padded = self.torch.zeros(rows * DIGEST_SIZE, device=self.device)
        padded[: result.numel()].view(result.shape).copy_(result)
        weights = self.make_operand(Operand([rows, 1], [1, 1]), "f32", 0)
        return list(padded.view(rows, DIGEST_SIZE).mul_(weights).sum(0).tolist())

    def seconds_per_call(self, case: Case, calls: int) -> float:
        call = self.prepare(case)
        synchronize = self.torch.get_device_module(self.device).synchronize
        call()
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        synchronize()
        return (time.perf_counter() - start) / calls

    def make_operand(self, operand: Operand, element: str, position: int) -> Tensor:
        cubes = self.torch.arange(PERIOD, device=self.device) ** 3 % PERIOD
        period = (cubes * 7919**position % PERIOD % 257 - 128) / 128
        values = period.to(getattr(self.torch, TYPES[element])).repeat(math.prod(operand.extents) // PERIOD + 1)
        return values.as_strided(operand.extents, operand.strides)

    def prepare(self, case: Case) -> Call:
        operands = [self.make_operand(each, case.type, position) for position, each in enumerate(case.operands)]
        for family in (self.convolution, self.layer, self.algebra, self.arithmetic):
            if call := family(case, *operands):
                return call
        raise RuntimeError(f"there is no op {case.op}")

    def activation(self, case: Case) -> Callable[..., Tensor]:
        return getattr(self.torch.nn.functional, case.function)  # type: ignore[no-any-return]

    def convolution(self, case: Case, x: Tensor, w: Tensor = None, third: Tensor = None) -> Call | None:
        how = ([case.stride] * 2, [case.padding] * 2, [1, 1])
        forward = partial(self.torch.conv2d, x, w, third, *how, case.groups)
        match case.op:
            case "conv" | "conv_bias" if case.function == "identity":
                return forward
            case "conv_bias":
                activate = self.activation(case)
                return lambda: activate(forward(), inplace=True)
            case "conv_dx" | "conv_dw":
                which = int(case.op == "conv_dw")
                backward = self.torch.ops.aten.convolution_backward.default
                arguments = (third, x, w, None, *how, False, [0, 0], case.groups, [which == 0, which == 1, False])
                return lambda: backward(*arguments)[which]
            case "conv_db":
                return partial(x.sum, (0, 2, 3))
        return None

    def layer(self, case: Case, x: Tensor, dy: Tensor = None) -> Call | None:
        torch, aten = self.torch, self.torch.ops.aten
        window = ([case.window] * 2, [case.stride] * 2, [case.padding] * 2)
        match case.op:
            case "activate":
                return partial(self.activation(case), x)
            case "activate_dx" if case.function == "relu":
                return partial(aten.threshold_backward.default, dy, x.relu(), 0)
            case "activate_dx" if case.function == "silu":
                return partial(aten.silu_backward.default, dy, x)
            case "max_pool":
                return partial(torch.max_pool2d, x, *window)
            case "max_pool_dx":
                _, indices = aten.max_pool2d_with_indices(x, *window)
                return partial(aten.max_pool2d_with_indices_backward.default, dy, x, *window, [1, 1], False, indices)
            case "average_pool":
                return partial(torch.nn.functional.avg_pool2d, x, *window)
            case "softmax" | "log_softmax":
                return partial(getattr(torch, case.op), x, *case.axes)
            case "softmax_dx" | "log_softmax_dx":
                name = case.op.removesuffix("_dx")
                y = getattr(torch, name)(x, *case.axes)
                return partial(getattr(torch, f"_{name}_backward_data"), dy, y, *case.axes, x.dtype)
        return None

    def algebra(self, case: Case, a: Tensor, *rest: Tensor) -> Call | None:
        linalg = self.torch.linalg
        if op := {"solve": linalg.solve, "cholesky": linalg.cholesky, "singular_values": linalg.svdvals}.get(case.op):
            a.diagonal().add_(3 * math.sqrt(len(a)))
            return partial(op, a, *rest)
        return None

    def arithmetic(self, case: Case, x: Tensor, y: Tensor = None) -> Call | None:
        torch, axes = self.torch, case.axes
        match case.op:
            case "add" | "multiply" | "matmul":
                return partial(getattr(torch, case.op), x, y)
            case "sum" | "mean":
                return partial(getattr(x, case.op), axes)
            case "max":
                return partial(x.amax, axes)
            case "argmax":  # its axes must be neighbours
                return partial(x.flatten(axes[0], axes[-1]).argmax, axes[0])
            case "norm_l2":
                return partial(torch.linalg.vector_norm, x, 2, axes)
            case "permute":
                return partial(x.permute(axes).contiguous)
            case "clone" | "exp":
                return partial(getattr(x, case.op))
            case "to_bf16":
                return partial(x.bfloat16)
        return None
