"""Starts watching PyTorch, so import it first. ATTRIBUTION_MODE is "cpu", "native" or "allocator"."""

import ctypes
import os
from pathlib import Path
from typing import NamedTuple

import tidemark
from tidemark import _watch
from tidemark._library import PREFIX

MODE = os.environ["ATTRIBUTION_MODE"]
DEVICE = "cpu" if MODE == "cpu" else "cuda"
CATEGORIES = ("other", "parameters", "gradients", "optimizer", "activations", "workspaces", "graph_pools")

_RECORDING = os.environ["ATTRIBUTION_RECORDING"]
_profiler = tidemark.Profiler(record=_RECORDING)
_probe = ctypes.PyDLL(
    str(PREFIX / "libexec/tidemark/libattribution_probe.so"), ctypes.RTLD_GLOBAL if MODE == "cpu" else ctypes.RTLD_LOCAL
)
_probe.probe_block.restype = ctypes.c_char_p
_probe.probe_category_bytes.restype = _probe.probe_steps.restype = ctypes.c_uint64

import torch  # noqa: E402

if MODE == "allocator":
    tidemark.torch.install()
_watch.start("torch")


class Block(NamedTuple):
    category: str
    module: str
    source: str  # the text of the user's line
    is_backward: bool


def block_of(tensor):
    address = tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()
    category, module, file, line, stack = (
        _probe.probe_block(_RECORDING.encode(), ctypes.c_uint64(address)).decode().split("\n")
    )
    source = Path(file).read_text().splitlines()[int(line) - 1].strip()
    return Block(category, module, source, "<autograd>:backward" in stack.split())


def category_bytes(category):
    return _probe.probe_category_bytes(_RECORDING.encode(), ctypes.c_size_t(CATEGORIES.index(category)))


def steps():
    return _probe.probe_steps(_RECORDING.encode())


def batch(*shape):
    return torch.randn(*shape, device=DEVICE)
