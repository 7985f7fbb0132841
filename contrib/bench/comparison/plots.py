"""The ratios of a family of benchmarks, as an SVG with a panel for each."""
import math
from collections.abc import Callable

from comparison.ratios import Ratio, curves_of

COLOURS = {"bare": "#555", "openmpi": "#0072b2", "oshmem": "#d55e00", "mpich": "#009e73", "tbb": "#cc79a7"}
COLUMNS = 3
WIDTH, HEIGHT = 270, 160  # of a panel, with its margins
LEFT, RIGHT, TOP, BOTTOM = 40, 254, 22, 134
HEADING = 46

STYLE = ("<style>text{font:11px sans-serif;fill:#222}.b{font-weight:bold}.m{text-anchor:middle}"
         ".e{text-anchor:end}path{fill:none;stroke-width:1.5}.g{stroke:#e4e4e4;stroke-width:1}"
         ".one{stroke:#000;stroke-width:1}.private{stroke-dasharray:4 3}</style>")


def size_text(size: int) -> str:
    for unit, name in ((1 << 30, "G"), (1 << 20, "M"), (1 << 10, "K")):
        if size >= unit:
            return f"{size / unit:.3g}{name}"
    return str(size)


def scale(least: float, most: float, start: int, end: int) -> Callable[[float], int]:
    return lambda value: round(start + (end - start) * math.log(value / least) / math.log(most / least))


def ratio_axis(ratios: list[Ratio]) -> tuple[list[str], Callable[[float], int]]:
    low = min(-1, math.floor(math.log2(min(each.ratio for each in ratios))))
    high = max(1, math.ceil(math.log2(max(each.ratio for each in ratios))))
    y_of = scale(2.0**low, 2.0**high, BOTTOM, TOP)
    parts = []
    for power in range(low, high + 1):
        if power % math.ceil((high - low) / 6) == 0:
            y = y_of(2.0**power)
            label = 2**power if power >= 0 else f"1/{2**-power}"
            parts.append(f'<path class="{"g" if power else "one"}" d="M{LEFT} {y}H{RIGHT}"/>'
                         f'<text class="e" x="{LEFT - 5}" y="{y + 4}">{label}</text>')
    return parts, y_of


def line(peer: str, buffers: str, path: str) -> str:
    dashes = ' class="private"' if buffers == "private" else ""
    return f'<path{dashes} stroke="{COLOURS[peer]}" d="M{path}"/>'


def curves_panel(ratios: list[Ratio]) -> list[str]:
    parts, y_of = ratio_axis(ratios)
    parts.append(f'<text class="b" x="{LEFT}" y="14">{ratios[0].benchmark}</text>')
    sizes = sorted({each.bytes for each in ratios})
    x_of = scale(sizes[0], sizes[-1], LEFT, RIGHT)
    last = RIGHT + 99
    for size in reversed(sizes):
        if last - x_of(size) >= 38:
            last = x_of(size)
            parts.append(f'<text class="m" x="{last}" y="{BOTTOM + 14}">{size_text(size)}</text>')
    for (_, peer, buffers), curve in curves_of(ratios).items():
        parts.append(line(peer, buffers, " ".join(f"{x_of(each.bytes)} {y_of(each.ratio)}" for each in curve)))
    return parts


def peers_in(ratios: list[Ratio]) -> list[str]:
    return [peer for peer in COLOURS if any(each.peer == peer for each in ratios)]


def dots_panel(ratios: list[Ratio]) -> list[str]:
    """For benchmarks of one size, side by side."""
    parts, y_of = ratio_axis(ratios)
    names = list(dict.fromkeys(each.benchmark for each in ratios))
    peers = peers_in(ratios)
    x_of = {name: LEFT + (RIGHT - LEFT) * (2 * i + 1) // (2 * len(names)) for i, name in enumerate(names)}
    parts += [f'<text class="b m" x="{x}" y="14">{name}</text>' for name, x in x_of.items()]
    for each in ratios:
        colour = COLOURS[each.peer]
        x = x_of[each.benchmark] + 10 * peers.index(each.peer) - 5 * (len(peers) - 1)
        parts.append(f'<circle cx="{x}" cy="{y_of(each.ratio)}" r="4" stroke="{colour}" '
                     f'fill="{"none" if each.buffers == "private" else colour}"/>')
    return parts


def legend(ratios: list[Ratio]) -> list[str]:
    peers = peers_in(ratios)
    entries = [(peer, "symmetric", peer) for peer in peers]
    if any(each.buffers == "private" for each in ratios):
        entries.append((peers[0], "private", "dashed or hollow: Systole on private buffers"))
    return [line(peer, buffers, f"{LEFT + 90 * i} 33h20") + f'<text x="{LEFT + 90 * i + 25}" y="37">{label}</text>'
            for i, (peer, buffers, label) in enumerate(entries)]


def draw(title: str, ratios: list[Ratio]) -> str:
    panels = []
    single = []
    for name in dict.fromkeys(each.benchmark for each in ratios):
        own = [each for each in ratios if each.benchmark == name]
        if len({each.bytes for each in own}) > 1:
            panels.append(curves_panel(own))
        else:
            single.append(own)
    panels += [dots_panel(sum(single[i:i + 2], [])) for i in range(0, len(single), 2)]
    width, height = WIDTH * COLUMNS, HEADING + HEIGHT * math.ceil(len(panels) / COLUMNS)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             f'viewBox="0 0 {width} {height}">', STYLE, '<rect width="100%" height="100%" fill="#fff"/>',
             f'<text class="b" x="{LEFT}" y="17">{title}: the peer\'s time over Systole\'s, by bytes. '
             "Above 1, Systole is quicker.</text>", *legend(ratios)]
    for i, panel in enumerate(panels):
        x, y = i % COLUMNS * WIDTH, HEADING + i // COLUMNS * HEIGHT
        parts.append(f'<g transform="translate({x} {y})">{"".join(panel)}</g>')
    return "\n".join([*parts, "</svg>\n"])
