"""Collecting etcd's changes, replaying them, and bringing deleted objects back from them."""
import os
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Iterator

import yaml

from harness import FLOWRUN, Shoot, Shoots, etcd, until
from harness.changes import clone_etcd
from harness.members import start_alone
from harness.store import AgeKey, Bucket, Store
from sandbox import Object

from .backup import filled
from .figures import Figure
from .stage import Stage
from .usage import Usage, measure, medians

MOST_BACKLOG = 20_000  # revisions; with more, a collection takes a backup
WRITERS = 8


def age_key(stage: Stage) -> AgeKey:
    return AgeKey(stage.folder / "identity.txt")


def backup_settings(stage: Stage, to: object = None) -> Object:
    return {"backup": {"to": str(to or stage.folder / "store"), "recipients": [age_key(stage).recipient]}}


@contextmanager
def own_bucket(stage: Stage) -> Iterator[Bucket]:
    """Every flowrun that starts meanwhile is let in, and knows of no other store."""
    inherited = dict(os.environ)
    with closing(Store(Path(tempfile.mkdtemp(prefix="minio-", dir=stage.folder)))) as store:
        bucket = Bucket(store)
        for name in inherited:
            if name.startswith("AWS_"):
                del os.environ[name]
        os.environ.update(bucket.env)
        try:
            yield bucket
        finally:
            os.environ.clear()
            os.environ.update(inherited)


def _etcd_alone(shoots: Shoots, settings: Object) -> Shoot:
    """A shoot that counts as awake and has a backup, but in which only the benchmark writes."""
    shoot = shoots({"provider": None}, settings=settings)
    start_alone(shoot)
    etcd.write(shoot, "namespaces/kube-system", b"kube-system")
    labels = {"labels": {"role": "none"}}
    shoot.seed.apply({"kind": "Deployment", "metadata": {"name": "kube-apiserver"}, "spec": {
        "paused": True, "selector": {"matchLabels": labels["labels"]},
        "template": {"metadata": labels, "spec": {"containers": [{"name": "none", "image": "none"}]}}}})
    shoot.run("backup")
    return shoot


def _write(shoot: Shoot, events: int, keys: int, writers: int = WRITERS) -> None:
    """Each is a revision, with a value of 2 kB that zstd shrinks to about a quarter."""
    def write(first: int) -> None:
        with closing(etcd.Gateway(shoot)) as gateway:
            for number in range(first, events, writers):
                gateway.put(b"/registry/filler/%d" % (number % keys), os.urandom(500) + bytes(1500))

    with ThreadPoolExecutor(writers) as threads:
        list(threads.map(write, range(writers)))


def _collection(shoot: Shoot) -> list[object]:
    return [FLOWRUN, "backup", shoot.id, "--changes"]


def _count_changes(bucket: Bucket) -> int:
    return sum(key.startswith("_changes/") for key in bucket.keys())


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise SystemExit(otherwise)


def collect(stage: Stage) -> Iterator[Figure]:
    """A minute of an idle shoot's changes, into a bucket"""
    with own_bucket(stage) as bucket, stage.shoots() as shoots:
        shoot = shoots(settings=backup_settings(stage, bucket.url))
        shoot.reconcile()
        measure(_collection(shoot))
        before, usages = _count_changes(bucket), []
        for _ in range(stage.rounds or 5):
            time.sleep(60)
            usages.append(measure(_collection(shoot)))
        _require(_count_changes(bucket) == before + len(usages), "a collection has stored no changes")
    usage = medians(usages)
    yield Figure("CPU", "ms", usage.cpu, limit=50)
    yield Figure("wall time", "ms", usage.wall)
    yield Figure("memory", "MiB", usage.memory)


