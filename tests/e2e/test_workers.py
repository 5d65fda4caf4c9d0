"""kube-proxy, its two deliveries, and joining, on one running shoot. The tests play the kubelets and the manager."""
import copy
import math
import re
import ssl
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import ANY

import pytest
import yaml

from harness import Cluster, Proxy, crds as definitions, faults, kubelets, nodes, pool, until
from harness.credentials import answer
from harness.resource_manager import FINALIZER, ResourceManager
from sandbox import pki
from sandbox.programs import PREVIOUS_VERSION, VERSION

POOL, POOL_VERSION = "worker.gardener.cloud/pool", "worker.gardener.cloud/kubernetes-version"
CENTRAL = "shoot-core-kube-proxy"
MAIN = pool("main", labels={"example.com/disk": "ssd", "node-role.kubernetes.io/worker": ""},
            taints=[{"key": "dedicated", "value": "db", "effect": "NoSchedule"}])
WORKER_ADDRESS = "127.0.0.2"  # not the proxy's, which is the API server's
WAIT = "task ready: WaitUntilKubeProxyIsReady\n  timeout = 4s\n  retries = 0\n"


@pytest.fixture(scope="module")
def faulty(seed, tmp_path_factory):
    running = Proxy(seed, tmp_path_factory.mktemp("proxy"))
    yield running
    running.close()


@pytest.fixture(scope="module")
def running_shoot(module_shoots, crds, faulty):
    shoot = module_shoots({"provider": {"workers": [MAIN]}}, settings={
        "vpa": True, "tunnel": False, "isolation": False, "addons": [{"name": "coredns", "remove": True}],
        "kubeProxy": {"exposeMetrics": True}})
    faulty.intercept(shoot, inside=True)
    shoot.reconcile()
    return shoot


@pytest.fixture
def shoot(running_shoot, faulty):
    before = copy.deepcopy((running_shoot.manifest, running_shoot.settings))
    faulty.clear()
    yield running_shoot
    faulty.clear()
    for node in running_shoot.api.names("nodes"):
        running_shoot.api.delete("nodes", node)
    running_shoot.manifest, running_shoot.settings = before
    running_shoot.reconcile("--fresh")


@pytest.fixture(scope="module")
def system(running_shoot):
    return running_shoot.api.within("kube-system")


def daemon_sets(*pools):
    return {f"kube-proxy-{name}-v{VERSION}" for name in pools}


def set_pools(shoot, *names):
    shoot.change({"provider": {"workers": [pool(name) for name in names]}})


def add_node(cluster, name, pool_name, version=VERSION):
    cluster.apply({"kind": "Node", "metadata": {"name": name, "labels": {POOL: pool_name, POOL_VERSION: version}}})


def run(shoot, graph, code=0):
    (shoot.folder / "test.graph").write_text(graph)
    return shoot.reconcile("test.graph", code=code)


def delivered(shoot):
    """Without what a controller made, copying flowrun's label."""
    return {name: item for name, item in shoot.objects(inside=True).items()
            if "flowrun/bundle" in item["metadata"].get("annotations", {})}


def configurations(system):
    return [yaml.safe_load(item["data"]["config.yaml"]) for item in system.list("configmaps", "role=proxy")
            if "config.yaml" in item["data"]]


def test_unchanged_reconcile_writes_nothing_and_drift_is_repaired(shoot, system, faulty):
    shoot.reconcile()
    asked = [request for request in faulty.requests if request.cluster == "shoot"]
    assert asked and not any(request.write for request in asked)

    name, = daemon_sets("main")
    template = system.get("daemonsets", name)["spec"]["template"]
    system.kubectl("set", "image", f"daemonset/{name}", "kube-proxy=other")
    system.delete("serviceaccounts", "kube-proxy")
    system.delete("configmaps", f"flowrun-{CENTRAL}")
    shoot.reconcile()
    assert system.get("daemonsets", name)["spec"]["template"] == template
    assert system.get("serviceaccounts", "kube-proxy") and system.get("configmaps", f"flowrun-{CENTRAL}")


