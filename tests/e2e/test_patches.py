"""The setting `patches`. Only the last two tests need a cluster."""
import base64
import re

import pytest
import yaml

from harness import pool
from harness.manual import section, yaml_example

SHOOT = {
    "apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot",
    "metadata": {"name": "demo", "namespace": "garden-prod"},
    "spec": {"kubernetes": {"version": "1.34.3"}, "provider": {"workers": [pool("a"), pool("b")]}},
}
SIDECAR = {"name": "sidecar", "image": "example.com/sidecar:1"}


def in_pod(**fields):
    return {"spec": {"template": {"spec": fields}}}


def pod(item):
    return item["spec"]["template"]["spec"]


@pytest.fixture
def render(flowrun, tmp_path):
    def run(patches, **settings):
        (tmp_path / "shoot.yaml").write_text(yaml.safe_dump(SHOOT))
        (tmp_path / "settings.yaml").write_text(yaml.safe_dump({"patches": patches, **settings}))
        result = flowrun("render", "--config", "settings.yaml", "--output", "json")
        return {f"{item['kind']}/{item['metadata']['name']}": item for item in result.json["items"]}, result.stderr
    return run


def test_the_manuals_example_takes_effect(render):
    objects, said = render(yaml.safe_load(yaml_example("shoots.md", "Patches"))["patches"])
    command = pod(objects["Deployment/kube-apiserver"])["containers"][0]["command"]
    assert [word for word in command if word.startswith(("--event-ttl", "--profiling"))] == ["--event-ttl=3h"]
    etcd, sidecar = pod(objects["StatefulSet/etcd-main"])["containers"]
    assert etcd["resources"] == {"requests": {"cpu": "100m", "memory": "2Gi"}} and sidecar["name"] == "disk-usage"
    assert "patch" not in said


def test_patches_reach_the_shoot_and_those_that_match_nothing_are_named(render):
    label = {"metadata": {"labels": {"team": "a"}}}
    objects, said = render([
        {"kind": "DaemonSet", "name": "kube-proxy-a-*", "flags": {"v": 7}},
        {"kind": "Deployment", "flags": {"leader-elect": None, "leader-elekt": None}},
        {"kind": "Deployment", "name": "coredns", "patch": {"spec": {"replicas": 5}}},
        {"kind": "ConfigMap", "name": "kube-proxy-config", "patch": {"data": {"extra": "1"}}},
        {"kind": "Namespace", "patch": label},
        {"kind": "ClusterRoleBinding", "name": "flowrun:reach-kubelets", "patch": label},
        {"kind": "Service", "shoots": ["garden-dev/*", "*/other"], "patch": label},
        {"kind": "Deployment", "name": "kube-schedular", "patch": label},
    ], addons=[{"name": "coredns"}])
    proxies = [item for name, item in sorted(objects.items()) if name.startswith("DaemonSet/kube-proxy")]
    assert ["--v=7" in pod(item)["containers"][0]["command"] for item in proxies] == [True, False]
    assert objects["Deployment/coredns"]["spec"]["replicas"] == 5
    (name, configuration), = (each for each in objects.items() if each[0].startswith("ConfigMap/kube-proxy-config"))
    assert configuration["data"]["extra"] == "1"
    assert name.split("/")[1] in [volume.get("configMap", {}).get("name") for volume in pod(proxies[0])["volumes"]]
    assert {name for name, item in objects.items() if "team" in item["metadata"].get("labels", {})} == {
        "Namespace/shoot--prod--demo", "ClusterRoleBinding/flowrun:reach-kubelets"}
    assert re.findall(r"the patch for (.*) matches no (\w+)", said) == [
        ("Service *", "shoot"), ("Deployment kube-schedular", "object")]
    assert re.findall(r"the patch for (.*) finds no flag (.*) to remove", said) == [("Deployment *", "leader-elekt")]


def test_a_managed_resource_holds_the_patched_objects(render):
    objects, _ = render([{"kind": "DaemonSet", "patch": in_pod(containers=[SIDECAR])}], delivery="managed-resource")
    bundled = [document for name, item in objects.items() if name.startswith("Secret/managedresource-")
               for value in item["data"].values() for document in yaml.safe_load_all(base64.b64decode(value))]
    assert [pod(item)["containers"][-1] for item in bundled if item["kind"] == "DaemonSet"] == [SIDECAR] * 3


