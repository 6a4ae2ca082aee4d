"""Writes chains of references as the user would. Only names, types and sizes appear, and never the program's data."""

import contextlib
import functools
import gc
import operator
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from types import CellType, FrameType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from tidemark._watch.holders_arrays import Kind, Reference
from tidemark._watch.holders_objects import (
    class_namespaces,
    container_base,
    frame_locals,
    instance_dict,
    is_a,
    type_name,
)
from tidemark._watch.holders_roots import Root
from tidemark._watch.holders_search import Cycle, Search

#: Stands for the middle of a long chain, of which only so many references at each end are looked up.
GAP = "..."
_MAX_END_STEPS = 24

_SHORT_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.]{0,39}")
#: Attributes whose items the user writes as attributes: an object's own, and those of a torch.nn.Module.
_NAMESPACES = (".__dict__", "._modules", "._parameters", "._buffers")
#: The interpreter's getters that return a stored reference. Any other may compute something.
_GETTERS = {
    *("__defaults__", "__kwdefaults__", "__self__"),
    *("__traceback__", "__context__", "__cause__", "args", "tb_next", "f_back"),
}
_FRAME_GETTERS = ("gi_frame", "cr_frame", "ag_frame")
#: Whether these are on the way depends on the version of Python.
_UNWRITTEN = (".__dict__", *(f".{name}" for name in _FRAME_GETTERS))
_LRU_CACHE: Any = type(functools.cache(len))


def article(noun: str) -> str:
    return f"{'an' if noun[:1] in 'aeiouAEIOU' else 'a'} {noun}"


def describe(value: object, kind: Kind | None) -> str:
    if kind is not None:
        return article(kind.noun)
    if container := container_base(type(value)):
        return f"{article(type_name(value))} of {container.__len__(value):,}"
    if is_a(value, _LRU_CACHE):
        return f"an lru_cache of {_LRU_CACHE.cache_info(value).currsize:,}"
    return article(type_name(value))


def steps(path: Sequence[object], search: Search) -> list[str]:
    """For each object in a path from a root, what its name adds to the name before. It may add nothing."""
    start = search.parents[id(path[0])]
    if is_a(start, Root):
        first = [start.prefix, _key_of(path[0], path[1], is_variable=True) or "?"]  # type: ignore[attr-defined]
        return _continue(first, path, search)
    return _continue([f"<unreachable {type_name(path[0])}>"], path, search)


def describe_cycle(cycle: Cycle, search: Search) -> str:
    """By the references that have names, such as Node.parent."""
    path = [*cycle.members, cycle.members[0]]
    owner = path[0]
    named = set()
    for value, step in zip(path, _continue([""], path, search), strict=True):
        if step.startswith((".", " ")) and step != GAP:
            named.add(type_name(owner) + step)
        owner = value if step else owner
    return f"an unreachable cycle through {' and '.join(sorted(named)[:3]) or article(type_name(owner))}"


def _continue(written: list[str], path: Sequence[object], search: Search) -> list[str]:
    for index in range(len(written), len(path)):
        if _MAX_END_STEPS <= index < len(path) - _MAX_END_STEPS:
            written.append(GAP if index == _MAX_END_STEPS else "")
            continue
        parent, child = path[index - 1 : index + 1]
        step = "[?]"
        with contextlib.suppress(RuntimeError, ValueError):  # another thread has changed the parent since
            if written[-1] in _NAMESPACES and is_a(parent, dict) and (key := _key_of(parent, child, is_variable=True)):
                written[-1], step = "", f"[{key}]" if key.isdigit() else f".{key}"
            elif written[-1] == ".__closure__" and type(function := path[index - 2]) is FunctionType:
                written[-1], step = "", f" closure {function.__code__.co_freevars[_index_of(parent, child)]}"
            else:
                step = _step(parent, child, search.kind_of(parent))
        written.append(step)
    return ["" if step in _UNWRITTEN else step for step in written]


def _step(parent: object, child: object, kind: Kind | None) -> str:
    if type(parent) is CellType:
        return ""
    if type(parent) is _LRU_CACHE and type(child) is dict and child is not instance_dict(parent):
        return ""
    container = container_base(type(parent))
    if container is dict:
        if key := _key_of(parent, child):
            return f"[{key!r}]"
    elif container in (list, tuple, deque):
        with contextlib.suppress(ValueError):
            return f"[{_index_of(parent, child)}]"

    targets = {id(child), *map(id, gc.get_referents(child) if type(child) is CellType else ())}
    for step, target in _named_references(parent, kind):
        if id(target) in targets:
            return step
    if is_a(parent, type) and type(child) is dict:
        return ".__dict__"
    if child is type(parent):
        return ".__class__"
    return "[...]" if container or type(parent) is _LRU_CACHE else f".<{type_name(child)}>"


def _named_references(parent: object, kind: Kind | None) -> Iterator[Reference]:
    if kind is not None:
        yield from kind.references(parent)
    frame = parent
    for namespace in class_namespaces(type(parent)):
        for name, descriptor in list(namespace.items()):
            is_getter = type(descriptor) is GetSetDescriptorType
            with contextlib.suppress(AttributeError, TypeError):  # an empty slot, or another class's
                if type(descriptor) is MemberDescriptorType or (is_getter and name in _GETTERS):
                    yield f".{name}", descriptor.__get__(parent)
                elif is_getter and name in _FRAME_GETTERS:
                    frame = descriptor.__get__(parent)
    if type(frame) is FrameType:
        for name, value in frame_locals(frame, is_traced=frame.f_trace is not None).items():
            yield f" {frame.f_code.co_name}() local {name}", value
    if not is_a(parent, type) and (attributes := instance_dict(parent)) is not None:
        yield ".__dict__", attributes
        # From 3.11 an object may refer to its attributes directly.
        yield from ((f".{name}", value) for name, value in list(dict.items(attributes)) if _is_short_name(name))


def _index_of(sequence: object, item: object) -> int:
    return operator.indexOf(map(id, container_base(type(sequence)).__iter__(sequence)), id(item))


def _key_of(mapping: Any, value: object, *, is_variable: bool = False) -> str | None:  # noqa: ANN401
    """None unless the key is a name. Any other key may be the program's data."""
    key = next(compress(dict.keys(mapping), map(operator.is_, dict.values(mapping), repeat(value))), None)
    if is_variable:
        return key if type(key) is str and (_is_short_name(key) or key.isidentifier() or key.isdigit()) else None
    return key if type(key) is str and _is_short_name(key) and _is_literal(key) else None


def _is_literal(name: str) -> bool:
    """The compiler interns the names in the source. A user id or a token may look the same, but is not interned."""
    return sys.intern(name[:1] + name[1:]) is name


def _is_short_name(key: object) -> bool:
    return type(key) is str and _SHORT_NAME.fullmatch(key) is not None