def collect_fleet(stage: Stage) -> Iterator[Figure]:
    """A fleet's changes, into a bucket. One shoot in 20 is awake, as etcd alone with 100 new events; the rest sleep"""
    with own_bucket(stage) as bucket, stage.shoots() as shoots:
        settings = backup_settings(stage, bucket.url)
        awake = [_etcd_alone(shoots, settings) for _ in range(max(stage.fleet // 20, 1))]
        manifests, config = stage.folder / "fleet.yaml", awake[0].files()[2:]
        sleeping = [shoots(asleep=True).manifest for _ in range(stage.fleet - len(awake))]
        manifests.write_text(yaml.safe_dump_all(sleeping))
        measure([FLOWRUN, "reconcile", "--shoot", manifests, *config, "--quiet", "--max-shoots", 8])

        def one_round() -> Usage:
            before = _count_changes(bucket)
            for shoot in awake:
                _write(shoot, 100, 20, writers=1)
            usage = measure([FLOWRUN, "backup", "--all", "--changes", "--namespace", shoots.namespace])
            _require(_count_changes(bucket) == before + len(awake), "a shoot's changes were not stored")
            return usage

        usage = medians(one_round() for _ in range(stage.rounds or 3))
    yield Figure(f"{stage.fleet:,} shoots, {len(awake)} awake: memory", "MiB", usage.memory, limit=100)
    yield Figure("  wall time", "s", usage.wall / 1000)
    yield Figure("  CPU", "s", usage.cpu / 1000)


def backlog(stage: Stage) -> Iterator[Figure]:
    """The longest backlog that is collected, of events of 2 kB, while a client writes to etcd"""
    # The client's first writes count towards the limit.
    events, usages = min(stage.events // 5, MOST_BACKLOG - 50), []
    waits: list[float] = []

    def keep_writing(process: int) -> None:
        while not os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            start = time.perf_counter()
            gateway.put(b"/registry/probe", b"1")
            waits.append(time.perf_counter() - start)
            time.sleep(0.02)

    with stage.shoots() as shoots:
        shoot = _etcd_alone(shoots, backup_settings(stage))
        with closing(etcd.Gateway(shoot)) as gateway:
            for _ in range(stage.rounds or 3):
                _write(shoot, events, 5000)
                usages.append(measure(_collection(shoot), keep_writing))
                measure(_collection(shoot))
    _require(len(list(stage.folder.rglob("*.tar.zst.age"))) == 1, "a backup was taken instead")
    yield Figure(f"{events:,} events: the slowest of {len(waits)} writes", "s", max(waits), limit=2)
    yield Figure("  the collection's wall time", "s", medians(usages).wall / 1000)
    yield Figure("  memory", "MiB", medians(usages).memory)


def replay(stage: Stage) -> Iterator[Figure]:
    """Events of 2 kB on a fifth as many keys; beside a transaction for each, sent straight to etcd, scaled from 1/10"""
    key, store, metrics = age_key(stage), stage.folder / "store", stage.folder / "metrics"
    with stage.shoots() as shoots:
        shoot = _etcd_alone(shoots, backup_settings(stage))
        for done in range(0, stage.events, MOST_BACKLOG):
            _write(shoot, min(stage.events - done, MOST_BACKLOG), stage.events // 5)
            measure(_collection(shoot))
        _require(len(list(store.rglob("*.tar.zst.age"))) == 1, "a backup was taken instead")

        readings, tasks, peers = [], [], []
        for _ in range(stage.rounds or 3):
            # A restore reads the changes before its graph begins, just as this does.
            readings.append(measure([FLOWRUN, "backups", shoot.id, "--verify", "--identity", key.identity]))
            clone = shoots()
            said = clone_etcd(clone, shoot.id, store, key, "--metrics-file", metrics, "--output", "json").stdout
            _require(f"brought {stage.events // 5} of" in said, "not all keys were replayed")
            tasks.append(float(re.findall(r'task_duration_seconds.*"changes".* (.*)', metrics.read_text())[0]))
            clone.discard()

        for _ in range(stage.rounds or 3):
            start = time.perf_counter()
            _write(shoot, stage.events // 10, stage.events // 5, writers=1)
            peers.append(10 * (time.perf_counter() - start))
    reading = medians(readings)
    yield Figure(f"{stage.events:,} events: read and applied in", "s", reading.wall / 1000 + median(tasks),
                 median(peers), 0.1)
    yield Figure("  of that, reading", "s", reading.wall / 1000)
    yield Figure("  memory for that", "MiB", reading.memory)


def undelete(stage: Stage) -> Iterator[Figure]:
    """A deleted namespace of ConfigMaps and Secrets, half of them newer than the backup of a large shoot"""
    count, usages = stage.events // 100, []
    with filled(stage, stage.megabytes) as shoot:
        shop = shoot.api.within("shop")

        def create(kind: str, field: str) -> None:
            for number in range(count // 2):
                shop.apply({"kind": kind, "metadata": {"name": f"item-{number}", "labels": {"bench": "yes"}},
                            field: {"text": os.urandom(1000).hex()}})

        shop.apply({"kind": "Namespace", "metadata": {"name": "shop"}})
        create("Secret", "stringData")
        shoot.settings.update(backup_settings(stage))
        shoot.reconcile(timeout=3600)
        create("ConfigMap", "data")
        for _ in range(stage.rounds or 3):
            shop.delete("namespaces", "shop")
            until(lambda: not shop.get("namespaces", "shop"), 600, "the namespace to go")
            usages.append(measure([FLOWRUN, "undelete", shoot.id, "namespace/shop",
                                   "--identity", age_key(stage).identity, "--yes"]))
            until(lambda: sum(len(shop.names(kind, "bench")) for kind in ("secrets", "configmaps")) == count,
                  what="all objects")
    usage = medians(usages)
    yield Figure(f"{count:,} objects from {stage.megabytes:,} MB: memory", "MiB", usage.memory, limit=256)
    yield Figure("  wall time", "s", usage.wall / 1000)
    yield Figure("  CPU", "s", usage.cpu / 1000)