def test_what_others_add_to_flowruns_own_objects_is_removed(shoot, system, faulty):
    name, = daemon_sets("main")
    pod = "/spec/template/spec"
    edits = {("daemonsets", name): [(f"{pod}/containers/0/env", [{"name": "B"}]), (f"{pod}/hostPID", True),
                                    (f"{pod}/containers/-", {"name": "extra", "image": "x"})],
             ("services", "kube-proxy"): [("/spec/selector/b", "c"), ("/spec/ports/-", {"name": "b", "port": 81})]}
    intended = {key: system.get(*key)["spec"] for key in edits}
    for key, additions in edits.items():
        system.patch(*key, [{"op": "add", "path": path, "value": value} for path, value in additions])
    system.kubectl("patch", f"daemonset/{name}", "-p", '{"metadata":{"labels":{"a":"b"}},"spec":{"minReadySeconds":9}}')
    system.patch("configmaps", f"flowrun-{CENTRAL}", {"data": {"b": "2"}})

    def edit_first(exchange):
        system.patch("configmaps", f"flowrun-{CENTRAL}", {"data": {"c": "3"}})
        exchange.forward()
    rule = faulty.on(edit_first, f"/flowrun-{CENTRAL}", write=True)
    shoot.reconcile()
    assert {key: system.get(*key)["spec"] for key in edits} == intended
    assert rule.hits[0].status == 409 and set(system.get("configmaps", f"flowrun-{CENTRAL}")["data"]) == {"objects"}

    system.kubectl("rollout", "restart", f"daemonset/{name}")
    shoot.reconcile()
    live = system.get("daemonsets", name)
    assert live["metadata"]["labels"]["a"] == "b"
    assert "kubectl.kubernetes.io/restartedAt" in live["spec"]["template"]["metadata"]["annotations"]


def test_renamed_pool_stays_until_its_last_node_has_gone(shoot, system):
    add_node(system, "old", "main")
    add_node(system, "older", "main", PREVIOUS_VERSION)
    set_pools(shoot, "renamed")
    shoot.reconcile()
    assert system.names("daemonsets") == daemon_sets("main", "renamed") | {f"kube-proxy-main-v{PREVIOUS_VERSION}"}

    system.delete("nodes", "old")
    system.patch("nodes", "older", {"metadata": {"labels": {POOL_VERSION: None}}})
    assert f"kube-proxy-main-v{PREVIOUS_VERSION}" in shoot.run("plan", "--exit-code", code=3).stdout
    assert len(system.names("daemonsets")) == 3
    shoot.reconcile()
    assert system.names("daemonsets") == daemon_sets("renamed")
    assert system.names("configmaps", "role=pool") == {f"flowrun-{CENTRAL}-renamed-v{VERSION}"}


@pytest.mark.parametrize("taints", [[], MAIN["taints"]], ids=["plain", "tainted"])
def test_only_status_and_a_pool_with_taints_read_whole_nodes_and_only_once(shoot, system, faulty, taints):
    shoot.change({"provider": {"workers": [pool("main", taints=taints)]}})
    add_node(system, "one", "main")
    shoot.reconcile()
    for command in ("plan", "reconcile", "status"):
        faulty.clear()
        shoot.run(command, code=None)
        reads = [request for request in faulty.requests if request.cluster == "shoot" and "/nodes" in request.path]
        whole = [read for read in reads if "Metadata" not in read.headers["Accept"] and "limit=1" not in read.path]
        assert reads and len(whole) == (command == "status" or bool(taints)), command


def node_requests(faulty, method, path):
    return [request for request in faulty.requests if (request.cluster, request.method) == ("shoot", method)
            and re.match(f"/api/v1/nodes{path}", request.path)]


def test_nodes_are_marked_as_listed_unless_they_have_changed_since(shoot, system, faulty):
    foreign = {"key": "late", "effect": "NoSchedule"}

    def taint_first(exchange):
        system.patch("nodes", "one", {"spec": {"taints": [foreign]}})
        exchange.forward()

    add_node(system, "one", "main")
    add_node(system, "two", "main")
    faulty.on(taint_first, "/nodes/one", method="PATCH")
    shoot.reconcile()
    assert all(taint in system.get("nodes", "one")["spec"]["taints"] for taint in (foreign, *MAIN["taints"]))
    # A controller may change a new Node too.
    conflicts = [request for request in node_requests(faulty, "PATCH", "/") if request.status == 409]
    assert conflicts and len(node_requests(faulty, "GET", "/")) == len(conflicts)


