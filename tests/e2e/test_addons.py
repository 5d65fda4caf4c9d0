"""Add-ons in a seed and a shoot: stored, delivered and pruned."""
import base64
import json
import os
import secrets
import shutil
import signal
from pathlib import Path

import pytest
import yaml

from harness import ROOT, ApiError, backups, faults, until
from harness.addons import WEB, config_map, write
from harness.resource_manager import ResourceManager
from harness.shoot import STATE_NAMESPACE

CLAIM = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
         "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
GUARD = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
         "metadata": {"name": "guard"}, "webhooks": [{
             "name": "guard.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
             "timeoutSeconds": 1,  # The sandbox has no tunnel, so a call hangs.
             "clientConfig": {"service": {"namespace": "default", "name": "guard"}},
             "objectSelector": {"matchLabels": {"guarded": "yes"}},
             "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"],
                        "operations": ["CREATE"]}]}]}


def addon(shoot, name, *objects, **entry):
    write(shoot.folder, f"addons/{name}.yaml", *objects)
    return {"name": name, "path": f"addons/{name}.yaml", **entry}


def said(result, kind="note"):
    return "\n".join(event["message"] for event in result.events if event["event"] == kind)


def states(shoot, code):
    """Without CoreDNS, which every shoot with workers has."""
    rows = shoot.run("status", "--check", code=code).json["addons"]
    return {row["name"]: row["state"] for row in rows if row["name"] != "coredns"}


def stored_contents(shoot):
    return shoot.seed.within(STATE_NAMESPACE).names("secrets", "flowrun/addon-content")


@pytest.mark.slow
@pytest.mark.exclusive  # The clean-up of any other run could remove these files first.
def test_files_are_stored_once_and_removed_when_nothing_needs_them(shoots, proxy):
    pair, mark = [shoots(asleep=True), shoots(asleep=True)], secrets.token_hex(8)

    def give(shoot, version):
        before = stored_contents(shoot)
        shoot.settings["addons"] = [addon(shoot, "a", config_map("a", {"version": f"{mark}-{version}"}))]
        shoot.reconcile("--only", "namespace")
        state = shoot.seed.within(STATE_NAMESPACE).secret(shoot.technical_id)["state.json"]
        return "addon-" + json.loads(state)["settings"]["addons"][0]["content"], before

    first, before = give(pair[0], 1)
    assert first not in before and give(pair[1], 1)[0] == first
    second, _ = give(pair[0], 2)
    assert {first, second} <= stored_contents(pair[0])
    give(pair[1], 2)
    assert first not in stored_contents(pair[0])

    # One shoot takes up files that the other's clean-up has found unused, and whose deletion then seems to fail.
    def overtake(exchange):
        give(pair[1], 3)
        exchange.send_upstream()
        faults.status(403)(exchange)
    third, _ = give(pair[0], 3)
    pair[0].flowrun.env["KUBECONFIG"] = proxy.kubeconfig
    race = proxy.on(overtake, third, method="DELETE")
    give(pair[0], 2)
    assert race.hits and third in stored_contents(pair[0])
    give(pair[1], 2)

    # Only a run on all shoots looks for files that none of its own has given up.
    stray = "addon-" + secrets.token_hex(16)
    pair[0].seed.within(STATE_NAMESPACE).apply(
        {"kind": "Secret", "metadata": {"name": stray, "labels": {"flowrun/addon-content": stray[6:]}}})
    proxy.clear()
    give(pair[0], 2)
    assert not [request for request in proxy.requests if "shoot-name" in request.path]
    pair[0].flowrun("reconcile", "--all", "--namespace", shoots.namespace, "--only", "namespace")
    assert stray not in stored_contents(pair[0])
    for shoot in pair:
        assert second in stored_contents(shoot)
        shoot.run("delete")
    assert second not in stored_contents(pair[0])


@pytest.fixture(scope="module")
def running(module_shoots):
    shoot = module_shoots()
    shoot.manifest["metadata"]["labels"] = {"tier": "prod"}
    shoot.reconcile()
    return shoot


@pytest.fixture
def shoot(running):
    """It has only the default add-on before or after a test."""
    yield running
    running.settings["addons"] = [{"name": name, "remove": True} for name in states(running, None)]
    running.reconcile()


