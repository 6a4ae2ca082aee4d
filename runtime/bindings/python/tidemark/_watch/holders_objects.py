"""Looks into the program's objects without running its code.

`isinstance`, `getattr`, `len` and even hashing a class can call a method of the program's, so the search for holders
uses the interpreter's own descriptors in their place.
"""

import sys
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from types import FrameType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

Namespace = dict[str, Any]

_CONTAINERS: tuple[Any, ...] = (list, tuple, dict, set, frozenset, deque)
_STANDARD_LIBRARY = f"{Path(sys.modules['os'].__file__ or '').parent}/"
_THIS_PACKAGE = f"{Path(__file__).parents[1]}/"


def is_a(value: object, base: type | tuple[type, ...]) -> bool:
    return issubclass(type(value), base)


def type_field(cls: type, name: str) -> Any:  # noqa: ANN401
    """Such as `__name__` or `__mro__`, whatever the metaclass makes of it."""
    return vars(type)[name].__get__(cls)


def type_name(value: object) -> str:
    return str.__str__(type_field(type(value), "__name__"))


def class_namespaces(cls: type) -> list[Mapping[str, Any]]:
    return [type_field(base, "__dict__") for base in type_field(cls, "__mro__")]


def instance_dict(value: object) -> Namespace | None:
    for namespace in class_namespaces(type(value)):
        descriptor: Any = namespace.get("__dict__")
        if is_a(descriptor, (GetSetDescriptorType, MemberDescriptorType)):
            attributes = descriptor.__get__(value)
            return attributes if is_a(attributes, dict) else None
    return None


def container_base(cls: type) -> Any:  # noqa: ANN401
    """The built-in container that it derives from, or None. That one's `__len__` and `__iter__` are safe to call."""
    return next((base for base in _CONTAINERS if issubclass(cls, base)), None)


def loaded_namespace(module: str) -> Namespace:
    """Empty unless the program has imported the module."""
    return instance_dict(sys.modules.get(module)) or {}


def is_users_file(path: object) -> bool:
    return (
        type(path) is str
        and not path.startswith((_STANDARD_LIBRARY, _THIS_PACKAGE, "<frozen "))
        and "/site-packages/" not in path
        and "/dist-packages/" not in path
    )


def frame_locals(frame: FrameType, *, is_traced: bool = False) -> Namespace:
    """A copy of a frame's variables. `is_traced` says that a debugger or a profiler is looking at the frame."""
    variables = frame.f_locals
    if sys.version_info >= (3, 13):
        is_plain = type(variables) is dict or type_name(variables) == "FrameLocalsProxy"
        return dict(variables) if is_plain else {}
    if type(variables) is not dict:  # a class body may have any mapping
        return {}
    copy = variables.copy()
    # Before 3.13 the frame keeps this snapshot, which would keep alive every tensor that the function then drops. It
    # has to stay if the program has it from locals(), or if a tracer is going to write it back.
    only_ours = 3  # the frame, `variables` and the argument
    is_function = frame.f_code.co_flags & 1  # CO_OPTIMIZED
    if is_function and not is_traced and sys.getrefcount(variables) == only_ours:
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars, *frame.f_code.co_freevars):
            variables.pop(name, None)
    return copy
