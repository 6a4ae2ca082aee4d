"""Records a loop that keeps one block too many in each step. It runs with or without a GPU.

python find_a_leak.py run.tidemark && tidemark report run.tidemark
"""

import sys
import time

import tidemark

MIB = 1 << 20


@tidemark.scope("step")
def step(stream: tidemark.Stream, history: list[tidemark.Block]) -> None:
    with tidemark.scope("forward"), stream.runtime.allocate(32 * MIB, stream, "activations"):
        history.append(stream.runtime.allocate(2 * MIB, stream, "loss"))
        time.sleep(0.05)  # in place of the work


def main(recording: str) -> None:
    stream = tidemark.runtime(limit="256MiB").make_stream("compute")
    history: list[tidemark.Block] = []
    with tidemark.Profiler(record=recording):
        for _ in range(10):
            step(stream, history)

    stats = tidemark.stats()
    print(f"{stats.device}: {stats.requested // MIB} MiB are live, after a peak of {stats.peak_requested // MIB} MiB")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "run.tidemark")
