"""Moves memory off the devices and back: the limit, hints for overflow, and sleep.

A *name* is a block's label, any of the scopes that it was allocated under, or its category.
"""

import contextlib
import importlib
import sys
from types import ModuleType

from tidemark._errors import Error, InvalidInputError, OutOfMemoryError
from tidemark._runtime import Advice, Block, Names, Runtime, SleepAction, advice_number, as_names
from tidemark._shared import named_or_all, named_or_only, runtime, runtimes


def _torch_side() -> ModuleType | None:
    """What knows PyTorch's tensors, if they are in Tidemark's memory."""
    adapter = sys.modules.get("tidemark.torch")
    return importlib.import_module("tidemark._torch_residency") if adapter and adapter.is_installed() else None


def _share_out(names: list[str], devices: list[Runtime]) -> list[set[str]]:
    """For each device, the names that it has blocks of."""
    if torch_side := _torch_side():
        torch_side.categorize(names)
    if len(devices) == 1:
        return [set(names)]  # its own refusal also lists the names that there are
    present = [{name for name in names if each.has_name(name)} for each in devices]
    if missing := set(names).difference(*present):
        raise InvalidInputError(f"no live block has the label, scope or category {min(missing)!r}")
    return present


def set_limit(limit: int | str, device: str | None = None) -> None:
    """Changes the most memory to hold on a device, which may be left out unless the process uses several.

    To meet the limit, the runtime trims, spills and overflows. If that is not enough, it keeps the old one and raises
    OutOfMemoryError with the reason.
    """
    chosen = named_or_only(device)
    try:
        chosen.set_limit(limit)
    except OutOfMemoryError:
        if (torch_side := _torch_side()) is None:
            raise
        torch_side.empty_private_pools()
        chosen.set_limit(limit)


def sleep(
    *,
    keep: Names = (),
    save: Names = (),
    discard: Names = (),
    otherwise: SleepAction = "save",
    device: str | None = None,
) -> int:
    """As `Runtime.sleep`, by default on every device in use. A name need be on only one of them.

    If a device fails, those that were wholly awake are woken again, but what they discarded is lost.
    """
    devices = named_or_all(device)
    lists = {"keep": as_names(keep), "save": as_names(save), "discard": as_names(discard)}
    present = _share_out([name for names in lists.values() for name in names], devices)
    if torch_side := _torch_side():
        torch_side.categorize(["workspaces"])
        torch_side.empty_private_pools()

    slept = 0
    with contextlib.ExitStack() as undo:
        for each, own in zip(devices, present, strict=True):
            was_awake = each.stats().asleep == 0
            chosen = {action: [name for name in names if name in own] for action, names in lists.items()}
            slept += each.sleep(**chosen, otherwise=otherwise)
            if was_awake:
                undo.callback(_try_to_wake, each)
        undo.pop_all()
    return slept


def _try_to_wake(sleeper: Runtime) -> None:
    with contextlib.suppress(Error):  # the error that is on its way says more
        sleeper.wake()


def wake(names: Names | None = None, *, device: str | None = None) -> int:
    """As `Runtime.wake`, by default on every device in use. If one has no room, a second call wakes what is left."""
    devices = named_or_all(device)
    if names is None:
        return sum(each.wake() for each in devices)
    present = _share_out(as_names(names), devices)
    return sum(each.wake(own) for each, own in zip(devices, present, strict=True))


def advise(target: object, advice: Advice | None, *, device: str | None = None) -> None:
    """Makes memory overflow before any other ("cold"), after all other ("hot"), or by how much it is used (None).

    `target` is a Block, a tensor, a module, a CuPy array or a name. A name covers later blocks too, by default on every
    device in use.
    """
    advice_number(advice)  # so that a mistake makes no runtime
    if isinstance(target, str):
        if torch_side := _torch_side():
            torch_side.categorize([target])
        for each in named_or_all(device) or [runtime()]:
            each.advise(target, advice)
        return
    addresses = _addresses_of(target)
    advised = [_advise_if_owner(each, address, advice) for each in runtimes() for address in addresses]
    if not any(advised) and getattr(target, "nbytes", None) != 0:
        raise InvalidInputError(f"target: the {type(target).__name__} has no device memory of Tidemark's")


def _advise_if_owner(owner: Runtime, address: int, advice: Advice | None) -> bool:
    try:
        owner.advise(address, advice)
    except InvalidInputError:
        return False
    return True


def _addresses_of(target: object) -> list[int]:
    if isinstance(target, Block):
        return [target.address]
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(target, torch.Tensor | torch.nn.Module):
        torch_side = _torch_side()
        return torch_side.addresses_of(target) if torch_side else []
    if interface := getattr(target, "__cuda_array_interface__", None):
        return [interface["data"][0]]
    raise TypeError(f"target must be a name, a Block, a tensor, a module or an array, not {type(target).__name__}")
