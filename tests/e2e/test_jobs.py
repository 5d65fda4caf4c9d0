"""`jobs`: what it prints, and that it works in a seed with nothing but its own permissions."""
import json
import os
import re
from contextlib import suppress

import pytest
import yaml

from harness import FLOWRUN, until
from harness.shoot import STATE_NAMESPACE
from harness.resource_manager import ResourceManager
from sandbox import pki

IMAGE = "registry.example.com/flowrun:1"
ACCOUNT = f"system:serviceaccount:{STATE_NAMESPACE}:flowrun"


def printed(flowrun, *args):
    """By kind, so it has the CronJob that reconciles, and the account of the Jobs."""
    return {item["kind"]: item for item in flowrun("jobs", "--image", IMAGE, *args, "-o", "json").json["items"]}


def job_spec(objects):
    return objects["Job"]["spec"] if "Job" in objects else objects["CronJob"]["spec"]["jobTemplate"]["spec"]


def arguments(objects):
    return job_spec(objects)["template"]["spec"]["containers"][0]["args"]


def actions_by_exit_code(objects):
    return {code: rule["action"] for rule in job_spec(objects)["podFailurePolicy"]["rules"]
            for code in rule.get("onExitCodes", {}).get("values", [])}


def test_the_default_is_two_cron_jobs_with_their_access(flowrun):
    objects = printed(flowrun, "--schedule", "7 7 * * */7")
    assert list(objects) == ["Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding",
                             "CronJob"]
    *access, changes, reconcile = yaml.safe_load_all(
        flowrun("jobs", "--image", IMAGE, "--schedule", "7 7 * * */7").stdout)
    access = [item for item in access if item["metadata"]["name"] != "flowrun-monitor"]
    assert [*access, reconcile] == list(objects.values()) and changes["metadata"]["name"] == "flowrun-changes"
    assert objects["CronJob"]["spec"]["schedule"] == "7 7 * * */7"
    assert arguments(objects)[:2] == ["reconcile", "--all"]
    assert actions_by_exit_code(objects) == {2: "FailJob", 130: "Ignore", 143: "Ignore"}
    assert '"*"' not in json.dumps([objects["ClusterRole"], objects["Role"]])


def test_shards_make_an_indexed_job(flowrun):
    objects = printed(flowrun, "--shards", 3)
    spec = job_spec(objects)
    assert (spec["completionMode"], spec["completions"], spec["parallelism"]) == ("Indexed", 3, 3)
    assert "--shard=3" in arguments(objects) and actions_by_exit_code(objects)[2] == "FailIndex"


def test_each_wake_up_is_a_new_job(flowrun):
    first, second = (printed(flowrun, "--wake", "garden-dev/demo") for _ in range(2))
    assert list(first) == ["Job"] and arguments(first)[:2] == ["wake", "garden-dev/demo"]
    assert first["Job"]["metadata"]["name"] != second["Job"]["metadata"]["name"]


@pytest.mark.parametrize("args", [[], ["--wake", "demo"]])
def test_the_pods_follow_the_settings(flowrun, tmp_path, args):
    wanted = {"imagePullSecrets": [{"name": "mirror"}], "tolerations": [{"key": "dedicated", "operator": "Exists"}],
              "nodeSelector": {"example.com/pool": "planes"}, "priorityClassName": "high"}
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump({**wanted, "omitUserIDs": True, "exposure": "node-port"}))
    plain = job_spec(printed(flowrun, *args))["template"]["spec"]
    assert not wanted.keys() & plain.keys()
    assert plain["securityContext"].pop("runAsUser") == plain["securityContext"].pop("runAsGroup") == 65532
    assert job_spec(printed(flowrun, *args, "--config", "settings.yaml"))["template"]["spec"] == {**plain, **wanted}


