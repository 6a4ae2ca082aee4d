"""A Tidemark tensor that speaks Python's DLPack protocol, by way of dlpack_peer.cpp."""

import ctypes
from ctypes import byref, c_bool, c_char_p, c_uint8, c_void_p, py_object
from pathlib import Path

MODULE = ctypes.CDLL(str(Path(__file__).resolve().parents[2] / "libdlpack_peer.so"))
# A capsule keeps only a pointer to its name.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
CPU, CUDA = 1, 2

new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
rename = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))


def call(name, *arguments):
    function = getattr(MODULE, f"peer_{name}")
    function.restype = c_char_p
    if failure := function(*arguments):
        raise BufferError(failure.decode())


class Peer:
    def __init__(self, device):
        self.on_gpu = device.startswith("cuda")
        self.read_only = False
        self.handle, self.stream = c_void_p(), c_void_p()
        call("open", device.encode(), byref(self.handle), byref(self.stream))

    def close(self):
        call("close", self.handle)

    def take(self, array, copy=False):
        """Makes the array this peer's tensor, or a copy of it, which must then be in the host's memory."""
        stream = self.stream.value if self.on_gpu and array.__dlpack_device__()[0] == CUDA else None
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        managed = c_void_p(pointer_in(capsule, FRESH))
        rename(capsule, USED)
        call("import", self.handle, managed, c_bool(copy))

    def double(self):
        call("double", self.handle)

    def clone(self):
        """Replaces the tensor with a copy, and so gives back what was imported."""
        call("clone", self.handle)

    def __dlpack_device__(self):
        return (CUDA if self.on_gpu else CPU, 0)

    def __dlpack__(self, *, max_version, stream=None, **_):
        assert max_version[0] == 1
        managed = c_void_p()
        call("export", self.handle, c_void_p(stream or self.stream.value), c_uint8(self.read_only), byref(managed))
        return new_capsule(managed, FRESH, None)
