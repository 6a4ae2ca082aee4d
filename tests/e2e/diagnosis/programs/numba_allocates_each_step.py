"""Smooths a signal into a new device array at each step. Numba frees the old ones later, several at a time."""

import numpy
from numba import cuda

numpy.row_stack = numpy.vstack  # Numba needs this name, which NumPy 2.5 has dropped.

SAMPLES = 1 << 21


@cuda.jit
def smooth(source, target):
    index = cuda.grid(1)
    if index < source.size:
        target[index] = (source[max(index - 1, 0)] + source[index] + source[min(index + 1, source.size - 1)]) / 3


signal = cuda.to_device(numpy.random.default_rng(0).random(SAMPLES, dtype=numpy.float32))
for _ in range(60):
    smoothed = cuda.device_array_like(signal)
    smooth[SAMPLES // 256, 256](signal, smoothed)
    signal = smoothed

print(f"spread: {signal.copy_to_host().std():.4f}")
