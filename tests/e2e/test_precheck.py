"""A fleet is read through one snapshot of the seed, and only the shoots that need a write are locked."""
import re

import pytest
import yaml

from harness import faults, until
from harness.outputs import metrics
from harness.shoot import STATE_NAMESPACE

SIZE = 16
PAGE = r"^/api/v1/secrets\?"


@pytest.fixture(scope="module")
def fleet(module_shoots, tmp_path_factory):
    """The project sorts before those of other tests, so that no list has to get past their objects. The names sort in
    one way as names, and in another as the API server's keys."""
    project = "00" + module_shoots.project
    names = ["a", "a-b", "a0", *(f"s{number}" for number in range(SIZE - 3))]
    shoots = [module_shoots(asleep=True, name=name, project=project) for name in names]
    manifests = tmp_path_factory.mktemp("fleet") / "fleet.yaml"
    manifests.write_text(yaml.safe_dump_all(shoot.manifest for shoot in shoots))
    shoots[0].flowrun("reconcile", "--shoot", manifests, "--max-shoots", 2, timeout=600)
    return shoots


@pytest.fixture
def reconcile(fleet, flowrun, proxy):
    def run(*args, **options):
        proxy.requests.clear()
        chosen = [] if "--shoot" in args else ["--all", "-n", fleet[0].namespace]
        result = flowrun("reconcile", *args, *chosen, "--kubeconfig", proxy.kubeconfig, "-o", "json", **options)
        # A run on all shoots also removes the unused add-on files of the whole seed, which other tests leave.
        proxy.requests[:] = [request for request in proxy.requests if "/secrets/addon-" not in request.path]
        return result
    return run


def locked(proxy):
    return {re.search(r"/leases/([^?]+)", write.path)[1] for write in proxy.writes if "/leases/" in write.path}


def events_of(result, shoot):
    return sorted((event["event"], event.get("task", ""), event.get("state", ""), sorted(event))
                  for event in result.events if event.get("shoot") == shoot.id)


def metrics_of(path, shoot):
    return {name: {labels: value for labels, value in samples.items() if shoot.id in labels}
            for name, samples in metrics(path).items()}


def test_an_unchanged_sleeping_shoot_costs_no_write_and_shows_as_any_run(fleet, reconcile, flowrun, proxy, tmp_path):
    shoot = fleet[0]
    alone = flowrun("reconcile", shoot.id, "-o", "json", "--metrics-file", "alone.prom")
    together = reconcile("--metrics-file", "together.prom")

    assert len(proxy.requests) <= 3 * SIZE and not proxy.writes
    assert events_of(together, shoot) == events_of(alone, shoot) != []

    before, after = (metrics_of(tmp_path / file, shoot) for file in ("alone.prom", "together.prom"))
    assert {name: set(samples) for name, samples in after.items()} == {
        name: set(samples) for name, samples in before.items()}
    success = "flowrun_last_success_timestamp_seconds"
    assert max(after[success].values()) > max(before[success].values())
    assert shoot.run("status").json["lastRun"]["state"] == "succeeded"

    reconcile("--only", "etcd", "--metrics-file", "part.prom")
    assert metrics_of(tmp_path / "part.prom", shoot)[success] == before[success]


@pytest.mark.parametrize("flags, year_of_success, vouches", [
    ([], 2100, True), ([], 2020, False), (["--in-window"], 2100, False)])
def test_runs_are_stored_unless_a_cron_job_vouches(fleet, reconcile, seed, proxy, flags, year_of_success, vouches):
    cron_job = fleet[0].flowrun("jobs", "--image", "flowrun", "--schedule", "0 0 29 2 *", "--namespace",
                                fleet[0].namespace, *flags, "--output", "json").json["items"][-1]
    states, name = seed.within(STATE_NAMESPACE), cron_job["metadata"]["name"]
    states.apply(cron_job)
    try:
        success = f"{year_of_success}-01-01T00:00:00Z"
        states.patch("cronjobs", f"{name}/status", {"status": {"lastSuccessfulTime": success}})
        reconcile("--max-shoots", 2)
    finally:
        states.delete("cronjobs", name)
    recorded = {shoot.id for shoot in fleet for write in proxy.writes
                if f"/configmaps/{shoot.technical_id}?" in write.path}
    assert recorded == (set() if vouches else {shoot.id for shoot in fleet})


def test_the_precheck_goes_on_with_smaller_pages_where_secrets_are_large(reconcile, proxy):
    def too_large(exchange):
        exchange.begin(200, {"Content-Length": str(33 << 20)})

    own_secrets = PAGE + "labelSelector=[^&!]*by%3Dflowrun&.*"
    first, later = (proxy.on(too_large, path=own_secrets + page) for page in (r"limit=\d+$", "&continue="))
    reconcile()
    assert first.hits and later.hits and not locked(proxy)