@pytest.mark.parametrize("args, cause", [
    (["--schedule", "61 * * * *"], "--schedule"),
    (["--wake", "demo", "--shards", "2"], "runs once"),
    (["--wake", "--all"], "--wake"),
    (["--schedule", "0 7 * * 5-7"], "Sunday"),
    (["--wake", "$(HOME)"], "--wake: "),
    (["delete.graph"], "delete"),
    (["revoke.graph"], "revoke --everyone"),
    (["revoke.graph", "--schedule", "0 0 1 * *"], "revoke --everyone"),
    (["hibernate.graph"], "--schedule"),
    (["wake-up.graph"], "--schedule"),
    (["-"], "standard input"),
    (["--namespace", "a b"], "--namespace"),
    (["--image", "two words"], "--image"),
    (["--config", "missing.yaml"], "missing.yaml"),
    (["missing.graph"], "missing.graph"),
])
def test_bad_input_prints_nothing(flowrun, args, cause):
    result = flowrun("jobs", "--image", IMAGE, *args, code=2)
    assert result.stdout == "" and cause in result.stderr


def test_sleep_needs_a_schedule_and_no_graph_may_revoke(flowrun, tmp_path):
    nightly, morning = (printed(flowrun, graph, "--schedule", "0 7 * * *")
                        for graph in ("hibernate.graph", "wake-up.graph"))
    assert "hibernate.graph" in arguments(nightly) and "wake-up.graph" in arguments(morning)
    assert len({objects["CronJob"]["metadata"]["name"] for objects in (nightly, morning, printed(flowrun))}) == 3
    assert "wake-up.graph" in arguments(printed(flowrun, "wake-up.graph", "--wake", "demo"))
    (tmp_path / "mine.graph").write_text("include <revoke.graph>")
    assert "revoke --everyone" in flowrun("jobs", "mine.graph", "--image", IMAGE, code=2).stderr


@pytest.mark.parametrize("command, lacking", [
    ('./notify.sh "$FLOWRUN_SHOOT_NAME"', ["./notify.sh"]),
    ("sh tools/check.sh && python3 'my tool.py'|cat", ["tools/check.sh", "my tool.py"]),
    ("kubectl apply --filename=tools/check.sh; ../up.sh; ../up.sh", ["tools/check.sh", "../up.sh"]),
    ("FOLDER/tools/check.sh", ["FOLDER/tools/check.sh"]),
    ("/bin/sh -c 'echo tools' > ./log 2>>tools/check.sh", []),
])
def test_files_that_a_command_needs_and_the_job_lacks_are_named(flowrun, tmp_path, command, lacking):
    (tmp_path / "tools").mkdir()
    for name in ("tools/check.sh", "my tool.py"):
        (tmp_path / name).touch()
    (tmp_path / "mine.graph").write_text(f"task hook: Exec\n  command = {command.replace('FOLDER', str(tmp_path))}")
    warnings = flowrun("jobs", "mine.graph", "--image", IMAGE).stderr.replace(str(tmp_path), "FOLDER")
    assert re.findall(r"task hook uses (.*), which the Job does not carry", warnings) == lacking


def test_a_graph_that_cannot_travel_is_refused(flowrun, tmp_path):
    (tmp_path / "part.graph").write_text("task part: Noop\n")
    (tmp_path / "my.graph").write_text(f"\ninclude {tmp_path}/part.graph\n")
    assert "my.graph:2:9: " in flowrun("jobs", "my.graph", "--image", IMAGE, code=2).stderr
    (tmp_path / "my.graph").write_text("include part.graph\n" + "# padding\n" * 110_000)
    assert "ConfigMap holds" in flowrun("jobs", tmp_path / "my.graph", "--image", IMAGE, code=2).stderr