def test_an_upgrade_lists_all_nodes_only_at_its_start_and_its_end(shoot, system, faulty):
    names = ("one", "two", "three")
    for name in names:  # Only their labels are outdated, so no machine has to do anything.
        nodes.join(system, name)
        system.patch("nodes", name, {"metadata": {"labels": {
            POOL_VERSION: PREVIOUS_VERSION, "flowrun/own-kubelet": "true"}}})
        system.patch("nodes", f"{name}/status", {"status": {"nodeInfo": {"kubeletVersion": f"v{VERSION}"}}})
    (shoot.folder / "labels.graph").write_text(
        "task choose: ChooseNodesToUpgrade\ntask labels: LabelUpgradedNodes\n  after = choose\n"
        "task finish: FinishNodeUpgrade\n  after = labels\n")
    result = shoot.run("nodes", "--upgrade", "--graph", "labels.graph")
    assert re.findall(r'"upgrading (\w+)"', result.stdout) == sorted(names)
    assert system.names("nodes", f"{POOL_VERSION}={VERSION}") == set(names)
    lists = node_requests(faulty, "GET", r"\?limit=500")
    assert len([request for request in lists if "Metadata" not in request.headers["Accept"]]) == 2


def test_failed_node_list_deletes_nothing(shoot, system, faulty):
    set_pools(shoot, "renamed")
    faulty.on(faults.status(403), r"/nodes\?labelSelector", cluster="shoot", skip=1, times=math.inf)
    result = shoot.reconcile(code=1)
    assert result.tasks("failed") == {"in-cluster.stale-proxies"}
    assert system.names("daemonsets") == daemon_sets("main", "renamed")

    assert shoot.reconcile("--fresh", code=1).tasks("failed") == {"kube-proxy"}
    assert [request for request in faulty.writes if request.method == "DELETE" and request.cluster == "shoot"] == []


def test_node_with_an_unreadable_version_stops_the_pruning(shoot, system):
    add_node(system, "odd", "main", "latest")
    set_pools(shoot, "renamed")
    assert f"Node odd: label {POOL_VERSION}" in shoot.reconcile(code=1).stdout
    assert system.names("daemonsets") == daemon_sets("main")


def test_object_that_somebody_took_over_is_not_pruned(shoot, system):
    name, = daemon_sets("main")
    system.patch("daemonsets", name, {"metadata": {"labels": {"app.kubernetes.io/managed-by": "helm"}}})
    set_pools(shoot, "renamed")
    shoot.reconcile()
    assert system.names("daemonsets") == daemon_sets("main", "renamed")


def test_mode_change_replaces_the_configuration(shoot, system):
    for mode in ("IPVS", "NFTables"):
        shoot.change({"kubernetes": {"kubeProxy": {"mode": mode}}})
        shoot.reconcile()
        assert [configuration["mode"] for configuration in configurations(system)] == [mode.lower()]
        pod = system.list("daemonsets")[0]["spec"]["template"]["spec"]
        assert {"name": "KUBE_PROXY_MODE", "value": mode.lower()} in pod["initContainers"][0]["env"]
        mounted = {volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume}
        assert mounted == system.names("configmaps", "role=proxy")


def test_autoscaler_comes_and_goes(shoot, system):
    definitions.install(system, "VerticalPodAutoscaler")
    shoot.change({"kubernetes": {"verticalPodAutoscaler": {"enabled": True}}})
    shoot.reconcile()
    assert {item["spec"]["targetRef"]["name"] for item in system.list("VerticalPodAutoscaler")} == daemon_sets("main")
    shoot.change({"kubernetes": {"verticalPodAutoscaler": None}})
    shoot.reconcile()
    assert system.list("VerticalPodAutoscaler") == []


