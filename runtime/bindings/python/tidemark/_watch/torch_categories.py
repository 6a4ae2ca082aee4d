"""Finds the blocks that are parameters, gradients, optimizer state and cuBLAS's workspaces.

A survey walks over all modules and optimizers, which takes a few microseconds for each tensor. The recorder applies
what it is told to later blocks of the same origin and size, so surveys can be rare.
"""

import ctypes
import enum
import sys
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import torch  # type: ignore[import-not-found]

from tidemark._watch import program_exit
from tidemark._watch._native import native
from tidemark._watch._torch_hooks import bookkeeping, is_from_signal_handler, uncompiled, unobserved
from tidemark._watch.torch_gradients import OwnWeights, no_weights, readable_gradients, weights_of_optimizer
from tidemark._watch.torch_modules import Module, registry

Tensor: TypeAlias = Any

native.tidemark_torch_classify.argtypes = [ctypes.c_void_p, ctypes.c_uint8, ctypes.c_void_p]
native.tidemark_torch_wake_after.argtypes = [ctypes.c_int64]

#: The program's live optimizers, by address.
_optimizers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

#: How deep tensors are looked for, in containers and in tensor subclasses.
_MAX_DEPTH = 4


class Category(enum.IntEnum):
    """As in tidemark/category.hpp."""

    PARAMETERS = 1
    GRADIENTS = 2
    OPTIMIZER = 3


def _live_optimizers() -> list[Any]:
    """Iterating over the table itself would fail if another thread made an optimizer meanwhile."""
    return [optimizer for reference in _optimizers.valuerefs() if (optimizer := reference()) is not None]


def _plain_tensors(value: Any, depth: int = _MAX_DEPTH) -> Iterator[Tensor]:  # noqa: ANN401
    """The tensors that own the memory of `value`: a DTensor's local shard, a quantised tensor's data and scales."""
    kind = type(value)
    parts: Any = ()
    if issubclass(kind, torch.Tensor):
        if hasattr(kind, "__tensor_flatten__"):
            parts = [getattr(value, name) for name in value.__tensor_flatten__()[0]]
        elif kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            return  # such as the fake tensors that a model has while it is being compiled
        elif value.is_sparse:
            parts = [value._indices(), value._values()]
        elif value.is_cuda or value.is_cpu:
            yield value
    elif issubclass(kind, dict):
        parts = list(dict.values(value))
    elif kind in (list, tuple):
        parts = value
    for part in parts if depth > 0 else ():
        yield from _plain_tensors(part, depth - 1)


def blocks_of(value: object) -> Iterator[tuple[Tensor, int]]:
    """Each plain tensor of `value` that has memory, with an address in it."""
    for tensor in _plain_tensors(value):
        try:
            # `data_ptr` would copy a copy-on-write tensor, and asking for the storage changes its count of users.
            address = torch._C._data_address(tensor)
        except (RuntimeError, ValueError) as error:
            if is_from_signal_handler(error):
                raise
            continue  # it has no storage, as under vmap or in a lazy module
        if address > 0:
            yield tensor, address


def _weights(module: Module) -> list[Tensor]:
    """Its own parameters, and all its saved buffers if it is a quantised layer that keeps its weights in those."""
    fields = vars(module)
    # Under torch.func.functional_call, the table has computed tensors.
    listed = list(fields.get("_parameters", {}).values())
    weights = [one for one in listed if issubclass(type(one), torch.Tensor) and one.is_leaf]
    if buffers := fields.get("_buffers"):
        unsaved = fields.get("_non_persistent_buffers_set", ())
        saved = [one for name, one in list(buffers.items()) if one is not None and name not in unsaved]
        if any(one.dim() > 1 and _is_quantised(one.dtype) for one in saved):
            weights += saved
    return weights


def _is_quantised(dtype: Any) -> bool:  # noqa: ANN401
    return dtype is torch.int32 or (dtype.itemsize == 1 and dtype is not torch.bool)