def test_only_shoots_that_need_a_run_are_locked(fleet, reconcile, proxy, tmp_path):
    drifted, robbed, unlabelled, changed, waiting = fleet[:5]
    drifted.seed.patch("deployments", "kube-apiserver", {"spec": {"revisionHistoryLimit": 7}})
    robbed.seed.delete("services", "etcd-main-client")
    unlabelled.seed.patch("secrets", "kube-scheduler", {"metadata": {"labels": {"app.kubernetes.io/managed-by": None}}})
    changed.change({"purpose": "testing"})
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump_all(shoot.manifest for shoot in fleet))

    result = reconcile("--shoot", "fleet.yaml")
    assert locked(proxy) == {shoot.technical_id for shoot in (drifted, robbed, unlabelled, changed)}
    assert not {event.get("state") for event in result.events} & {"failed", "retrying", "cancelled"}
    assert drifted.seed.get("deployments", "kube-apiserver")["spec"]["revisionHistoryLimit"] != 7
    assert robbed.seed.get("services", "etcd-main-client")
    assert events_of(result, waiting)


@pytest.mark.parametrize("command", ["status", "plan"])
def test_reading_a_fleet_takes_one_listing_and_tells_what_single_runs_do(fleet, flowrun, proxy, command):
    def told(*args):
        reports = flowrun(command, *args, "--kubeconfig", proxy.kubeconfig, "-o", "json").events
        return {report["shoot"]: {**report, "lastRunAgeSeconds": None} for report in reports}

    sound, broken = fleet[6:8]
    broken.seed.delete("deployments", "kube-apiserver")
    together = told("--all", "-n", sound.namespace)
    assert len(proxy.requests) <= 3 * SIZE and list(together) == sorted(shoot.id for shoot in fleet)
    assert told(sound.id) | told(broken.id) == {shoot.id: together[shoot.id] for shoot in (sound, broken)}

    refused = proxy.on(faults.status(403), path=r"^/apis/apps/v1/deployments\?")
    assert told("--all", "-n", sound.namespace) == together and refused.hits
    broken.reconcile()


@pytest.mark.slow
def test_an_awake_shoot_is_locked_only_for_a_write_or_for_upkeep(fleet, shoots, reconcile, proxy):
    shoot = shoots(project=fleet[0].namespace.removeprefix("garden-"))
    shoot.reconcile()

    def passes():
        reconcile()
        assert locked(proxy) <= {shoot.technical_id}
        return not proxy.writes

    until(passes, 120, "a run without a write")
    assert len(proxy.requests) <= 3 * SIZE

    system = shoot.api.within("kube-system")
    system.delete("daemonsets", "konnectivity-agent")
    assert not passes() and system.get("daemonsets", "konnectivity-agent")

    until(passes, 120, "a run without a write")
    shoot.seed.patch("namespaces", shoot.technical_id, {"metadata": {"annotations": {"flowrun/etcd-had-room": None}}})
    assert not passes() and any("/portforward" in request.path for request in proxy.requests)


def test_a_shoot_whose_lease_is_held_is_busy(fleet, reconcile, flowrun, proxy):
    shoot = fleet[5]
    rule = proxy.on(faults.silent, method="PUT", path=rf"/configmaps/{shoot.technical_id}\?")
    holder = flowrun.start("reconcile", shoot.id, "--kubeconfig", proxy.kubeconfig)
    until(lambda: rule.hits, what="the holder's write")
    proxy.on(faults.silent, method="PUT", path=rf"/configmaps/{shoot.technical_id}\?", times=99)
    result = reconcile(code=None)
    holder.kill()
    assert {event["shoot"]: event["state"] for event in result.events
            if event["event"] == "run" and event["state"] != "succeeded"} == {shoot.id: "busy"}
    shoot.run("hibernate")


def test_a_task_that_acts_by_itself_runs_once_and_under_the_lease(fleet, reconcile, proxy, tmp_path):
    (tmp_path / "own.graph").write_text("task count: Exec\n  command = echo >>runs\n")
    reconcile("own.graph", "--max-shoots", 2)
    assert len(locked(proxy)) == SIZE == len((tmp_path / "runs").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("fault", [faults.status(403), faults.expired])
def test_every_shoot_gets_a_run_if_a_list_fails(fleet, reconcile, proxy, fault):
    rule = proxy.on(fault, path=PAGE)
    reconcile("--max-shoots", 2)
    assert rule.hits and len(locked(proxy)) == SIZE
