"""One process for many sleeping shoots that need no change."""
import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Iterator

import yaml

from harness import FLOWRUN, Proxy, Shoots

from .figures import Figure
from .stage import Stage, earlier_release
from .usage import Usage, cpu_so_far, measure, medians, process_fields

IDLE_CPU_MS = 100  # in one second
READING = ("status", "plan")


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


def _reconcile_all(program: Path, shoots: Shoots) -> list[object]:
    return [program, "reconcile", "--all", "--namespace", shoots.namespace]


def _reading(shoots: Shoots) -> dict[str, Usage]:
    return {command: measure([FLOWRUN, command, "--all", "--namespace", shoots.namespace]) for command in READING}


def _round(shoots: Shoots, server: int) -> Round:
    sockets: set[str] = set()
    before = cpu_so_far(server)
    usage = measure(_reconcile_all(FLOWRUN, shoots), lambda parent: _collect_sockets(parent, sockets))
    return Round(usage, len(sockets), cpu_so_far(server) - before)


def _let_seed_catch_up(server: int) -> None:
    for _ in range(300):
        before = cpu_so_far(server)
        time.sleep(1)
        if cpu_so_far(server) - before < IDLE_CPU_MS:
            return


def _create(program: Path, stage: Stage, shoots: Shoots, count: int) -> None:
    (stage.folder / "fleet.yaml").write_text(yaml.safe_dump_all([shoots(asleep=True).manifest for _ in range(count)]))
    # Each shoot takes an RSA key, and more of them at once than there are cores only starve the Leases.
    measure([program, "reconcile", "--shoot", stage.folder / "fleet.yaml", "--quiet", "--max-shoots", 8])


def _requests(stage: Stage, shoots: Shoots) -> Iterator[Figure]:
    with contextlib.closing(Proxy(shoots.seed, stage.folder)) as proxy:
        # The proxy takes a connection for each request under way, and cannot keep up with many.
        measure([*_reconcile_all(FLOWRUN, shoots), "--kubeconfig", proxy.kubeconfig, "--max-shoots", 2])
        yield Figure("requests for each shoot", "", len(proxy.requests) / stage.fleet, limit=3)
        yield Figure("writes for each shoot", "", len(proxy.writes) / stage.fleet, limit=1)


def fleet(stage: Stage) -> Iterator[Figure]:
    """Unchanged sleeping shoots, one process; beside release 0.2.0, and beside itself with a tenth of them"""
    release = earlier_release()
    server = int((stage.sandbox / "kube-apiserver.pid").read_text())
    with stage.shoots() as tenth, stage.shoots() as shoots:
        _create(FLOWRUN, stage, tenth, stage.fleet // 10)
        _let_seed_catch_up(server)
        few = medians(_round(tenth, server).usage for _ in range(stage.rounds or 5))
        reading_few = _reading(tenth)

        # Not in turns: release 0.2.0 refuses a shoot once a later one has stored it.
        _create(release, stage, shoots, stage.fleet)
        _let_seed_catch_up(server)
        earlier = medians(measure(_reconcile_all(release, shoots)) for _ in range(stage.rounds or 3))
        measure(_reconcile_all(FLOWRUN, shoots))
        _let_seed_catch_up(server)
        rounds = [_round(shoots, server) for _ in range(stage.rounds or 3)]

        many = medians(each.usage for each in rounds)
        yield Figure(f"wall time for {stage.fleet:,}, beside 0.2.0", "s", many.wall / 1000, earlier.wall / 1000, 0.333)
        yield Figure(f"  beside {stage.fleet // 10:,}", "s", many.wall / 1000, few.wall / 1000, 12)
        yield Figure("CPU, beside 0.2.0", "s", many.cpu / 1000, earlier.cpu / 1000)
        yield Figure("  beside the API server's", "s", many.cpu / 1000,
                     median(each.server_cpu for each in rounds) / 1000)
        yield Figure("memory", "MiB", many.memory, limit=100)
        yield Figure("sockets", "", max(each.connections for each in rounds), limit=16)
        for command, usage in _reading(shoots).items():
            yield Figure(f"{command} --all: wall time, beside {stage.fleet // 10:,}", "s", usage.wall / 1000,
                         reading_few[command].wall / 1000, 12)
            yield Figure("  memory", "MiB", usage.memory, reading_few[command].memory)
        yield from _requests(stage, shoots)
