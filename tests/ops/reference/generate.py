"""Writes FAMILY.json, the values that PyTorch computes in float64 for the cases in FAMILY_cases.py.

python3 tests/ops/reference/generate.py FAMILY
"""

import importlib
import json
import sys
from pathlib import Path

import torch


def inputs(*extents, low=-1.0, high=1.0):
    """Random multiples of 1/64, which are short to write and exact in every floating-point type."""
    return torch.randint(int(low * 64), int(high * 64) + 1, extents).double() / 64


def entry(tensor):
    values = [float(f"{value:.15g}") for value in tensor.detach().double().flatten().tolist()]
    return json.dumps({"extents": list(tensor.shape), "values": values}, separators=(",", ":"))


def main(family):
    torch.manual_seed(0)
    lines = [
        f'"{case}.{name}": {entry(tensor)}'
        for case, tensors in importlib.import_module(f"{family}_cases").cases(inputs)
        for name, tensor in tensors.items()
    ]
    Path(__file__).with_name(f"{family}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