def test_disabling_removes_all_of_kube_proxy(shoot, system):
    add_node(system, "node", "main")
    assert any("proxy" in name for name in delivered(shoot))
    shoot.change({"kubernetes": {"kubeProxy": {"enabled": False}}})
    shoot.reconcile()
    assert [name for name in delivered(shoot) if "prox" in name] == []


def test_wait_names_the_daemon_set_that_is_not_ready(shoot, system):
    name, = daemon_sets("main")
    until(lambda: system.get("daemonsets", name)["status"].get("observedGeneration"))
    run(shoot, WAIT.replace("4s", "1m"))
    add_node(system, "node", "main")
    until(lambda: system.get("daemonsets", name)["status"]["desiredNumberScheduled"])
    assert name in run(shoot, WAIT, code=1).stdout


def test_kubernetes_service_leads_to_the_address_unless_that_is_loopback(shoot):
    default = shoot.api.within("default")
    assert default.list("endpointslices") == default.list("endpoints") == []

    # The sandbox has only loopback, so the slice for another address comes from `render`.
    items = shoot.run("render", "--address", "192.0.2.7:6443").json["items"]
    wanted, = [item for item in items if item["kind"] == "EndpointSlice"]
    accepted = shoot.api.request("POST", f"{default.path('endpointslices')}?dryRun=All", wanted)
    assert [endpoint["addresses"] for endpoint in accepted["endpoints"]] == [["192.0.2.7"]]
    name = shoot.api.get("services", "kubernetes")["spec"]["ports"][0]["name"]
    assert accepted["ports"] == [{"name": name, "port": 6443, "protocol": "TCP"}]

    wanted, = [item for item in items if item["kind"] == "Endpoints"]
    twin = shoot.api.request("POST", f"{default.path('endpoints')}?dryRun=All", wanted)
    assert twin["subsets"] == wanted["subsets"] == [{"addresses": [{"ip": "192.0.2.7"}], "ports": accepted["ports"]}]
    assert twin["metadata"]["labels"]["endpointslice.kubernetes.io/skip-mirror"] == "true"


def bundle_secrets(shoot):
    return {name for name in shoot.seed.names("secrets") if name.startswith("managedresource-")}


def referred_secrets(shoot):
    return {item["spec"]["secretRefs"][0]["name"] for item in shoot.seed.list("ManagedResource")}


def mounts_exist(system):
    pod = system.list("daemonsets")[0]["spec"]["template"]["spec"]
    mounted = {volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume}
    return mounted == system.names("configmaps", "role=proxy")


def test_delivery_switches_both_ways_with_a_change(shoot, system):
    direct = {name: item for name, item in delivered(shoot).items() if "ConfigMap/flowrun-" not in name}
    shoot.settings["delivery"] = "managed-resource"
    with ResourceManager(shoot):
        shoot.reconcile()
        assert delivered(shoot).keys() == direct.keys()
        files = [text for name in referred_secrets(shoot) for text in shoot.seed.secret(name).values()]
        assert {f"{item['kind']}/{item['metadata']['name']}" for item in map(yaml.safe_load, files)} == set(direct)
        resources = shoot.seed.list("ManagedResource")
        shoot.reconcile()
        assert shoot.seed.list("ManagedResource") == resources

        shoot.settings["delivery"] = "direct"
        shoot.change({"kubernetes": {"kubeProxy": {"mode": "IPVS"}}})
        shoot.reconcile()
    assert shoot.seed.list("ManagedResource") == [] and bundle_secrets(shoot) == set()
    assert [configuration["mode"] for configuration in configurations(system)] == ["ipvs"] and mounts_exist(system)
    after = delivered(shoot)
    assert all(after[name]["metadata"]["uid"] == item["metadata"]["uid"]
               for name, item in direct.items() if "kube-proxy-config" not in name)
    for item in after.values():
        marks = [item["metadata"]["labels"], item["metadata"]["annotations"], item.get("spec")]
        assert not re.search("gardener.cloud/(origin|managed-by|no-cleanup)", str(marks))
    shoot.run("plan", "--exit-code")


