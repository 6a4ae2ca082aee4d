"""Moves particles on the GPU, and follows the first of them on the host."""

import numpy
from numba import cuda

numpy.row_stack = numpy.vstack  # Numba needs this name, which NumPy 2.5 has dropped.

PARTICLES = 1 << 22


@cuda.jit
def drift(positions, step):
    index = cuda.grid(1)
    if index < positions.size:
        positions[index] += step * (1 - positions[index])


positions = cuda.to_device(numpy.linspace(0, 1, PARTICLES, dtype=numpy.float32))
track = []

for _ in range(60):
    drift[PARTICLES // 256, 256](positions, 0.01)
    on_host = positions.copy_to_host()
    track.append(float(on_host[0]))

print(f"the first particle reached {track[-1]:.3f}")