def test_memory_does_not_follow_the_sum_of_the_add_ons(shoot):
    def peaks(count):
        data = {"a": str(count) * 900_000}
        shoot.settings["addons"] = [
            addon(shoot, name, *(json.dumps(config_map(f"{name}-{part}", data)) for part in range(3)))
            for name in (f"large-{number}" for number in range(count))]
        env = {"ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:quarantine_size_mb=0"}  # Or freed memory would count.
        return [shoot.start(command, env=env).peak_memory() for command in ("reconcile", "reconcile", "plan", "status")]

    one, six = peaks(1), peaks(6)
    assert all(many < few + 30 for few, many in zip(one, six)), (one, six)


def test_an_add_on_from_its_arrival_to_its_removal(shoot, age_key, tmp_path):
    shop, values = shoot.api.within("shop"), {"replicas": 2, "tag": "a"}
    empty = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "filled"}}
    shoot.settings["addons"] = [{"name": "flannel"}, addon(
        shoot, "web", WEB, CLAIM, empty, config_map("old"), namespace="shop", selector="tier=prod", after=["flannel"],
        values=values)]
    planned = {(change["kind"], change["name"]) for change in shoot.run("plan", "--exit-code", code=3).json["changes"]}
    assert {("Deployment", "web"), ("DaemonSet", "flannel"), ("Namespace", "shop")} <= planned
    shoot.reconcile()
    until(lambda: states(shoot, 0) == {"flannel": "ready", "web": "no workers"}, what="the controllers")
    assert "web, no workers" in shoot.flowrun("status", shoot.id).stdout

    # Without any file, drift is repaired and what others added stays.
    shutil.rmtree(shoot.folder / "addons")
    shop.patch("secrets", "filled", {"stringData": {"key": "made later"}})
    shop.delete("configmaps", "old")
    assert states(shoot, 1)["web"] == "failed"
    assert said(shoot.run("wake"), "changed") == "created ConfigMap shop/old"
    assert shop.secret("filled") == {"key": b"made later"}
    shoot.flowrun("plan", shoot.id, "--exit-code")

    shoot.settings["addons"][1] = addon(shoot, "web", WEB, CLAIM, empty, namespace="shop", selector="tier=prod",
                                        values={**values, "replicas": 3})
    changes = {change["name"]: change for change in shoot.run("plan").json["changes"]}
    assert changes["old"]["action"] == "delete" and changes["web"]["after"]["spec"]["replicas"] == 3
    assert changes[shoot.name]["after"]["settings"]["addons"][1]["values"] == {
        "replicas": "(hidden, new)", "tag": "(hidden)"}
    shoot.reconcile()
    assert not shop.get("configmaps", "old") and shop.get("deployments", "web")["spec"]["replicas"] == 3
    shutil.rmtree(shoot.folder / "addons")
    shoot.run("backup", "--to", tmp_path / "backups", "--recipient", age_key.recipient)
    [backup] = backups.listed(shoot, "--from", tmp_path / "backups")
    files = backups.unpack(Path(backup["file"]).read_bytes(), age_key)
    state = json.loads(files["state.json"])
    assert {item["metadata"]["name"] for item in json.loads(files["state-secrets.json"])["items"]} == {
        "addon-" + state["settings"]["addons"][1]["content"]}
    shoot.run("rollback")
    assert shop.get("configmaps", "old") and shop.get("deployments", "web")["spec"]["replicas"] == 2

    shoot.settings["addons"] = [addon(shoot, "web", WEB, selector="tier=dev", values=values)]
    notes = said(shoot.reconcile())
    assert "flannel stays as it is, although the settings no longer list it" in notes
    assert "web stays as it is, although its selector does not match" in notes
    assert states(shoot, 0) == {"flannel": "not selected", "web": "not selected"} and shop.get("deployments", "web")

    shoot.settings["addons"] = [{"name": "web", "remove": True}]
    notes = said(shoot.reconcile())
    assert "PersistentVolumeClaim shop/data" in notes and "Namespace shop" in notes
    assert not shop.get("deployments", "web") and not shop.get("secrets", "filled")
    assert shop.get("persistentvolumeclaims", "data") and states(shoot, 0) == {"flannel": "not selected"}


