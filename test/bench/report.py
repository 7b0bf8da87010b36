"""A row of a benchmark's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

# Maps a figure's name, and then a client's name, to the result of each run.
Samples = dict[str, dict[str, list[float]]]


@dataclass(frozen=True)
class Row:
    work: str
    figure: str
    medians: dict[str, float]
    most_ratio: float | None = None
    most_value: float | None = None

    @property
    def ratio(self) -> float | None:
        peers = [value for name, value in self.medians.items() if name != "ckpt"]
        return self.medians["ckpt"] / min(peers) if peers and min(peers) > 0 else None

    def verdict(self) -> str:
        if self.most_ratio is not None and self.ratio is not None:
            return f"{self.most_ratio}x" + ("" if self.ratio <= self.most_ratio else ", **missed**")
        if self.most_value is not None:
            is_met = self.medians["ckpt"] <= self.most_value
            return f"{self.most_value:g}" + ("" if is_met else ", **missed**")
        return ""

    def line(self, clients: Sequence[str]) -> str:
        digits = 2 if self.figure.endswith((", s", "for each")) else 0
        values = [
            f"{self.medians[name]:,.{digits}f}" if name in self.medians else "" for name in clients
        ]
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}x"
        return f"| {' | '.join([self.work, self.figure, *values, ratio, self.verdict()])} |"


def heading(clients: Sequence[str]) -> str:
    names = " | ".join(clients)
    return f"| Work | Figure | {names} | Ratio | Target |\n|---|---|{'--:|' * len(clients)}--:|---|"


def row(work: str, samples: Samples, figure: str, **target: float) -> Row:
    medians = {name: median(values) for name, values in samples[figure].items()}
    return Row(work, figure, medians, **target)
