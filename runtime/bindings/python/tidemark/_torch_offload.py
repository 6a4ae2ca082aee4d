"""Lets the backend move saved activations to the host when memory overflows.

The backend decides what moves when, and makes the copies. From inside an allocation, it calls `SavedTensors` to find
storages, and to take their memory away and give it back. Their tensors stay as they are meanwhile.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, ParamSpec

import torch  # type: ignore[import-not-found]

from tidemark import _torch_saved
from tidemark._errors import SystemCallError
from tidemark._shared import runtimes
from tidemark._torch_backend import PATH, library
from tidemark._torch_saved import SavedStorage, Tensor, nodes_in_variables, saved_storages, storage_references
from tidemark._watch._notices import say
from tidemark._watch._torch_hooks import FAULTS, is_from_signal_handler, opaque, uncompiled, unobserved

_P = ParamSpec("_P")

_SMALLEST = 1 << 20  # as in offloader.hpp


def _waiting_calls() -> ctypes.CDLL:
    """These may wait for a thread that is calling `SavedTensors`, so they let go of Python's lock."""
    calls = ctypes.CDLL(str(PATH))
    storage = ctypes.c_int, ctypes.c_void_p
    for name, result, arguments in (
        ("offer", ctypes.c_bool, (*storage, ctypes.c_void_p, ctypes.c_size_t)),
        ("claim", None, storage),
        ("hand_over", ctypes.c_char_p, (*storage, ctypes.c_void_p)),
        ("try_drop", ctypes.c_bool, storage),
    ):
        function = getattr(calls, f"tidemark_torch_offload_{name}")
        function.restype, function.argtypes = result, arguments
    return calls


class Stash:
    """A storage that the backend has taken. It lives as long as any node that has saved it."""

    __slots__ = ("__weakref__", "_aliases", "_backend", "_device", "size", "storage")
    #: Those that died while the backend was busy. Their blocks may not be freed before it has heard of that.
    undropped: ClassVar[list[Stash]] = []

    def __init__(self, backend: Any, device: int, found: SavedStorage) -> None:  # noqa: ANN401
        self._backend = backend
        self._device = device
        self._aliases: list[Tensor] = []
        self.storage = found.storage
        self.size: int = self.storage.nbytes()

    @opaque
    def __del__(self) -> None:
        if not self._backend.tidemark_torch_offload_try_drop(self._device, id(self)):
            self.undropped.append(self)

    @classmethod
    def drop_the_dead(cls) -> None:
        with contextlib.suppress(IndexError):  # another thread is doing the same
            for _ in range(len(cls.undropped)):
                cls.undropped.pop(0).__del__()

    def pack(self, tensor: Tensor) -> _Packed:
        # The tensor itself would hold the node that made it, which may hold this.
        self._aliases.append(tensor.data)
        return _Packed(self.unpack, self._aliases[-1])

    def is_idle(self) -> bool:
        return storage_references(self, len(self._aliases)) == _torch_saved.sole_references().storage

    def refill(self) -> int:
        if self.storage.nbytes() == 0:
            self.storage.resize_(self.size)
        return int(self.storage.data_ptr())

    @opaque
    def unpack(self, alias: Tensor) -> Tensor:
        self._backend.tidemark_torch_offload_claim(self._device, id(self))
        block = self.refill()
        with unobserved():
            tensor = alias.detach()  # while this lives, the storage is not idle
            has_changed = any(each._version != 0 for each in self._aliases)
        if failure := self._backend.tidemark_torch_offload_hand_over(self._device, id(self), block):
            raise SystemCallError(failure.decode())
        if has_changed:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an inplace operation"
            )
        return tensor


@dataclass(slots=True)
class _Packed:
    """What a node holds in place of a saved tensor: an alias and its Stash's method, or later the program's own."""

    unpack: Callable[[Any], Tensor]
    value: object
    is_programs: bool = False


@uncompiled
def _unpack(packed: _Packed) -> Tensor:
    return packed.unpack(packed.value)


@functools.cache
def _yield_to_later_hooks() -> None:
    """A saved tensor can be given hooks only once, so the program's go inside ours, and take the tensor over."""
    saved_tensor = torch._C._autograd.SavedTensor
    register = saved_tensor.register_hooks

    @functools.wraps(register)
    @uncompiled
    def register_hooks(saved: Any, pack: Callable[[Tensor], object], unpack: Callable[[Any], Tensor]) -> None:  # noqa: ANN401
        if not _is_stashed(saved) or not callable(pack) or not callable(unpack):
            return register(saved, pack, unpack)  # type: ignore[no-any-return]
        packed = saved.data
        tensor = _unpack(packed)
        with torch.no_grad():
            value = pack(tensor)
        if tensor._version != 0:
            raise RuntimeError("A saved tensor pack hook is modifying its input in place.")
        packed.unpack, packed.value, packed.is_programs = unpack, value, True

    saved_tensor.register_hooks = register_hooks


