"""What `install` changes in PyTorch's Python side. Each patch wraps a private function, and keeps its behaviour."""

import ctypes
import functools

import torch  # type: ignore[import-not-found]

from tidemark import _torch_offload, _torch_saved
from tidemark._torch_backend import library
from tidemark._torch_sharing import PagesHandle
from tidemark._watch._torch_hooks import uncompiled


def _follow_backward_passes() -> None:
    """A pass runs on other threads, which are lent the caller's scope."""
    run_backward = torch.autograd._engine_run_backward
    lend_scope = library().tidemark_torch_lend_scope
    may_offload = library().tidemark_torch_may_offload
    may_offload.restype = ctypes.c_bool
    saved_tensors = _torch_offload.start() if _torch_saved.IS_SUPPORTED else None  # the patch keeps it alive

    @functools.wraps(run_backward)
    @uncompiled
    def followed(*arguments: object, **keywords: object) -> object:
        lend_scope()
        if saved_tensors is None or not may_offload():
            return run_backward(*arguments, **keywords)
        return saved_tensors.run_pass(functools.partial(run_backward, *arguments, **keywords))

    torch.autograd._engine_run_backward = followed


def _show_everything_in_snapshots() -> None:
    """NCCL takes snapshots through the same C++ method, and must not be shown pages that can move."""
    take_snapshot = torch._C._cuda_memorySnapshot
    show_everything = library().tidemark_torch_snapshot_everything

    @functools.wraps(take_snapshot)
    def take_whole_snapshot(*arguments: object) -> object:
        show_everything(True)
        try:
            return take_snapshot(*arguments)
        finally:
            show_everything(False)

    torch._C._cuda_memorySnapshot = take_whole_snapshot


def _prepare_receivers_of_tensors() -> None:
    """The receiver may not run Tidemark, so the handle brings along what opens it."""
    share = torch.UntypedStorage._share_cuda_

    @functools.wraps(share)
    def share_with_any_receiver(storage: object) -> tuple[object, ...]:
        device, handle, *rest = share(storage)
        is_of_pages = handle is not None and handle.startswith(PagesHandle.MARK)
        return device, PagesHandle(handle) if is_of_pages else handle, *rest

    torch.UntypedStorage._share_cuda_ = share_with_any_receiver


def apply() -> None:
    _follow_backward_passes()
    _show_everything_in_snapshots()
    _prepare_receivers_of_tensors()
