"""A restore in place, beside the same steps by hand."""
import json
from typing import Iterator

from harness import FLOWRUN
from harness.store import AgeKey

from .backup import filled, take_over
from .figures import Figure
from .stage import Stage, earlier_release
from .usage import measure, medians, side_by_side

# The etcd image has no shell, so it idles as a proxy to nowhere while etcdutl is run in it.
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "by-hand"}, "spec": {
    "terminationGracePeriodSeconds": 0,
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data-etcd-main-0"}}],
    "containers": [
        {"name": name, "image": name, "command": command, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
        for name, command in (("busybox", ["sleep", "3600"]),
                              ("etcd", ["etcd", "gateway", "start", "--listen-addr=0.0.0.0:23790",
                                        "--endpoints=0.0.0.0:23791"]))]}}

BY_HAND = """set -euo pipefail
k() { kubectl --namespace "$namespace" "$@"; }
stop() { k scale "${@:2}" --replicas 0; k wait pods --selector "$1" --for delete --timeout 5m; }
start() { k scale "$@" --replicas 1; for each; do k rollout status "$each"; done; }
namespace=$1 peer=https://etcd-main-0.etcd-main-peer.$1.svc:2380
controllers=(deployment/kube-controller-manager deployment/kube-scheduler)

stop 'role in (controller-manager, scheduler)' "${controllers[@]}"
stop role=apiserver deployment/kube-apiserver
stop role=etcd statefulset/etcd-main
k create --filename - <<<"$4"
k wait pod/by-hand --for condition=Ready
age --decrypt --identity "$2" "$3" | zstd --decompress | tar --extract --to-stdout etcd.snapshot |
    k exec --stdin by-hand --container busybox -- dd of=/data/snapshot bs=1M
k exec by-hand --container etcd -- etcdutl snapshot restore /data/snapshot --data-dir /data/new --name etcd-main-0 \\
    --initial-cluster "etcd-main-0=$peer" --initial-advertise-peer-urls "$peer" \\
    --bump-revision 1000000000 --mark-compacted
k exec by-hand --container busybox -- \\
    sh -c 'rm /data/snapshot; sync -f /data; rm -r /data/etcd; mv /data/new /data/etcd'
k delete pod/by-hand
start statefulset/etcd-main
start deployment/kube-apiserver
start "${controllers[@]}"
"""


def _at_size(stage: Stage, megabytes: int, key: AgeKey) -> Iterator[Figure]:
    release, rounds = earlier_release(), stage.rounds or 3
    with filled(stage, megabytes, release) as shoot:
        shoot.run("backup", "--to", shoot.folder / "backups", "--recipient", key.recipient, timeout=3600)
        backup, = (shoot.folder / "backups").rglob("*.age")
        arguments = ["restore", shoot.id, "--from", backup, "--identity", key.identity, "--yes"]
        earlier = medians(measure([release, *arguments]) for _ in range(rounds))
        take_over(shoot)
        ours, peer = side_by_side(
            rounds, lambda: measure([FLOWRUN, *arguments]),
            lambda: measure(["bash", "-c", BY_HAND, "bash", shoot.technical_id, key.identity, backup, json.dumps(POD)]))
    yield Figure(f"{megabytes:,} MB from a folder: wall time", "s", ours.wall / 1000, peer.wall / 1000, 1.3)
    yield Figure("  beside 0.2.0", "s", ours.wall / 1000, earlier.wall / 1000)
    yield Figure("  CPU, beside 0.2.0", "s", ours.cpu / 1000, earlier.cpu / 1000)
    yield Figure("  memory", "MiB", ours.memory, limit=64)


def restore(stage: Stage) -> Iterator[Figure]:
    """Restore in place, until the control plane is ready; beside kubectl, age, zstd, tar and etcdutl"""
    key = AgeKey(stage.folder / "identity.txt")
    for megabytes in (stage.megabytes // 10, stage.megabytes):
        yield from _at_size(stage, megabytes, key)