class _Survey:
    def __init__(self) -> None:
        self.blocks: dict[int, tuple[Category, int | None]] = {}  # by address, with the address of the module
        self.parameter_bytes: Counter[int] = Counter()  # by device

    def run(self, modules: Iterable[Module], stepping: list[Any], is_readable: Callable[[Tensor], bool] | None) -> None:
        """`is_readable` tells whose gradients may be read. Without it, only the parameters are surveyed."""
        weights: dict[int, tuple[Tensor, int | None]] = {}
        for module in modules:
            for weight in _weights(module):
                weights.setdefault(id(weight), (weight, id(module)))
        for optimizer in stepping:
            for weight in weights_of_optimizer(optimizer):
                weights.setdefault(id(weight), (weight, None))

        for weight, owner in weights.values():
            self._add(weight, Category.PARAMETERS, owner)
        if is_readable is not None:
            for weight, owner in weights.values():
                if weight.is_leaf and is_readable(weight):
                    self._add(weight.grad, Category.GRADIENTS, owner)
            for optimizer in stepping:
                for weight, state in list(vars(optimizer).get("state", {}).items()):
                    self._add(state, Category.OPTIMIZER, weights.get(id(weight), (None, None))[1])

    def _add(self, value: object, category: Category, owner: int | None) -> None:
        """A block that several tensors share, such as a flat parameter or a bucket of DDP's, goes to the first."""
        for tensor, address in blocks_of(value):
            if address not in self.blocks:
                self.blocks[address] = category, owner
                if category is Category.PARAMETERS:
                    self.parameter_bytes[tensor.get_device()] += tensor.nbytes


def _survey(*, with_training_state: bool, own: OwnWeights = no_weights, renaming: bool = False) -> Counter[int]:
    """Returns the bytes of parameters on each device."""
    if renaming or registry.has_unnamed:
        registry.name_all()
    found = _Survey()
    with unobserved():
        is_readable = readable_gradients(own) if with_training_state else None
        found.run(registry.modules(), _live_optimizers(), is_readable)
    for address, (category, owner) in found.blocks.items():
        native.tidemark_torch_classify(address, category, owner)
    native.tidemark_torch_classify_workspaces()
    return found.parameter_bytes


def categories_of_blocks(modules: list[Module], optimizers: list[Any], *, with_gradients: bool) -> dict[int, Category]:
    """By address, for those and all that are known here. With gradients, no other thread may be changing any."""
    found = _Survey()
    with unobserved():
        found.run([*registry.modules(), *modules], [*_live_optimizers(), *optimizers], lambda _: with_gradients)
    return {address: category for address, (category, _) in found.blocks.items()}


class _Budget:
    """Holds one kind of survey to a thousandth of the program's time, beyond a first allowance."""

    _SHARE = 1000

    def __init__(self, allowance_seconds: float = 0) -> None:
        self._allowance = allowance_seconds * self._SHARE
        self._paid_until = 0.0

    def allows(self) -> bool:
        return self._paid_until <= time.monotonic() + self._allowance

    def spend_on(self, work: Callable[[], object]) -> None:
        began = time.monotonic()
        try:
            work()
        finally:
            self._paid_until = max(self._paid_until, began) + (time.monotonic() - began) * self._SHARE


class TrainingSurveys:
    """Surveys on the 1st, 2nd, 4th, 8th... occasion since a new model or optimizer, and between them now and then."""

    def __init__(self) -> None:
        self._occasions = 0
        self._since_restart = 0
        self._restarts = _Budget(allowance_seconds=0.25)
        self._others = _Budget()

    def restart(self) -> None:
        self._since_restart = 0

    def is_due(self) -> bool:
        """Whether the next occasion would have a survey if it came now."""
        return self._budget_for_next() is not None

    def on_occasion(self, own: OwnWeights = no_weights) -> None:
        budget = self._budget_for_next()
        self._occasions += 1
        self._since_restart += 1
        if budget is not None:
            budget.spend_on(lambda: _survey(with_training_state=True, own=own))

    def _budget_for_next(self) -> _Budget | None:
        if (self._occasions + 1).bit_count() == 1 or self._others.allows():
            return self._others
        return self._restarts if (self._since_restart + 1).bit_count() == 1 and self._restarts.allows() else None