def test_without_managed_resources_definitions_and_what_was_there_stay_too(shoot):
    definition = definition_of("gadgets", "v1")
    default = shoot.api.within("default")
    default.apply(config_map("earlier"))
    shoot.settings["addons"] = [addon(shoot, "gadgets", definition, config_map("earlier", {"c": "d"}))]
    shoot.reconcile()
    shoot.settings["addons"] = [{"name": "gadgets", "remove": True}]
    notes = said(shoot.reconcile())
    assert "gadgets.example.test stays" in notes and "default/earlier stays, as flowrun did not create it" in notes
    assert shoot.api.get("customresourcedefinitions", "gadgets.example.test") and default.get("configmaps", "earlier")


def case(name, file="objects.yaml"):
    return list(yaml.safe_load_all((ROOT / "tests/cases" / name / file).read_text()))


def definition_of(plural, *served, unserved=()):
    versions = [{"name": name, "served": name in served, "storage": name == [*unserved, *served][0],
                 "schema": {"openAPIV3Schema": {"type": "object"}}} for name in [*unserved, *served]]
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.example.test"},
            "spec": {"group": "example.test", "scope": "Cluster", "versions": versions,
                     "names": {"kind": plural[:-1].title(), "plural": plural}}}


def planned(shoot, action):
    return {change["name"]: change for change in shoot.run("plan").json["changes"]
            if change["action"] == action and change["cluster"] == "shoot"}


@pytest.fixture(params=["direct", pytest.param("managed-resource", marks=pytest.mark.slow)])
def either_way(request, shoot):
    """The shoot, with each way of delivery."""
    if request.param == "direct":
        yield shoot
        return
    request.getfixturevalue("crds")
    shoot.settings["delivery"] = request.param
    with ResourceManager(shoot):
        yield shoot
        del shoot.settings["delivery"]
        shoot.reconcile()


