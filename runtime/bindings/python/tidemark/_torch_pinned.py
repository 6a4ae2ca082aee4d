"""Makes PyTorch's pinned tensors come from the pinned pool of `tidemark.runtime`."""

import ctypes
import warnings

from tidemark._library import PREFIX


def install(version: str) -> None:
    """`version` is that of the PyTorch that has been imported. One that does not fit keeps its own cache."""
    major, minor = (int(number) for number in version.split(".")[:2])
    take_over = ctypes.PyDLL(str(PREFIX / "lib/libtidemark_torch_pinned.so")).tidemark_torch_pinned_install
    take_over.restype = ctypes.c_char_p
    if reason := take_over(major, minor):
        warnings.warn(f"pinned tensors are left to PyTorch {version}: {reason.decode()}", stacklevel=3)
