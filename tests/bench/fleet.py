"""One process for many shoots that need no change."""
import contextlib
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator
from urllib.parse import quote

import yaml

from harness import FLOWRUN, Cluster, Proxy, Shoots
from harness.proxy import Request

from .figures import Figure
from .reconcile import SETTLING_SECONDS
from .stage import Stage, earlier_release, three_pools
from .usage import Usage, cpu_so_far, measure, medians, process_fields

AWAKE = 12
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


def _reading(program: Path, shoots: Shoots, rounds: int) -> dict[str, Usage]:
    return {command: medians(measure([program, command, "--all", "--namespace", shoots.namespace])
                             for _ in range(rounds)) for command in READING}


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


def _requests(stage: Stage, shoots: Shoots, program: Path) -> list[Request]:
    with contextlib.closing(Proxy(shoots.seed, stage.folder)) as proxy:
        # The proxy takes a connection for each request under way, and cannot keep up with many.
        measure([*_reconcile_all(program, shoots), "--kubeconfig", proxy.kubeconfig, "--max-shoots", 2])
        return proxy.requests


def _download(seed: Cluster, first_page: Request) -> None:
    """A whole list, of which only each page's token is read."""
    with contextlib.closing(seed.connect()) as connection:
        path = first_page.path
        while path:
            connection.request("GET", path, headers={"Accept": first_page.headers["Accept"], **seed.authorization})
            token = re.search(rb'"continue":"([^"]+)"', connection.getresponse().read()[:2000])
            path = f"{first_page.path}&continue={quote(token[1])}" if token else ""


def _floor(seed: Cluster, requests: list[Request]) -> float:
    """The ms that it takes to download the lists among these requests, all at once."""
    lists = [request for request in requests if "limit=" in request.path and "continue=" not in request.path]
    start = time.perf_counter()
    with ThreadPoolExecutor(len(lists)) as threads:
        list(threads.map(partial(_download, seed), lists))
    return (time.perf_counter() - start) * 1000


def fleet(stage: Stage) -> Iterator[Figure]:
    """Unchanged sleeping shoots, one process; beside release 0.2.0, and beside itself with a tenth of them"""
    release, repeats = earlier_release(), stage.rounds or 3
    server = int((stage.sandbox / "kube-apiserver.pid").read_text())
    with stage.shoots() as tenth, stage.shoots() as shoots:
        _create(FLOWRUN, stage, tenth, stage.fleet // 10)
        _let_seed_catch_up(server)
        few = medians(_round(tenth, server).usage for _ in range(repeats))
        reading_few = _reading(FLOWRUN, tenth, repeats)

        # Not in turns: release 0.2.0 refuses a shoot once a later one has stored it.
        _create(release, stage, shoots, stage.fleet)
        _let_seed_catch_up(server)
        earlier = medians(measure(_reconcile_all(release, shoots)) for _ in range(repeats))
        reading_earlier = _reading(release, shoots, 1)
        measure(_reconcile_all(FLOWRUN, shoots))
        _let_seed_catch_up(server)
        rounds = [_round(shoots, server) for _ in range(repeats)]
        requests = _requests(stage, shoots, FLOWRUN)

        many = medians(each.usage for each in rounds)
        yield Figure(f"wall time for {stage.fleet:,}, beside 0.2.0", "s", many.wall / 1000, earlier.wall / 1000, 0.6)
        yield Figure("  beside downloading its lists", "s", many.wall / 1000,
                     median(_floor(shoots.seed, requests) for _ in range(repeats)) / 1000)
        yield Figure(f"  beside {stage.fleet // 10:,}", "s", many.wall / 1000, few.wall / 1000, 12)
        yield Figure("CPU, beside 0.2.0", "s", many.cpu / 1000, earlier.cpu / 1000)
        yield Figure("  beside the API server's", "s", many.cpu / 1000,
                     median(each.server_cpu for each in rounds) / 1000)
        yield Figure("memory", "MiB", many.memory, limit=100)
        yield Figure("sockets", "", max(each.connections for each in rounds), limit=16)
        yield Figure("requests for each shoot", "", len(requests) / stage.fleet, limit=3)
        yield Figure("writes", "", sum(request.write for request in requests), limit=0)
        for command, usage in _reading(FLOWRUN, shoots, repeats).items():
            yield Figure(f"{command} --all: wall time, beside 0.2.0", "s", usage.wall / 1000,
                         reading_earlier[command].wall / 1000, 0.33)
            yield Figure(f"  beside {stage.fleet // 10:,}", "s", usage.wall / 1000,
                         reading_few[command].wall / 1000, 12)
            yield Figure("  memory", "MiB", usage.memory, limit=100)


def awake_fleet(stage: Stage) -> Iterator[Figure]:
    """Twelve unchanged awake shoots, one process; beside release 0.2.0"""
    release = earlier_release()
    with stage.shoots() as shoots:
        manifests = stage.folder / "fleet.yaml"
        manifests.write_text(yaml.safe_dump_all([three_pools(shoots).manifest for _ in range(AWAKE)]))
        usages, requests = [], []
        for program in (release, FLOWRUN):  # The second takes the shoots over, with the defaults that they had.
            chosen = ["--shoot", manifests] if program == release else ["--all", "--namespace", shoots.namespace]
            measure([program, "reconcile", *chosen, "--max-shoots", 4])
            time.sleep(SETTLING_SECONDS)
            usages.append(medians(measure(_reconcile_all(program, shoots)) for _ in range(stage.rounds or 7)))
            requests.append(_requests(stage, shoots, program))
    earlier, ours = usages
    yield Figure("CPU", "ms", ours.cpu, earlier.cpu, 0.5)
    yield Figure("wall time", "ms", ours.wall, earlier.wall)
    yield Figure("memory", "MiB", ours.memory, earlier.memory)
    yield Figure("requests to the seed", "", len(requests[1]), len(requests[0]), 0.5)
    yield Figure("  writes", "", sum(request.write for request in requests[1]), limit=0)
