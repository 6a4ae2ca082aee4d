"""The C++ shim that has PyTorch's hooks, as ctypes sees it."""

import ctypes
import functools

from tidemark._errors import InvalidInputError
from tidemark._library import PREFIX

_PATH = str(PREFIX / "lib/libtidemark_torch.so")

# By the name of PyTorch's setter. The shim sees to record_stream and the rest itself.
_HOOKS = {
    "set_reset_fn": "tidemark_torch_empty_cache",
    "set_memory_fraction_fn": "tidemark_torch_set_fraction",
    "set_begin_allocate_to_pool": "tidemark_torch_begin_capture",
    "set_end_allocate_to_pool_fn": "tidemark_torch_end_capture",
    "set_release_pool": "tidemark_torch_release_pool",
}


@functools.cache
def library() -> ctypes.PyDLL:
    """None of its calls waits for the device, so they keep Python's lock."""
    shim = ctypes.PyDLL(_PATH)
    shim.tidemark_torch_prepare.restype = shim.tidemark_torch_label.restype = ctypes.c_char_p
    shim.tidemark_torch_default_limit.restype = ctypes.c_size_t
    shim.tidemark_torch_default_limit.argtypes = (ctypes.c_size_t,)
    return shim


def plug_in() -> None:
    import torch  # type: ignore[import-not-found]

    if missing := library().tidemark_torch_prepare():
        raise InvalidInputError(f"PyTorch {torch.__version__} is not supported: {missing.decode()}")
    allocator = torch.cuda.memory.CUDAPluggableAllocator(_PATH, "tidemark_torch_allocate", "tidemark_torch_free")
    for setter, hook in _HOOKS.items():
        getattr(allocator.allocator(), setter)(ctypes.cast(getattr(library(), hook), ctypes.c_void_p).value)
    torch.cuda.memory.change_current_allocator(allocator)
    library().tidemark_torch_adopt()
