"""Shoots with many pools, and with many Nodes."""
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Iterator

from harness import FLOWRUN, Shoot, Shoots, pool
from sandbox import Object
from sandbox.programs import VERSION

from .figures import Figure
from .stage import Stage, earlier_release
from .usage import Usage, measure, medians, side_by_side

POOLS = 500
NODES = 5000


def _reconcile(program: Path, shoot: Shoot, count: int) -> Usage:
    """Empty pools, as the API server would be restarted with more room for more Nodes."""
    workers = [pool(f"p{number}", minimum=0, maximum=0) for number in range(count)]
    shoot.change({"provider": {"workers": workers}})
    return measure([program, "reconcile", *shoot.files()])


def _come_and_go(program: Path, shoot: Shoot, size: int) -> list[Usage]:
    _reconcile(program, shoot, 1)
    return [_reconcile(program, shoot, count) for count in (size, size, 1)]


def pools(stage: Stage) -> Iterator[Figure]:
    """One reconcile each that goes from one pool to 500, keeps them, and goes back; beside 50 pools, and 0.2.0"""
    with stage.shoots() as shoots:
        shoot = shoots()
        earlier = _come_and_go(earlier_release(), shoot, POOLS)
        few, many = (_come_and_go(FLOWRUN, shoot, size) for size in (POOLS // 10, POOLS))
    for what, small, large, before in zip(("adding", "unchanged", "removing"), few, many, earlier):
        yield Figure(f"{what}: CPU", "ms", large.cpu, small.cpu, 12)
        yield Figure("  wall time", "ms", large.wall, small.wall)
        yield Figure("  memory", "MiB", large.memory, limit=64 if what == "unchanged" else None)
        yield Figure("  beside 0.2.0: CPU", "ms", large.cpu, before.cpu)
        yield Figure("  memory", "MiB", large.memory, before.memory)


def _node(number: int) -> Object:
    """With what a kubelet reports, most of which is the list of its images."""
    name = f"node-{number}"
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
              "worker.gardener.cloud/pool": "main", "worker.gardener.cloud/kubernetes-version": VERSION}
    resources = {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "50Gi", "pods": "110"}
    conditions = [{"type": kind, "status": str(kind == "Ready"), "reason": "Kubelet", "message": "kubelet is posting"}
                  for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")]
    images = [{"names": [f"example.com/program-{image}@sha256:{image:064x}", f"example.com/program-{image}:1.0"],
               "sizeBytes": 50_000_000} for image in range(20)]
    return {"metadata": {"name": name, "labels": labels},
            "status": {"capacity": resources, "allocatable": resources, "conditions": conditions, "images": images,
                       "nodeInfo": {"kubeletVersion": f"v{VERSION}"}}}


def _add_nodes(shoot: Shoot, numbers: range) -> None:
    api = shoot.api
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(partial(api.request, "POST", api.path("nodes")), map(_node, numbers)))


def _upkeep(shoot: Shoot, rounds: int, label: str) -> list[Usage]:
    """The pool has a taint, for which a reconcile reads whole Nodes."""
    workers = [pool("main", labels={"round": label}, taints=[{"key": "a", "effect": "PreferNoSchedule"}])]
    shoot.change({"provider": {"workers": workers}})
    reconcile = partial(measure, [FLOWRUN, "reconcile", *shoot.files()])
    return [reconcile(), *side_by_side(rounds, reconcile, partial(measure, [FLOWRUN, "nodes", shoot.id]))]


def _without_kubelets(program: Path, shoots: Shoots, **settings: object) -> Shoot:
    """No kubelet would run kube-proxy's pods or the tunnel's, or report. The Nodes are read all the same."""
    shoot = shoots({"kubernetes": {
        "kubeProxy": {"enabled": False}, "kubeControllerManager": {"nodeMonitorGracePeriod": "1h"}}},
        settings={"tunnel": False, **settings})
    measure([program, "reconcile", *shoot.files()])
    return shoot


def nodes(stage: Stage) -> Iterator[Figure]:
    """5,000 Nodes: status beside kubectl get nodes -o name and 0.2.0; reconcile and nodes, beside 500 Nodes"""
    rounds = stage.rounds or 3
    with stage.shoots() as shoots:
        shoot = _without_kubelets(earlier_release(), shoots)
        _add_nodes(shoot, range(NODES))
        earlier = medians(measure([earlier_release(), "status", shoot.id]) for _ in range(rounds))
    with stage.shoots() as shoots:
        shoot = _without_kubelets(FLOWRUN, shoots, forgetNodesAfter="1h")
        _add_nodes(shoot, range(NODES // 10))
        few = _upkeep(shoot, rounds, "first")
        _add_nodes(shoot, range(NODES // 10, NODES))
        many = _upkeep(shoot, rounds, "second")
        ours, peer = side_by_side(
            rounds, lambda: measure([FLOWRUN, "status", shoot.id]),
            lambda: measure(["kubectl", f"--kubeconfig={shoot.api.kubeconfig}", "get", "nodes", "--output", "name"]))
    yield Figure("status: wall time", "ms", ours.wall, peer.wall, 0.5)
    yield Figure("  CPU", "ms", ours.cpu, peer.cpu)
    yield Figure("  memory", "MiB", ours.memory, peer.memory)
    yield Figure("  beside 0.2.0, which reads no conditions", "ms", ours.wall, earlier.wall)
    yield Figure("  memory", "MiB", ours.memory, earlier.memory)
    for what, small, large in zip(("a new label for each Node", "an unchanged reconcile", "nodes"), few, many):
        yield Figure(f"{what}: wall time", "ms", large.wall, small.wall, 12)
        yield Figure("  CPU", "ms", large.cpu, small.cpu)
        yield Figure("  memory", "MiB", large.memory, limit=100)
