"""One table of everything that was measured beside a peer, with Tidemark's worst result first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from comparison import TIDEMARK, Row


@dataclass(frozen=True)
class Match:
    """One task through one interface, beside the peer that did best at it."""

    interface: str
    task: str
    unit: str
    ours: float
    peer: str
    theirs: float
    is_rate: bool = False  # otherwise it is a cost, and less is better

    @property
    def advantage(self) -> float:
        """Over 1 if Tidemark does better."""
        return self.ours / self.theirs if self.is_rate else self.theirs / self.ours


def worst(matches: Iterable[Match]) -> list[Match]:
    """The one that stands for a group in the table, unless there is none."""
    return sorted(matches, key=lambda match: match.advantage)[:1]


def ranking_rows(matches: Iterable[Match]) -> Iterator[Row]:
    def cell(value: float) -> str:
        return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"

    yield ["The worst first", "Through", TIDEMARK, "Best peer", "Which is", "Advantage"]
    for match in sorted(matches, key=lambda match: match.advantage):
        figures = (cell(match.ours), cell(match.theirs))
        yield [f"{match.task}, {match.unit}", match.interface, *figures, match.peer, f"{match.advantage:.2f}x"]
