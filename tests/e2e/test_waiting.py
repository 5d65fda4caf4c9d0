"""Sleep, wake-ups and rollouts wait for nothing that serves nobody, and give up no safety for that."""
import json
import threading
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
    assert FREED in asleep.stdout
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


def leave_a_leader_without_a_pod(shoot):
    """As a deletion by force does. The leader is also cut off, so its Lease gets a time that stays fresh."""
    shoot.seed.patch("deployments", MANAGER, {"spec": {"replicas": 0}})
    until(lambda: not shoot.running_pods("role=controller-manager"))
    soon = (datetime.now(timezone.utc) + timedelta(minutes=5)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    shoot.api.within("kube-system").patch("leases", MANAGER, {"spec": {
        "holderIdentity": f"{MANAGER}-survivor_1", "acquireTime": "2020-01-01T00:00:00.000000Z", "renewTime": soon}})


def test_a_leader_without_a_pod_keeps_its_lease(shoot):
    leave_a_leader_without_a_pod(shoot)
    assert FREED not in shoot.reconcile("--only", "controllers").stdout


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


@pytest.mark.parametrize("exposure, killed", [("load-balancer", True), ("node-port", False)])
def test_a_restore_outlasts_a_leader_without_a_pod(shoot, age_key, tmp_path, exposure, killed):
    """To learn of it, the restore asks the shoot at an address that it then changes."""
    shoot.run("backup", "--to", tmp_path / "backups", "--recipient", age_key.recipient)
    leave_a_leader_without_a_pod(shoot)
    shoot.settings["exposure"] = exposure
    command = ["restore", "--from", tmp_path / "backups", "--identity", age_key.identity, "--no-backup",
               "--config", shoot.files()[-1]]
    if killed:
        first = shoot.start(*command)
        until(lambda: "may have outlived its pod" in first.so_far().stdout, timeout=180, what="the wait")
        first.kill()
    restore = shoot.run(*command)
    [stop] = [event for event in restore.events
              if event.get("task") == "stop-serving.apiserver" and event.get("state") == "succeeded"]
    assert stop["seconds"] >= 12 and FREED in restore.stdout