def test_without_a_manager_nothing_is_lost_and_nothing_is_called_healthy(shoot, system):
    shoot.settings["delivery"] = "managed-resource"
    shoot.change({"kubernetes": {"kubeProxy": {"mode": "IPVS"}}})
    result = shoot.reconcile(code=1)
    assert "no resource manager has seen generation 1" in result.stdout and "--delivery direct" in result.stdout
    assert [configuration["mode"] for configuration in configurations(system)] == ["iptables"] and mounts_exist(system)
    problems = shoot.run("status", code=None).stdout
    assert f"ManagedResource {CENTRAL}: no resource manager has seen generation 1" in problems

    with ResourceManager(shoot):
        assert "--delivery direct" not in shoot.reconcile().stdout
    assert [configuration["mode"] for configuration in configurations(system)] == ["ipvs"] and mounts_exist(system)
    assert system.names("configmaps", "flowrun/inventory") == set()


def test_managed_resources_are_awaited_replaced_and_pruned(shoot, system):
    shoot.settings["delivery"] = "managed-resource"
    with ResourceManager(shoot):
        shoot.reconcile()
        run(shoot, WAIT.replace("4s", "1m"))
        name, = daemon_sets("main")
        add_node(system, "node", "main")
        until(lambda: system.get("daemonsets", name)["status"]["desiredNumberScheduled"])

        def timed_out_on_the_pod():  # On a busy machine, the time may be up before the wait begins.
            stdout = run(shoot, WAIT, code=1).stdout
            return f"DaemonSet kube-system/{name}: 0 of 1" in stdout and stdout
        assert "--delivery direct" not in until(timed_out_on_the_pod, 60)
        system.delete("nodes", "node")

        before = bundle_secrets(shoot)
        shoot.change({"kubernetes": {"kubeProxy": {"mode": "IPVS"}}})
        set_pools(shoot, "renamed")
        shoot.reconcile()
        until(lambda: bundle_secrets(shoot) == referred_secrets(shoot))
    assert before != bundle_secrets(shoot) and system.names("daemonsets") == daemon_sets("renamed")
    assert shoot.seed.names("ManagedResource", "role=pool") == {f"{CENTRAL}-renamed-v{VERSION}"}

    shoot.settings["delivery"] = "direct"
    set_pools(shoot, "main")
    shoot.reconcile()
    assert system.names("daemonsets") == daemon_sets("main") and shoot.seed.list("ManagedResource") == []


