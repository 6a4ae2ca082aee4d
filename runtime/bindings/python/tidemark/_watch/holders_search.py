"""A breadth-first search from the program's names to the objects that own blocks."""

import contextlib
import gc
import operator
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, islice, repeat
from typing import Any, NamedTuple

from tidemark._watch.holders_arrays import NODE, Kind, Kinds
from tidemark._watch.holders_objects import container_base, type_field
from tidemark._watch.holders_roots import Root, Roots

#: Of a container's items, this many are visited in their turn. The rest wait, or a data set would use up the time.
_WIDTH = 1000
#: Items beyond this are never visited, as copying them out could not be interrupted.
_MAX_ITEMS = 500_000
#: The same goes for listing every object of a larger heap.
_MAX_LISTED_OBJECTS = 5_000_000
#: The libraries' objects are searched only for an owner with this much still to be found.
_MIN_MISSING_BYTES = 1 << 20
#: It takes this many parameters and optimizer's tensors from one line to suspect a leak.
_MANY_MODEL_BLOCKS = 2000


class Block(NamedTuple):
    address: int
    size: int
    owner: int
    is_model_state: int


class Cycle(NamedTuple):
    """Garbage that the collector has not yet freed. Each member refers to the next, and the last to the first."""

    members: list[object]


class _Class(NamedTuple):
    kind: Kind | None
    container: Any
    is_metaclass: bool


class _OutOfTimeError(Exception):
    pass