def test_the_jobs_get_their_own_patches(flowrun, tmp_path):
    (tmp_path / "settings.yaml").write_text(yaml.safe_dump({"patches": [
        {"kind": "CronJob", "flags": {"lock-wait": "5m"}},
        {"kind": "ServiceAccount", "name": "flowrun", "patch": {"metadata": {"annotations": {"role": "backups"}}}},
        {"kind": "Deployment", "flags": {"v": 4}}]}))
    result = flowrun("jobs", "--image", "example.com/flowrun:1", "--config", "settings.yaml")
    objects = {item["kind"]: item for item in yaml.safe_load_all(result.stdout)}
    assert pod(objects["CronJob"]["spec"]["jobTemplate"])["containers"][0]["args"][:3] == [
        "reconcile", "--all", "--lock-wait=5m"]
    assert objects["ServiceAccount"]["metadata"]["annotations"] == {"role": "backups"}
    assert "patch" not in result.stderr


def test_a_patch_is_planned_stored_and_undone(shoots):
    shoot = shoots(asleep=True)
    shoot.reconcile()
    before = pod(shoot.seed.get("deployments", "kube-scheduler"))
    shoot.settings["patches"] = [
        {"kind": "Deployment", "name": "kube-scheduler", "flags": {"profiling": None, "v": 5},
         "patch": {"spec": {"replicas": 2, **in_pod(containers=[SIDECAR], enableServiceLinks=None)["spec"]}}},
        {"kind": "Service", "name": "kube-apiserver",
         "patch": {"spec": {"ports": [{"name": "extra", "port": 9000}]}}},
        {"kind": "Ingress", "patch": {"spec": {"a": 1}}}]
    planned = {(change["kind"], change["name"]) for change in shoot.run("plan").json["changes"]}
    assert planned == {("StoredState", shoot.name), ("Deployment", "kube-scheduler"), ("Service", "kube-apiserver")}
    assert "the patch for Ingress * matches no object" in shoot.reconcile().stderr

    live = shoot.seed.get("deployments", "kube-scheduler")
    main, sidecar = pod(live)["containers"]
    assert live["spec"]["replicas"] == 0 and sidecar["image"] == SIDECAR["image"]
    assert "--v=5" in main["command"] and "enableServiceLinks" not in pod(live)
    versions = shoot.versions()
    shoot.flowrun("reconcile", shoot.id)
    assert shoot.versions() == versions

    shoot.settings["patches"] = [{"kind": "StatefulSet", "flags": {"data-dir": "/tmp"}}]
    assert re.search(r"settings.yaml:\d+:\d+: .*endanger etcd's data", shoot.reconcile(code=2).stderr)
    assert shoot.versions() == versions

    del shoot.settings["patches"]
    shoot.reconcile()
    assert pod(shoot.seed.get("deployments", "kube-scheduler")) == before
    assert len(shoot.seed.get("services", "kube-apiserver")["spec"]["ports"]) == 2


def test_the_patches_for_a_dense_seed_lower_the_requests_as_the_manual_says(shoots, seed):
    shoot = shoots()

    def rendered():
        objects = [item for item in shoot.run("render").json["items"]
                   if item["kind"] in ("Deployment", "StatefulSet", "HorizontalPodAutoscaler")
                   and item["metadata"]["namespace"] == shoot.technical_id]
        pods = [item["spec"]["template"]["spec"] for item in objects if "template" in item["spec"]]
        requests = [container["resources"]["requests"]
                    for pod in pods for container in pod["containers"] + pod.get("initContainers", [])]
        cpu, memory = (sum(int(each[name].rstrip("mMi")) for each in requests) for name in ("cpu", "memory"))
        assert f"{cpu:,} millicores and {memory:,} MiB" in section("seeds.md", "A dense seed")
        return objects

    usual = rendered()
    shoot.settings |= yaml.safe_load(yaml_example("seeds.md", "A dense seed"))
    for before, item in zip(usual, rendered()):
        assert (item == before) == (item["metadata"]["name"] == "kube-scheduler")
        item["metadata"]["namespace"] = "default"
        seed.request("POST", seed.path(item["kind"], namespace="default") + "?dryRun=All", item)
