"""What PyTorch computes for the BLAS ops."""

from collections.abc import Callable, Iterator

import torch


def cases(inputs: Callable[..., torch.Tensor]) -> Iterator[tuple[str, dict[str, torch.Tensor]]]:
    x, y = inputs(3, 7), inputs(3, 7)
    yield "vectors", {"x": x, "y": y, "axpy": 1.5 * x + y, "scal": -0.25 * x, "dot": (x * y).sum()}
    yield "norms", {"asum": x.abs().sum(), "nrm2": torch.linalg.vector_norm(x), "iamax": x.abs().argmax()}

    a, x, y = inputs(5, 3), inputs(3), inputs(5)
    yield "gemv", {"a": a, "x": x, "y": y, "result": torch.addmv(y, a, x, alpha=1.5, beta=-0.5)}

    a, b, c = inputs(2, 1, 4, 3), inputs(3, 3, 5), inputs(2, 3, 4, 5)
    yield "gemm", {"a": a, "b": b, "c": c, "result": 1.5 * a @ b - 0.5 * c}
    yield "matmul", {"batches": a @ b, "row": x @ b, "column": a @ x, "inner": x @ x}

    a, b = inputs(4, 4) + 3 * torch.eye(4), inputs(4, 3)
    yield "trsm", {"a": a, "b": b}
    for triangle in ("lower", "upper"):
        for diagonal in ("stored", "unit"):
            x = torch.linalg.solve_triangular(a, 2 * b, upper=triangle == "upper", unitriangular=diagonal == "unit")
            yield "trsm", {f"{triangle}_{diagonal}": x}
