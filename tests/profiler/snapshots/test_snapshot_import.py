"""The tools on PyTorch's snapshots, as its versions and its users write them."""

import gzip
import io
import json
import os
import pickle
import pickletools
import zipfile

import pytest
from snapshot_samples import FORWARD, LOOP, MIB, TORCH, Allocator, Tools, stack, training

LIVE_AT_END = 26 * MIB + 1000


@pytest.fixture
def tools(prefix, tmp_path):
    return Tools(prefix, tmp_path)


def peak_lines(report):
    return {(owner["file"], owner["line"]): owner["bytes"] for owner in report["peaks"][0]["owners"]}


def without(key, value):
    if isinstance(value, dict):
        return {name: without(key, item) for name, item in value.items() if name != key}
    return [without(key, item) for item in value] if isinstance(value, list) else value


def live_at_end(tools, data):
    """By a second snapshot with no trace."""
    exported = pickle.loads(tools.export(tools.save(data)).read_bytes())
    return tools.report(exported["segments"])["peak_live_bytes"]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("rewrite", [bytes, pickletools.optimize])
def test_a_report_has_the_peak_its_lines_and_the_oom(tools, protocol, rewrite):
    report = tools.report(rewrite(pickle.dumps(training(), protocol)))
    assert (report["peak_live_bytes"], report["heaps"][0]["peak_reserved_bytes"]) == (77 * MIB, 84 * MIB)
    assert peak_lines(report)["/home/me/model.py", 7] == 40 * MIB
    assert [(oom["file"], oom["line"]) for oom in report["ooms"]] == [("/home/me/model.py", 7)]
    assert not (report["truncated"] or report["damaged"] or report["unmatched_events"] or report["leaks"])


@pytest.mark.parametrize("key", ["time_us", "frames", "external_annotations", "stream", "segment_pool_id", "device"])
def test_a_key_that_some_versions_lack_does_not_change_the_peak(tools, key):
    assert tools.report(without(key, training()))["peak_live_bytes"] == 77 * MIB


def test_unknown_keys_and_actions_are_passed_over(tools):
    snapshot = training()
    snapshot["later"] = [b"bytes", {1, 2}, frozenset([3]), bytearray(3), None, 1.5, -(1 << 70), 1 << 70, snapshot]
    snapshot["device_traces"][0].insert(3, {"action": "annotate"})
    assert tools.report(tools.save(snapshot, protocol=5))["peak_live_bytes"] == 77 * MIB


def test_the_oldest_form_has_histories_and_no_addresses(tools):
    blocks = [
        {"size": MIB, "state": "inactive"},
        {"size": MIB, "state": "active_allocated", "history": [{"real_size": 1000, "frames": LOOP}]},
        {"size": MIB, "state": "active_awaiting_free"},
    ]
    report = tools.report([{"address": 1 << 40, "total_size": 3 * MIB, "blocks": blocks}])
    assert peak_lines(report) == {("/home/me/train.py", 23): 1000}


def test_any_part_of_the_trace_leads_to_the_same_end(tools):
    snapshot = training()
    trace = snapshot["device_traces"][0]
    parts = [trace[cut:] for cut in range(0, len(trace), 3)] + [trace[:cut] for cut in range(0, len(trace), 3)]
    parts += [[entry for entry in trace if entry["action"] != left_out] for left_out in {e["action"] for e in trace}]
    for part in parts:
        snapshot["device_traces"] = [part]
        assert tools.report(snapshot)["unmatched_events"] == 0
        assert live_at_end(tools, snapshot) == LIVE_AT_END


@pytest.mark.parametrize(("frees_stack", "line"), [(LOOP, (None, None)), (FORWARD, ("/home/me/model.py", 7))])
def test_a_block_from_before_the_trace_is_not_blamed_on_its_free(tools, frees_stack, line):
    gpu = Allocator()
    early = gpu.allocate(9 * MIB, FORWARD)
    gpu.trace.clear()
    gpu.free(early, frees_stack)
    gpu.free(gpu.allocate(MIB, FORWARD), frees_stack)
    assert peak_lines(tools.report(gpu.snapshot())) == {line: 9 * MIB}


def test_each_device_has_its_heap_and_the_fullest_is_replayed(tools):
    first, third = training(), training(leaked=MIB, device=2)
    third["segments"] += first["segments"]
    third["device_traces"][0] = first["device_traces"][0]
    report = tools.report(third)
    assert [(peak["device"], peak["bytes"]) for peak in report["peaks"]] == [("cuda:2", 79 * MIB), ("cuda:0", 77 * MIB)]
    replay = json.loads(tools.output("replay", tools.save(third), "--device", "host", "--limit", "1GiB", "--json"))
    assert (replay["peak_live_bytes"], replay["streams"]) == (79 * MIB, 2)
    assert [request["fits"] for request in replay["refused_requests"]] == [False]


def test_every_oom_is_counted(tools):
    gpu = Allocator()
    for _ in range(40):
        gpu.note("oom", size=1 << 62, device_free=0)
    assert tools.report(gpu.snapshot())["oom_count"] == 40