def test_objects_stay_in_place_when_they_move_and_when_they_ask_to(either_way):
    shoot, namespace = either_way, f"n{secrets.token_hex(4)}"
    inside, key = shoot.api.within(namespace), case("addon-rename-deletes")[0]
    once = config_map("once", annotations={"flowrun/create-only": "true"})
    marked = [*case("addon-keep-ignored"),
              config_map("argo", annotations={"argocd.argoproj.io/sync-options": "ServerSideApply=true, Prune=false"}),
              config_map("flux", labels={"kustomize.toolkit.fluxcd.io/prune": "disabled"})]

    def present():
        return {item["metadata"]["name"]: item["metadata"]["uid"] for kind in ("secrets", "configmaps")
                for item in inside.list(kind) if item["metadata"]["name"] != "kube-root-ca.crt"}

    def give(*removed, after=(), **contents):
        shoot.settings["addons"] = [addon(shoot, name, *objects, namespace=namespace, after=list(after)[:number])
                                    for number, (name, objects) in enumerate(contents.items())]
        shoot.settings["addons"] += [{"name": name, "remove": True} for name in removed]

    database = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "database"}, "spec": {
        "replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        "selector": {"matchLabels": {"app": "database"}}, "template": {
            "metadata": {"labels": {"app": "database"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}}}
    give(signer=[key, once, config_map("dropped"), config_map("by-hand"), database, *marked])
    shoot.reconcile()
    inside.patch("secrets", "signing-key", {"stringData": {"key": "generated"}})
    inside.patch("configmaps", "by-hand", {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    first = present()
    del first["dropped"]

    give("signer", renamed=[key, once])
    assert not {"signing-key", "once", "helm-key"} & planned(shoot, "delete").keys()
    notes = said(shoot.reconcile())
    assert present() == first and states(shoot, 0) == {"renamed": "ready"}
    assert "helm-key stays, as helm.sh/resource-policy asks to keep it" in notes and "gardener-key stays" in notes

    give(again=[key, once])  # The old name is only left out.
    assert "stays as it is" not in said(shoot.reconcile()) and states(shoot, 0) == {"again": "ready"}
    give(again=[once], later=[key], after=["again"])
    shoot.reconcile()
    give(again=[key], later=[once], after=["again"])
    shoot.reconcile()
    assert present() == first and inside.secret("signing-key") == {"key": b"generated"}
    assert not said(shoot.reconcile(), "changed")

    give("again", "later")
    shoot.reconcile()
    assert present().keys() == {"helm-key", "gardener-key", "argo", "flux", "by-hand"}
    assert inside.get("statefulsets", "database")


def test_an_object_is_not_forgotten_if_its_taker_never_arrives(either_way, tmp_path):
    shoot, graph = either_way, tmp_path / "once.graph"
    graph.write_text("task addons: DeployAddons")
    default, name = shoot.api.within("default"), f"n{secrets.token_hex(4)}"
    shoot.settings["addons"] = [addon(shoot, "giver", config_map(name))]
    shoot.reconcile()

    taken = {"apiVersion": "v1", "kind": "ServiceAccount",
             "metadata": {"name": "kube-proxy", "namespace": "kube-system"}}
    shoot.settings["addons"] = [addon(shoot, "taker", config_map(name), taken), {"name": "giver", "remove": True}]
    assert "cannot take ServiceAccount kube-system/kube-proxy" in shoot.reconcile(graph, code=1).stderr
    assert default.get("configmaps", name)
    shoot.settings["addons"] = [{"name": "taker", "remove": True}]
    shoot.reconcile()
    assert not default.get("configmaps", name)


def test_the_default_coredns_takes_over_what_a_removed_add_on_leaves(shoot):
    system = shoot.api.within("kube-system")
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "kube-dns", "namespace": "kube-system"},
               "spec": {"ports": [{"name": "dns", "port": 53, "protocol": "UDP"}]}}
    corefile = config_map("coredns", {"Corefile": "mine"}, namespace="kube-system")
    shoot.settings["addons"] = [addon(shoot, "dns", service, corefile)]
    shoot.reconcile()
    uid = system.get("services", "kube-dns")["metadata"]["uid"]

    # While the default yields, it takes nothing.
    shoot.settings["addons"] = [addon(shoot, "dns", service)]
    shoot.reconcile()
    assert not system.get("configmaps", "coredns")

    shoot.settings["addons"] = [{"name": "dns", "remove": True}]
    shoot.reconcile()
    assert system.get("services", "kube-dns")["metadata"]["uid"] == uid and system.get("configmaps", "coredns")


def test_a_renaming_repeats_no_job_and_waits_until_all_files_can_be_read(shoot, tmp_path):
    default, graph = shoot.api.within("default"), tmp_path / "once.graph"
    graph.write_text("task addons: DeployAddons\n  retries = 0")
    objects = [*case("apply-reruns-finished-job"), config_map("unique", {"a": secrets.token_hex(8)})]
    shoot.settings["addons"] = [addon(shoot, "first", *objects)]
    assert "created Job" in said(shoot.reconcile(graph), "changed")
    until(lambda: not default.get("jobs", "set-up"), what="Kubernetes to remove the Job")

    shoot.settings["addons"] = [addon(shoot, "second", *objects), {"name": "first", "remove": True}]
    shoot.reconcile("--only", "namespace")
    seed = shoot.seed.within(STATE_NAMESPACE)
    state = json.loads(seed.secret(shoot.technical_id)["state.json"])
    seed.delete("secrets", "addon-" + state["settings"]["addons"][0]["content"])
    assert "add-on first: nothing is deleted until" in shoot.flowrun("reconcile", graph, shoot.id, code=1).stderr
    assert default.get("configmaps", "unique")

    changed = said(shoot.reconcile(graph), "changed")
    assert "Job" not in changed and "deleted ConfigMap default" not in changed and default.get("configmaps", "unique")


