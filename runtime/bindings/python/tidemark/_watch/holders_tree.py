"""Turns the chains that a search has found into holders: the objects at which the chains to an owner's blocks part."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CellType

from tidemark._watch.holders_arrays import NODE
from tidemark._watch.holders_names import GAP, describe, describe_cycle, steps
from tidemark._watch.holders_objects import container_base, type_name
from tidemark._watch.holders_roots import Root
from tidemark._watch.holders_search import Block, Cycle, Search

_MAX_HOLDERS = 128


@dataclass(frozen=True, kw_only=True)
class Holder:
    """An object that keeps alive blocks that one line allocated."""

    name: str  #: as you would write it: "__main__.trainer.history"
    description: str  #: "a list of 40"
    chain: str  #: every reference from a name to one of the blocks, one on each line
    size: int  #: of all its blocks, in bytes
    addresses: tuple[int, ...] = field(repr=False)


@dataclass(eq=False, slots=True)
class _Branch:
    """An object on the way to some of one owner's blocks."""

    value: object
    children: list["_Branch"] = field(default_factory=list)
    block: Block | None = None
    size: int = 0  #: of the blocks from here down

    def descendants(self) -> list["_Branch"]:
        """Itself first, and each before its children."""
        found = [self]
        for branch in found:
            found += branch.children
        return found

    def largest_child(self) -> "_Branch":
        return max(self.children, key=lambda child: child.size)


def holders_of(search: Search, deadline: float) -> list[Holder]:
    """The most bytes first. The smallest are left out if the time runs out."""
    by_owner = defaultdict(list)
    for block, value in search.found:
        by_owner[block.owner].append((block, value))
    holders = []
    for found in sorted(by_owner.values(), key=lambda found: -sum(block.size for block, _ in found)):
        forks = _forks(_grow(found, search, deadline), search)
        if len(forks) > 1 and _adopt_items(forks[0].value, search):
            forks = _forks(_grow(found, search, deadline), search) or forks
        for alike in _group_cycles(forks, search)[:_MAX_HOLDERS]:
            holders.append(_holder(alike, search, deadline))
            if time.monotonic() > deadline:
                break
    return sorted(holders, key=lambda holder: -holder.size)[:_MAX_HOLDERS]


def _is_start(parent: object) -> bool:
    return type(parent) is Root or type(parent) is Cycle


def _path_to(value: object, search: Search) -> list[object]:
    path = [value]
    while not _is_start(parent := search.parents[id(path[-1])]):
        path.append(parent)
    return path[::-1]


def _grow(found: list[tuple[Block, object]], search: Search, deadline: float) -> list[_Branch]:
    """The trees of the chains to the blocks. Each begins at a variable's value, or at a cycle."""
    branches: dict[int, _Branch] = {}
    trees = []
    for block, value in found:
        if time.monotonic() > deadline:
            break
        is_new = id(value) not in branches
        branch = branches.setdefault(id(value), _Branch(value))
        branch.block = block
        while is_new:
            parent = search.parents[id(branch.value)]
            if _is_start(parent) or type(search.parents[id(parent)]) is Root:
                trees.append(branch)
                break
            is_new = id(parent) not in branches
            if is_new:
                branches[id(parent)] = _Branch(parent)
            branches[id(parent)].children.append(branch)
            branch = branches[id(parent)]
    for tree in trees:
        for branch in reversed(tree.descendants()):
            branch.size = sum(child.size for child in branch.children) + (branch.block.size if branch.block else 0)
    return trees


def _forks(trees: list[_Branch], search: Search) -> list[_Branch]:
    """Divides the blocks among holders, and returns those, the largest first."""
    forks = []
    pending = list(trees)
    while pending:
        fork = _next_fork(pending.pop(), search)
        # In {last: one, history: [many]} the holder is the list. In a linked list every fork is as wide as the first.
        below = _next_fork(largest := fork.largest_child(), search) if _can_pass(fork, search) else None
        if below and 2 * below.size > fork.size and len(below.children) > len(fork.children):
            fork.children.remove(largest)
            fork.size -= largest.size
            pending += [below, fork] if fork.children else [below]
        else:
            forks.append(fork)
    return sorted(forks, key=lambda fork: -fork.size)


