"""Each side's best times, and the ratios between them."""
import statistics
from typing import NamedTuple


class Times:
    def __init__(self) -> None:
        # side -> (benchmark, buffers, bytes) -> nanoseconds
        self.best: dict[str, dict[tuple[str, str, int], float]] = {}

    def add(self, side: str, rows: list[dict[str, str]]) -> None:
        """A wrong result has no time."""
        best = self.best.setdefault(side, {})
        for row in rows:
            if row["result"] == "correct":
                key = (row["benchmark"], row["buffers"], int(row["bytes"]))
                best[key] = min(float(row["ns"]), best.get(key, float("inf")))


class Ratio(NamedTuple):
    benchmark: str
    buffers: str  # Systole's
    bytes: int
    peer: str
    systole_ns: float
    peer_ns: float

    @property
    def ratio(self) -> float:
        return self.peer_ns / self.systole_ns


def ratios_of(times: Times) -> list[Ratio]:
    """A peer that has only private buffers meets both of Systole's kinds."""
    ratios = []
    for (benchmark, buffers, size), ours in times.best["systole"].items():
        for peer, best in times.best.items():
            theirs = best.get((benchmark, buffers, size)) or best.get((benchmark, "private", size))
            if peer != "systole" and theirs:
                ratios.append(Ratio(benchmark, buffers, size, peer, ours, theirs))
    return ratios


def curves_of(ratios: list[Ratio]) -> dict[tuple[str, str, str], list[Ratio]]:
    """By benchmark, peer and buffers."""
    curves: dict[tuple[str, str, str], list[Ratio]] = {}
    for each in ratios:
        curves.setdefault((each.benchmark, each.peer, each.buffers), []).append(each)
    return curves


def summary(ratios: list[Ratio]) -> str:
    """The lowest point of each curve, lowest first."""
    layout = "{:<15}{:<11}{:<9}{:>7}{:>10}{:>13}{:>13}{:>8}{:>9}\n"
    text = layout.format("benchmark", "buffers", "peer", "lowest", "at bytes", "Systole ns", "peer ns",
                         "median", "below 1")
    for curve in sorted(curves_of(ratios).values(), key=lambda curve: min(each.ratio for each in curve)):
        low = min(curve, key=lambda each: each.ratio)
        text += layout.format(low.benchmark, low.buffers, low.peer, f"{low.ratio:.2f}", low.bytes,
                              f"{low.systole_ns:.1f}", f"{low.peer_ns:.1f}",
                              f"{statistics.median(each.ratio for each in curve):.2f}",
                              f"{sum(each.ratio < 1 for each in curve)}/{len(curve)}")
    return text
