"""Knows which backward passes are running, and keeps new ones from starting while an autograd graph is read.

A pass frees saved tensors and gradients without Python's lock, and PyTorch hands out bare pointers to them.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType


@dataclass(eq=False)
class Pass:
    """A top-level backward pass. Checkpointing nests others in it."""

    thread: int
    #: The weights that its nested passes have given gradients to, or None if no survey will need them.
    nested_weights: list[object] | None


class _Passes:
    def __init__(self) -> None:
        self.are_watched = False
        #: A pass holds this to join `running`. Whoever reads a graph holds it throughout.
        self.gate = threading.RLock()
        self.running: set[Pass] = set()
        os.register_at_fork(after_in_child=self._forget_other_threads)

    def threads(self) -> set[int]:
        return {each.thread for each in list(self.running)}

    def _forget_other_threads(self) -> None:
        self.gate = threading.RLock()
        self.running = {each for each in self.running if each.thread == threading.get_ident()}


passes = _Passes()


class GraphGuard:
    """Says when one search may read autograd graphs. The thread that waits for the search changes none meanwhile."""

    def __init__(self, waiting_thread: int, count_devices: Callable[[], int]) -> None:
        self._waiting_thread = waiting_thread
        # A waiting thread with no frames is the engine's own, at an OOM. The engine has one for each device.
        is_engine_waiting = waiting_thread != 0 and waiting_thread not in sys._current_frames()
        self._stalled_passes = 1 if is_engine_waiting and count_devices() == 1 else 0

    @contextlib.contextmanager
    def without_backward(self) -> Iterator[bool]:
        """Gives whether no backward pass runs during the block."""
        # Whoever has the gate is starting a pass, and may have been interrupted to wait for this very search.
        if not passes.gate.acquire(blocking=False):
            yield False
            return
        try:
            yield not self._may_backward_run()
        finally:
            passes.gate.release()

    def may_read_gradients(self) -> bool:
        """Any other thread could drop a gradient as it is read; torch_gradients.py says why that crashes."""
        return self._other_threads().keys() <= passes.threads()

    def _other_threads(self) -> dict[int, FrameType]:
        """The innermost frames of all but the search's thread and the one that waits for it."""
        still = (threading.get_ident(), self._waiting_thread)
        return {thread: frame for thread, frame in sys._current_frames().items() if thread not in still}

    def _may_backward_run(self) -> bool:
        others = self._other_threads()
        if not passes.are_watched:
            return bool(others)
        in_a_pass = passes.threads() & others.keys()
        # Some pipeline schedules call the engine themselves.
        in_a_pass |= {thread for thread, frame in others.items() if "run_backward" in frame.f_code.co_names}
        return len(in_a_pass) > self._stalled_passes
