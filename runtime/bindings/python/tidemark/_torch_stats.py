"""Answers PyTorch's questions about memory, which it refuses under a plug-in, from Tidemark's accounts."""

from typing import Any

import torch  # type: ignore[import-not-found]

from tidemark import _torch_shim
from tidemark._errors import InvalidInputError
from tidemark._library import PoolStats
from tidemark._runtime import Runtime, Stats, stats_of
from tidemark._shared import runtime, runtimes

# The counts as they were at reset_accumulated_memory_stats, by device.
_at_reset: dict[int, Stats] = {}


def _runtime_in_use(device: int) -> Runtime | None:
    """Asking about a GPU must not make a context on it."""
    found = next((each for each in runtimes() if each.device == f"cuda:{device}"), None)
    if found is None and not 0 <= device < torch.cuda.device_count():
        raise InvalidInputError(f"device: PyTorch has no cuda:{device}")
    return found


def _unused(device: int) -> Stats:
    return stats_of(f"cuda:{device}", "device", PoolStats())


def _stats(device: int) -> Stats:
    in_use = _runtime_in_use(device)
    return in_use.stats() if in_use else _unused(device)


def nested_stats(device: int) -> dict[str, Any]:
    """A figure that Tidemark does not keep is left out."""
    now, then = _stats(device), _at_reset.get(device) or _unused(device)
    blocks = {
        "current": now.allocations - now.frees,
        "allocated": now.allocations - then.allocations,
        "freed": now.frees - then.frees,
    }
    live = {"current": now.requested, "peak": now.peak_requested}
    return {
        **{name: {"all": dict(blocks)} for name in ("allocation", "active")},
        **{name: {"all": dict(live)} for name in ("allocated_bytes", "active_bytes", "requested_bytes")},
        "reserved_bytes": {"all": {"current": now.reserved, "peak": now.peak_reserved}},
        "num_ooms": now.ooms - then.ooms,
        "num_alloc_retries": 0,  # Tidemark never empties its cache to try again
    }


def reset_peaks(device: int) -> None:
    if in_use := _runtime_in_use(device):
        in_use.reset_peaks()


def reset_counts(device: int) -> None:
    _at_reset[device] = _stats(device)


def memory_fraction(device: int) -> float:
    """Asking must not open the runtime, as that would fix its limit."""
    if _runtime_in_use(device) is None:
        capacity = torch.cuda.get_device_properties(device).total_memory
        if limit := _torch_shim.library().tidemark_torch_default_limit(capacity):
            return float(limit / capacity)
    opened = runtime(f"cuda:{device}")  # which raises if TIDEMARK_LIMIT is wrong
    return opened.stats().limit / opened.capacity


def set_memory_fraction(fraction: float, device: int) -> None:
    wanted = int(fraction * torch.cuda.get_device_properties(device).total_memory)
    limit = (_runtime_in_use(device) or runtime(f"cuda:{device}", limit=wanted)).stats().limit
    # Sizes that went through a float may be a byte apart.
    if abs(limit - wanted) > 1:
        raise InvalidInputError(
            f"Tidemark's limit on cuda:{device} is fixed at {limit / 2**20:,.0f} MiB: call "
            "set_per_process_memory_fraction once, before anything else uses that GPU"
        )


def memory_summary(device: object = None, abbreviated: bool = False) -> str:
    """Tidemark's accounts of a GPU, in place of PyTorch's table. They are short, so `abbreviated` changes nothing."""
    index = torch.cuda._get_device_index(device, optional=True)
    in_use = _runtime_in_use(index)
    if in_use is None:
        return f"Tidemark on cuda:{index}: nothing has been allocated\n"

    stats = in_use.stats()
    sizes = {
        "live": (stats.requested, stats.peak_requested),
        "padding": (stats.padding,),
        "pending": (stats.pending,),
        "cached": (stats.cached,),
        "reserved": (stats.reserved, stats.peak_reserved),
        "limit": (stats.limit,),
    }
    counts = {"live blocks": stats.allocations - stats.frees, "allocations": stats.allocations, "OOMs": stats.ooms}
    lines = [
        f"Tidemark on {in_use.device}, {in_use.model}",
        f"  {'':<12}{'now':>10}{'peak':>16}",
        *(f"  {name:<12}{'  '.join(f'{size / 2**20:>10,.1f} MiB' for size in row)}" for name, row in sizes.items()),
        *(f"  {name:<12}{count:>10,}" for name, count in counts.items()),
    ]
    return "\n".join(lines) + "\n"
