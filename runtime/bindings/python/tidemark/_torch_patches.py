"""What `install` changes in PyTorch's Python side.

Where it can, it replaces the private function under the public one, so that names imported earlier see the change too.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch  # type: ignore[import-not-found]

from tidemark import _torch_shim, _torch_stats

_NO_HISTORY = (
    "PyTorch's memory snapshots and history describe its own allocator, and Tidemark has replaced that: "
    "set TIDEMARK_RECORD=FILE, and open the file with `tidemark view` or `tidemark report`"
)
_NO_OBSERVER = "Tidemark calls no out-of-memory observer: catch torch.OutOfMemoryError, whose message has the accounts"
_NO_POOLS = "torch.cuda.MemPool needs PyTorch's own allocator, and Tidemark has replaced that"
_NO_TREES = "Inductor's CUDA graph trees need PyTorch's own allocator, and Tidemark has replaced that"
_WITHOUT_TREES = "capture with torch.cuda.graph or torch.cuda.make_graphed_callables instead"


def _refusal(message: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(message)

    return refuse


def _record_history(enabled: object, *_: object) -> None:
    """Switching it off is harmless, and profilers do so as they clean up."""
    if enabled:
        raise NotImplementedError(_NO_HISTORY)


_REPLACEMENTS: dict[str, Callable[..., object]] = {
    "_cuda_memoryStats": _torch_stats.nested_stats,
    "_cuda_resetPeakMemoryStats": _torch_stats.reset_peaks,
    "_cuda_resetAccumulatedMemoryStats": _torch_stats.reset_counts,
    "_cuda_getMemoryFraction": _torch_stats.memory_fraction,
    "_cuda_setMemoryFraction": _torch_stats.set_memory_fraction,
    "_accelerator_getDeviceStats": _torch_stats.nested_stats,
    "_accelerator_resetPeakStats": _torch_stats.reset_peaks,
    "_accelerator_resetAccumulatedStats": _torch_stats.reset_counts,
    "_cuda_isHistoryEnabled": lambda: False,
    "_cuda_record_memory_history": _record_history,
    "_cuda_record_memory_history_legacy": _record_history,
    "_cuda_memorySnapshot": _refusal(_NO_HISTORY),
    "_cuda_attach_out_of_memory_observer": _refusal(_NO_OBSERVER),
    **dict.fromkeys(("_cuda_beginAllocateToPool", "_cuda_beginAllocateCurrentStreamToPool"), _refusal(_NO_POOLS)),
    **dict.fromkeys(
        ("_cuda_beginAllocateCurrentThreadToPool", "_cuda_checkPoolLiveAllocations", "_cuda_getCheckpointState"),
        _refusal(f"{_NO_TREES}: {_WITHOUT_TREES}"),
    ),
}


def _lend_scopes_to_backward_passes() -> None:
    run_backward = torch.autograd._engine_run_backward
    lend_scope = _torch_shim.library().tidemark_torch_lend_scope

    @functools.wraps(run_backward)
    def run_under_scope(*arguments: object, **keywords: object) -> object:
        lend_scope()
        return run_backward(*arguments, **keywords)

    torch.autograd._engine_run_backward = run_under_scope


def _compile_without_graph_trees() -> None:
    """Inductor's older graphs would work, but are no stand-in: a second call overwrites the first's results."""
    configure = torch._TorchCompileInductorWrapper.__init__

    @functools.wraps(configure)
    def configure_without_trees(compiler: Any, *arguments: object, **keywords: object) -> None:  # noqa: ANN401
        configure(compiler, *arguments, **keywords)
        chosen = compiler.config
        if not chosen.get("triton.cudagraphs"):
            return
        if chosen.get("triton.cudagraph_trees", torch._inductor.config.triton.cudagraph_trees):
            chosen["triton.cudagraphs"] = False
            warnings.warn(f"{_NO_TREES}, so this is compiled without CUDA graphs: {_WITHOUT_TREES}", stacklevel=3)

    torch._TorchCompileInductorWrapper.__init__ = configure_without_trees


def _give_each_graph_its_own_workspace() -> None:
    """After 2.11, destroying a graph frees its stream's cuBLAS workspace, which other graphs may have captured too.

    Dropping the workspaces before and after a capture, as Inductor does, puts a graph's own into its pool.
    """
    graph_type = torch.cuda.CUDAGraph
    begin, end = graph_type.capture_begin, graph_type.capture_end

    @functools.wraps(begin)
    def capture_begin(graph: object, *arguments: object, **keywords: object) -> None:
        torch._C._cuda_clearCublasWorkspaces()
        begin(graph, *arguments, **keywords)

    @functools.wraps(end)
    def capture_end(graph: object) -> None:
        end(graph)
        torch._C._cuda_clearCublasWorkspaces()

    graph_type.capture_begin, graph_type.capture_end = capture_begin, capture_end


def apply() -> None:
    for name, replacement in _REPLACEMENTS.items():
        setattr(torch._C, name, replacement)
    torch.cuda.memory_summary = torch.cuda.memory.memory_summary = _torch_stats.memory_summary
    torch.cuda.MemPool.__init__ = _refusal(_NO_POOLS)
    _lend_scopes_to_backward_passes()
    _compile_without_graph_trees()
    if torch.__version__ >= "2.12":
        _give_each_graph_its_own_workspace()