class Jobs:
    """Applies what `jobs` prints, for the shoots of one namespace. The sandbox runs the pods."""

    def __init__(self, flowrun, seed, namespace):
        self.flowrun, self.seed, self.namespace = flowrun, seed.within(STATE_NAMESPACE), namespace
        self.made = []

    def _apply(self, *args):
        objects = printed(self.flowrun, *args, "--namespace", self.namespace)
        self.made += [item for kind, item in objects.items() if kind in ("CronJob", "Job", "ConfigMap", "Secret")]
        self.seed.kubectl("apply", "--warnings-as-errors", "--filename=-",
                          input=yaml.safe_dump_all(objects.values()))
        return objects

    def install(self, *args):
        return self._apply(*args, "--schedule", "0 0 29 2 *")["CronJob"]

    def fire(self, cron_job):
        name = f"{self.namespace}-{len(self.made)}"
        self.made.append(self.seed.apply({"kind": "Job", "metadata": {"name": name},
                                          "spec": cron_job["spec"]["jobTemplate"]["spec"]}))
        return name

    def wake(self, shoot):
        return self._apply("--wake", shoot.name)["Job"]["metadata"]["name"]

    def credentials(self):
        """Flags with which a command from outside acts as the Jobs' account."""
        user = {"token": self.seed.token("flowrun")}
        path = pki.write_kubeconfig(self.flowrun.folder / "account", self.seed.server, self.seed.ca, user)
        return "--kubeconfig", path

    def end(self, name):
        """The condition that ends the Job."""
        return until(lambda: [condition for condition in self.seed.get("jobs", name)["status"].get("conditions", [])
                              if condition["type"] in ("Complete", "Failed")], 180, f"Job {name}")[0]

    def pods(self, name):
        return self.seed.list("pods", f"job-name={name}")

    def logs(self, name):
        return [self.seed.request("GET", self.seed.path("pods", f"{pod['metadata']['name']}/log"), accept="*/*")
                for pod in self.pods(name)]

    def complete(self, name):
        assert self.end(name)["type"] == "Complete", self.logs(name)

    def close(self):
        for item in self.made:
            self.seed.delete(item["kind"], item["metadata"]["name"], propagationPolicy="Background")


@pytest.fixture
def jobs(flowrun, seed, sandbox, shoots):
    with suppress(FileExistsError):
        (sandbox / "bin/flowrun").symlink_to(FLOWRUN)
    runner = Jobs(flowrun, seed, shoots.namespace)
    yield runner
    runner.close()


@pytest.mark.parametrize("secret", ["", "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: extra}}"],
                         ids=["in a ConfigMap", "in a Secret"])
def test_a_custom_graph_travels_with_its_files_to_every_shard(jobs, shoots, tmp_path, secret):
    files = {"graphs/my graph.graph": "include <shoot.graph>\ninclude ../common/extra.graph\n",
             "common/extra.graph": "task extra: Apply\n  target = seed\n  file = data/extra.yaml\n",
             "common/data/extra.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {a: $(b)}}"}
    files["common/data/extra.yaml"] += secret
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    members = [shoots(asleep=True) for _ in range(3)]
    for shoot in members:
        shoot.reconcile()

    name = jobs.fire(jobs.install("graphs/my graph.graph", "--shards", 2))
    assert {item["kind"] for item in jobs.made} & {"ConfigMap", "Secret"} == {"Secret" if secret else "ConfigMap"}
    jobs.complete(name)
    assert len(jobs.pods(name)) == 2
    assert [shoot.seed.get("configmaps", "extra")["data"] for shoot in members] == [{"a": "$(b)"}] * 3


def test_a_refusal_fails_the_job_at_once_with_its_cause(jobs, shoots):
    shoot = shoots(asleep=True)
    shoot.reconcile()
    shoot.seed.patch("namespaces", shoot.technical_id, {"metadata": {"annotations": {"flowrun/shoot": "garden-x/y"}}})

    name = jobs.fire(jobs.install())
    assert jobs.end(name)["reason"] == "PodFailurePolicy"
    (pod,) = jobs.pods(name)
    ending = pod["status"]["containerStatuses"][0]["state"]["terminated"]
    assert ending["exitCode"] == 2 and "belongs to the Shoot garden-x/y" in ending["message"]


