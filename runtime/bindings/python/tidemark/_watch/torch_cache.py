"""Follows every tensor, segment and OOM of PyTorch's own allocator."""

import ctypes
import os

import torch  # type: ignore[import-not-found]

from tidemark._watch._native import native
from tidemark._watch._notices import say
from tidemark.torch import is_installed


def start() -> None:
    """PyTorch drops a tracker that comes before it has initialised CUDA, so that is when this attaches."""
    if torch.version.cuda is not None:
        torch.cuda._lazy_call(_attach_or_say_why_not)


def _attach_or_say_why_not() -> None:
    """An exception from here would make the program's first use of CUDA fail."""
    try:
        notice = _attach() if _is_caching() else None
    except Exception as error:
        notice = f"PyTorch {torch.__version__} is seen only through the driver, without its tensors: {error}"
    if notice:
        say(notice)


def _is_caching() -> bool:
    """If not, each tensor is a call to the driver, and is seen there. Under Tidemark it still serves private pools."""
    return torch.cuda.get_allocator_backend() == "native" and os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING") != "1"


def _attach() -> str | None:
    # The public function has no figures until the initialisation, which this is part of, is over.
    devices = map(torch._C._cuda_memoryStats, range(torch._C._cuda_getDeviceCount()))
    # Tidemark's allocator is installed in time, and its figures include CuPy's memory.
    is_late = not is_installed() and any(stats["reserved_bytes"]["all"]["current"] for stats in devices)
    watch = native.tidemark_watch_torch_cache
    watch.argtypes, watch.restype = (ctypes.c_char_p, ctypes.c_bool), ctypes.c_char_p
    if refusal := watch(str(torch.__version__).encode(), is_late):
        raise RuntimeError(refusal.decode())
    return "PyTorch had memory before it was watched, and the tensors in that memory are not shown" if is_late else None