@pytest.mark.parametrize(
    "frames",
    [
        ["functional.py:3:einsum", "_backends.py:2:einsum", "einops.py:9:einsum", "model.py:5:forward"],
        ["linear.py:1:forward", "module.py:2:_call_impl", "module.py:5:forward"],
        ["c" + "a2" * 25 + "b.py:1:call", "utils.py:2:run", "output_code.py:3:__call__", "model.py:5:forward"],
        ["utils.py:5:run", "main.py:1:<module>"],
        ["optimizer.py:5:step", "optimizer.py:526:wrapper", "main.py:1:<module>"],
        ["adam.py:1:_init_group", "adam.py:2:step", "optimizer.py:3:wrapper", "main.py:5:<module>"],
        ["??:0:PyEval_EvalCode", "/usr/include/c++/12/functional:9:std::invoke(int)", "/srv/bin/train:5:main"],
        ["<eval_with_key>.3:9:forward", "<string>:2:__init__", TORCH + "fx/graph.py:1:f", "<stdin>:5:<module>"],
        ["/src/pytorch/torch/nn/functional.py:1:relu", "/home/me/functional.py:5:relu"],
        ["\\env\\Lib\\site-packages\\timm\\layers.py:1:f", "\\me\\train.py:5:main"],
        ["/usr/lib/python3.12/copy.py:1:deepcopy", "<string>:5:<module>"],
        [TORCH + "a.py:5:f", TORCH + "b.py:1:g"],
    ],
)
def test_the_line_is_the_innermost_of_the_users_own(tools, frames):
    gpu = Allocator()
    gpu.allocate(MIB, stack(*frames))
    assert [line for _, line in peak_lines(tools.report(gpu.snapshot()))] == [5]


@pytest.mark.parametrize("annotated", [True, False])
def test_check_finds_growth_and_nothing_else(tools, annotated):
    def saved(leaked):
        snapshot = training(steps=20, leaked=leaked)
        return tools.save(snapshot if annotated else without("external_annotations", snapshot), f"{leaked}.pickle")

    healthy, leaking = saved(0), saved(4 * MIB)
    assert "a PyTorch snapshot" in tools.output("check", healthy, "--no-leaks", "--max-peak", "77MiB")
    assert tools.run("check", healthy, "--max-peak", "76MiB").returncode == 1
    failed = tools.run("check", leaking, "--no-leaks")
    assert (failed.returncode, "train.py:23" in failed.stdout) == (1, True)
    assert "train.py:23" in tools.output("diff", healthy, leaking)
    assert len(pickle.loads(tools.export(healthy).read_bytes())["external_annotations"]) == 2 * 20


def zipped():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("archive/data.pkl", pickle.dumps({}))
    return archive.getvalue()


def shared_many_times():
    segment = {"address": 0, "total_size": 0, "blocks": [{"size": 0, "state": "inactive"}] * 100_000}
    return pickle.dumps([segment] * 100_000)


WHOLE = pickle.dumps(training(), 4)
REFUSED = {
    "is cut short": WHOLE[: len(WHOLE) // 2],
    'no list of "segments"': pickle.dumps({"loss": [1.0]}),
    "a segment is not a dict": pickle.dumps([1, 2]),
    'the "address" of a segment': pickle.dumps([{"address": -1}]),
    "such as torch.save writes": zipped(),
    "written by torch.save": pickle.dumps(0x1950A86A20F9469CFC6C, 2) + WHOLE,
    "gunzip": gzip.compress(WHOLE),
    "protocol 0 or 1": pickle.dumps(training(), 0),
    "protocol 6": b"\x80\x06.",
    "nests deeper": b"\x80\x04" + b"](" * 100_000,
    "of its memo": b"\x80\x04]r\xff\xff\xff\x7f.",
    "never stored": b"\x80\x04h\x00.",
    "a string of": b"\x80\x04\x8d" + b"\xff" * 8,
    "repeats its values": shared_many_times(),
    "256 devices": pickle.dumps({"segments": [], "device_traces": [[]] * 300}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(tools, cause):
    path = tools.save(REFUSED[cause])
    for words in (["report"], ["check", "--no-leaks"], ["replay", "--device", "host"]):
        done = tools.run(*words, path)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
        assert path.name in done.stderr


def test_a_file_past_the_limit_is_refused_unread(tools):
    path = tools.save(WHOLE)
    os.truncate(path, 9 << 30)
    assert "the limit is 8" in tools.run("report", path).stderr
    path.unlink()


@pytest.mark.parametrize("protocol", [2, 4])
def test_code_is_never_run(tools, protocol):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tools.folder / "made"),)

    done = tools.run("report", tools.save({"segments": [MakesAFolder()]}, protocol=protocol))
    assert done.returncode == 2
    assert '"posix.mkdir"' in done.stderr
    assert "nothing in this one was run" in done.stderr
    assert not (tools.folder / "made").exists()
