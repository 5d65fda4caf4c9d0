"""Putting deleted objects back into a live shoot. tests/unit/undelete_test.c has the verdicts and their order."""
import json
import signal
import time

import pytest

from harness import backups, crds, etcd, until
from harness.shoot import STATE_NAMESPACE
from test_changes import backed_up, mark

POD = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "busybox"}]}}
KINDS = ("ConfigMap", "Deployment", "Gateway", "Job", "PersistentVolumeClaim", "ReplicaSet", "Secret", "Service",
         "ServiceAccount")


def with_store(shoots, age_key, tmp_path, workers=False):
    (tmp_path / "store").mkdir()
    shoot = backed_up(shoots, age_key, tmp_path / "store")
    if workers:
        shoot.change({"provider": {"workers": [{"name": "main", "minimum": 1, "maximum": 1}]}})

    def start(*words):
        return shoot.flowrun.start("undelete", shoot.id, *words, "--identity", age_key.identity)
    shoot.reconcile()
    return shoot, lambda *words, code=0: start(*words).finish(code, 240), start


def make(api, kind, name, owner=None, **fields):
    metadata = {"name": name, **({"namespace": api.namespace} if api.namespace else {}), **fields.pop("metadata", {})}
    if owner:
        metadata["ownerReferences"] = [{"apiVersion": owner["apiVersion"], "kind": owner["kind"],
                                        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}]
    return api.apply({"kind": kind, "metadata": metadata, **fields})


def remove(api, kind, name):
    api.delete(kind, name, propagationPolicy="Background")
    until(lambda: not api.get(kind, name), what=f"the deletion of {name}")


def uids(api, kinds=KINDS):
    return {(kind, item["metadata"]["name"]): item["metadata"]["uid"] for kind in kinds for item in api.list(kind)}


def uid(item):
    return item and item["metadata"]["uid"]


@pytest.mark.slow
def test_a_namespace_comes_back_whole_and_later_work_stays(shoots, age_key, tmp_path):
    shoot, undelete, _ = with_store(shoots, age_key, tmp_path, workers=True)
    api, shop = shoot.api, shoot.api.within("shop")
    crds.install(api, "Gateway")
    namespace = make(api, "Namespace", "shop")
    make(shop, "Secret", "password", stringData={"word": "remembered"})
    shoot.run("backup")  # So some objects come from a snapshot, and the others from changes that nobody has stored yet.
    make(shop, "Deployment", "web", spec={"selector": {"matchLabels": {"app": "web"}}, "template": POD})
    make(shop, "Job", "once", spec={"template": {"spec": {**POD["spec"], "restartPolicy": "Never"}}})
    make(shop, "Service", "web", spec={"type": "NodePort", "ports": [{"port": 80}], "selector": {"app": "web"}})
    taken = make(shop, "Service", "taken", spec={"type": "NodePort", "ports": [{"port": 80}]})
    make(shop, "Gateway", "door", spec={"selector": {"app": "web"}})
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    make(api, "PersistentVolume", "disk", spec={**disk, "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/disk"}})
    make(shop, "PersistentVolumeClaim", "data", spec={**disk, "resources": {"requests": {"storage": "1Gi"}}})
    until(lambda: shop.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound")
    until(lambda: len(shop.list("pods")) == 2 and shop.get("configmaps", "kube-root-ca.crt"))
    before, old_pods = uids(shop), set(uids(shop, ["Pod"]).values())
    revoked, valid = (shoot.login("--user", name, "--role", "edit", "--in", "shop") for name in ("ada", "bob"))

    remove(api, "namespaces", "shop")
    shoot.flowrun("revoke", shoot.id, "--user", "ada")
    port = taken["spec"]["ports"][0]["nodePort"]
    later = make(api, "Service", "later", spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]})

    asked = undelete("namespace/shop", code=2).stderr
    assert "+ Deployment shop/web" in asked and "--yes" in asked and not api.get("namespaces", "shop")
    assert f"! Service shop/taken (left out: its node port {port} now belongs to Service default/later)" in asked
    assert "Pod shop/" not in asked and "Event shop/" not in asked
    assert f"its node port {port}" in undelete("ns/shop", "svc/taken", "--in", "shop", "--yes", code=2).stderr
    undelete("ns/shop", "--yes")

    del before["Service", "taken"]
    until(lambda: len(set(uids(shop, ["Pod"]).values()) - old_pods) == 2, what="new pods")
    until(lambda: api.get("PersistentVolume", "disk")["status"]["phase"] == "Bound")
    assert uids(shop) == before and uid(api.get("namespaces", "shop")) == uid(namespace)
    assert shop.secret("password") == {"word": b"remembered"}
    assert [value[:15] for value in etcd.read(shoot, "secrets/shop/")] == [b"k8s:enc:aescbc:"]
    assert api.get("services", "later") == later
    assert "forbidden" in revoked.kubectl("get", "secrets", "-n", "shop", code=1)
    assert "password" in valid.kubectl("get", "secrets", "-n", "shop")
    [event] = [event for event in api.list("events") if event["reason"] == "Undeleted"]
    assert event["involvedObject"]["name"] == "shop"
    history = shoot.seed.within(STATE_NAMESPACE).get("configmaps", f"{shoot.technical_id}.history")
    assert "objects for Namespace shop" in json.dumps(history)
    assert "This puts 0 objects back" in undelete("ns/shop").stderr
    shoot.run("status", "--check")