def serve_logs(folder, node, identity):
    """A kubelet's server: it trusts the CA that `join` gave it, and asks the API server what the caller may do."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            user = dict(part[0] for part in self.connection.getpeercert()["subject"])["commonName"]
            review = node.request("POST", node.path("subjectaccessreviews"), {"spec": {
                "user": user, "resourceAttributes": {"verb": "get", "resource": "nodes", "subresource": "proxy"}}})
            self.send_response(200 if review["status"]["allowed"] else 403)
            self.end_headers()
            self.wfile.write(f"a log for {user}".encode())

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "client-ca.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(identity.save(folder / "serving.pem"))
    server = HTTPServer((WORKER_ADDRESS, 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.handle_request, daemon=True).start()
    return server


def test_machine_joins_gets_its_pod_and_serves_logs(shoot, system, tmp_path):
    folder = tmp_path / "worker files"
    result = shoot.flowrun("join", shoot.id, "--pool", "main", "--dir", folder)
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == dict.fromkeys(
        ["bootstrap.kubeconfig", "client-ca.crt", "install", "kubelet.service", "kubelet.yaml", "node-labels"], 0o600)
    assert result.stdout == (folder / "bootstrap.kubeconfig").read_text()
    assert "node-role.kubernetes.io/worker" in result.stderr

    bootstrap = Cluster(folder / "bootstrap.kubeconfig")
    until(lambda: answer(bootstrap, "/api") != 401, what="the API server to learn of the token")
    assert answer(bootstrap, "/api/v1/secrets") == 403

    first = kubelets.client(shoot, kubelets.Request(bootstrap, "w1").issued(), tmp_path)
    node = kubelets.client(shoot, kubelets.Request(first, "w1").issued(), tmp_path)

    labels = dict(label.split("=") for label in (folder / "node-labels").read_text().strip().split(","))
    taints = yaml.safe_load((folder / "kubelet.yaml").read_text())["registerWithTaints"]
    assert taints == MAIN["taints"]
    assert labels == {"example.com/disk": "ssd", POOL: "main", POOL_VERSION: VERSION, "flowrun/trusted-cas": "1",
                      "flowrun/kubelet-configuration": ANY}
    node.request("POST", node.path("nodes"), {
        "metadata": {"name": "w1", "labels": labels}, "spec": {"taints": taints},
        "status": {"allocatable": {"cpu": "1", "memory": "1Gi", "pods": "10"},
                   "addresses": [{"type": "InternalIP", "address": WORKER_ADDRESS}]}})
    assert until(lambda: system.get("nodes", "w1")["spec"].get("podCIDR")).startswith("100.96.")
    pod, = until(lambda: [pod for pod in system.list("pods", "pool=main") if pod["spec"].get("nodeName") == "w1"])

    def logs(identity, code):
        with serve_logs(folder, node, identity) as kubelet:
            node.patch("nodes", "w1/status", {"status": {
                "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.server_port}}}})
            return system.kubectl("logs", pod["metadata"]["name"], "-c", "kube-proxy", code=code)

    assert "x509" in logs(pki.authority("self-signed"), code=1)
    serving = kubelets.Request(node, "w1", WORKER_ADDRESS)
    shoot.reconcile()
    assert logs(serving.issued(), code=0) == "a log for system:kube-apiserver:kubelet"
    assert "yes" in system.kubectl("auth", "can-i", "watch", "endpointslices", "--all-namespaces",
                                   "--as=system:serviceaccount:kube-system:kube-proxy")


def test_token_ends_with_its_validity(shoot, system, faulty, tmp_path):
    (tmp_path / "kubeconfig").write_text(shoot.flowrun("join", shoot.id, "--pool", "main", "--validity", "3s").stdout)
    secret = f"bootstrap-token-{Cluster(tmp_path / 'kubeconfig').user['token'][:6]}"
    assert [request.status for request in faulty.writes if secret.encode() in request.body] == [201]
    until(lambda: not system.get("secrets", secret), what="the token to expire")


def test_refused_join_makes_no_token_and_no_file(shoot, system, tmp_path):
    before = system.names("secrets")
    (tmp_path / "file").touch()
    for name, folder, cause in (("mian", "new", "has main"), ("main", "file", "Not a directory")):
        assert cause in shoot.flowrun("join", shoot.id, "--pool", name, "--dir", tmp_path / folder, code=2).stderr
    assert system.names("secrets") == before and not (tmp_path / "new").exists()

    (tmp_path / "blocked" / "node-labels").mkdir(parents=True)
    assert shoot.flowrun("join", shoot.id, "--pool", "main", "--dir", tmp_path / "blocked", code=1).stdout == ""
    assert [path.name for path in (tmp_path / "blocked").iterdir()] == ["node-labels"]


@pytest.mark.slow
def test_stale_pool_waits_for_the_wake_up_and_deletion_for_no_manager(running_shoot):
    """The last of the module, as it deletes the shoot."""
    shoot, main = running_shoot, f"{CENTRAL}-main-v{VERSION}"
    shoot.settings["delivery"] = "managed-resource"
    with ResourceManager(shoot):
        shoot.reconcile()
    shoot.run("hibernate")
    assert "asleep" in shoot.flowrun("join", shoot.id, "--pool", "main", code=2).stderr

    set_pools(shoot, "renamed")
    shoot.reconcile()
    assert "deletionTimestamp" not in shoot.seed.get("ManagedResource", main)["metadata"]
    with ResourceManager(shoot):
        shoot.run("wake")
        until(lambda: all(FINALIZER in shoot.seed.get("secrets", name)["metadata"].get("finalizers", [])
                          for name in referred_secrets(shoot)))
    assert shoot.seed.names("ManagedResource", "role=pool") == {f"{CENTRAL}-renamed-v{VERSION}"}

    shoot.run("delete")
    assert shoot.seed.get("namespaces", shoot.technical_id) is None
