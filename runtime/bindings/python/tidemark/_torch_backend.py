"""The C++ backend that overrides PyTorch's allocator, as ctypes sees it."""

import ctypes
import functools
import threading

from tidemark._errors import InvalidInputError
from tidemark._library import PREFIX

PATH = PREFIX / "lib/libtidemark_torch.so"

_lock = threading.Lock()
_accepts_pages = False


@functools.cache
def library() -> ctypes.PyDLL:
    """None of its calls waits for the device, so they keep Python's lock."""
    backend = ctypes.PyDLL(str(PATH))
    for function in (backend.tidemark_torch_install, backend.tidemark_torch_accept_pages, backend.tidemark_torch_label):
        function.restype = ctypes.c_char_p
    return backend


def _override_with(function: str) -> None:
    global _accepts_pages
    import torch  # type: ignore[import-not-found]

    if refusal := getattr(library(), function)(str(torch.__version__).encode()):
        raise InvalidInputError(f"Tidemark cannot serve PyTorch {torch.__version__}: {refusal.decode()}")
    _accepts_pages = True


def install() -> None:
    """If this raises, nothing has been changed."""
    with _lock:
        _override_with("tidemark_torch_install")


def accept_pages() -> None:
    """Lets this process open the tensors that another sends from Tidemark's pages, whichever allocator it has."""
    with _lock:
        if not _accepts_pages:
            _override_with("tidemark_torch_accept_pages")
