"""What PyTorch computes for the LAPACK ops. Factors whose signs are free are given as magnitudes."""

from collections.abc import Callable, Iterator

import torch


def cases(inputs: Callable[..., torch.Tensor]) -> Iterator[tuple[str, dict[str, torch.Tensor]]]:
    for case, (m, n) in {"tall": (6, 4), "wide": (3, 5), "square": (5, 5)}.items():
        a, b = inputs(m, n), inputs(m, 2)
        q, r = torch.linalg.qr(a)
        p, lower, upper = torch.linalg.lu(a)
        u, s, vt = torch.linalg.svd(a, full_matrices=False)
        yield case, {"a": a, "b": b, "least_squares": torch.linalg.pinv(a) @ b, "q": q.abs(), "r": r.abs()}
        yield case, {"permutation": p.argmax(0), "l": lower, "u": upper}
        yield case, {"left": u.abs(), "s": s, "right": vt.abs()}
    yield "square", {"solve": torch.linalg.solve(a, b), "inverse": torch.linalg.inv(a)}

    a = a @ a.T + torch.eye(5)
    values, vectors = torch.linalg.eigh(a)
    yield "definite", {"a": a, "cholesky": torch.linalg.cholesky(a), "values": values, "vectors": vectors.abs()}
