"""Sees inside the frameworks of a program that knows nothing of Tidemark.

Under `tidemark run`, the start-up hook calls `start` once each framework has been imported. Nothing here may change
what the program does, so a part that fails says so and is left out.
"""

import functools
import importlib

from tidemark._watch._notices import say

#: For each framework, the modules of this package whose `start` is called, in order.
_PARTS: dict[str, tuple[str, ...]] = {
    "torch": ("torch_cache", "torch_lines", "torch_modules", "torch_categories", "torch_steps", "holders_torch"),
    "cupy": ("cupy_cache",),
    "jax": ("jax_cache",),
    "numba": (),
}


def start(framework: str) -> None:
    start_part("program_exit")
    for part in _PARTS[framework]:
        start_part(part)


@functools.cache
def start_part(name: str) -> None:
    """Starts one module of this package, once."""
    try:
        importlib.import_module(f"{__name__}.{name}").start()
    except Exception as error:
        say(f"{name.replace('_', ' ')} is not watched: {error}")
