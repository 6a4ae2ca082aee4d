"""Makes snapshots in the shape of PyTorch's. Run as a program, it writes the stored samples into a folder."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

MIB = 1 << 20
TORCH = "/env/lib/python3.12/site-packages/torch/"


def stack(*frames):
    """From "FILE:LINE:FUNCTION", the innermost first."""
    parts = [frame.split(":", 2) for frame in frames]
    return [{"filename": file, "line": int(line), "name": name} for file, line, name in parts]


LOADING = stack(TORCH + "nn/modules/module.py:900:_apply", "/home/me/train.py:10:<module>")
FORWARD = stack(
    "CUDACachingAllocator.cpp:0:c10::cuda::malloc(unsigned long)",
    TORCH + "nn/modules/linear.py:125:forward",
    "/home/me/model.py:7:forward",
    TORCH + "nn/modules/module.py:1790:_call_impl",
    "/home/me/train.py:20:<module>",
)
OPTIMIZER = stack(
    TORCH + "optim/adam.py:240:step", TORCH + "optim/optimizer.py:526:wrapper", "/home/me/train.py:22:<module>"
)
LOOP = stack("/home/me/train.py:23:<module>")


class Allocator:
    """Gives each block a segment of its own, and reuses those that are free."""

    def __init__(self, device=0):
        self.device, self.segments, self.trace, self.annotations = device, {}, [], []
        self.clock, self.next_address = 1_700_000_000_000_000, (0x7F00 + device) << 32

    def note(self, action, **fields):
        self.clock += 100
        self.trace.append({"action": action, "stream": 0, "time_us": self.clock, **fields})

    def annotate(self, stage, name="Optimizer.step#Adam.step"):
        self.clock += 100
        self.annotations.append({"stage": stage, "name": name, "device": self.device, "time_us": self.clock})

    def allocate(self, size, frames, stream=0, pool=(0, 0), **more):
        span = -(-size // 512) * 512
        key = {"total_size": span, "stream": stream, "segment_pool_id": pool}
        free = [one for one in self.segments.values() if one["blocks"][0]["state"] == "inactive"]
        address = next((one["address"] for one in free if key.items() <= one.items()), None)
        if address is None:
            address, self.next_address = self.next_address, self.next_address + span + 2 * MIB
            self.note("segment_alloc", addr=address, size=span, stream=stream)
        block = {"address": address, "size": span, "requested_size": size, "state": "active_allocated"}
        self.segments[address] = {"device": self.device, "address": address, **key}
        self.segments[address]["blocks"] = [{**block, "frames": frames}]
        self.note("alloc", addr=address, size=size, stream=stream, frames=frames, **more)
        return address

    def free(self, address, frames=LOOP, pending=False):
        block = self.segments[address]["blocks"][0]
        block["state"] = "active_pending_free" if pending else "inactive"
        for action in ["free_requested"] if pending else ["free_requested", "free_completed"]:
            self.note(action, addr=address, size=block["requested_size"], frames=frames)

    def empty_cache(self):
        for address, segment in list(self.segments.items()):
            if segment["blocks"][0]["state"] == "inactive":
                self.note("segment_free", addr=address, size=self.segments.pop(address)["total_size"])

    def snapshot(self):
        return {
            "segments": list(self.segments.values()),
            "device_traces": [[] for _ in range(self.device)] + [self.trace],
            "allocator_settings": {"max_split_size": -1, "garbage_collection_threshold": 0.0},
            "external_annotations": self.annotations,
        }


def training(steps=2, leaked=0, device=0):
    """Without a leak, its peak is 77 MiB live and 84 MiB reserved."""
    gpu = Allocator(device)
    gpu.allocate(8 * MIB, LOADING)
    gpu.trace.clear()
    for step in range(steps):
        activation = gpu.allocate(40 * MIB, FORWARD)
        if leaked:
            gpu.allocate(leaked, LOOP)
        temporary, gradient = gpu.allocate(5 * MIB, []), gpu.allocate(8 * MIB, [])
        gpu.free(temporary)
        gpu.free(activation)
        gpu.annotate("START")
        if step == 0:
            gpu.allocate(16 * MIB, OPTIMIZER)
        gpu.free(gpu.allocate(7 * MIB, OPTIMIZER))
        gpu.annotate("END")
        gpu.free(gradient)
    gpu.empty_cache()
    gpu.allocate(2 * MIB, LOOP, pool=(1, 0))
    gpu.allocate(1000, LOOP, user_metadata="logging")
    gpu.free(gpu.allocate(3 * MIB, LOOP, stream=0x7000), pending=True)
    gpu.note("oom", size=90 << 30, device_free=MIB, frames=FORWARD)
    gpu.note("snapshot", addr=0, size=0)
    return gpu.snapshot()


class Tools:
    """Runs `tidemark` on files in one folder."""

    def __init__(self, prefix, folder):
        self.program, self.folder = prefix / "bin/tidemark", folder

    def save(self, data, name="snapshot.pickle", protocol=4):
        path = self.folder / name
        path.write_bytes(data if isinstance(data, bytes) else pickle.dumps(data, protocol))
        return path

    def run(self, *words):
        return subprocess.run([self.program, *words], capture_output=True, text=True, timeout=60, check=False)

    def output(self, *words):
        done = self.run(*words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def report(self, data):
        return json.loads(self.output("report", "--json", data if isinstance(data, Path) else self.save(data)))

    def export(self, path):
        self.output("export", path, "-o", self.folder / "exported.pickle")
        return self.folder / "exported.pickle"


if __name__ == "__main__":
    for number in (2, 4):
        Path(sys.argv[1], f"training.{number}.pickle").write_bytes(pickle.dumps(training(), number))
