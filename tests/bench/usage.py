"""What a whole process costs."""
import os
import subprocess
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Iterable, Sequence


@dataclass
class Usage:
    wall: float  # ms
    cpu: float  # ms, user and system
    memory: float  # MiB of peak resident size


def measure(argv: Sequence[object], beside: Callable[[int], None] | None = None) -> Usage:
    """GNU time stands in between, as a child of Python would inherit Python's peak size. `beside` runs meanwhile, with
    the id of that process."""
    with tempfile.NamedTemporaryFile("r") as size, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(["time", "--format=%M", f"--output={size.name}", *map(str, argv)],
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        if beside:
            beside(process.pid)
        _, process.returncode, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(map(str, argv))} failed:\n{errors.read()[-4000:]}")
        return Usage(wall * 1000, (used.ru_utime + used.ru_stime) * 1000, int(size.read()) / 1024)


def medians(usages: Iterable[Usage]) -> Usage:
    return Usage(*(median(values) for values in zip(*map(astuple, usages))))


def side_by_side(rounds: int, *contenders: Callable[[], Usage]) -> list[Usage]:
    """They take turns, so that a change in the machine's load meets them all."""
    return [medians(usages) for usages in zip(*([contender() for contender in contenders] for _ in range(rounds)))]


def process_fields(pid: int) -> list[str]:
    """Those of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_so_far(pid: int) -> float:
    """In ms."""
    return sum(map(int, process_fields(pid)[11:13])) * 1000 / os.sysconf("SC_CLK_TCK")
