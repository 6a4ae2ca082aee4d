"""Where memory is filed, as a report of the recording tells it."""

import asyncio
import contextvars
import inspect
import json
import threading
import weakref

import pytest
import tidemark
from package_support import command, new_runtime, report
from tidemark import _extension, scope


class Marks:
    """Leaves labelled blocks, and finds which scopes they were filed under."""

    def __init__(self, recording):
        self.recording = recording
        self.stream = new_runtime().make_stream()
        self.profiler = tidemark.Profiler(record=recording)
        self.blocks = []

    def leave(self, label):
        self.blocks.append(self.stream.runtime.allocate(1, self.stream, label))

    def leave_natively(self, label):
        """As PyTorch allocates: under the thread's scopes, whichever task is running."""
        handles = self.stream.runtime.handle, self.stream.handle
        self.blocks.append(_extension.allocate(*handles, (label.encode(), 512, 0), None, 1))

    def scopes(self):
        self.profiler.close()
        heap = f"{self.stream.runtime.device} device"
        found = report(self.recording)
        return {owner["label"]: owner["scopes"] for owner in found["leaks"] + found["held"] if owner["heap"] == heap}


@pytest.fixture
def marks(tmp_path):
    made = Marks(tmp_path / "run.tidemark")
    yield made
    made.profiler.close()
    assert _extension.scope_path() == 0


def test_scopes_nest_and_end_with_an_exception(marks):
    @scope("forward")
    def forward(label):
        """Its own words."""
        marks.leave(label)
        raise KeyError(label)

    with scope("step"):
        with pytest.raises(KeyError), scope("outer"):
            forward("inside")
        marks.leave("after")
    marks.leave("outside")
    assert marks.scopes() == {"inside": "step/outer/forward", "after": "step", "outside": ""}
    assert (forward.__name__, forward.__doc__) == ("forward", "Its own words.")
    events = json.loads(command("export", marks.recording, "--format", "perfetto", "-o", "-"))["traceEvents"]
    assert sorted(event["name"] for event in events if event.get("cat") == "scope") == ["forward", "outer", "step"]


def test_a_name_is_any_text_without_a_null(marks):
    with scope('шаг "%s"'):
        marks.leave("plain")
    with scope("\udcff"):
        marks.leave("surrogate")
    assert marks.scopes() == {"plain": 'шаг "%s"', "surrogate": "\\udcff"}
    with pytest.raises(tidemark.InvalidInputError, match="null character"):
        scope("a\0")
    with pytest.raises(TypeError, match="name must be a str, not function"):
        scope(lambda: "a decorator with no name")


def test_one_object_serves_a_recursion_and_several_threads(marks):
    shared, barrier = scope("shared"), threading.Barrier(2)

    def work(name):
        with scope(name), shared:
            with shared:
                barrier.wait()
                marks.leave_natively(f"{name} twice")
            barrier.wait()
            marks.leave_natively(f"{name} once")

    thread = threading.Thread(target=work, args=["a"])
    thread.start()
    work("b")
    thread.join()
    assert marks.scopes() == {
        "a twice": "a/shared/shared",
        "a once": "a/shared",
        "b twice": "b/shared/shared",
        "b once": "b/shared",
    }


def test_the_decorator_may_stand_above_a_static_or_class_method(marks):
    class Model:
        @scope("load")
        @staticmethod
        def load(label):
            marks.leave(label)

        @scope("build")
        @classmethod
        def build(cls):
            marks.leave(cls.__name__)

    Model().load("weights")
    Model.build()
    assert marks.scopes() == {"weights": "load", "Model": "build"}
    (peak,) = (each for each in tidemark.report(marks.recording).peaks if each.device == marks.stream.runtime.device)
    assert {owner.scopes for owner in peak.owners} == {"load", "build"}


def test_a_decorated_generator_has_its_scopes_only_while_it_runs(marks):
    @scope("load")
    def batches():
        with scope("decode"):
            sent = yield 1
            marks.leave_natively(sent)
            try:
                yield 2
            except KeyError:
                marks.leave_natively("caught")
        return 3

    assert inspect.isgeneratorfunction(batches)
    items = batches()
    with scope("epoch"):
        assert next(items) == 1
        marks.leave_natively("between")
    assert items.send("resumed") == 2
    with pytest.raises(StopIteration, match="3"):
        items.throw(KeyError())
    assert marks.scopes() == {"between": "epoch", "resumed": "epoch/load/decode", "caught": "epoch/load/decode"}


def test_a_decorated_generator_moves_between_threads_and_is_closed(marks):
    @scope("load")
    def batches():
        with scope("decode"):
            try:
                yield
            finally:
                marks.leave_natively("closing")

    items = batches()
    thread = threading.Thread(target=next, args=[items])
    thread.start()
    thread.join()
    items.close()
    assert marks.scopes() == {"closing": "load/decode"}