def check_that_only_needed_backups_are_read(shoot, undelete, folder, bucket, store_proxy):
    """The changes between two backups tell whether the older one can hold more."""
    api = shoot.api.within("default")
    shoot.flowrun.env.update(bucket.env, AWS_ENDPOINT_URL=store_proxy.endpoint)
    old = make(api, "ConfigMap", "old")
    for number in range(5):
        shoot.run("backup")
        make(api, "ConfigMap", f"other-{number}")
        shoot.run("backup", "--changes")
        if number == 1:
            remove(api, "configmaps", "old")
    own = [row["file"].removeprefix(f"{folder}/") for row in backups.listed(shoot)[-5:]]
    for key in [*own, *(str(path.relative_to(folder)) for path in folder.rglob("*[0-9].zst.age"))]:
        bucket.put(key, (folder / key).read_bytes())

    def backups_read(name, code):
        store_proxy.clear()
        undelete(name, "--from", bucket.url, "--yes", code=code)
        paths = [request.path for request in store_proxy.requests]
        assert sum("prefix=_changes" in path for path in paths) == 1
        return [number for number, key in enumerate(own) if f"/{bucket.name}/{key}" in paths]

    assert backups_read("cm/typo", 2) == [4]
    assert min(backups_read("cm/old", 0)) == 1
    assert uid(api.get("configmaps", "old")) == uid(old)


def test_objects_come_back_as_before_their_deletion_with_the_present_key(shoots, age_key, tmp_path, bucket,
                                                                         store_proxy):
    shoot, undelete, start = with_store(shoots, age_key, tmp_path)
    api = shoot.api.within("default")
    crds.install(api, "Gateway")
    gateway = make(api, "Gateway", "door", spec={"selector": {"app": "web"}})
    child = make(api, "ConfigMap", "child", owner=gateway)
    grandchild = make(api, "Secret", "grandchild", owner=child, stringData={"word": "remembered"})
    make(api, "ConfigMap", "held", data={"text": "early"})
    early = mark(shoot)
    held = make(api, "ConfigMap", "held", metadata={"finalizers": ["example.com/hold"]}, data={"text": "before"})
    api.delete("configmaps", "held")
    api.patch("configmaps", "held", {"data": {"text": "during"}})
    remove(api, "customresourcedefinitions", "gateways.networking.istio.io")
    remove(api, "configmaps", "child")  # The garbage collector may not have learnt of so new a kind.
    until(lambda: not api.get("secrets", "grandchild"), what="the garbage collector")

    # The newest backups have none of them, and the key that they were stored with is gone.
    shoot.run("backup", "--changes")
    shoot.annotate("gardener.cloud/operation", "rotate-etcd-encryption-key")
    shoot.reconcile()
    shoot.run("backup", "--changes")
    assert len(backups.listed(shoot)) > 1

    for words, cause in ((["secret/grandchild"], "its owner, the ConfigMap child, is gone"),
                         (["gateway/door"], 'no kind "gateway"'), (["secret/typo"], "no backup or change"),
                         (["ns/default"], "has not been deleted"), (["door"], "is not KIND/NAME"),
                         (["cm/never", "--at", early], "did not exist at")):
        assert cause in undelete(*words, "--yes", code=2).stderr

    # It finishes a killed run, and waits for a deletion that has not ended.
    managers = shoot.seed.names("pods", "role=controller-manager")
    killed = start("crd/gateways.networking.istio.io", "--yes")
    until(lambda: etcd.read(shoot, "networking.istio.io/gateways/"))
    killed.kill(signal.SIGKILL)
    assert managers and not managers & shoot.seed.names("pods", "role=controller-manager")
    waiting = start("crd/gateways.networking.istio.io", "ConfigMap/held", "--yes")
    time.sleep(0.5)
    api.patch("configmaps", "held", {"metadata": {"finalizers": None}})
    waiting.finish(0, 240)
    assert (uid(api.get("configmaps", "held")), api.get("configmaps", "held")["data"]) == (uid(held), held["data"])
    assert api.secret("grandchild") == {"word": b"remembered"}
    assert etcd.read(shoot, "secrets/default/grandchild")[0].startswith(b"k8s:enc:aescbc:v1:key2:")

    api.patch("configmaps", "held", {"metadata": {"finalizers": None}})
    remove(api, "configmaps", "held")
    other = make(api, "ConfigMap", "held")
    assert "another object has its name now" in undelete("cm/held", "--yes", code=2).stderr
    assert api.get("configmaps", "held") == other
    remove(api, "configmaps", "held")
    undelete("configmaps/held", "--at", early, "--yes")
    assert api.get("configmaps", "held")["data"] == {"text": "early"}
    assert [uid(api.get(item["kind"], item["metadata"]["name"])) for item in (gateway, child, grandchild)] == [
        uid(gateway), uid(child), uid(grandchild)]

    # The garbage collector must not take an undeleted owner for gone when it looks at another.
    second = make(api, "ConfigMap", "second")
    owners = [*child["metadata"]["ownerReferences"],
              {"apiVersion": "v1", "kind": "ConfigMap", "name": "second", "uid": uid(second)}]
    api.patch("configmaps", "child", {"metadata": {"ownerReferences": owners}})
    remove(api, "configmaps", "second")
    until(lambda: api.get("configmaps", "child")["metadata"]["ownerReferences"] == owners[:1])

    check_that_only_needed_backups_are_read(shoot, undelete, tmp_path / "store", bucket, store_proxy)

    shoot.run("pause")
    assert "paused" in undelete("cm/held", "--yes", code=2).stderr
