"""`tidemark export` writes what PyTorch's viewers need, and what Tidemark reads back."""

import pickle
import pickletools

import pytest
from snapshot_samples import MIB, Allocator, Tools, stack, training

# Of the instructions that the unpickler in memory_viz's JavaScript has.
KNOWN_TO_THE_VIEWER = {
    *("PROTO", "STOP", "MARK", "MEMOIZE", "BINGET", "LONG_BINGET", "BININT1", "LONG1", "BINUNICODE"),
    *("NEWTRUE", "NEWFALSE", "TUPLE2", "EMPTY_LIST", "APPEND", "EMPTY_DICT", "SETITEMS"),
}


@pytest.fixture
def tools(prefix, tmp_path):
    return Tools(prefix, tmp_path)


@pytest.fixture(params=["snapshot", "v1", "v2", "remapping"])
def original(request, tools, prefix):
    if request.param == "snapshot":
        return tools.save(training())
    if request.param == "remapping":
        path = tools.folder / "run.tidemark"
        source = tools.save(training(steps=5, leaked=3 * MIB))
        tools.output("replay", source, "--device", "host", "--limit", "120MiB", "--record", path)
        return path
    return prefix / f"share/tidemark/recordings/{request.param}.tidemark"


def covers(segments, address, size):
    """Whether there is no hole in those addresses."""
    return sum(max(0, min(end, address + size) - max(begin, address)) for begin, end in segments) == size


def rewind(snapshot, device):
    """Undoes a trace as the viewer does, which fails unless every block is known and has a segment."""
    own = [segment for segment in snapshot["segments"] if segment["device"] == device]
    segments = [(one["address"], one["address"] + one["total_size"]) for one in own]
    blocks = {b["address"]: b["size"] for one in own for b in one["blocks"] if b["state"] != "inactive"}
    for entry in reversed(snapshot["device_traces"][device]):
        action, address, size = entry["action"], entry.get("addr", 0), entry["size"]
        assert address + size < 1 << 53 or action == "oom"
        if action == "alloc":
            del blocks[address]
        elif action == "free_requested":
            assert address in blocks
        elif action == "free_completed":
            assert address not in blocks
            blocks[address] = size
        elif action == "segment_alloc":
            segments.remove((address, address + size))
        elif action == "segment_map":
            assert covers(segments, address, size)
            parts = [part for a, b in segments for part in ((a, min(b, address)), (max(a, address + size), b))]
            segments = [(begin, end) for begin, end in parts if begin < end]
        elif action in ("segment_free", "segment_unmap"):
            segments.append((address, address + size))
        assert all(covers(segments, *block) for block in blocks.items())


def test_it_keeps_the_viewers_rules(tools, original):
    data = tools.export(original).read_bytes()
    assert {opcode.name for opcode, _, _ in pickletools.genops(data)} <= KNOWN_TO_THE_VIEWER
    snapshot = pickle.loads(data)
    for segment in snapshot["segments"]:
        assert sum(block["size"] for block in segment["blocks"]) == segment["total_size"]
    for device in range(len(snapshot["device_traces"])):
        rewind(snapshot, device)
    entries = [entry for trace in snapshot["device_traces"] for entry in trace]
    categories = {entry["category"] for entry in entries if "category" in entry}
    assert entries
    assert not categories or "unknown" in categories


def test_a_round_trip_keeps_the_peak_and_its_owners(tools, original):
    def figures(path):
        report = tools.report(path)
        peak = report["peaks"][0]
        lines = {(owner["file"], owner["line"], owner["bytes"]) for owner in peak["owners"] if owner["file"]}
        return peak["recorded_bytes"], lines

    assert figures(tools.export(original)) == figures(original)


def test_a_second_round_trip_changes_nothing(tools):
    first = tools.export(tools.save(training())).read_bytes()
    second = tools.export(tools.save(first)).read_bytes()
    assert len(second) == len(first)
    assert tools.report(first)["heaps"] == tools.report(second)["heaps"] == tools.report(training())["heaps"]


def test_any_bytes_in_a_name_stay_text(tools):
    gpu = Allocator()
    gpu.allocate(MIB, stack("重み\x1b[2J??.py:1:f"))
    path = tools.save(pickle.dumps(gpu.snapshot()).replace(b"??", b"\xff\xfe"))
    frame = pickle.loads(tools.export(path).read_bytes())["segments"][0]["blocks"][0]["frames"][0]
    assert frame["filename"] == r"重み\x1b[2J\xff\xfe.py"
    assert "\x1b" not in tools.output("report", path)


def test_it_does_not_replace_its_input(tools):
    path = tools.save(training())
    assert "is the input" in tools.run("export", path, "-o", path).stderr
    assert pickle.loads(path.read_bytes()) == training()


@pytest.mark.needs("torch")
def test_pytorchs_own_tools_read_it(tools, original):
    from torch.cuda import _memory_viz

    snapshot = pickle.loads(tools.export(original).read_bytes())
    assert f"segments: {len(snapshot['segments'])}" in _memory_viz.segsum(snapshot)
    assert "TOTAL MEM" in _memory_viz.trace(snapshot)
    assert "Active Memory Timeline" in _memory_viz.trace_plot(snapshot)
    stacks = _memory_viz.memory(snapshot, format_flamegraph=str).splitlines()
    assert sum(int(line.split()[-1]) for line in stacks) == sum(one["total_size"] for one in snapshot["segments"])