class Search:
    """Keeps every object that it has seen alive, so that their ids stay theirs. The collector must be off."""

    def __init__(self, blocks: Iterable[Block], kinds: Kinds, roots: Roots, deadline: float) -> None:
        #: By an object's id: what it was first reached from, or the Root or the Cycle that it begins.
        self.parents: dict[int, object] = {}
        #: Each block with the first object that was found to own it.
        self.found: list[tuple[Block, object]] = []

        self._missing = {block.address: block for block in blocks}
        self._kinds = kinds
        self._roots = roots
        self._deadline = deadline
        self._classes: dict[int, _Class] = {}
        self._visited: list[object] = []
        # What is still to be visited. Plain references make better names than a way through an autograd graph.
        self._plain: deque[object] = deque()
        self._nodes: deque[object] = deque()
        self._wide: deque[tuple[object, Iterator[object]]] = deque()
        self._library_classes: list[object] = []
        self._is_libraries_turn = False

    def kind_of(self, value: object) -> Kind | None:
        return self._class_of(value).kind

    def referents(self, value: object) -> list[object]:
        """The collector does not track numbers, strings or containers of only those, and it does track every array."""
        kind, container, _ = self._class_of(value)
        if container is not None and container.__len__(value) > _MAX_ITEMS:
            items = dict.values(value) if container is dict else container.__iter__(value)  # type: ignore[arg-type]
            try:
                return list(filter(gc.is_tracked, islice(items, _MAX_ITEMS)))
            except RuntimeError:  # another thread has just resized it
                return []
        referents = list(filter(gc.is_tracked, gc.get_referents(value)))
        if kind is not None:
            referents += [target for _, target in kind.references(value)]
        return referents

    def run(self) -> None:
        """Until every block is found, there is nowhere left to look, or the time is up."""
        with contextlib.suppress(_OutOfTimeError):
            self._run()

    def _run(self) -> None:
        # A function refers to its module's globals, which must not lead into the libraries before their turn.
        for root in chain(*self._roots.near, self._roots.libraries):
            self.parents.setdefault(id(root.variables), root)
        for tier in self._roots.near:
            self._visit_roots(tier)
        self._drain(nodes=True)

        self._keep_suspects()
        strays = self._find_strays()
        self._drain(nodes=True, wide=True)
        self._is_libraries_turn = True
        self._plain.extend(self._library_classes)
        self._visit_roots(self._roots.libraries)
        self._drain(nodes=True, wide=True)
        if self._missing:
            self._visit_cycles(strays)

    def _class_of(self, value: object) -> _Class:
        cls = type(value)
        known = self._classes.get(id(cls))
        if known is None:
            known = self._classes[id(cls)] = _Class(self._kinds.of(cls), container_base(cls), issubclass(cls, type))
        return known

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTimeError

    def _visit_roots(self, roots: list[Root]) -> None:
        self._plain.extend(root.variables for root in roots)
        self._drain()

    def _drain(self, *, nodes: bool = False, wide: bool = False) -> None:
        while self._missing:
            self._check_time()
            if self._plain:
                self._visit(self._plain.popleft())
            elif nodes and self._nodes:
                self._visit(self._nodes.popleft())
            elif wide and self._wide:
                self._enqueue(*self._wide.popleft())
            else:
                return

    def _visit(self, value: object) -> None:
        self._visited.append(value)
        if referents := self.referents(value):
            self._enqueue(value, iter(referents))

    def _enqueue(self, parent: object, children: Iterator[object]) -> None:
        parents = self.parents
        for count, child in enumerate(children):
            if id(child) not in parents:
                parents[id(child)] = parent
                self._discover(child)
            if count == _WIDTH:
                self._wide.append((parent, children))
                return

    def _discover(self, value: object) -> None:
        kind, _, is_class = self._class_of(value)
        if kind is None:
            (self._library_classes if is_class and self._must_wait(value) else self._plain).append(value)
            return
        if block := self._missing.pop(kind.address(value) or 0, None):
            self.found.append((block, value))
        (self._nodes if kind.noun == NODE else self._plain).append(value)

    def _must_wait(self, cls: Any) -> bool:  # noqa: ANN401
        """Whether it is a library's class, and the libraries' turn has not come."""
        module = type_field(cls, "__dict__").get("__module__")
        return not self._is_libraries_turn and not (type(module) is str and module in self._roots.users_modules)

    def _keep_suspects(self) -> None:
        """Gives up on the owners that are not worth the rest of the heap."""
        sizes: Counter[int] = Counter()
        counts: Counter[int] = Counter()
        for block in self._missing.values():
            counts[block.owner] += 1
        for block in self._missing.values():
            if not block.is_model_state or counts[block.owner] >= _MANY_MODEL_BLOCKS:
                sizes[block.owner] += block.size
        self._missing = {at: block for at, block in self._missing.items() if sizes[block.owner] >= _MIN_MISSING_BYTES}

    def _find_strays(self) -> list[object]:
        """The arrays not yet seen that lead to a missing block. Gives up on the blocks that no array leads to.

        Those are held by native code, and most programs have some. Listing the arrays takes a small part of the time
        that following every reference would.
        """
        if not self._missing or sys.getallocatedblocks() > _MAX_LISTED_OBJECTS:
            return []
        is_array_class = self._kinds.class_ids().__contains__
        arrays = _select_objects(lambda objects: map(is_array_class, map(id, map(type, objects))))

        strays = []
        reachable = {}
        seen: dict[int, object] = {}
        for array in arrays:
            pending = [array]
            while pending:
                self._check_time()
                value = pending.pop()
                kind = self.kind_of(value)
                if kind is None or id(value) in seen or id(value) in self.parents:
                    continue
                seen[id(value)] = value
                pending += [target for _, target in kind.references(value)]
                if block := self._missing.get(kind.address(value) or 0):
                    reachable[block.address] = block
                    strays.append(array)
        self._missing = reachable
        return strays

    def _visit_cycles(self, strays: list[object]) -> None:
        """What no name leads to is garbage if a cycle holds it, and nothing but other garbage holds the cycle."""
        if not strays:
            return
        referrers = self._referrers_among_unseen(ours=(self, vars(self), *vars(self).values(), strays))
        for stray in strays:
            if id(stray) not in self.parents and (members := self._cycle_above(stray, referrers)):
                self.parents[id(members[0])] = Cycle(members)
                self._discover(members[0])
                self._drain(nodes=True, wide=True)

    def _referrers_among_unseen(self, ours: tuple[object, ...]) -> dict[int, list[object]]:
        def are_unseen(objects: list[object]) -> Iterator[bool]:
            are_seen = map(self.parents.__contains__, map(id, objects))
            are_tuples = map(operator.is_, map(type, objects), repeat(tuple))  # those are added as they are referred to
            return map(operator.not_, map(operator.or_, are_seen, are_tuples))

        unseen = _select_objects(are_unseen)
        skipped = set(map(id, ours))
        referrers: dict[int, list[object]] = {}
        for value in unseen:
            self._check_time()
            if id(value) in skipped:
                continue
            for child in self.referents(value):
                if type(child) is tuple and id(child) not in referrers and id(child) not in self.parents:
                    unseen.append(child)
                referrers.setdefault(id(child), []).append(value)
        return referrers

    def _cycle_above(self, stray: object, referrers: dict[int, list[object]]) -> list[object]:
        """Empty if something that leads to the stray has no referrer in Python, for native code holds that."""
        ancestors = [stray]
        seen = {id(stray)}
        for value in ancestors:
            self._check_time()
            if id(value) not in referrers:
                return []
            ancestors += [each for each in referrers[id(value)] if id(each) not in seen]
            seen.update(map(id, referrers[id(value)]))

        # Everything here has a referrer, so going up must come round.
        path: dict[int, object] = {}
        value = stray
        while id(value) not in path:
            path[id(value)] = value
            value = referrers[id(value)][0]
        upwards = list(path.values())[list(path).index(id(value)) :]
        # An instance of a class makes a better name for the cycle than its __dict__ or a list in it.
        first = next((index for index, each in enumerate(upwards) if self._class_of(each).container is None), 0)
        return upwards[first::-1] + upwards[:first:-1]


def _select_objects(flags: Callable[[list[object]], Iterator[bool]]) -> list[object]:
    """Those of all the heap's objects that `flags` picks. It must return a lazy iterator that runs no Python code.

    A thread fails to finish building a tuple if anything else refers to it. So the objects are listed, filtered and let
    go of in a single call, during which no other thread runs.
    """
    everything: list[object] = []
    selected: list[object] = []
    listing = map(everything.extend, map(gc.get_objects, [None]))
    filtering = map(selected.extend, [compress(everything, flags(everything))])
    deque(chain(listing, filtering, map(list.clear, [everything])), maxlen=0)
    # The list may have picked itself, and would then keep the rest alive.
    result = selected.copy()
    selected.clear()
    return result
