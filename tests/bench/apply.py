"""Many objects, and large ones, that need no change."""
import random
import time
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

import yaml

from harness import FLOWRUN, Shoot, until
from sandbox import Object

from .figures import Figure
from .reconcile import SETTLING_SECONDS
from .stage import Stage, earlier_release
from .usage import Usage, measure, medians, side_by_side

WORDS = ("the a of to is for and that field value pod container selects defines optional must be set when name key "
         "secret namespace label default resource list specified empty cannot updated more info volume target").split()


def _ordinary(prefix: str, count: int) -> Iterator[Object]:
    """What `count` / 5 small programs consist of."""
    for name in (f"{prefix}-{number}" for number in range(count // 5)):
        labels = {"app.kubernetes.io/name": name}
        container = {"name": "main", "image": "example.com/program:1", "args": ["--port=8080"],
                     "ports": [{"containerPort": 8080}], "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}}}
        contents: list[tuple[str, str, Object]] = [
            ("v1", "ServiceAccount", {}),
            ("v1", "ConfigMap", {"data": {"program.conf": f"name = {name}\n" * 10}}),
            ("v1", "Service", {"spec": {"clusterIP": "None", "selector": labels, "ports": [{"port": 8080}]}}),
            ("rbac.authorization.k8s.io/v1", "Role",
             {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]}]}),
            ("apps/v1", "DaemonSet", {"spec": {"selector": {"matchLabels": labels}, "template": {
                "metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}}}})]
        for version, kind, content in contents:
            yield {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}, **content}


def _schema(chance: random.Random, depth: int) -> Object:
    description = "\n".join(" ".join(chance.choices(WORDS, k=16)) for _ in range(chance.randint(1, 6)))
    if not depth:
        return {"description": description, "type": "string"}
    return {"description": description, "type": "object",
            "properties": {f"{word}Field": _schema(chance, depth - 1) for word in chance.sample(WORDS, 10)}}


def _definition(name: str, schema: Object) -> Object:
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{name}s.example.com"},
            "spec": {"group": "example.com", "scope": "Namespaced", "versions": [version],
                     "names": {"kind": name.title(), "plural": f"{name}s"}}}


def _monitoring_stack() -> Iterator[Object]:
    """As kube-prometheus is made up: ten definitions that are mostly descriptions, and about 120 other objects."""
    chance = random.Random(1)
    for letter in "abcdefghij":
        yield _definition(f"monitor{letter}", _schema(chance, 3))
    yield from _ordinary("monitor", 120)


def _operator() -> Iterator[Object]:
    """15 MB of definitions. They have one schema, as an add-on must compress to 1 MiB."""
    schema = _schema(random.Random(1), 3)
    return (_definition(f"operated{number}", schema) for number in range(27))


def _dashboards() -> Iterator[Object]:
    """15 MB in ConfigMaps of nearly the largest size."""
    panel = " ".join(WORDS) + "\n"
    for number in range(16):
        yield {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"dashboard-{number}"},
               "data": {"panels": panel * (920_000 // len(panel))}}


class _Dumper(yaml.CSafeDumper):
    """Writes as the generators of manifests do: no aliases, and blocks for texts of several lines."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _write(path: Path, objects: Iterator[Object]) -> Path:
    path.write_text(yaml.dump_all(list(objects), Dumper=_Dumper))
    return path


def _kubectl_apply(shoot: Shoot, file: Path) -> Usage:
    return measure(["kubectl", f"--kubeconfig={shoot.api.kubeconfig}", "apply", "--server-side", "--validate=false",
                    "--namespace", file.stem, "--filename", file])


def _settled(stage: Stage, contender: Callable[[], Usage]) -> Usage:
    contender()
    return medians(contender() for _ in range(stage.rounds or 3))


def _compare(stage: Stage, shoot: Shoot, what: str, file: Path, limit: float) -> Iterator[Figure]:
    """Each takes over the objects in a first run that is not counted. Only the two releases' Apply can take turns."""
    graph = file.with_suffix(".graph")
    graph.write_text(f"task apply: Apply\n  file = {file.name}\n  target = seed\n  namespace = {file.stem}\n")
    shoot.settings["addons"] = [{"name": file.stem, "path": str(file), "namespace": file.stem}]
    login = f"--kubeconfig={shoot.api.kubeconfig}"
    reconcile = partial(measure, [FLOWRUN, "reconcile", *shoot.files()])
    tasks = [partial(measure, [program, "run", graph, login, "--state-dir", stage.folder / f"state-{number}"])
             for number, program in enumerate((FLOWRUN, earlier_release()))]
    reconcile()
    # The shoot's controllers are busy with the new objects, and longest with the DaemonSets.
    until(lambda: all(item["status"].get("observedGeneration")
                      for item in shoot.api.within(file.stem).list("daemonsets")), 300, "the controllers")
    time.sleep(SETTLING_SECONDS)
    addon = _settled(stage, reconcile)
    side_by_side(1, *tasks)
    task, earlier = side_by_side(stage.rounds or 11, *tasks)
    peer = _settled(stage, partial(_kubectl_apply, shoot, file))
    yield Figure(f"{what}, Apply: wall time", "ms", task.wall, peer.wall, limit)
    yield Figure("  CPU", "ms", task.cpu, peer.cpu)
    yield Figure("  memory", "MiB", task.memory, peer.memory)
    yield Figure("  beside 0.2.0: wall time", "ms", task.wall, earlier.wall, 1)
    yield Figure("  CPU", "ms", task.cpu, earlier.cpu, 1)
    yield Figure("  memory", "MiB", task.memory, earlier.memory, 1)
    yield Figure("  a reconcile with it as an add-on", "ms", addon.wall, peer.wall, limit)
    yield Figure("  CPU", "ms", addon.cpu, peer.cpu)
    yield Figure("  memory", "MiB", addon.memory, peer.memory)


def apply(stage: Stage) -> Iterator[Figure]:
    """Unchanged objects in a shoot, by Apply and as an add-on; beside kubectl apply --server-side, and 0.2.0"""
    many = _write(stage.folder / "many.yaml", _ordinary("program", 1000))
    large = _write(stage.folder / "large.yaml", _monitoring_stack())
    with stage.shoots() as shoots:
        shoot = shoots()
        shoot.reconcile()
        yield from _compare(stage, shoot, "1,000 objects", many, 0.1)
        yield from _compare(stage, shoot, f"{large.stat().st_size / 1e6:.1f} MB", large, 0.3)


def _live_with(program: Path, shoot: Shoot, files: list[Path]) -> dict[str, Usage]:
    measure([program, "reconcile", *shoot.files()])
    shoot.settings["addons"] = [{"name": file.stem, "path": str(file), "namespace": file.stem} for file in files]
    commands = {"delivering": ["reconcile", *shoot.files()], "unchanged, from files": ["reconcile", *shoot.files()],
                "unchanged, as stored": ["reconcile", shoot.id], "plan": ["plan", *shoot.files()],
                "status": ["status", shoot.id]}
    return {what: measure([program, *words]) for what, words in commands.items()}


def addons(stage: Stage) -> Iterator[Figure]:
    """Three add-ons of 15 MB, one run of each command; beside release 0.2.0, and kubectl apply --server-side"""
    files = [_write(stage.folder / f"{name}.yaml", objects)
             for name, objects in (("operator", _operator()), ("metrics", _dashboards()), ("logs", _dashboards()))]
    with stage.shoots() as shoots:
        earlier = _live_with(earlier_release(), shoots(), files)
    with stage.shoots() as shoots:
        shoot = shoots()
        ours = _live_with(FLOWRUN, shoot, files)
        peer = _kubectl_apply(shoot, files[0])
    for what, usage in ours.items():
        yield Figure(f"{what}: memory, beside 0.2.0", "MiB", usage.memory, earlier[what].memory, 0.5)
        yield Figure("  CPU", "ms", usage.cpu, earlier[what].cpu)
        yield Figure("  wall time", "ms", usage.wall, earlier[what].wall)
    yield Figure("as stored: memory, beside kubectl with one", "MiB", ours["unchanged, as stored"].memory, peer.memory)
