#!/usr/bin/env python3
"""Runs systole-bench beside its peers and the bare hardware, in alternating rounds.

Writes PROVIDER.csv, PROVIDER.txt and PROVIDER-FAMILY.svg. A ratio is the peer's best time over
Systole's, so above 1 Systole is the quicker. All jobs run in a private network.
"""
import argparse
import csv
import os
import sys
from pathlib import Path

sys.dont_write_bytecode = True

from comparison.contenders import PEERS, ROOT, Contender, Failure, Setup, build, systole
from comparison.plots import draw
from comparison.ratios import Times, ratios_of, summary


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1")
    return int(text)


def peer_names(text: str) -> list[str]:
    for name in text.split(","):
        if name not in PEERS:
            raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(PEERS)}")
    return text.split(",")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prefix", type=Path, help="where Systole is installed")
    add("--provider", choices=["basic", "ucx", "mpi"], action="append",
        help="basic (the default) is one host, and the others join two; it may be repeated")
    add("--peers", type=peer_names, default=list(PEERS), help="among " + ",".join(PEERS))
    add("--only", help="benchmarks and families, as for systole-bench")
    add("--sizes", default="8-16m", help="as for systole-bench (%(default)s)")
    add("--step", type=positive, default=4, help="between the sizes of a range (%(default)s)")
    add("--pes", type=positive, default=2, help="(%(default)s)")
    add("--threads", type=positive, default=1, help="in each PE (%(default)s)")
    add("--rounds", type=positive, default=3, help="(%(default)s)")
    add("--time", type=positive, default=20, metavar="MS", help="for each point (%(default)s)")
    add("--rewrite", action="store_true", help="as for systole-bench")
    add("--timeout", type=positive, default=600, metavar="S", help="for each job (%(default)s)")
    add("--out", type=Path, default=Path("comparison"), help="for the results (%(default)s)")
    add("--work", type=Path, default=ROOT / "build/peers", help="keeps the peers' programs")
    add("--build-only", action="store_true", help="build the peers' programs, and stop")
    return parser.parse_args()


def say(text: str) -> None:
    print(f"compare.py: {text}", file=sys.stderr)


def measure(sides: list[Contender], options: argparse.Namespace, families: dict[str, str]) -> Times:
    """Systole is the first side. A peer that fails keeps the figures that it gave."""
    times = Times()
    flags = [f"--sizes={options.sizes}", f"--step={options.step}", f"--time={options.time}"]
    flags += ["--rewrite"] if options.rewrite else []
    wanted = {side.name: [name for name in side.benchmarks() if name in families] for side in sides}
    for number in range(options.rounds):
        for side in sides if number % 2 == 0 else reversed(sides):
            if not wanted[side.name]:
                continue
            say(f"round {number + 1} of {options.rounds}: {side.name}")
            output, problem = side.run(["--csv", "--only=" + ",".join(wanted[side.name]), *flags])
            if problem and side is sides[0]:
                raise Failure(f"systole-bench failed: {problem}")
            rows = list(csv.DictReader(line for line in output.splitlines() if line.count(",") == 9))
            times.add(side.name, rows)
            if problem:
                say(f"{side.name} failed: {problem}")
                # It gets another try at the benchmarks after the one that it did not finish.
                unfinished = [name for name in wanted[side.name] if all(row["benchmark"] != name for row in rows)]
                if unfinished:
                    say(f"leaving out {unfinished[0]} in {side.name}")
                    wanted[side.name].remove(unfinished[0])
    return times


def compare(setup: Setup, options: argparse.Namespace) -> None:
    ours = systole(setup)
    families = ours.benchmarks(options.only)
    peers = build(setup, options.peers, set(families.values()), say)
    if not peers:
        raise Failure("no peer is left that runs these benchmarks")
    if options.build_only:
        return
    if setup.hosts and setup.pes > setup.hosts:
        say("a peer that uses UCX has only TCP within a host too, so these ratios flatter Systole")
    options.out.mkdir(parents=True, exist_ok=True)
    ratios = ratios_of(measure([ours, *peers], options, families))
    if not ratios:
        raise Failure("no peer gave a figure for these benchmarks")
    stem = setup.provider + (f"-{setup.pes}pes" if setup.pes != 2 else "")
    stem += f"-{setup.threads}threads" if setup.threads != 1 else ""
    with (options.out / f"{stem}.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["benchmark", "buffers", "bytes", "peer", "systole_ns", "peer_ns", "ratio"])
        writer.writerows([*each, f"{each.ratio:.3f}"] for each in ratios)
    title = f"{setup.provider}, {setup.pes} PE" + ("s" if setup.pes > 1 else "")
    title += f" of {setup.threads} threads" if setup.threads > 1 else ""
    text = f"{title}\n{summary(ratios)}"
    (options.out / f"{stem}.txt").write_text(text)
    for family in {families[each.benchmark] for each in ratios}:
        members = [each for each in ratios if families[each.benchmark] == family]
        (options.out / f"{stem}-{family}.svg").write_text(draw(f"{family} over {title}", members))
    print(text)
    say(f"wrote {options.out / stem}*")


def main() -> int:
    options = arguments()
    if os.getloadavg()[0] > (os.cpu_count() or 1) and not options.build_only:
        say("this machine has been busy in the last minute; ratios are only good if it is idle now")
    try:
        for provider in options.provider or ["basic"]:
            compare(Setup(options.prefix.resolve(), options.work.resolve(), provider, options.pes,
                          options.threads, options.timeout), options)
    except (Failure, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
