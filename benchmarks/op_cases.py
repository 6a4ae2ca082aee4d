"""Reads op_cases.txt into cases that say all that either side needs, down to each operand's strides."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

TABLE = Path(__file__).with_name("op_cases.txt")
LAUNCH = "launch"
BANDWIDTH = "bandwidth"
KEPT_ASIDE = " (kept aside)"  # ends the name of such a case


@dataclass(frozen=True)
class Operand:
    extents: list[int]
    strides: list[int]


@dataclass
class Case:
    """ops/cases.hpp has the same fields."""

    name: str
    group: str
    op: str
    type: str
    # Those in the table, and then the bias of conv_bias or the dy of a gradient.
    operands: list[Operand] = field(default_factory=list)
    axes: list[int] = field(default_factory=lambda: [-1])
    window: int = 1
    stride: int = 1
    padding: int = 0
    groups: int = 1
    function: str = "identity"
    against: str = ""  # an op of tidemark-op-benchmark that is the peer, in place of PyTorch


def is_of_network(name: str) -> bool:
    return not name.startswith((LAUNCH, BANDWIDTH))


def packed(extents: list[int], *, channels_last: bool, transposed: bool = False) -> Operand:
    order = [0, 2, 3, 1] if channels_last and len(extents) == 4 else list(range(len(extents)))
    if transposed:
        order[-2:] = reversed(order[-2:])
    strides = [math.prod(extents[inner] for inner in order[order.index(axis) + 1 :]) for axis in range(len(extents))]
    return Operand(extents, strides)


def parse_case(words: list[str]) -> Case:
    group, op, element, *rest = words
    case = Case(" ".join(words), group, op, element)
    channels_last = "nhwc" in rest
    for word in rest:
        match word.split("="):
            case ["axes", axes]:
                case.axes = [int(axis) for axis in axes.split(",")]
            case ["window" | "stride" as key, number]:
                setattr(case, key, int(number))
            case ["function" | "against" as key, text]:
                setattr(case, key, text)
            case [extents] if word != "nhwc":
                numbers = [int(extent) for extent in extents.removesuffix("T").split("x")]
                case.operands.append(packed(numbers, channels_last=channels_last, transposed=word.endswith("T")))
            case [_, _, *_]:
                raise ValueError(f"{case.name}: there is no option {word}")
    if op.startswith(("conv", "max_pool")) or op.endswith("_dx"):
        case.operands += [packed(extents, channels_last=channels_last) for extents in complete_layer(case)]
    return case


def complete_layer(case: Case) -> list[list[int]]:
    """Works out what follows from the table's operands, and returns the extents of those that it leaves out."""
    x = case.operands[0].extents
    y = x[:2]
    if case.op.startswith("conv") and case.op != "conv_db":
        y[1], depth, case.window, _ = case.operands[1].extents
        case.groups = x[1] // depth
    case.padding = case.window // 2 if case.window % 2 else 0
    y += [(side + 2 * case.padding - case.window) // case.stride + 1 for side in x[2:]]
    if case.op == "conv_bias":
        return [[y[1]]]
    return [y] if case.op.endswith(("_dx", "_dw")) else []


def read_cases(table: Path, pattern: str, *, with_kept_aside: bool) -> list[Case]:
    """The cases whose lines match the pattern. Runs of spaces count as one."""
    lines = (line.partition("#")[0].split() for line in table.read_text().splitlines())
    cases = [parse_case(words) for words in lines if words]
    for case in [case for case in cases if is_of_network(case.name)][2::3]:
        case.name += KEPT_ASIDE
    allowed = (case for case in cases if with_kept_aside or not case.name.endswith(KEPT_ASIDE))
    return [case for case in allowed if re.search(pattern, case.name)]