def _next_fork(branch: _Branch, search: Search) -> _Branch:
    while len(branch.children) == 1 and _can_pass(branch, search):
        branch = branch.children[0]
    return branch


def _can_pass(branch: _Branch, search: Search) -> bool:
    """What an autograd graph saves has no name that the user knows, so the tensor with the graph is its holder."""
    if branch.block or not branch.children or _is_node(branch.value, search):
        return False
    return search.kind_of(branch.value) is None or not any(_is_node(child.value, search) for child in branch.children)


def _is_node(value: object, search: Search) -> bool:
    kind = search.kind_of(value)
    return kind is not None and kind.noun == NODE


def _adopt_items(holder: object, search: Search) -> bool:
    """Gives a container the items that a shorter chain found first, as a loop's variable still has the latest."""
    if container_base(type(holder)) is None:
        return False
    above = set(map(id, _path_to(holder, search)))
    adopted = [
        id(item)
        for item in search.referents(holder)
        if id(item) not in above and not _is_start(parent := search.parents.get(id(item), holder))
        if parent is not holder
    ]
    search.parents.update(dict.fromkeys(adopted, holder))
    return bool(adopted)


def _group_cycles(forks: list[_Branch], search: Search) -> list[list[_Branch]]:
    """A loop leaves a cycle of the same classes in each pass. Together they are one holder."""
    groups: dict[object, list[_Branch]] = defaultdict(list)
    for fork in forks:
        start = search.parents[id(_path_to(fork.value, search)[0])]
        groups[frozenset(map(id, map(type, start.members))) if type(start) is Cycle else fork].append(fork)
    return list(groups.values())


def _holder(forks: list[_Branch], search: Search, deadline: float) -> Holder:
    fork = forks[0]
    path = _path_to(fork.value, search)
    depth = len(path) - 1
    example = fork
    while example.block is None:
        example = example.largest_child()
        path.append(example.value)
    start = search.parents[id(path[0])]
    written = steps(path, search)
    # An object's __dict__ or a function's cache has the name of the object or the function.
    if depth > 0 and not written[depth] and type(path[depth]) is dict and type(path[depth - 1]) is not CellType:
        depth -= 1

    if type(start) is Cycle:
        name = written[0]
        description = describe_cycle(start, search)
    else:
        name = "".join(written[: depth + 1])
        description = _description(path[depth], search, deadline)
    blocks = [branch.block for each in forks for branch in each.descendants() if branch.block]
    return Holder(
        name=name,
        description=description,
        chain="\n".join(_chain(path, written, example.block, search)),
        size=sum(block.size for block in blocks),
        addresses=tuple(block.address for block in blocks),
    )


def _description(value: object, search: Search, deadline: float) -> str:
    kind = search.kind_of(value)
    nodes = [target for _, target in (kind.references(value) if kind else ()) if _is_node(target, search)]
    if not nodes:
        return describe(value, kind)
    seen = set(map(id, nodes))
    for node in nodes:
        if time.monotonic() > deadline:
            return f"{describe(value, kind)} with an autograd graph"
        earlier = {id(each): each for each in search.referents(node) if id(each) not in seen and _is_node(each, search)}
        nodes += earlier.values()
        seen.update(earlier)
    return f"{describe(value, kind)} with an autograd graph of {len(nodes):,} node{'s' * (len(nodes) > 1)}"


def _chain(path: list[object], written: list[str], block: Block, search: Search) -> Iterator[str]:
    is_variable = type(search.parents[id(path[0])]) is Root
    if is_variable:
        path, written = path[1:], [written[0] + written[1], *written[2:]]
    for index, (value, step) in enumerate(zip(path, written, strict=True)):
        # A variable that a function shares is in a cell, which the user never sees.
        shown = path[index + 1] if type(value) is CellType else value
        if step == GAP:
            yield step
        elif step:
            what = type_name(shown) if _is_node(shown, search) else describe(shown, search.kind_of(shown))
            size = f", {block.size:,} bytes" if shown is path[-1] else ""
            yield f"{step.lstrip()}: {what}{size}"
