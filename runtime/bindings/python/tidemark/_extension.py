"""The calls that are too frequent for ctypes. libtidemark_python adds them to this module."""

import ctypes
import sys
from ctypes import c_int, py_object
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from tidemark._errors import OutOfMemoryError
from tidemark._library import PREFIX, error_for
from tidemark._watch import holders

#: A label, an alignment and the number of a kind of memory, as in tidemark_allocation_options.
AllocationOptions: TypeAlias = tuple[bytes, int, int]

if TYPE_CHECKING:

    class Allocation:
        """Owns a block, and frees it when it is collected, unless the interpreter is ending."""

        @property
        def address(self) -> int | None:
            """None once it is freed."""

        @property
        def size(self) -> int: ...

    def allocate(runtime: int, stream: int, options: AllocationOptions, path: int | None, size: int, /) -> Allocation:
        """The block is filed under the scopes of `path`, or else the thread's. A bad size raises OverflowError."""

    def free(allocation: Allocation, /) -> None:
        """A second call does nothing."""

    def scope_path() -> int:
        """This thread's."""

    def push_scope(outer_path: int, name: bytes, /) -> int:
        """Returns the thread's new path."""

    def pop_scope() -> None: ...

else:
    _library = ctypes.PyDLL(str(PREFIX / "lib/libtidemark_python.so"))
    _library.tidemark_python_add_functions(py_object(sys.modules[__name__]))
    Allocation = ctypes.PYFUNCTYPE(py_object, c_int)(("tidemark_python_allocation_class", _library))(
        object.__basicsize__
    )


def raise_for(status: int) -> NoReturn:
    """The functions above call this when the C API has failed."""
    try:
        raise error_for(status)
    except OutOfMemoryError:
        holders.search(holders.Occasion.OOM)
        raise