def test_inside_the_seed_the_service_stands_in_for_a_loopback_address(shoots, tmp_path):
    (tmp_path / "show.graph").write_text('task show: Exec\n  command = grep server: "$FLOWRUN_SHOOT_KUBECONFIG"\n')
    shoot = shoots(asleep=True, settings={"address": "localhost:30443", "service": {"port": 8443}})
    shoot.reconcile()

    def server(**env):
        stderr = shoot.flowrun("reconcile", tmp_path / "show.graph", shoot.id, env=env).stderr
        return re.search(r"https://([\w.:-]+)", stderr)[1]
    host, port = shoot.seed.server.removeprefix("https://").split(":")
    service = f"kube-apiserver.{shoot.technical_id}.svc:8443"
    assert server(FLOWRUN_JOB="true") == server(KUBERNETES_SERVICE_HOST=host, KUBERNETES_SERVICE_PORT=port) == service
    assert server() == server(KUBERNETES_SERVICE_HOST="127.0.0.9", KUBERNETES_SERVICE_PORT=port) == "localhost:30443"
    assert "https://localhost:30443" in shoot.flowrun("kubeconfig", shoot.id, env={"FLOWRUN_JOB": "true"}).stdout


@pytest.mark.slow
def test_the_second_cron_job_stores_the_changes(jobs, shoots, bucket, age_key):
    secret = {"kind": "Secret", "metadata": {"name": f"bucket-{shoots.project}"}, "stringData": bucket.env}
    jobs.made.append(jobs.seed.apply(secret))
    shoot = shoots({"provider": None}, settings={"backup": {
        "to": bucket.url, "endpoint": bucket.store.endpoint, "secretName": secret["metadata"]["name"],
        "recipients": [age_key.recipient]}})
    shoot.reconcile()
    shoots(asleep=True).reconcile()
    jobs.install()
    shoot.api.apply({"kind": "ConfigMap", "metadata": {"name": "new"}})
    items = jobs.flowrun("jobs", "--image", IMAGE, "--namespace", shoots.namespace, "-o", "json").json["items"]
    jobs.complete(jobs.fire(items[-2]))
    assert [key.split("/")[:3] for key in bucket.keys() if key.startswith("_")] == [["_changes", *shoot.id.split("/")]]


def test_a_job_repairs_a_shoot_whose_address_only_the_operator_can_reach(jobs, shoots, proxy):
    shoot = shoots()
    proxy.intercept(shoot, inside=True)
    shoot.reconcile()
    shoot.api.within("kube-system").delete("serviceaccounts", "kube-proxy")
    proxy.clear()
    jobs.complete(jobs.fire(jobs.install()))
    assert shoot.api.within("kube-system").get("serviceaccounts", "kube-proxy") and not proxy.requests


def granted(*roles):
    return {(verb, resource) for role in roles for rule in role["rules"]
            for verb in rule["verbs"] for resource in rule["resources"]}


def audited(log):
    """The account's requests, as pairs of verb and resource, and those that were refused."""
    used, refused = set(), []
    for event in (json.loads(line) for line in log if ACCOUNT in line and re.fullmatch(r'{"kind":"Event".*}\n', line)):
        if event["user"]["username"] != ACCOUNT or "objectRef" not in event:
            continue
        resource = "/".join(filter(None, map(event["objectRef"].get, ("resource", "subresource"))))
        code = event.get("responseStatus", {}).get("code")
        used |= {(event["verb"], resource), *([("create", resource)] if code == 201 else [])}
        refused += [event["requestURI"]] if code == 403 else []
    return used, refused


