"""What a call or a command costs, and the tables that say so."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from servers import BIN

# Linux starts a child's peak memory at its parent's, so a small process must be the parent.
_LAUNCHER = """
import os, sys, time
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ,
    file_actions=silence), 0)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_MOST_RUNS, _ENOUGH_SECONDS = 7, 2


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None
    """Of a command's largest process."""


def timed(work: Callable[[], object]) -> Cost:
    """The CPU time includes that of every process that this one has started."""
    others = _descendants_cpu_seconds()
    own, started = time.process_time(), time.perf_counter()
    work()
    seconds, own = time.perf_counter() - started, time.process_time() - own
    return Cost(seconds, own + _descendants_cpu_seconds() - others)


def command(*arguments: str | Path) -> Cost:
    """One run of `samehand`, from the start of its interpreter to its exit."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, BIN / "samehand", *arguments]
    done = subprocess.run(list(map(str, launch)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"samehand {arguments[0]} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def typical(run: Callable[[], Cost]) -> Cost:
    """The median of as many runs as a few seconds allow."""
    runs = [run()]
    while len(runs) < _MOST_RUNS and sum(one.seconds for one in runs) < _ENOUGH_SECONDS:
        runs.append(run())
    middle = statistics.median_low(one.seconds for one in runs)
    return next(one for one in runs if one.seconds == middle)


def print_table(about: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{about}\n")
    for cells in (header, ["---"] * len(header)):
        print("|", " | ".join(cells), "|")
    for cells in rows:
        print("|", " | ".join(cells), "|", flush=True)


def _descendants_cpu_seconds() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = ended.ru_utime + ended.ru_stime
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            used = process.cpu_times()
            total += used.user + used.system + used.children_user + used.children_system
    return total
