"""How Systole's benchmark and each peer's program are built and started."""
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent.parent
HOSTS = ROOT / "test/hosts.sh"


class Failure(Exception):
    """Ends the comparison, with its text as the reason."""


@dataclass
class Setup:
    prefix: Path
    work: Path
    provider: str
    pes: int
    threads: int
    timeout: int

    @property
    def hosts(self) -> int:
        return 0 if self.provider == "basic" else min(2, self.pes)

    @property
    def crowded(self) -> bool:
        return self.pes * self.threads > len(os.sched_getaffinity(0))

    def host_list(self) -> str:
        return ",".join(f"h{i + 1}:{(self.pes + 1 - i) // 2}" for i in range(self.hosts))

    def binding(self) -> str:
        """The test hosts share their CPUs, and would each bind to the first."""
        return "none" if self.hosts or self.threads > 1 or self.crowded else "core"

    def placement(self) -> list[str]:
        hosts = ["--host", self.host_list()] if self.hosts else []
        return ["-n", str(self.pes), "--oversubscribe", "--bind-to", self.binding(), *hosts]

    def environment(self) -> dict[str, str]:
        values = {"SHMEM_SYMMETRIC_SIZE": "1G", "OMPI_MCA_mpi_yield_when_idle": str(int(self.crowded))}
        if self.hosts:
            # The test hosts share a kernel, so UCX would find ways between them that real ones lack.
            values["UCX_TLS"] = "tcp,self"
        return values | dict(os.environ)


@dataclass
class Contender:
    name: str
    setup: Setup
    launcher: list[str]
    program: Path
    threads: int

    def run(self, flags: list[str]) -> tuple[str, str]:
        """Its output, and why it failed, if it did."""
        done = subprocess.run(
            [str(HOSTS), str(self.setup.hosts), "timeout", "-k", "2", str(self.setup.timeout),
             *self.launcher, str(self.program), f"--threads={self.threads}", "--quiet", *flags],
            env=self.setup.environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True,
            errors="replace", check=False)
        sys.stderr.writelines(line for line in done.stderr.splitlines(True) if ": leaving out " in line)
        if done.returncode == 0:
            return done.stdout, ""
        said = " | ".join((done.stderr or done.stdout).strip().splitlines()[:4])
        return done.stdout, "it ran past --timeout" if done.returncode == 124 else f"status {done.returncode}: {said}"

    def benchmarks(self, only: str | None = None) -> dict[str, str]:
        """Each one's family. It needs no peers to say."""
        alone = Contender(self.name, self.setup, [], self.program, self.threads)
        output, problem = alone.run(["--list", *([f"--only={only}"] if only else [])])
        if problem:
            raise Failure(f"{self.program} failed: {problem}")
        return {line.split()[0]: line.split()[1] for line in output.splitlines()[1:]}


def systole(setup: Setup) -> Contender:
    program = setup.prefix / "bin/systole-bench"
    if not program.exists():
        raise Failure(f"{program} is missing: give the prefix of an installed Systole")
    launcher = [str(setup.prefix / "bin/oshrun"), *setup.placement()]
    for framework in ("rma", "atomic", "channel") if setup.hosts else ():
        launcher += ["--mca", framework, f"basic,{setup.provider}"]
    return Contender("systole", setup, launcher, program, setup.threads)


def open_mpi_launcher(setup: Setup) -> list[str]:
    return ["mpirun.openmpi", *setup.placement(), "-x", "SHMEM_SYMMETRIC_SIZE"]


def mpich_launcher(setup: Setup) -> list[str]:
    launcher = ["mpiexec.mpich", "-n", str(setup.pes), "-bind-to", setup.binding()]
    if not setup.hosts:
        return launcher
    remote_shell = setup.work / "on-host"
    remote_shell.write_text(f'#!/bin/sh\nexec "{HOSTS}" --on "$@"\n')
    remote_shell.chmod(0o755)
    return [*launcher, "-hosts", setup.host_list(), "-launcher", "rsh", "-launcher-exec", str(remote_shell)]


@dataclass
class Peer:
    families: set[str]
    packages: str
    tools: list[str]
    launcher: Callable[[Setup], list[str]]
    crosses_hosts: bool = True


TWO_SIDED = {"channels", "collectives", "schedules"}
PEERS = {
    "bare": Peer({"rma", "atomics"}, "g++", [], lambda setup: systole(setup).launcher, False),
    "openmpi": Peer(TWO_SIDED, "libopenmpi-dev openmpi-bin", ["mpicxx.openmpi", "mpirun.openmpi"],
                    open_mpi_launcher),
    "oshmem": Peer({"rma", "atomics", "collectives"}, "libopenmpi-dev openmpi-bin",
                   ["shmemc++", "mpirun.openmpi"], open_mpi_launcher),
    "mpich": Peer(TWO_SIDED, "libmpich-dev mpich", ["mpicxx.mpich", "mpiexec.mpich"], mpich_launcher),
    "tbb": Peer({"dataflow"}, "libtbb-dev", [], lambda setup: [], False),
}


def build(setup: Setup, names: list[str], families: set[str], say: Callable[[str], None]) -> list[Contender]:
    """The peers that have something to run here. Those that are missing are named and left out."""
    setup.work.mkdir(parents=True, exist_ok=True)
    # The bare program finds libsystole where it was built, so each install has its own.
    built_for = setup.work / "prefix"
    if not built_for.exists() or built_for.read_text() != str(setup.prefix):
        (setup.work / "bare").unlink(missing_ok=True)
        built_for.write_text(str(setup.prefix))
    contenders = []
    for name in names:
        peer = PEERS[name]
        if not peer.families & families or (setup.hosts and not peer.crosses_hosts):
            continue
        problem = next((f"{tool} is missing" for tool in peer.tools if not shutil.which(tool)), "")
        if not problem:
            made = subprocess.run(["make", "-s", "-f", str(BENCH / "peers/peers.mk"), f"PREFIX={setup.prefix}", name],
                                  cwd=setup.work, capture_output=True, text=True, check=False)
            errors = [line for line in made.stderr.splitlines() if "error" in line] or [made.stderr.strip()]
            problem = f"it does not build: {errors[0]}" if made.returncode else ""
        if problem:
            say(f"leaving out {name}, as {problem} (Debian's packages: {peer.packages})")
            continue
        launcher = peer.launcher(setup)
        # A lone process gets as many threads as a whole job.
        threads = setup.threads * (1 if launcher else setup.pes)
        contenders.append(Contender(name, setup, launcher, setup.work / name, threads))
    return contenders