def drive_a_running_shoot(jobs, shoot, age_key):
    cron_job = jobs.install()
    shoot.reconcile("--only", "namespace")
    jobs.complete(jobs.fire(cron_job))
    shoot.login().apply({"kind": "ConfigMap", "metadata": {"name": "kept"}})

    shoot.seed.delete("deployments", "kube-scheduler")
    jobs.seed.delete("leases", shoot.technical_id)
    jobs.complete(jobs.fire(cron_job))
    assert shoot.seed.get("deployments", "kube-scheduler")["status"]["readyReplicas"] == 1

    shoot.run("hibernate", *jobs.credentials())
    shoot.run("backup", "--to", "backups", "--recipient", age_key.recipient, *jobs.credentials())
    jobs.complete(jobs.fire(cron_job))
    assert not shoot.seed.list("pods")
    jobs.complete(jobs.wake(shoot))
    assert shoot.login().get("configmaps", "kept")

    plain = shoot.settings
    shoot.settings = {**plain, "delivery": "managed-resource", "featureGates": {"HVPA": True}}
    with ResourceManager(shoot):
        shoot.reconcile("--only", "kube-proxy", *jobs.credentials())
    shoot.settings = plain
    shoot.reconcile(*jobs.credentials())


def drive_the_optional_parts(jobs, shoot, elsewhere):
    """Returns the Role that the account made for the VPN."""
    shoot.reconcile()
    plain = shoot.settings
    elsewhere.apply({"kind": "Service", "metadata": {"name": "gateway"},
                     "spec": {"type": "LoadBalancer", "ports": [{"port": 443}]}})
    shoot.annotate("alpha.control-plane.shoot.gardener.cloud/high-availability-vpn", "true")
    shoot.settings = {**plain, "vpa": True, "vpn": True, "exposure": "sni", "domains": {"internal": "example.com"},
                      "istio": {"namespace": elsewhere.namespace, "service": "gateway"}}
    shoot.reconcile(*jobs.credentials())
    (role,) = shoot.seed.list("roles")

    shoot.settings = {**plain, "exposure": "node-port", "isolation": True,
                      "monitoring": {"namespace": elsewhere.namespace}}
    plugin = {"name": "PodNodeSelector", "config": {"podNodeSelectorPluginConfig": {}}}
    shoot.change({"provider": {"workers": []}, "kubernetes": {"kubeAPIServer": {"admissionPlugins": [plugin]}}})
    shoot.reconcile(*jobs.credentials())
    shoot.reconcile(*jobs.credentials(), "--only", "address")  # which now reads the noted Node

    shoot.settings = {**plain, "service": {"releaseWhenHibernated": True}}
    shoot.reconcile(*jobs.credentials())
    return role


def drive_a_fleet(jobs, shoots, flowrun):
    """So many shoots get a precheck."""
    manifests = yaml.safe_dump_all(shoots(asleep=True).manifest for _ in range(12))
    for credentials in ([], jobs.credentials()):
        flowrun("reconcile", "--shoot", "-", "--only", "namespace", *credentials, input=manifests)


def test_the_account_drives_a_life_cycle_and_may_do_no_more(jobs, shoots, sandbox, crds, flowrun, age_key):
    with open(sandbox / "audit.log") as log:
        log.seek(0, os.SEEK_END)
        running = shoots()
        drive_a_running_shoot(jobs, running, age_key)
        vpn_role = drive_the_optional_parts(jobs, shoots(asleep=True), running.seed)
        drive_a_fleet(jobs, shoots, flowrun)
        flowrun("wake", f"{shoots.namespace}/unknown", "unknown-too", *jobs.credentials(), code=2)
        used, refused = audited(log)
    assert refused == []

    objects = printed(flowrun)
    spare = granted(objects["ClusterRole"], objects["Role"]) - used - granted(vpn_role)
    # Only a wait that lasts comes to watch what it has listed, and to look for the reason.
    for_long_waits = {("get", "pods/log"), ("list", "events"), ("list", "storageclasses"),
                      *(("watch", resource) for verb, resource in used if verb == "list")}
    for_kubernetes_1_35 = {("create", "pods/portforward")}
    for_etcd_s_upkeep = {("create", "pods"), ("delete", "pods"), ("patch", "persistentvolumeclaims")}
    assert spare - for_long_waits - for_kubernetes_1_35 - for_etcd_s_upkeep == set()
