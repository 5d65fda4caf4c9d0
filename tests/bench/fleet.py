"""One process for many sleeping shoots that need no change."""
import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Iterator

import yaml

from harness import FLOWRUN, Shoots

from .figures import Figure
from .stage import Stage
from .usage import Usage, cpu_so_far, measure, medians, process_fields

IDLE_CPU_MS = 100  # in one second


@dataclass
class Round:
    usage: Usage
    connections: int
    server_cpu: float


def _child_of(parent: int) -> int | None:
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if int(process_fields(int(entry))[1]) == parent:
                return int(entry)
    return None


def _collect_sockets(parent: int, sockets: set[str]) -> None:
    """All that the parent's child has open at any of the moments sampled, until it ends."""
    child = None
    while not os.waitid(os.P_PID, parent, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        child = child or _child_of(parent)
        with contextlib.suppress(OSError):
            sockets.update(target for link in Path(f"/proc/{child}/fd").iterdir()
                           if (target := os.readlink(link)).startswith("socket:"))
        time.sleep(0.02)


def _round(shoots: Shoots, server: int) -> Round:
    sockets: set[str] = set()
    before = cpu_so_far(server)
    usage = measure([FLOWRUN, "reconcile", "--all", "--namespace", shoots.namespace],
                    lambda parent: _collect_sockets(parent, sockets))
    return Round(usage, len(sockets), cpu_so_far(server) - before)


def _grow(stage: Stage, shoots: Shoots, more: int, server: int) -> None:
    """Returns when the seed's controllers have caught up."""
    (stage.folder / "fleet.yaml").write_text(yaml.safe_dump_all([shoots(asleep=True).manifest for _ in range(more)]))
    measure([FLOWRUN, "reconcile", "--shoot", stage.folder / "fleet.yaml", "--quiet"])
    for _ in range(300):
        before = cpu_so_far(server)
        time.sleep(1)
        if cpu_so_far(server) - before < IDLE_CPU_MS:
            return


def fleet(stage: Stage) -> Iterator[Figure]:
    """Unchanged sleeping shoots, one process; beside itself with a tenth of them, in a seed that holds only those"""
    server = int((stage.sandbox / "kube-apiserver.pid").read_text())
    with stage.shoots() as shoots:
        _grow(stage, shoots, stage.fleet // 10, server)
        few = medians(_round(shoots, server).usage for _ in range(stage.rounds or 5))
        _grow(stage, shoots, stage.fleet - stage.fleet // 10, server)
        rounds = [_round(shoots, server) for _ in range(stage.rounds or 3)]
        many = medians(each.usage for each in rounds)
        yield Figure(f"wall time for {stage.fleet:,}", "s", many.wall / 1000, few.wall / 1000, 12)
        yield Figure("memory", "MiB", many.memory, limit=100)
        yield Figure("sockets", "", max(each.connections for each in rounds), limit=16)
        yield Figure("CPU, beside the API server's", "s", many.cpu / 1000,
                     median(each.server_cpu for each in rounds) / 1000, 1)
