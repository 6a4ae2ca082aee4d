"""Ways to hold blocks, and what `find_holders` must say of each. It needs no package, so that any Python can run it."""

import collections
import functools
import gc
import sys
import threading
import time
import types
import weakref

import tidemark
from holder_support import run_cases
from tidemark._watch import holders

MIB = 1 << 20
runtime = tidemark.runtime("host:0")
stream = runtime.make_stream()
kept = None


def block(size=MIB):
    return runtime.allocate(size, stream)


def blocks(count=3):
    return [block() for _ in range(count)]


def expect(name, description, count=3):
    [holder] = tidemark.find_holders()
    assert (holder.name, holder.description) == (name, description), holder
    assert (holder.size, len(holder.addresses)) == (count * MIB, count), holder
    return holder


class Node:
    pass


def case_attributes_slots_and_items():
    global kept

    class Slotted:
        __slots__ = ("callbacks", "unset")

    kept = Node()
    kept.handler = Slotted()
    kept.handler.callbacks = (0, 1, {"seen": collections.deque(blocks())})
    assert expect("__main__.kept.handler.callbacks[2]['seen']", "a deque of 3").chain.splitlines() == [
        "__main__.kept: a Node",
        ".handler: a Slotted",
        ".callbacks: a tuple of 3",
        "[2]: a dict of 1",
        "['seen']: a deque of 3",
        "[0]: a block, 1,048,576 bytes",
    ]


def case_a_single_block():
    global kept
    kept = Node()
    kept.bank = block()
    expect("__main__.kept.bank", "a block", 1)


def case_attributes_of_one_object():
    global kept
    kept = Node()
    kept.a, kept.b, kept.c = blocks()
    vars(kept)
    expect("__main__.kept", "a Node")


def case_the_latest_item_has_a_shorter_name():
    global kept
    history = blocks(5)
    kept = types.SimpleNamespace(latest=history[-1], log={"history": history})
    expect("__main__.kept.log['history']", "a list of 5", 5)


def case_a_linked_list():
    global kept
    for each in blocks(200):
        kept = (each, kept)
    expect("__main__.kept", "a tuple of 2", 200)


def case_a_long_chain_loses_its_middle():
    global kept
    kept = blocks()
    for _ in range(5000):
        kept = [kept]
    expect("__main__.kept" + "[0]" * 22 + "..." + "[0]" * 23, "a list of 3")


def case_a_closure():
    global kept
    seen = blocks()
    kept = lambda: seen  # noqa: E731
    expect("__main__.kept closure seen", "a list of 3")


def case_a_default_and_a_bound_method():
    global kept
    kept = lambda memo=blocks(): None  # noqa: B008, E731
    expect("__main__.kept.__defaults__[0]", "a list of 3")
    kept = functools.partial(print, blocks().append)
    expect("__main__.kept.args[0].__self__", "a list of 3")


def case_a_class_attribute():
    Node.instances = blocks()
    expect("__main__.Node.instances", "a list of 3")
    del Node.instances


def case_a_generator():
    global kept

    def batches():
        buffered = blocks()
        yield len(buffered)

    kept = batches()
    next(kept)
    expect("__main__.kept batches() local buffered", "a list of 3")


def case_caches():
    global kept
    for limit in (None, 8):
        kept = functools.lru_cache(limit)(lambda _: block())
        for key in range(3):
            kept(key)
        expect("__main__.kept", "an lru_cache of 3")


def case_exceptions():
    global kept

    def answer():
        scores = block()
        raise KeyError(scores.size)

    kept = []
    for _ in range(3):
        try:
            answer()
        except KeyError as error:
            kept.append(error)
    assert "answer() local scores: a block" in expect("__main__.kept", "a list of 3").chain


def case_locals_are_found_and_not_kept_alive():
    outputs = blocks()
    first = weakref.ref(outputs[0])
    expect("case_locals_are_found_and_not_kept_alive() local outputs", "a list of 3")
    del outputs
    assert first() is None


def case_the_programs_own_locals_stay():
    outputs = blocks()
    variables = locals()
    tidemark.find_holders()
    assert variables["outputs"] is outputs


def case_locals_of_another_thread():
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return
    barrier = threading.Barrier(2)

    def work():
        queued = blocks()  # noqa: F841
        barrier.wait()
        barrier.wait()

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    barrier.wait()
    expect("work() local queued", "a list of 3")
    barrier.wait()
    thread.join()


def case_a_librarys_global():
    threading.registry = blocks()
    expect("threading.registry", "a list of 3")
    del threading.registry


def case_cycles_are_named_and_not_collected():
    gc.disable()
    for each in blocks(300):
        parent, child = Node(), Node()
        parent.children, child.parent, child.payload = [child], parent, each
    del parent, child, each
    expect("<unreachable Node>", "an unreachable cycle through Node.children and Node.parent", 300)
    assert runtime.stats().requested == 300 * MIB and not gc.isenabled()
    gc.enable()


def case_data_is_not_recorded():
    global kept
    read_from_a_request = b"alice hf_aBcDeF0123 user.name".decode().split()
    for key in ("alice@example.com", "x" * 41, 4711, ("secret",), *read_from_a_request):
        kept = {key: blocks()}
        expect("__main__.kept[...]", "a list of 3")


def case_small_owners_are_left_out():
    global kept
    kept = [block(1000) for _ in range(10)]
    assert tidemark.find_holders() == []


def case_none_of_the_programs_code_runs():
    global kept
    calls = []

    def spy(*arguments):
        calls.append(sys._getframe(1))
        raise AssertionError

    names = ("__getattribute__", "__repr__", "__len__", "__iter__", "__hash__", "__eq__", "__bool__", "keys", "values")
    methods = dict.fromkeys(names, spy) | {"__class__": property(spy), "__dict__": property(spy)}
    meta = type("Meta", (type,), dict.fromkeys(names, spy))
    inner = meta("Items", (list,), methods)(blocks())
    kept = meta("Table", (dict,), methods)(items=inner)
    del inner
    expect("__main__.kept['items']", "an Items of 3")
    assert calls == []


def case_a_data_set_does_not_hide_a_deeper_holder():
    global kept
    kept = [[[[]] for _ in range(100_000)], [[[[blocks()]]]]]
    expect("__main__.kept[1][0][0][0][0]", "a list of 3")


def case_the_time_is_bounded():
    global kept
    kept = blocks()
    for _ in range(500_000):
        kept = [kept]
    allowed, holders._SEARCH_SECONDS = holders._SEARCH_SECONDS, 0.01
    began = time.process_time()
    assert tidemark.find_holders() == []
    assert time.process_time() - began < 0.3
    holders._SEARCH_SECONDS = allowed


if __name__ == "__main__":
    run_cases()