after_passes = TrainingSurveys()
after_steps = TrainingSurveys()
after_followers_steps = TrainingSurveys()


def add_optimizer(optimizer: object) -> None:
    _optimizers[id(optimizer)] = optimizer
    after_steps.restart()
    after_followers_steps.restart()


class _Loading:
    """Finds models as they are loaded and first called, in programs that train nothing too."""

    # The pause after a survey, as a multiple of its length. It is short while parameters grow, and then lengthens.
    _SHORTEST_PAUSE = 8
    _LONGEST_PAUSE = 1000

    def __init__(self) -> None:
        self._pause = self._SHORTEST_PAUSE
        self._most_bytes: Counter[int] = Counter()  # on each device, since the last new model
        self._awaits_first_call = False
        self._new_models = _Budget(allowance_seconds=0.25)

    def at_deadline(self) -> None:
        began = time.monotonic_ns()
        try:
            self._note_new_models()
            found = _survey(with_training_state=False)
            has_grown = bool(found - self._most_bytes)
            self._most_bytes |= found
            self._pause = self._SHORTEST_PAUSE if has_grown else min(4 * self._pause, self._LONGEST_PAUSE)
        finally:
            native.tidemark_torch_wake_after((time.monotonic_ns() - began) * self._pause)

    def at_module_call(self) -> None:
        """A module has been made lately. Some programs make a loss or a slice of their layers in every call."""
        self._note_new_models()
        if self._awaits_first_call:
            self._awaits_first_call = False
            after_passes.restart()
            self._new_models.spend_on(lambda: _survey(with_training_state=False, renaming=True))

    def _note_new_models(self) -> None:
        if self._new_models.allows() and any(vars(module).get("_parameters") for module in registry.unnamed()):
            self._awaits_first_call = True
            self._most_bytes.clear()


class _PendingCall:
    """What the interpreter is asked to call. PyObject_IsTrue has a pending call's signature: given this object, it
    returns 0, or -1 to pass on an exception such as KeyboardInterrupt, which a callback of ctypes' would swallow.
    """

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = bookkeeping(action)

    @uncompiled
    def __bool__(self) -> bool:
        self._action()
        return False


class _PendingCalls(ctypes.Structure):
    _fields_ = (
        ("add", ctypes.c_void_p),
        ("interpreter", ctypes.c_void_p),
        ("function", ctypes.c_void_p),
        ("at_module_call", ctypes.py_object),
        ("at_deadline", ctypes.py_object),
        ("has_pythons_lock", ctypes.c_void_p),
    )


def _pending_calls(loading: _Loading) -> _PendingCalls:
    def address_of(name: str) -> int | None:
        return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value

    # The public function waits for the main thread, which in a server may never run again.
    if (3, 12) <= sys.version_info < (3, 15):
        add = address_of("_PyEval_AddPendingCall")
        interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))()
    else:
        add, interpreter = address_of("Py_AddPendingCall"), None
    actions = _PendingCall(loading.at_module_call), _PendingCall(loading.at_deadline)
    has_lock = address_of("PyGILState_Check") if sys.version_info >= (3, 13) else None
    calls = _PendingCalls(add, interpreter, address_of("PyObject_IsTrue"), *actions, has_lock)
    # A call may still be pending while the interpreter takes modules apart, so this is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(calls))
    return calls


@bookkeeping
def _at_exit() -> None:
    native.tidemark_torch_wake_through(None)
    _survey(with_training_state=True, renaming=True)


def start() -> None:
    native.tidemark_torch_wake_through(ctypes.byref(_pending_calls(_Loading())))
    native.tidemark_torch_wake_after(0)
    program_exit.last_calls.append(_at_exit)