def test_what_cannot_be_changed_is_replaced(either_way):
    shoot = either_way
    shoot.settings["addons"] = [addon(shoot, "disks", *case("addon-immutable-field", "release-1.yaml"))]
    shoot.reconcile()
    shoot.settings["addons"] = [addon(shoot, "disks", *case("addon-immutable-field", "release-2.yaml"))]
    changes = planned(shoot, "change")
    assert {name for name, change in changes.items() if change.get("replaced")} == {"fast", "agent"}
    assert changes["agent"]["after"]["spec"]["selector"] == {"matchLabels": {"app": "agent"}}
    assert {"effect": "StorageClass fast in the shoot is replaced", "mark": "replacement",
            "shoots": [shoot.id]} in shoot.run("plan", "--summary").json["groups"]
    shoot.reconcile()
    assert shoot.api.get("storageclasses", "fast")["parameters"]["encrypted"] == "true"
    assert shoot.api.get("daemonsets", "agent")["spec"]["selector"] == {"matchLabels": {"app": "agent"}}
    shoot.run("plan", "--exit-code")


@pytest.mark.slow
def test_rights_outlast_the_pods_that_use_them(shoot, tmp_path):
    default = shoot.api.within("default")
    shoot.settings["addons"] = [addon(shoot, "guard", *case("addon-remove-rights-before-pods"))]
    shoot.reconcile()
    [pod] = until(lambda: default.names("pods", "app=guard"), what="the pod")
    shoot.settings["addons"] = [{"name": "guard", "remove": True}]
    for _ in range(2):  # The second run does not find the Deployment any more.
        run = shoot.start("reconcile")
        until(lambda: "has not ended" in run.so_far().stdout, what="the wait for the pod")
        assert not default.get("deployments", "guard")
        assert default.get("serviceaccounts", "guard") and shoot.api.get("clusterrolebindings", "guard")
        run.kill(signal.SIGINT)

    (tmp_path / "brief.graph").write_text("task addons: DeployAddons\n  retries = 0\n  addon-timeout = 30s")
    assert f"{pod} has not ended" in said(shoot.reconcile(tmp_path / "brief.graph"))
    assert not default.get("serviceaccounts", "guard") and not shoot.api.get("clusterrolebindings", "guard")
    default.patch("pods", pod, {"metadata": {"finalizers": None}})


def test_a_webhook_that_is_left_without_its_service_is_unhealthy(shoot):
    def problems(code):
        return "\n".join(shoot.run("status", "--check", code=code).json["problems"])
    shoot.api.apply(GUARD)
    try:
        assert "ValidatingWebhookConfiguration guard refuses writes, as its Service default/guard" in problems(1)
        shoot.api.apply({**GUARD, "webhooks": [{**GUARD["webhooks"][0], "failurePolicy": "Ignore"}]})
        problems(0)
        shoot.api.apply(GUARD)
        shoot.api.within("default").apply(
            {"kind": "Service", "metadata": {"name": "guard"}, "spec": {"ports": [{"port": 443}]}})
        problems(0)
    finally:
        shoot.api.delete(GUARD["kind"], "guard")
        shoot.api.within("default").delete("services", "guard")


@pytest.mark.slow
def test_pruning_follows_a_kind_through_its_versions(shoot):
    def give(*objects, code=0):
        shoot.settings["addons"] = [addon(shoot, "knobs", *objects) if objects else {"name": "knobs", "remove": True}]
        return shoot.reconcile(code=code)

    def knob(name, version):
        return {"apiVersion": f"example.test/{version}", "kind": "Knob", "metadata": {"name": name}}

    def knobs():
        return {item["metadata"]["name"] for item in shoot.api.request("GET", "/apis/example.test/v2/knobs")["items"]}

    give(definition_of("knobs", "v1"), knob("a", "v1"), knob("b", "v1"), knob("c", "v1"))
    second = [definition_of("knobs", "v2", unserved=["v1"]), knob("b", "v2"), knob("c", "v2")]
    shoot.settings["addons"] = [addon(shoot, "knobs", *second)]
    assert planned(shoot, "delete").keys() == {"a"}
    give(*second)
    assert knobs() == {"b", "c"}

    assert "Knob b cannot be deleted until" in said(give(definition_of("knobs", unserved=["v1", "v2"])))
    assert states(shoot, 0) == {"knobs": "ready"}
    assert "does not serve its kind" in give(code=1).stderr
    give(second[0], second[2])
    assert knobs() == {"c"}

    shoot.api.delete("customresourcedefinitions", "knobs.example.test")
    until(lambda: not shoot.api.get("customresourcedefinitions", "knobs.example.test"), what="the definition to go")
    give()
    assert states(shoot, 0) == {}


