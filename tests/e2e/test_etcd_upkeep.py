"""What any reconcile does for etcd: its space, its volumes and its members."""
import math
import os
from contextlib import closing

import pytest

from harness import ApiError, etcd, faults, once_served, until
from harness.members import ETCD_ALONE, HIGHLY_AVAILABLE, Writer, lose_volume, start_alone

MIB = 1 << 20
FORBIDDEN = 'pods "etcd-main-0" is forbidden: User "robot" cannot get resource "pods/portforward"'


def fill(shoot):
    """Until etcd refuses. Writing one key again and again leaves only history."""
    with pytest.raises(etcd.Refusal, match="database space exceeded"):
        for _ in range(100):
            etcd.write(shoot, "filler", os.urandom(MIB // 2))


def store(shoot, name):
    shoot.api.apply({"kind": "ConfigMap", "metadata": {"name": name}})


def test_a_full_etcd_is_cured_or_the_setting_is_named(shoots, proxy):
    shoot = shoots({"provider": None}, settings={"etcd": {"quota": "8Mi"}})
    shoot.reconcile()
    store(shoot, "before")
    fill(shoot)
    with pytest.raises(ApiError, match="database space exceeded"):
        store(shoot, "refused")

    proxy.intercept(shoot)
    proxy.on(faults.status(403, FORBIDDEN), "/portforward")
    assert FORBIDDEN in shoot.reconcile(code=1).stderr
    proxy.on(faults.status(403, "in any words"), "/portforward")
    assert "in any words" in shoot.run("status").json["unchecked"][0]
    assert "disarmed etcd's alarm NOSPACE" in shoot.reconcile().stdout
    store(shoot, "cured")
    assert etcd.size(shoot) < 4 * MIB and "defragmented" not in shoot.reconcile().stdout

    for number in range(5):
        etcd.write(shoot, f"kept/{number}", os.urandom(MIB // 2))
    shoot.settings["etcd"]["quota"] = "2Mi"
    shoot.seed.patch("statefulsets", "etcd-main", [{
        "op": "add", "path": "/spec/template/spec/containers/0/command/-",
        "value": f"--quota-backend-bytes={2 * MIB}"}])
    shoot.reconcile(ETCD_ALONE, "--only", "etcd-ready")
    fill(shoot)
    assert "raise the setting etcd.quota" in shoot.reconcile(code=1).stderr
    shoot.settings["etcd"]["quota"] = "16Mi"
    shoot.reconcile()
    assert once_served(lambda: shoot.api.get("configmaps", "before"))
    once_served(lambda: store(shoot, "raised"))


@pytest.mark.slow
def test_volumes_grow_the_quota_follows_and_waste_is_reclaimed(shoots, proxy):
    shoot = shoots()
    start_alone(shoot)
    assert etcd.quota(shoot) == 2560 * MIB

    shoot.settings["etcd"] = {"size": "20Gi"}
    proxy.intercept(shoot)
    proxy.on(faults.status(403, "the storageclass must support resize"), "/persistentvolumeclaims/", write=True)
    assert "etcd.size: 20Gi has no effect" in shoot.reconcile(ETCD_ALONE).stdout and etcd.quota(shoot) == 2560 * MIB
    plan = shoot.run("plan", ETCD_ALONE).stdout
    assert "20Gi" in plan and str(5120 * MIB) in plan
    shoot.reconcile(ETCD_ALONE)
    claim = shoot.seed.get("persistentvolumeclaims", "data-etcd-main-0")
    assert claim["spec"]["resources"]["requests"]["storage"] == "20Gi" and etcd.quota(shoot) == 5120 * MIB

    shoot.settings["etcd"] = {"size": "15Gi", "quota": "8Mi"}
    assert "cannot shrink from 20Gi" in shoot.reconcile(ETCD_ALONE).stdout
    writes = 0
    while etcd.size(shoot) < 6.5 * MIB:
        etcd.write(shoot, "filler", os.urandom(MIB // 8))
        writes += 1
    etcd.call(shoot, "kv/compaction", {"revision": writes, "physical": True})
    until(lambda: etcd.write(shoot, "commit", b"1") or "defragmented" in shoot.reconcile(ETCD_ALONE).stdout)
    assert etcd.size(shoot) < 4 * MIB and "defragmented" not in shoot.reconcile(ETCD_ALONE).stdout


def refused_after_the_check_of_space(shoot, proxy, task, members):
    proxy.on(faults.status(403, FORBIDDEN), "/portforward", skip=members, times=math.inf)
    assert shoot.reconcile(ETCD_ALONE, "--kubeconfig", proxy.kubeconfig, code=1).tasks("failed") == {task}
    proxy.clear()


@pytest.mark.slow
def test_one_member_grows_to_three_and_a_lost_one_is_replaced_under_writes(shoots, proxy):
    shoot = shoots()
    start_alone(shoot)
    with closing(Writer(shoot)) as writer:
        until(lambda: writer.acknowledged)
        shoot.change(HIGHLY_AVAILABLE)
        refused_after_the_check_of_space(shoot, proxy, "etcd-upkeep.new-members", members=1)
        shoot.reconcile(ETCD_ALONE)
        writer.assert_three_voters_hold_everything()
        assert "flowrun/etcd-growing" not in shoot.seed.get("namespaces", shoot.technical_id)["metadata"]["annotations"]

        lose_volume(shoot, 0)
        refused_after_the_check_of_space(shoot, proxy, "etcd-upkeep.lost-members", members=2)
        assert "removed the etcd member etcd-main-0" in shoot.reconcile(ETCD_ALONE).stdout
        writer.assert_three_voters_hold_everything()
    assert not [event for event in shoot.reconcile(ETCD_ALONE).events if event["event"] == "changed"]

    shoot.change({"controlPlane": None})
    assert "cannot change from 3 to 1" in shoot.reconcile(ETCD_ALONE, code=2).stderr


@pytest.mark.slow
def test_broken_pods_of_an_old_revision_are_replaced(shoots, proxy):
    shoot = shoots(HIGHLY_AVAILABLE)

    def images():
        return [pod["spec"]["containers"][0]["image"] for pod in shoot.seed.list("pods", "role=etcd")]

    for image in ("absent:3.6.1", "absent:3.6.2"):
        shoot.settings["images"] = [{"name": "etcd", "ref": image}]
        shoot.reconcile(ETCD_ALONE, "--only", "etcd-ready.stuck-pods")
        until(lambda: images() == [image] * 3)

    shoot.settings["images"] = [{"name": "etcd", "ref": "absent:3.6.3"}]
    proxy.intercept(shoot)
    proxy.on(faults.status(403, 'User "ci" cannot delete resource "pods"'), "/pods/", method="DELETE", times=math.inf)
    assert "cannot delete" in shoot.reconcile(ETCD_ALONE, "--only", "etcd-ready.stuck-pods", code=1).stderr
