"""Sleep, wake-ups and rollouts wait for nothing that serves nobody, and give up no safety for that."""
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from http.client import HTTPException
from itertools import count

import pytest

from harness import ApiError, etcd, until

pytestmark = pytest.mark.slow

MANAGER = "kube-controller-manager"
FREED = f"updated Lease kube-system/{MANAGER}"
ROOM = "flowrun/etcd-had-room"


@pytest.fixture(scope="module")
def shoot(module_shoots):
    made = module_shoots({"provider": None}, settings={"apiServer": {"shutdownDelay": "20s"}})
    made.reconcile()
    return made


def changes(result, task):
    return [event["message"] for event in result.events if event["event"] == "changed" and event["task"] == task]


@contextmanager
def repeating(act, pause):
    stop = threading.Event()

    def repeat():
        while not stop.wait(pause):
            act()

    with ThreadPoolExecutor() as threads:
        work = threads.submit(repeat)
        try:
            yield
        finally:
            stop.set()
    work.result()


def test_sleep_skips_the_shutdown_delay_and_keeps_every_acknowledged_write(shoot, proxy):
    api, numbers, acknowledged = shoot.api, count(), set()

    def write():
        with suppress(ApiError, OSError, HTTPException):
            name = f"write-{next(numbers)}"
            api.request("POST", "/api/v1/namespaces/default/configmaps", {"metadata": {"name": name}})
            acknowledged.add(name)

    pod, = shoot.running_pods("role=apiserver")
    with repeating(write, 0.02):
        until(lambda: acknowledged)
        asleep = shoot.run("hibernate", "--kubeconfig", proxy.kubeconfig)
    deletion, scaling = [write for write in proxy.writes
                         if f"/pods/{pod['metadata']['name']}" in write.path or "/kube-apiserver?" in write.path]
    assert json.loads(deletion.body)["gracePeriodSeconds"] == 1 and "/deployments/" in scaling.path

    woken = shoot.run("wake")
    assert f"updated Deployment {shoot.technical_id}/kube-apiserver" in changes(woken, "apiserver.head-start")
    assert FREED in asleep.stdout + woken.stdout
    assert acknowledged <= api.within("default").names("configmaps")


def test_an_api_server_does_not_wait_for_a_slow_etcd_until_it_crashes(shoot, age_key, tmp_path):
    """The backup from the sleep stays current, in case etcd never comes."""
    gate = {"name": "gate", "image": "busybox",
            "command": ["sh", "-c", f"until [ -e {tmp_path}/open ]; do sleep 0.2; done"],
            "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}
    shoot.settings["backup"] = {"to": str(tmp_path / "backups"), "recipients": [age_key.recipient], "changes": False}
    shoot.run("hibernate")
    shoot.reconcile()
    shoot.settings["patches"] = [{"kind": "StatefulSet", "name": "etcd-main",
                                  "patch": {"spec": {"template": {"spec": {"initContainers": [gate]}}}}}]
    shoot.reconcile()
    waking = shoot.start("wake")
    until(lambda: waking.so_far().states.get("apiserver.head-start") == "succeeded", what="the head start's end")
    deployment = shoot.seed.get("deployments", "kube-apiserver")
    note = shoot.seed.get("namespaces", shoot.technical_id)["metadata"]["annotations"]["flowrun/last-backup"]
    (tmp_path / "open").touch()
    assert deployment["spec"]["replicas"] == 0 and changes(waking.finish(), "apiserver.head-start")
    assert json.loads(note)["stoppedAPIServer"]["generation"] == deployment["metadata"]["generation"]


def test_a_rollout_frees_the_lease_of_the_old_controller(shoot):
    shoot.change({"kubernetes": {"kubeControllerManager": {"featureGates": {"AllAlpha": False}}}})
    assert FREED in shoot.reconcile().stdout


def test_a_leader_without_a_pod_keeps_its_lease_while_it_renews_it(shoot):
    """As one does whose pod was deleted by force. Its clock is behind."""
    leases, renewals = shoot.api.within("kube-system"), []

    def renew():
        renewals.append(time.monotonic())
        now = (datetime.now(timezone.utc) - timedelta(seconds=10)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        leases.patch("leases", MANAGER, {"spec": {
            "holderIdentity": "survivor", "acquireTime": "2020-01-01T00:00:00.000000Z", "renewTime": now}})

    shoot.seed.patch("deployments", MANAGER, {"spec": {"replicas": 0}})
    until(lambda: not shoot.running_pods("role=controller-manager"))
    renew()
    with repeating(renew, 0.2):
        result = shoot.reconcile()
    renew()
    stalled = any(later - earlier > 2 for earlier, later in zip(renewals, renewals[2:]))
    assert FREED not in result.stdout or stalled
    leases.delete("leases", MANAGER)


def test_an_etcd_with_much_room_is_asked_once_an_hour_and_when_it_refuses_writes(shoot, proxy):
    def asks_etcd():
        proxy.clear()
        result = shoot.reconcile("--kubeconfig", proxy.kubeconfig)
        assert not changes(result, "etcd-upkeep.space")
        return any("/portforward" in request.path for request in proxy.requests)

    until(lambda: not asks_etcd(), what="a run that leaves etcd alone")
    shoot.seed.patch("namespaces", shoot.technical_id, {"metadata": {"annotations": {ROOM: "2020-01-01T00:00:00Z"}}})
    assert asks_etcd()
    until(lambda: not asks_etcd(), what="a run that leaves etcd alone")

    member = etcd.call(shoot, "maintenance/status")["header"]["member_id"]
    etcd.call(shoot, "maintenance/alarm", {"action": "ACTIVATE", "memberID": member, "alarm": "NOSPACE"})
    until(lambda: "disarmed etcd's alarm NOSPACE" in shoot.reconcile().stdout, what="the cure")
