"""CuPy on Tidemark: arrays under a scope, a CUDA graph, and an out-of-memory error that says why. It needs a GPU."""

import cupy  # type: ignore[import-not-found]
import tidemark.cupy

tidemark.runtime("cuda:0", limit="1GiB")
tidemark.cupy.install()

with tidemark.scope("inputs"):
    x = cupy.ones(1 << 24, dtype=cupy.float32)

with tidemark.cupy.Graph() as graph:
    y = x * 2 + 1

x.fill(3)
graph.launch()
print(f"{tidemark.stats().device}: the graph gave {float(y[0])}")

try:
    cupy.empty(1000 << 20, dtype=cupy.uint8)
except cupy.cuda.memory.OutOfMemoryError as error:
    print(error)
