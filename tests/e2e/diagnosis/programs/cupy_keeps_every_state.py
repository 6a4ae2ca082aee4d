"""Solves the heat equation, and compares the last two states to see how far it has settled."""

import cupy


def diffuse(field):
    neighbours = cupy.roll(field, 1, 0) + cupy.roll(field, -1, 0) + cupy.roll(field, 1, 1) + cupy.roll(field, -1, 1)
    return 0.2 * (field + neighbours)


start = cupy.zeros((1024, 1024))
start[400:600, 400:600] = 100
states = [start]

for _ in range(40):
    state = diffuse(states[-1])
    states.append(state)

print("last change:", float(abs(states[-1] - states[-2]).max()))
