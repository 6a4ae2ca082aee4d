"""Pages move while another thread keeps each of PyTorch's libraries at work on them.

A launch that slipped past the pause would fault on an unmapped page, or lose what it wrote.
"""

import threading
import time

import pytest
import tidemark
import torch
from torch.nn import functional

tidemark.runtime(overflow="4GiB")
tidemark.torch.install()

torch.backends.cudnn.deterministic = True
square = torch.randn(1024, 1024, device="cuda")
halves = square.bfloat16()
images, filters = halves.view(4, 64, 64, 64), halves.view(-1)[: 64 * 64 * 9].view(64, 64, 3, 3)
heads = halves.view(4, 8, 512, 64)
sparse = torch.eye(1024, device="cuda").to_sparse_csr()


def replayed():
    graph, result = torch.cuda.CUDAGraph(), torch.empty_like(square)
    with torch.cuda.graph(graph):
        torch.mul(square, 2, out=result)
    return lambda: (result.zero_(), graph.replay(), result.clone())[-1]


WORK = {
    "cuBLAS": lambda: square @ square,
    "cuBLASLt": lambda: functional.linear(halves[:128], halves, halves[0]),
    "cuDNN": lambda: functional.conv2d(images, filters),
    "attention": lambda: functional.scaled_dot_product_attention(heads, heads, heads),
    "cuFFT": lambda: torch.fft.rfft(square),
    "cuSOLVER": lambda: torch.linalg.inv(square[:64, :64]),
    "cuSPARSE": lambda: sparse @ square,
    "copies": lambda: square.clone().cpu().cuda(),
    "a graph": replayed(),
}


@pytest.mark.parametrize("library", WORK)
def test_results_are_the_same(library):
    work, stop, outcomes = WORK[library], threading.Event(), []
    expected = work()
    torch.cuda.synchronize()

    def keep_working():
        with torch.cuda.stream(torch.cuda.Stream()):
            while not stop.is_set():
                outcomes.append(all([torch.equal(each, expected) for each in [work() for _ in range(3)]]))  # noqa: C419
        outcomes.append("ended")

    thread = threading.Thread(target=keep_working)
    thread.start()
    moved = tidemark.stats().moved_to_device
    try:
        for _ in range(10):
            tidemark.set_limit(0)
            time.sleep(0.002)
            tidemark.set_limit("100%")
            time.sleep(0.005)
    finally:
        stop.set()
        thread.join()
    assert set(outcomes) == {True, "ended"}
    assert tidemark.stats().moved_to_device - moved >= 5 * square.nbytes
