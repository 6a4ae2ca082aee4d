"""The decode loop that `compare.py --run` watches. It knows nothing of Tidemark.

A small Llama with random weights and a static KV cache has its step captured in a CUDA graph, as a server would. For
each line "BATCH TOKENS" it replays the graph for that many tokens, copies each to the host before the next, and answers
with the seconds that one took.
"""

import os
import sys
import time
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

# Imported by name, so that this file can be type-checked where PyTorch is not installed.
torch = import_module("torch")
functional = torch.nn.functional
Tensor: TypeAlias = Any

DEVICE = "cuda"
LAYERS, HEADS, HEAD_WIDTH, HIDDEN, VOCABULARY, CONTEXT = 8, 16, 64, 2816, 32_000, 256
WIDTH = HEADS * HEAD_WIDTH


def weight(rows: int, columns: int) -> Tensor:
    return torch.randn(rows, columns, device=DEVICE, dtype=torch.bfloat16) / columns**0.5


def normalised(state: Tensor) -> Tensor:
    return functional.rms_norm(state, (WIDTH,))


def rotated(heads: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    first, second = heads.chunk(2, -1)
    return heads * cosines + torch.cat((-second, first), -1) * sines


class Layer:
    def __init__(self, batch: int) -> None:
        self.into_heads, self.out_of_heads = weight(3 * WIDTH, WIDTH), weight(WIDTH, WIDTH)
        self.up, self.down = weight(2 * HIDDEN, WIDTH), weight(WIDTH, HIDDEN)
        self.keys, self.values = torch.zeros(2, batch, HEADS, CONTEXT, HEAD_WIDTH, device=DEVICE, dtype=torch.bfloat16)

    def __call__(self, state: Tensor, position: Tensor, rotation: Tensor, visible: Tensor) -> Tensor:
        heads = functional.linear(normalised(state), self.into_heads)
        query, key, value = heads.view(-1, 3, HEADS, 1, HEAD_WIDTH).unbind(1)
        self.keys.index_copy_(2, position, rotated(key, *rotation))
        self.values.index_copy_(2, position, value)
        attended = functional.scaled_dot_product_attention(rotated(query, *rotation), self.keys, self.values, visible)
        state = state + functional.linear(attended.reshape(-1, WIDTH), self.out_of_heads)
        gate, up = functional.linear(normalised(state), self.up).chunk(2, -1)
        return state + functional.linear(functional.silu(gate) * up, self.down)


class Llama:
    def __init__(self, batch: int) -> None:
        self.embedding, self.head = weight(VOCABULARY, WIDTH), weight(VOCABULARY, WIDTH)
        self.layers = [Layer(batch) for _ in range(LAYERS)]
        self.places = torch.arange(CONTEXT, device=DEVICE)
        angles = self.places.outer(10_000 ** -(torch.arange(0, HEAD_WIDTH, 2, device=DEVICE) / HEAD_WIDTH)).repeat(1, 2)
        self.rotations = torch.stack((angles.cos(), angles.sin())).bfloat16()
        self.tokens = torch.zeros(batch, device=DEVICE, dtype=torch.long)
        self.position = torch.zeros(1, device=DEVICE, dtype=torch.long)

    def step(self) -> None:
        """Replaces `tokens` with the next ones."""
        state = functional.embedding(self.tokens, self.embedding)
        rotation = self.rotations.index_select(1, self.position)
        visible = self.places.view(1, 1, 1, -1) <= self.position
        for layer in self.layers:
            state = layer(state, self.position, rotation, visible)
        torch.argmax(functional.linear(normalised(state), self.head), -1, out=self.tokens)
        self.position.add_(1).remainder_(CONTEXT)


@cache
def captured(batch: int) -> tuple[Llama, Any]:
    model, graph = Llama(batch), torch.cuda.CUDAGraph()
    model.step()  # the libraries cannot start during a capture
    with torch.cuda.graph(graph):
        model.step()
    return model, graph


def generate(batch: int, count: int) -> None:
    model, graph = captured(batch)
    for _ in range(count):
        graph.replay()
        model.tokens.tolist()


def main() -> None:
    print(os.getpid(), torch.cuda.get_allocator_backend(), torch.cuda.get_device_name(), flush=True)
    for line in sys.stdin:
        batch, count = map(int, line.split())
        generate(batch, 2)  # the caches have been another process's since the last turn
        start = time.perf_counter()
        generate(batch, count)
        print((time.perf_counter() - start) / count, flush=True)


if __name__ == "__main__":
    main()