def test_an_object_that_could_never_be_created_holds_up_no_removal(shoot, tmp_path):
    (tmp_path / "once.graph").write_text("task addons: DeployAddons\n  retries = 0")
    obsolete = {"apiVersion": "policy/v1beta1", "kind": "PodSecurityPolicy", "metadata": {"name": "old"}}
    shoot.settings["addons"] = [addon(shoot, "old", obsolete, config_map("beside"))]
    assert "has no kind PodSecurityPolicy" in shoot.reconcile(tmp_path / "once.graph", code=1).stderr
    shoot.settings["addons"] = [{"name": "old", "remove": True}]
    assert "deleted ConfigMap default/beside" in said(shoot.reconcile(), "changed")


def test_coredns_keeps_the_replicas_that_an_autoscaler_chose(shoot):
    system = shoot.api.within("kube-system")

    def replicas_after(manager, **values):
        system.request("PATCH", system.path("deployments", "coredns/scale") + f"?fieldManager={manager}",
                       {"spec": {"replicas": 5}}, content_type="application/merge-patch+json")
        shoot.settings["addons"] = [{"name": "coredns", "values": values}]
        changed = said(shoot.reconcile(), "changed")
        return system.get("deployments", "coredns")["spec"]["replicas"], "Deployment" in changed

    shoot.settings["addons"] = [{"name": "coredns"}]
    shoot.reconcile()
    assert replicas_after("kubectl") == (2, True)
    assert replicas_after("autoscaler") == (5, False)
    assert replicas_after("autoscaler", replicas=3) == (3, True)


def test_a_failure_holds_up_only_what_comes_after_it(shoot):
    def configuration():
        return shoot.run("status", code=None).json["configuration"]

    good = configuration()["id"]
    shoot.settings["addons"] = [
        addon(shoot, "bad", config_map("bad", {"no spaces": "x"})),
        addon(shoot, "after-bad", config_map("after-bad"), after=["bad"]),
        addon(shoot, "apart", config_map("apart"), config_map("moving"))]
    result = shoot.reconcile(code=1)
    assert result.tasks("failed") == {"addons"} and "add-on bad: " in result.stderr
    assert "after-bad is held up by bad" in said(result)
    assert states(shoot, 1) == {"bad": "failed", "after-bad": "pending", "apart": "ready"}
    assert not configuration()["proven"]

    shoot.settings["addons"][0] = addon(shoot, "bad", config_map("moving"))
    shoot.settings["addons"][2] = addon(shoot, "apart", config_map("apart"), after=["bad"])
    assert "deleted" not in said(shoot.reconcile(), "changed")
    assert set(states(shoot, 0).values()) == {"ready"}
    assert configuration()["proven"] and configuration()["previous"] == good
    assert {"moving", "apart", "after-bad"} <= shoot.api.within("default").names("configmaps")

    shoot.settings["addons"][2] = addon(shoot, "apart", config_map("apart", {"no spaces": "x"}))
    shoot.reconcile(code=1)
    assert states(shoot, 1)["apart"] == "pending"


def refusal_of(api, item):
    try:
        api.request("POST", api.path(item["kind"], namespace="default") + "?dryRun=All", item)
    except ApiError as error:
        return str(error)
    return ""


def test_pods_are_waited_for_only_once_there_is_a_node(shoot, tmp_path):
    shoot.settings["addons"] = [addon(shoot, "web", WEB, WEB.replace("web", "api"), GUARD,
                                      values={"replicas": 1, "tag": "a"})]
    shoot.reconcile()
    guarded = config_map("guarded", labels={"guarded": "yes"})
    until(lambda: "failed calling webhook" in refusal_of(shoot.api, guarded), what="the webhook")
    shoot.settings["addons"] += [addon(shoot, "guarded", guarded, after=["web"])]
    assert "guarded has to wait for the first worker" in said(shoot.reconcile())

    shoot.api.apply({"kind": "Node", "metadata": {"name": "worker"}})
    (tmp_path / "brief.graph").write_text("task addons: DeployAddons\n  retries = 0\n  addon-timeout = 4s")
    shoot.settings["addons"][1:] = [addon(shoot, "later", config_map("later"), after=["web"]),
                                    {"name": "guarded", "remove": True}]
    assert "add-on later: wait for web: " in shoot.reconcile(tmp_path / "brief.graph", code=1).stderr
    assert states(shoot, 1) == {"web": "unready", "later": "pending"}
    problems = "\n".join(shoot.run("status", code=None).json["problems"])
    assert "add-on web: Deployment default/web: " in problems and "add-on web: Deployment default/api: " in problems
    shoot.api.delete("nodes", "worker")
    shoot.reconcile()
    assert shoot.api.get("configmaps", "later")