def _is_stashed(saved: Any) -> bool:  # noqa: ANN401
    try:
        return saved.unpack_hook is _unpack and not saved.data.is_programs
    except RuntimeError:
        return False  # backward has released it, or its hooks are not Python's


@functools.cache
def _report(fault: str) -> None:
    say(f"activations may not be offloaded: {fault}")


def _for_backend(method: Callable[_P, int]) -> Callable[_P, int]:
    """Any other exception, such as KeyboardInterrupt, is the program's, and the backend raises it after the op."""

    @opaque
    def contained(*arguments: _P.args, **keywords: _P.kwargs) -> int:
        try:
            return method(*arguments, **keywords)
        except FAULTS as error:
            if is_from_signal_handler(error):
                raise
            if not isinstance(error, torch.OutOfMemoryError):
                _report(f"{type(error).__name__} in {method.__name__}: {error}")
            return 0

    return contained


class _Thread(threading.local):
    oldest = 0  #: the number of the first node that a search for recent storages looks at


class SavedTensors:
    """The methods of saved_tensors.hpp. A storage's id is that of its Stash."""

    def __init__(self, backend: Any) -> None:  # noqa: ANN401
        self._backend = backend
        self._stashes: weakref.WeakValueDictionary[int, Stash] = weakref.WeakValueDictionary()
        self._thread = _Thread()
        # Backward releases saved tensors without Python's lock, so no pass may begin during a search.
        self._lock = threading.RLock()
        self._passes = 0

    @uncompiled
    def run_pass(self, run: Callable[[], object]) -> object:
        """Runs a backward pass."""
        # Checkpointing starts passes within a pass, and torch.compile runs passes on fake tensors.
        if torch._C._current_graph_task_id() != -1 or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):
            return run()
        with self._lock:
            self._passes += 1
        try:
            return run()
        finally:
            self._end_pass()

    @opaque
    def _end_pass(self) -> None:
        with self._lock:
            self._passes -= 1
        self._thread.oldest = torch.autograd._get_sequence_nr()
        Stash.drop_the_dead()
        self._backend.tidemark_torch_offload_end_step()

    def _roots(self) -> list[_torch_saved.Node]:
        """Of nodes that no pass can be running. Those that lead to a running node have to wait for it."""
        running = torch._C._current_autograd_node()
        if self._passes > (running is not None):
            return []
        if running is None:
            return nodes_in_variables(sys._getframe())
        # As a node passes its results on, another device's thread may already be working on the first.
        edges = running.next_functions
        return [earlier for earlier, _ in edges] if len(edges) == 1 or len(runtimes()) <= 1 else []

    def _stash(self, device: int, found: SavedStorage) -> int:
        stash = Stash(self._backend, device, found)
        if not self._backend.tidemark_torch_offload_offer(device, id(stash), stash.storage.data_ptr(), stash.size):
            return 0
        _yield_to_later_hooks()
        for slot in found.slots:
            slot.saved.register_hooks(stash.pack, _unpack)
        # Last, so that a storage is never emptied while some node would read it without the hook.
        self._stashes[id(stash)] = stash
        self._thread.oldest = min(found.node_numbers())
        return stash.size

    @_for_backend
    def search(self, device: int, wanted: int, is_for_all: int) -> int:
        Stash.drop_the_dead()
        taken = 0
        with self._lock, unobserved():
            oldest = 0 if is_for_all else self._thread.oldest
            for found in saved_storages(self._roots(), device=device, smallest=_SMALLEST, oldest=oldest):
                if taken < wanted and found.is_graphs_alone():
                    taken += self._stash(device, found)
        return taken

    @_for_backend
    def is_idle(self, storage: int) -> int:
        stash = self._stashes.get(storage)
        return stash is not None and stash.is_idle()

    @_for_backend
    def empty(self, storage: int) -> int:
        if stash := self._stashes.get(storage):
            stash.storage.resize_(0)
        return 0

    @_for_backend
    def refill(self, storage: int) -> int:
        stash = self._stashes.get(storage)
        return stash.refill() if stash else 0


def start() -> SavedTensors:
    """Changes nothing in PyTorch. While the backend may offload, backward passes must go through the result."""
    backend = _waiting_calls()
    saved_tensors = SavedTensors(backend)
    library().tidemark_torch_offload_from(ctypes.py_object(saved_tensors))
    atexit.register(backend.tidemark_torch_offload_stop)
    return saved_tensors
