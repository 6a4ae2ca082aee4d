"""Allocates under every kind of frame that CPython has."""

import asyncio
import contextlib
import functools
import sys
import threading

from probe import probe, record

record()
probe("module")


def nested(depth, label):
    if depth == 0:
        return probe(label)
    return nested(
        depth - 1,
        label,
    )


nested(50, "deep")
nested(50, "deep, from another line")
nested(49, "less deep")
sorted(["called from C"], key=functools.partial(lambda label: probe(label) or 0))
[probe(label) for label in ["comprehension"]]
list(probe(label) for label in ["generator expression"])  # noqa: C400


def generator():
    yield probe("generator")
    try:
        yield probe("resumed generator")
    except KeyError:
        yield probe("thrown into")


def delegating():
    yield from generator()


running = delegating()
next(running)
next(running)
running.throw(KeyError)


async def coroutine(label):
    await asyncio.sleep(0)
    probe(label)


async def tasks():
    await coroutine("awaited")
    await asyncio.gather(coroutine("task"), coroutine("other task"))


asyncio.run(tasks())


class Specialised:
    """Once it is warm, the interpreter runs these methods inline, and `__init__` above a shim frame."""

    probe("class body")

    def __init__(self, label):
        self.label = label
        if label:
            probe(f"{label} __init__")

    @property
    def value(self):
        return self.label and probe(f"{self.label} property")

    def __getitem__(self, _):
        return self.label and probe(f"{self.label} __getitem__")

    def __del__(self):
        if self.label:
            probe(f"{self.label} __del__")


def use(label):
    instance = Specialised(label)
    return instance.value, instance[0]


def warm_up():
    for label in ["cold", *[None] * 5000, "warm"]:
        use(label)


warm_up()


@contextlib.contextmanager
def manager():
    try:
        yield
    except ValueError:
        probe("unwinding")


with manager():
    raise ValueError


def tracer(*_):
    return tracer


sys.settrace(tracer)
nested(3, "traced")
sys.settrace(None)

threads = [threading.Thread(target=nested, args=(depth, f"thread {depth}")) for depth in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

# Its line table and its jumps need more than a byte for each entry.
exec(compile("x = 1\n" * 400 + "\n" * 70_000 + "probe('long')", "/long.py", "exec"))
exec(compile("def größe_数_𠀀(): probe('names')\ngröße_数_𠀀()", "/é/数/🌊.py", "exec"))
