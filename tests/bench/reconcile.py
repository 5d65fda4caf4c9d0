"""The first reconcile of a shoot, and those that find nothing to do."""
import json
import re
import shutil
import tempfile
import time
from contextlib import closing
from functools import partial
from typing import Iterator

from harness import FLOWRUN, Proxy, Shoot
from harness.shoot import STATE_NAMESPACE
from sandbox import Object
from sandbox.programs import VERSION

from .figures import Figure
from .stage import Stage, earlier_release, three_pools
from .usage import Usage, measure, medians, side_by_side

SETTLING_SECONDS = 30  # A new control plane is busy with itself for a while, and its leaders are watched.
BOOKKEEPING = re.compile(rf"/namespaces/{STATE_NAMESPACE}/(leases|configmaps)\b")


def _as_manifest(item: Object) -> Object:
    metadata = {key: value for key, value in item["metadata"].items()
                if key in ("name", "namespace", "labels", "annotations")}
    return {**{key: value for key, value in item.items() if key != "status"}, "metadata": metadata}


def _measure_apart(argv: list[object]) -> Usage:
    """The API server asks etcd whether its cache is current at most every 100 ms, so runs in a row would queue."""
    time.sleep(0.2)
    return measure(argv)


def _requests(stage: Stage, shoot: Shoot) -> Iterator[Figure]:
    with closing(Proxy(shoot.seed, stage.folder)) as proxy:
        proxy.intercept(shoot, inside=True)
        shoot.reconcile()
        proxy.clear()
        shoot.reconcile()
        yield Figure("requests", "", len(proxy.requests), limit=35)
        yield Figure("  of them to the shoot", "", sum(request.cluster == "shoot" for request in proxy.requests))
        yield Figure("writes besides the Lease and the record", "",
                     sum(not BOOKKEEPING.search(request.path) for request in proxy.writes), limit=0)


def unchanged(stage: Stage) -> Iterator[Figure]:
    """Unchanged reconcile, awake shoot, 3 pools; beside kubectl apply --server-side of the same seed objects"""
    release = earlier_release()
    with stage.shoots() as shoots:
        # kubectl comes to own fields of the objects, which flowrun would take back as drift. So it gets a twin's.
        shoot, twin, elder = (three_pools(shoots) for _ in range(3))
        twin.reconcile()
        while_awake = twin.objects()
        twin.run("hibernate")
        shoot.reconcile()
        elder.flowrun.program = release
        elder.reconcile()
        items = [_as_manifest(item) for item in (while_awake | twin.objects()).values()]
        (stage.folder / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        reconcile: list[object] = [FLOWRUN, "reconcile", *shoot.files()]
        earlier: list[object] = [release, "reconcile", *elder.files()]
        apply: list[object] = ["kubectl", "apply", "--server-side", "--validate=false",
                               "--filename", stage.folder / "objects.json"]
        measure(apply)  # Fills kubectl's discovery cache, and makes it an owner of the fields.
        time.sleep(SETTLING_SECONDS)

        before, rounds = shoot.versions(), stage.rounds or 41
        contenders = (reconcile, ["env", "OPENSSL_CONF=/dev/null", *reconcile], earlier, apply)
        ours, without_policy, theirs, peer = side_by_side(
            rounds, *(partial(_measure_apart, argv) for argv in contenders))
        in_a_row = [medians(measure(argv) for _ in range(rounds)).wall for argv in (reconcile, earlier, apply)]
        if shoot.versions() != before:
            raise SystemExit("a reconcile that should have changed nothing did")
        yield Figure("objects in the seed", "", len(shoot.objects()), len(items))
        yield Figure("wall time, runs back to back", "ms", in_a_row[0], in_a_row[2], 0.4)
        yield Figure("  0.2.0's", "ms", in_a_row[1], in_a_row[2])
        yield Figure("wall time, runs apart", "ms", ours.wall, peer.wall)
        yield Figure("  0.2.0's", "ms", theirs.wall, peer.wall)
        yield Figure("CPU", "ms", ours.cpu, peer.cpu, 0.3)
        yield Figure("  0.2.0's", "ms", theirs.cpu, peer.cpu)
        yield Figure("  without the system's TLS policy", "ms", without_policy.cpu, peer.cpu, 0.3)
        yield Figure("memory", "MiB", ours.memory, limit=20)
        yield from _requests(stage, shoot)


def first(stage: Stage) -> Iterator[Figure]:
    """First reconcile, 3 pools; beside kubeadm init phase certs all"""
    kubeadm = shutil.which("kubeadm") or (stage.sandbox / "bin/kube-apiserver").resolve().with_name("kubeadm")

    def create() -> Usage:
        with stage.shoots() as shoots:
            return measure([FLOWRUN, "reconcile", *three_pools(shoots).files()])

    def certificates() -> Usage:
        # The address only goes into a certificate, and with the version given kubeadm looks nothing up.
        return measure([kubeadm, "init", "phase", "certs", "all", f"--cert-dir={tempfile.mkdtemp(dir=stage.folder)}",
                        "--apiserver-advertise-address=192.0.2.1", f"--kubernetes-version=v{VERSION}"])

    ours, peer = side_by_side(stage.rounds or 11, create, certificates)
    yield Figure("CPU", "ms", ours.cpu, peer.cpu)
    yield Figure("wall time, until all is ready", "s", ours.wall / 1000)
    yield Figure("memory", "MiB", ours.memory)
