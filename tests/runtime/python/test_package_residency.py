"""Overflow, limits, hints and sleep, on host devices."""

import types

import pytest
import tidemark
from package_support import MIB, new_runtime, script


def filled(runtime, mebibytes, label):
    block = runtime.allocate(mebibytes * MIB, runtime.make_stream(), label)
    block.write(label.encode())
    return block


def is_intact(block, label):
    return block.read().startswith(label.encode())


def test_blocks_overflow_in_place_of_an_oom():
    runtime = new_runtime(limit="32MiB", overflow="16MiB")
    blocks = {label: filled(runtime, 10, label) for label in "abcd"}
    stats = runtime.stats()
    assert stats.overflow_limit == 16 * MIB
    assert stats.reserved - stats.overflowed <= 32 * MIB
    assert stats.moved_to_host >= stats.overflowed >= 8 * MIB
    assert all(is_intact(block, label) for label, block in blocks.items())
    with pytest.raises(tidemark.OutOfMemoryError, match="overflow"):
        filled(runtime, 10, "e")


def test_a_limit_is_met_or_refused():
    runtime = new_runtime(limit="64MiB", overflow="8MiB")
    block = filled(runtime, 32, "held")
    tidemark.set_limit("28MiB", runtime.device)
    assert runtime.stats().overflowed >= 4 * MIB
    with pytest.raises(tidemark.OutOfMemoryError):
        runtime.set_limit(16 * MIB)
    assert runtime.stats().limit == 28 * MIB
    runtime.set_limit("64MiB")
    assert runtime.stats().overflowed == 0
    assert is_intact(block, "held")


@pytest.mark.parametrize(
    "target_of",
    [
        lambda block: block,
        lambda _: "advised",
        lambda block: types.SimpleNamespace(__cuda_array_interface__={"data": (block.address + 8, False)}),
    ],
)
def test_the_cold_block_overflows(target_of):
    runtime = new_runtime(limit="64MiB", overflow="64MiB")
    first, advised, last = (filled(runtime, 8, label) for label in ("first", "advised", "last"))
    tidemark.advise(target_of(advised), "cold", device=runtime.device)
    runtime.set_limit("16MiB")
    advised.free()
    runtime.trim()
    assert (runtime.stats().overflowed, runtime.stats().moved_to_device) == (0, 0)
    del first, last


def test_sleep_keeps_saves_and_discards_by_name():
    runtime = new_runtime()
    weights, kept = filled(runtime, 8, "weights"), filled(runtime, 4, "kept")
    with tidemark.scope("cache"):
        cache = filled(runtime, 16, "keys")
    assert tidemark.sleep(keep="kept", discard=["cache"], device=runtime.device) == 24 * MIB
    assert runtime.stats().asleep == 24 * MIB
    assert is_intact(kept, "kept")
    assert runtime.wake([]) == 0
    assert tidemark.wake("weights", device=runtime.device) == 8 * MIB
    assert is_intact(weights, "weights")
    assert runtime.wake() == cache.size


def test_a_wake_that_finds_no_room_is_reported_as_an_oom(tmp_path):
    runtime = new_runtime(limit="16MiB")
    stream = runtime.make_stream()
    with tidemark.Profiler(record=tmp_path / "run.tidemark"), runtime.allocate(12 * MIB, stream):
        runtime.sleep()
        with runtime.allocate(12 * MIB, stream), pytest.raises(tidemark.OutOfMemoryError):
            runtime.wake()
    findings = tidemark.report(tmp_path / "run.tidemark").findings
    assert [(each.kind, each.bytes) for each in findings if each.label == "wake"] == [("oom", 12 * MIB)]


def test_several_devices_sleep_together_or_not_at_all():
    source = """
        import tidemark
        runtimes = [tidemark.runtime("host:0"), tidemark.runtime("host:1", host_limit="4MiB")]
        blocks = [each.allocate(8 << 20, each.make_stream(), name) for each, name in zip(runtimes, ("one", "two"))]
        for options in {"keep": "three"}, {}, {"discard": "two"}:
            try:
                tidemark.sleep(**options)
            except tidemark.Error as error:
                print(type(error).__name__, end=" ")
            print(*(each.stats().asleep >> 20 for each in runtimes))
        print(tidemark.wake("two") >> 20, tidemark.wake() >> 20)
    """
    assert script(source).splitlines() == ["InvalidInputError 0 0", "OutOfMemoryError 0 0", "8 8", "8 8"]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda runtime: runtime.sleep(otherwise="drop"), tidemark.InvalidInputError),
        (lambda runtime: runtime.sleep(keep=[3]), TypeError),
        (lambda runtime: runtime.wake("nobody"), tidemark.InvalidInputError),
        (lambda runtime: runtime.set_limit("much"), tidemark.InvalidInputError),
        (lambda runtime: runtime.advise("name", "warm"), tidemark.InvalidInputError),
        (lambda runtime: runtime.advise(4096, "cold"), tidemark.InvalidInputError),
        (lambda _: tidemark.advise(3.5, "cold"), TypeError),
    ],
)
def test_bad_arguments_are_refused(call, error):
    with pytest.raises(error):
        call(new_runtime())
