"""`status` judges what the cluster shows now, whatever the last run said."""
import base64
import json
import socket
from datetime import datetime, timedelta, timezone

import pytest

from harness import clock, etcd, nodes, until
from harness.members import HIGHLY_AVAILABLE, lose_volume
from harness.shoot import STATE_NAMESPACE


def problems(shoot):
    return shoot.run("status").json["problems"]


def test_a_new_pod_that_crashes_while_the_old_one_serves(awake):
    awake.change({"kubernetes": {"kubeAPIServer": {"featureGates": {"NoSuchGate": True}}}})
    awake.reconcile("--only", "apiserver")
    until(lambda: any("NoSuchGate" in problem for problem in problems(awake)))
    report = awake.run("status", "--check", code=1).json
    (server,) = [component for component in report["components"] if component["name"] == "kube-apiserver"]
    assert server["ready"] == 1 and "rollout is stuck" in server["problem"]
    assert "unrecognized feature gate: NoSuchGate" in server["problem"] and "\n" not in server["problem"]


@pytest.mark.slow
def test_controllers_that_cannot_write_their_leases(shoots):
    shoot = shoots()
    shoot.reconcile()
    shoot.run("status", "--check")
    with socket.create_server(("127.0.0.1", 0), backlog=512) as silent:
        shoot.api.apply({
            "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "slow-policy"},
            "webhooks": [{
                "name": "slow-policy.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "failurePolicy": "Ignore", "timeoutSeconds": 10,
                "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"},
                "objectSelector": {"matchExpressions": [
                    {"key": "apiserver.kubernetes.io/identity", "operator": "DoesNotExist"}]},
                "rules": [{"apiGroups": ["coordination.k8s.io"], "apiVersions": ["*"],
                           "operations": ["CREATE", "UPDATE"], "resources": ["leases"]}]}]})
        shoot.run("hibernate")
        assert "has not won its leader election" in shoot.run("wake").stdout
        report = shoot.run("status", "--check", code=1).json
    leaderless = {component["name"]: component["problem"] for component in report["components"]
                  if not component["healthy"]}
    assert set(leaderless) == {"kube-controller-manager", "kube-scheduler"}
    assert all("holds no fresh leader Lease" in problem and "lock" in problem for problem in leaderless.values())

    shoot.api.delete("ValidatingWebhookConfiguration", "slow-policy")
    until(lambda: not problems(shoot))


@pytest.mark.slow
def test_a_database_that_fills_up(shoots):
    shoot = shoots()
    shoot.reconcile("--only", "etcd-ready")

    def verdict():
        return shoot.run("status").json["components"][0].get("problem", "healthy")

    assert verdict() == "healthy"
    etcd.write(shoot, "ballast", bytes(1_000_000))
    size = until(lambda: (size := etcd.size(shoot)) > 1_000_000 and size)
    shoot.seed.patch("statefulsets", "etcd-main", [{
        "op": "add", "path": "/spec/template/spec/containers/0/command/-",
        "value": f"--quota-backend-bytes={size * 106 // 100}"}])
    until(lambda: "nearly full" in verdict())

    with pytest.raises(etcd.Refusal, match="database space exceeded"):
        etcd.write(shoot, "too-much", bytes(1_000_000))
    assert "full and refuses writes (alarm NOSPACE)" in verdict()


def test_a_control_plane_whose_stored_state_is_gone(shoots, seed, flowrun):
    shoot = shoots(asleep=True)
    shoot.reconcile()
    for kind in ("secrets", "configmaps", "leases"):
        seed.within(STATE_NAMESPACE).delete(kind, shoot.technical_id)
    everything = ["--all", "--namespace", shoots.namespace]
    for result in (flowrun("status", "--check", *everything, code=1), flowrun("status", shoot.name)):
        row = result.stdout.splitlines()[1]
        assert row.split()[:2] == [shoot.id, "unknown"] and "stored state is gone" in row, result
    report = shoot.run("status", "--check", code=1).json
    assert not report["healthy"] and "flowrun reconcile --shoot FILE" in report["problems"][0]
    for command in (["reconcile", *everything], ["kubeconfig", shoot.name]):
        assert "stored state is gone" in flowrun(*command, code=2).stderr

    shoot.reconcile()
    flowrun("status", "--check", *everything)


def test_a_shoot_that_never_ran_has_no_version(shoots):
    shoot = shoots(asleep=True)
    shoot.reconcile()
    assert "version" not in shoot.run("status", "--check").json


