"""Knows which backward passes are running, and keeps new ones from starting while an autograd graph is read.

A pass frees saved tensors and gradients without Python's lock, and PyTorch hands out bare pointers to them.
"""

import os
import threading
from dataclasses import dataclass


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

    def _forget_other_threads(self) -> None:
        self.gate = threading.RLock()
        self.running = {each for each in self.running if each.thread == threading.get_ident()}


passes = _Passes()