def test_a_shoot_with_unknown_labels_matches_no_selector(shoot):
    shoot.settings["addons"] = [addon(shoot, "some", config_map("some"), selector="tier!=dev")]
    seed = shoot.seed.within(STATE_NAMESPACE)
    state = json.loads(seed.secret(shoot.technical_id)["state.json"])
    del state["shoot"]["metadata"]["labels"]  # as 0.1.0 stored it
    seed.patch("secrets", shoot.technical_id,
               {"data": {"state.json": base64.b64encode(json.dumps(state).encode()).decode()}})
    assert "labels are unknown" in shoot.flowrun("reconcile", shoot.id, *shoot.files()[2:]).stderr
    assert not shoot.api.get("configmaps", "some")
    shoot.reconcile()
    assert shoot.api.get("configmaps", "some")


def test_managed_resources_deliver_them_too_and_spare_what_was_there(shoot, crds):
    inside = shoot.api.within("managed")
    shoot.api.apply({"kind": "Namespace", "metadata": {"name": "managed"}})
    for name in ("theirs", "seeded"):
        inside.apply(config_map(name))
    lasting = [config_map("one"), config_map("theirs"),
               config_map("seeded", annotations={"flowrun/create-only": "true"})]
    shoot.settings["delivery"] = "managed-resource"
    shoot.settings["addons"] = [addon(shoot, "managed", *lasting, config_map("two"), namespace="managed")]
    with ResourceManager(shoot):
        shoot.reconcile()
        assert shoot.seed.get("ManagedResource", "addon-managed") and states(shoot, 0) == {"managed": "ready"}
        assert not said(shoot.reconcile(), "changed")
        shoot.settings["addons"] = [addon(shoot, "managed", *lasting, namespace="managed")]
        shoot.reconcile()
        assert {"one", "two"} & inside.names("configmaps") == {"one"}
        shoot.settings["addons"] = [{"name": "managed", "remove": True}]
        notes = said(shoot.reconcile())
        assert "Namespace managed stays" in notes and "managed/theirs stays, as flowrun did not create it" in notes
        assert "deletionTimestamp" not in shoot.api.get("namespaces", "managed")["metadata"]
        assert {"one", "theirs", "seeded"} & inside.names("configmaps") == {"theirs", "seeded"}
        del shoot.settings["delivery"]
        shoot.reconcile()


def test_a_cron_job_with_an_older_copy_of_the_graph_is_named(shoots, tmp_path):
    shoot, graph = shoots(asleep=True), tmp_path / "mine.graph"
    graph.write_text("task namespace: DeployNamespace\n")
    shoot.reconcile(graph)
    seed = shoot.seed.within(STATE_NAMESPACE)
    printed = shoot.flowrun("jobs", graph, "--image", "example.test/flowrun", "--namespace", shoot.namespace).stdout
    made = [item for item in yaml.safe_load_all(printed) if item["kind"] in ("ConfigMap", "CronJob")][-2:]
    made[1]["spec"]["suspend"] = True
    try:
        for item in made:
            seed.apply(item)
        assert "CronJob" not in shoot.reconcile(graph).stderr
        graph.write_text("task namespace: DeployNamespace\ntask more: Noop\n")
        assert f"the CronJob flowrun-{shoot.namespace} holds another version of" in shoot.reconcile(graph).stderr
    finally:
        for item in made:
            seed.delete(item["kind"], item["metadata"]["name"])
