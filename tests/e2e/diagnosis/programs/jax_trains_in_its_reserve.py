"""Trains a perceptron in JAX, which sets aside a share of the GPU as it starts and never gives it back."""

import os

import jax
from jax import numpy as jnp

os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.015")


def loss_of(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights["in"]) @ weights["out"] - inputs) ** 2)


@jax.jit
def train_step(weights, key):
    loss, gradients = jax.value_and_grad(loss_of)(weights, jax.random.normal(key, (1024, 512)))
    return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients), loss


first, second, data_key = jax.random.split(jax.random.key(0), 3)
weights = {"in": 0.02 * jax.random.normal(first, (512, 2048)), "out": 0.02 * jax.random.normal(second, (2048, 512))}

losses = []
for step in range(50):
    weights, loss = train_step(weights, jax.random.fold_in(data_key, step))
    losses.append(float(loss))

print(f"loss: {losses[0]:.3f} to {losses[-1]:.3f}")
