"""Finds a dominant eigenvalue by Lanczos iteration. The basis grows, and is dropped at each restart."""

import cupy
import numpy

SIZE = 1 << 20
BASIS = 15

diagonal = cupy.linspace(1, 2, SIZE)


def apply_operator(vector):
    return diagonal * vector - 0.1 * (cupy.roll(vector, 1) + cupy.roll(vector, -1))


def improve(guess):
    basis = [guess / cupy.sqrt(guess @ guess)]
    tridiagonal = numpy.zeros((BASIS + 1, BASIS + 1))
    for k in range(BASIS):
        vector = apply_operator(basis[k])
        tridiagonal[k, k] = float(vector @ basis[k])
        for earlier in basis[-2:]:
            vector -= (vector @ earlier) * earlier
        norm = float(cupy.sqrt(vector @ vector))
        tridiagonal[k + 1, k] = norm
        basis.append(vector / norm)
    values, vectors = numpy.linalg.eigh(tridiagonal[:BASIS, :BASIS])
    return values[-1], sum(float(vectors[k, -1]) * basis[k] for k in range(BASIS))


guess = cupy.cos(cupy.arange(SIZE, dtype=cupy.float64))
for restart in range(4):
    value, guess = improve(guess)
    print(f"restart {restart}: {value:.6f}")
