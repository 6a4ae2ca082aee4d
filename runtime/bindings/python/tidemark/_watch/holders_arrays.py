"""The objects that own blocks, and the references between them that Python's collector cannot see."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tidemark._watch.holders_objects import class_namespaces, instance_dict, loaded_namespace, type_field
from tidemark._watch.torch_passes import GraphGuard

#: How a reference is written after the name of the object that has it, and what it refers to.
Reference = tuple[str, object]


@dataclass(frozen=True)
class Kind:
    """What the search knows about a framework's class."""

    noun: str
    read_address: Callable[[Any], int | None] = lambda _: None
    read_references: Callable[[Any], Iterable[Reference]] = lambda _: ()

    def address(self, value: object) -> int | None:
        """Where its block starts. Sparse and half-made objects have none, and each raises an error of its own."""
        try:
            return self.read_address(value)
        except Exception:
            return None

    def references(self, value: object) -> list[Reference]:
        found = []
        try:
            for reference in self.read_references(value):
                if reference[1] is not None:
                    found.append(reference)
        except Exception:  # as for a node whose saved tensors are freed
            pass
        return found


class Kinds:
    """Those of the frameworks that the program has imported, for one search. It imports nothing."""

    def __init__(self, waiting_thread: int) -> None:
        self._bases: list[tuple[type, Kind]] = []
        self._add("tidemark._runtime", "Block", Kind("block", lambda block: block._allocation.address))
        self._add_cupy()
        self._add("numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase", Kind("device array", _numba_address))
        self._torch = _Torch(waiting_thread) if "Tensor" in loaded_namespace("torch") else None
        if self._torch:
            self._bases += self._torch.bases

    def of(self, cls: type) -> Kind | None:
        for base, kind in self._bases:
            if type.__subclasscheck__(base, cls):
                return kind
        return self._torch.node_kind(cls) if self._torch else None

    def class_ids(self) -> set[int]:
        """Of the classes whose instances own blocks."""
        classes = [base for base, _ in self._bases]
        for cls in classes:
            classes += type.__subclasses__(cls)
        return set(map(id, classes))

    def _add(self, module: str, name: str, kind: Kind) -> None:
        if base := loaded_namespace(module).get(name):
            self._bases.append((base, kind))

    def _add_cupy(self) -> None:
        if array := loaded_namespace("cupy._core.core").get("_ndarray_base"):
            self._bases.append((array, Kind("CuPy array", lambda value: array.data.__get__(value).mem.ptr)))
        self._add("cupy.cuda.memory", "MemoryPointer", Kind("CuPy pointer", lambda pointer: pointer.mem.ptr))


def _numba_address(array: object) -> int:
    # A ctypes integer, or one of the CUDA bindings' handles.
    pointer = object.__getattribute__(array, "gpu_data").owner.device_pointer
    return int(getattr(pointer, "value", pointer))


#: The noun of an autograd graph's nodes, by which the search knows them.
NODE = "node"


class _Torch:
    """Reads tensors and autograd graphs through PyTorch's C classes, so that no subclass or hook has a say."""

    def __init__(self, waiting_thread: int) -> None:
        self._c: Any = sys.modules["torch._C"]
        self._tensor = vars(self._c.TensorBase)
        self._guard = GraphGuard(waiting_thread, self._devices_in_use)
        self.bases = [
            (self._c.TensorBase, Kind("tensor", self._c._data_address, self._tensor_references)),
            (self._c.StorageBase, Kind("storage", self._storage_address)),
        ]

    def node_kind(self, cls: type) -> Kind | None:
        """PyTorch's own nodes have no common base, and getters of their own for what they save."""
        if type.__subclasscheck__(self._c._FunctionBase, cls):
            getters = vars(self._c._FunctionBase)
        else:
            getters = class_namespaces(cls)[0]
            is_heap_type = type_field(cls, "__flags__") & 1 << 9
            if is_heap_type or "next_functions" not in getters or "_sequence_nr" not in getters:
                return None
        wanted = {
            name: getter
            for name, getter in getters.items()
            if name.startswith("_raw_saved_") or name in ("next_functions", "variable")
        }
        return Kind(NODE, read_references=lambda node: self._node_references(node, wanted))

    def _devices_in_use(self) -> int:
        return sum(map(self._c._cuda_hasPrimaryContext, range(self._c._cuda_getDeviceCount())))

    def _storage_address(self, storage: object) -> int | None:
        """Asking for a storage's pointer counts as a write, which a fake one warns of."""
        if vars(self._c.StorageBase)["device"].__get__(storage).type == "meta":
            return None
        return int(self._c.StorageBase.data_ptr(storage))

    def _tensor_references(self, tensor: object) -> Iterator[Reference]:
        def get(name: str) -> Any:  # noqa: ANN401
            with self._c.DisableTorchFunction():
                return self._tensor[name].__get__(tensor)

        # The collector is not shown these while C++ refers to the tensor too.
        yield ".__dict__", instance_dict(tensor) or None
        yield "._backward_hooks", get("_backward_hooks")
        if get("is_sparse"):
            with self._c.DisableTorchFunction(), self._c._DisableTorchDispatch():
                parts = [(f".{name}()", self._tensor[name](tensor)) for name in ("_values", "_indices")]
            yield from parts
        base = get("_base")
        yield "._base", base
        # Asking for a view's node rebuilds that if the base has been written to. The base then has the graph.
        if not get("requires_grad") or (base is not None and get("_version") != 0):
            return
        with self._guard.without_backward() as is_safe:
            if not is_safe:
                return
            node = get("grad_fn")
            yield ".grad_fn", node
            keeps_gradient = node is None or get("retains_grad")  # or else PyTorch warns
            if keeps_gradient and self._guard.may_read_gradients():
                yield ".grad", get("grad")

    def _node_references(self, node: object, getters: dict[str, Any]) -> Iterator[Reference]:
        with self._guard.without_backward() as is_safe:
            if not is_safe:
                return
            for index, (earlier, _) in enumerate(getters["next_functions"].__get__(node)):
                yield f".next_functions[{index}][0]", earlier
            for name, getter in getters.items():
                if name == "variable":
                    yield ".variable", getter.__get__(node)
                elif name != "next_functions":
                    yield from _saved_references(name, getter.__get__(node))


def _saved_references(name: str, saved: Any) -> Iterator[Reference]:  # noqa: ANN401
    """`data` is the tensor, or what a pack hook made of it. Unpacking would run hooks, or a recomputation."""
    for each in saved if type(saved) is tuple else (saved,):
        if each is not None:
            yield f".{name.removeprefix('_raw')}", each.data
            yield f".{name}.unpack_hook", each.unpack_hook