def test_a_decorated_generator_does_not_keep_what_it_has_yielded():
    @scope("load")
    def batches():
        yield set()

    items = batches()
    watch = weakref.ref(next(items))
    assert watch() is None


def undecorated():
    with scope("load"):
        yield


def test_an_undecorated_generators_scope_may_end_out_of_turn(marks):
    items = undecorated()
    next(items)
    with scope("train"):
        items.close()
        marks.leave_natively("during")
    marks.leave_natively("after")
    with scope("next"):
        marks.leave_natively("later")
    assert marks.scopes() == {"during": "load/train", "after": "", "later": "next"}


def test_an_undecorated_generators_scope_may_end_on_another_thread(marks):
    items = undecorated()
    next(items)
    thread = threading.Thread(target=items.close)
    thread.start()
    thread.join()
    marks.leave("after")
    with scope("next"):
        marks.leave_natively("later")
    assert marks.scopes() == {"after": "", "later": "next"}


def test_an_interrupt_as_a_scope_ends_leaves_later_scopes_working(marks, monkeypatch):
    def interrupted():
        _extension.pop_scope()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), scope("first"):
        patch.setattr(tidemark._scope_stack, "pop_scope", interrupted)
    with scope("next"):
        marks.leave_natively("later")
    assert marks.scopes() == {"later": "next"}


def test_tasks_keep_their_own_scopes(marks):
    async def task(name):
        with scope(name):
            await asyncio.sleep(0)
            marks.leave(f"{name} resumed")
            await asyncio.to_thread(marks.leave, f"{name} in a thread")
            with scope("inner"):
                marks.leave_natively(f"{name} nested")

    async def bystander():
        marks.leave("bystander")

    async def main():
        await asyncio.gather(task("a"), task("b"), bystander())

    asyncio.run(main())
    expected = {"bystander": ""}
    for name in "ab":
        expected |= {f"{name} resumed": name, f"{name} in a thread": name, f"{name} nested": f"{name}/inner"}
    assert marks.scopes() == expected


def test_thousands_of_tasks_wait_in_scopes_at_once(marks):
    async def task(number):
        with scope("even" if number % 2 == 0 else "odd"):
            await asyncio.sleep(0)
            assert len(tidemark._scope_stack._thread.stack) < 100
            if number in (0, 1001):
                marks.leave(f"task {number}")
                with scope("inner"):
                    marks.leave_natively(f"task {number} nested")

    async def main():
        with scope("serve"):
            await asyncio.gather(*map(task, range(2000)))
            marks.leave_natively("afterwards")

    asyncio.run(main())
    assert marks.scopes() == {
        "task 0": "serve/even",
        "task 0 nested": "serve/even/inner",
        "task 1001": "serve/odd",
        "task 1001 nested": "serve/odd/inner",
        "afterwards": "serve",
    }


def test_decorated_coroutines_are_right_for_native_allocations_too(marks):
    @scope("request")
    async def serve(name, seconds):
        with scope(name):
            try:
                await asyncio.sleep(seconds)
            finally:
                marks.leave_natively(name)
        return name

    async def main():
        quick_one, cancelled = asyncio.create_task(serve("a", 0)), asyncio.create_task(serve("b", 60))
        assert await quick_one == "a"
        marks.leave_natively("bystander")
        cancelled.cancel()
        with pytest.raises(asyncio.CancelledError):
            await cancelled

    assert inspect.iscoroutinefunction(serve)
    asyncio.run(main())
    assert marks.scopes() == {"a": "request/a", "b": "request/b", "bystander": ""}


def test_a_decorated_async_generator(marks):
    @scope("tokens")
    async def tokens():
        try:
            marks.leave_natively((yield 1))
            try:
                yield 2
            except KeyError:
                yield 3
        finally:
            await asyncio.sleep(0)
            marks.leave_natively("closing")

    async def main():
        items = tokens()
        assert [await anext(items), await items.asend("sent"), await items.athrow(KeyError())] == [1, 2, 3]
        marks.leave_natively("between")
        await items.aclose()

    assert inspect.isasyncgenfunction(tokens)
    asyncio.run(main())
    assert marks.scopes() == {"sent": "tokens", "between": "", "closing": "tokens"}


def test_a_copied_context_carries_its_scopes_to_a_thread(marks):
    def work():
        with scope("worker"):
            marks.leave_natively("carried")

    with scope("step"):
        thread = threading.Thread(target=contextvars.copy_context().run, args=[work])
    thread.start()
    thread.join()
    assert marks.scopes() == {"carried": "step/worker"}


def test_counted_steps_share_a_name_and_later_scopes_keep_theirs(marks):
    for step in range(1000):
        with scope(f"step {step}"), scope("forward"):
            if step in (3, 999):
                marks.leave("early" if step == 3 else "late")
    with scope("evaluate"):
        marks.leave("logits")
    assert marks.scopes() == {"early": "step 3/forward", "late": "step #/forward", "logits": "evaluate"}