@pytest.mark.slow
def test_one_node_that_is_gone_is_a_warning_and_all_are_a_problem(shoots):
    shoot = shoots({"networking": {"type": "flannel"}})
    shoot.reconcile()
    api = shoot.api
    nodes.join(api, "here")
    until(lambda: all(pod["spec"].get("nodeName") for pod in api.list("pods", "k8s-app=kube-dns")))
    nodes.join(api, "gone")

    def report_while_pods_run():
        nodes.run_pods(api, "here")
        return shoot.run("status").json

    with nodes.heartbeats(api, "here", "gone"):
        until(lambda: any("1 of 2 pods ready" in problem for problem in report_while_pods_run()["problems"]))
        assert any(problem.startswith("add-on flannel") for problem in problems(shoot))
        nodes.report(api, "gone", "Unknown", "Kubelet stopped posting node status.")
        until(lambda: report_while_pods_run()["healthy"])
        report = shoot.run("status", "--check").json
        assert "1 of 2 Nodes is not ready: gone: Kubelet stopped posting node status." in report["warnings"]

        for name in ("here", "gone"):
            nodes.report(api, name, "False", "cni plugin not initialized")
        assert shoot.run("status", "--check", code=1).json["problems"][0] == (
            "no Node is ready: gone, here; gone: cni plugin not initialized")


def test_a_certificate_that_nobody_has_renewed(awake):
    past = {"metadata": {"annotations": {"flowrun/renew-after": "2020-01-01T00:00:00Z"}}}
    renewal = awake.seed.get("secrets", "kube-scheduler")["metadata"]["annotations"]["flowrun/renew-after"]
    awake.seed.patch("secrets", "kube-scheduler", past)
    try:
        assert problems(awake) == ["the certificate in Secret kube-scheduler is past its renewal; "
                                   "nothing is running flowrun for this shoot"]
    finally:
        awake.seed.patch("secrets", "kube-scheduler", {"metadata": {"annotations": {"flowrun/renew-after": renewal}}})
    assert not problems(awake)


def test_a_schedule_that_nobody_has_followed(shoots):
    shoot = shoots({"hibernation": {"schedules": [{"end": "* * * * *"}]}}, asleep=True)
    shoot.reconcile()
    states = shoot.seed.within(STATE_NAMESPACE)

    def sleeps_for(minutes):
        state = json.loads(states.secret(shoot.technical_id)["state.json"])
        since = (datetime.now(timezone.utc) - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
        state["sleep"].update(since=since, schedulesSince=since)
        states.patch("secrets", shoot.technical_id,
                     {"data": {"state.json": base64.b64encode(json.dumps(state).encode()).decode()}})

    missed = ["its schedule should have woken it; nothing is running flowrun for this shoot"]
    sleeps_for(5)
    assert problems(shoot) == missed
    cron_job = shoot.flowrun("jobs", "--image", "flowrun", "--schedule", "0 0 29 2 *", "--namespace", shoot.namespace,
                             "--output", "json").json["items"][-1]
    states.apply(cron_job)
    try:
        assert not problems(shoot)
        sleeps_for(20)
        assert problems(shoot) == missed
    finally:
        states.delete("cronjobs", cron_job["metadata"]["name"])
    shoot.run("pause")
    assert not problems(shoot)


@pytest.mark.slow
def test_healthy_at_once_after_a_wake_up_a_restore_and_a_new_member(shoots, tmp_path, age_key):
    shoot = shoots({"provider": None, **HIGHLY_AVAILABLE})
    shoot.reconcile()
    shoot.run("backup", "--to", tmp_path / "backups", "--recipient", age_key.recipient)

    def assert_healthy_and_led():
        lease = shoot.api.within("kube-system").get("leases", "kube-controller-manager")["spec"]
        shoot.run("status", "--check")
        [pod] = shoot.running_pods("role=controller-manager")
        assert lease["holderIdentity"]
        assert clock.parse(lease["acquireTime"]) > clock.parse(pod["metadata"]["creationTimestamp"])

    shoot.run("hibernate")
    shoot.run("wake")
    assert_healthy_and_led()
    shoot.run("restore", "--from", tmp_path / "backups", "--identity", age_key.identity, timeout=600)
    assert_healthy_and_led()
    lose_volume(shoot, 1)
    shoot.reconcile(timeout=600)
    assert_healthy_and_led()
