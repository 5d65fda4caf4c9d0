"""How long a person waits for a wake-up or for sleep, and how soon a task follows what it waits for."""
import json
import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path
from statistics import median
from typing import Iterator, NamedTuple

from harness import FLOWRUN, Cluster, Shoot, Shoots, clock, until

from .figures import Figure
from .stage import Stage, earlier_release, three_pools

PROBE_SECONDS = 0.05
CONNECT_SECONDS = 0.25
LIMIT_SECONDS = 120
DEPLOYMENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def _when_answering(api: Cluster) -> float:
    deadline = time.monotonic() + LIMIT_SECONDS
    while time.monotonic() < deadline:
        # A Service without endpoints can swallow a connection, which then never finds the new one.
        with suppress(OSError, HTTPException), closing(api.connect(timeout=CONNECT_SECONDS)) as connection:
            connection.request("GET", "/readyz")
            if connection.getresponse().status == 200:
                return time.monotonic()
        time.sleep(PROBE_SECONDS)
    raise SystemExit("the shoot did not answer /readyz")


def _when_ready(seed: Cluster, kind: str, *names: str) -> float:
    waiting = set(names)
    with closing(seed.connect(timeout=LIMIT_SECONDS)) as connection:
        connection.request("GET", f"{seed.path(kind)}?watch=true")
        for line in connection.getresponse():
            workload = json.loads(line)["object"]
            if workload["status"].get("readyReplicas"):
                waiting.discard(workload["metadata"]["name"])
            if not waiting:
                return time.monotonic()
    raise SystemExit(f"{', '.join(waiting)} did not get ready")


def _when_scheduled(api: Cluster) -> float:
    """Without a Node, the scheduler's work shows in the pod's condition."""
    labels = {"app": f"first-{secrets.token_hex(4)}"}
    api = api.within("default")
    api.request("POST", api.path("deployments"), {"metadata": {"name": labels["app"]}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "main"}]}}}})
    deadline = time.monotonic() + LIMIT_SECONDS
    while time.monotonic() < deadline:
        if any(pod["status"].get("conditions") for pod in api.list("pods", f"app={labels['app']}")):
            return time.monotonic()
        time.sleep(PROBE_SECONDS)
    raise SystemExit("no pod has been through the scheduler")


def _by_hand(shoot: Shoot, api: Cluster) -> float:
    start = time.monotonic()
    shoot.seed.patch("statefulsets", "etcd-main", {"spec": {"replicas": 1}})
    _when_ready(shoot.seed, "statefulsets", "etcd-main")
    shoot.seed.patch("deployments", "kube-apiserver", {"spec": {"replicas": 1}})
    return _when_answering(api) - start


class Cycle(NamedTuple):
    """In seconds."""
    answering: float
    scheduled: float
    returning: float  # from the last component being ready until the command has returned
    sleeping: float


def _cycle(shoot: Shoot, api: Cluster) -> Cycle:
    with ThreadPoolExecutor() as threads:
        ready = threads.submit(_when_ready, shoot.seed, "deployments", *DEPLOYMENTS)
        start = time.monotonic()
        command = shoot.start("wake")
        returned = threads.submit(lambda: (command.process.wait(), time.monotonic())[1])
        answering, scheduled = _when_answering(api), _when_scheduled(api)
        command.finish()
    awake = time.monotonic()
    shoot.run("hibernate")
    return Cycle(answering - start, scheduled - start, returned.result() - ready.result(), time.monotonic() - awake)


def _sleeping_shoot(shoots: Shoots, program: Path) -> tuple[Shoot, Cluster]:
    shoot = three_pools(shoots)
    shoot.flowrun.program = program
    del shoot.settings["apiServer"]  # The tests' shoots have no shutdown delay.
    shoot.reconcile()
    api = shoot.login()
    shoot.run("hibernate")
    return shoot, api


def wake(stage: Stage) -> Iterator[Figure]:
    """Wake-up and sleep; beside release 0.2.0, and the same pods scaled up by hand, etcd and then the API server"""
    with stage.shoots() as shoots:
        present, earlier = (_sleeping_shoot(shoots, program) for program in (FLOWRUN, earlier_release()))
        floors, cycles = [], []
        for _ in range(stage.rounds or 5):
            time.sleep(random.random())  # A kubelet works in ticks of a second.
            floors.append(_by_hand(*present))
            present[0].run("hibernate")
            time.sleep(random.random())
            cycles.append((_cycle(*present), _cycle(*earlier)))
    ours, theirs = (Cycle(*(median(values) for values in zip(*each))) for each in zip(*cycles))
    yield Figure("until a pod is scheduled, beside 0.2.0", "s", ours.scheduled, theirs.scheduled, 0.33)
    yield Figure("until it answers /readyz, beside by hand", "s", ours.answering, median(floors), 0.8)
    yield Figure("  beside 0.2.0", "s", ours.answering, theirs.answering)
    yield Figure("return after the last component is ready", "ms", ours.returning * 1000, limit=1000)
    yield Figure("hibernate, beside 0.2.0", "s", ours.sleeping, theirs.sleeping, 0.3)


def reaction(stage: Stage) -> Iterator[Figure]:
    """From sending the write that makes an object ready to the start of the dependent task"""
    steps = range(stage.rounds or 31)
    with stage.shoots() as shoots:
        shoot = shoots(asleep=True)
        shoot.reconcile()
        shoot.seed.apply({"kind": "Service", "metadata": {"name": "signal"}, "spec": {"clusterIP": "None"}})
        (stage.folder / "chain.graph").write_text("task next-0: Noop\n" + "".join(
            f"task wait-{step}: WaitFor\n  after = next-{step}\n  target = seed\n  kind = Service\n  name = signal\n"
            f"  namespace = {shoot.technical_id}\n  condition = Step{step}\n"
            f"task next-{step + 1}: Noop\n  after = wait-{step}\n" for step in steps))

        run = shoot.flowrun.start("run", stage.folder / "chain.graph", "--output", "json")
        sent = []
        for step in steps:
            until(lambda: run.so_far().states.get(f"wait-{step}"), what=f"wait-{step}")
            time.sleep(0.2)
            sent.append(time.time())
            shoot.seed.patch("services", "signal/status", {"status": {"conditions": [{
                "type": f"Step{step}", "status": "True", "reason": "Benchmark", "message": "",
                "lastTransitionTime": "2025-01-01T00:00:00Z"}]}})
        started = {event["task"]: clock.parse(event["time"]).timestamp()
                   for event in run.finish().events if event["event"] == "task" and event["state"] == "running"}
    yield Figure("median", "ms", median(started[f"next-{step + 1}"] - sent[step] for step in steps) * 1000, limit=50)
