"""The files of add-ons, without a cluster: read, filled with values, or refused."""
import json

import pytest

from harness import ROOT
from harness.addons import WEB, config_map, write

SHOOT = """{apiVersion: core.gardener.cloud/v1beta1, kind: Shoot, metadata: {name: demo, labels: {tier: prod}},
 spec: {networking: {services: 10.32.0.0/16}, provider: {workers: [{name: a}]}}}"""


@pytest.fixture
def render(flowrun, tmp_path):
    def run(entries, shoot=SHOOT, **options):
        write(tmp_path, "shoot.yaml", shoot)
        write(tmp_path, "config/settings.yaml", f"addons:\n{entries}")
        return flowrun("render", "--config", "config/settings.yaml", "--output", "json", **options)
    return run


def inside(result):
    return {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]): item
            for item in result.json["items"] if item["metadata"].get("annotations", {}).get("flowrun/cluster")}


def test_render_fills_values_and_follows_selectors(render, tmp_path):
    write(tmp_path, "config/web/a.yaml", WEB)
    write(tmp_path, "config/web/setup/b.yaml", config_map("deep"))
    write(tmp_path, "config/dev.yaml", config_map("dev"))
    result = render("- {name: coredns, values: {replicas: 3}}\n"
                    "- {name: dev, path: dev.yaml, selector: tier!=prod}\n"
                    "- {name: web, path: web, namespace: shop, selector: 'tier in (prod)',"
                    "   values: {replicas: 2, tag: 1.10, spare: x}}")
    objects = inside(result)
    web = objects["Deployment", "shop", "web"]["spec"]
    assert web["replicas"] == 2 and web["template"]["spec"]["containers"] == [
        {"name": "web", "image": "example.test/web:1.10", "args": ["demo", "10.32.0.10", "${HOME}"]}]
    assert ("Namespace", None, "shop") in objects and {"dev", "deep"} & {name for _, _, name in objects} == {"deep"}
    assert objects["Service", "kube-system", "kube-dns"]["spec"]["clusterIP"] == "10.32.0.10"
    assert objects["Deployment", "kube-system", "coredns"]["spec"]["replicas"] == 3
    assert "the value spare has no effect" in result.stderr


def test_a_chart_is_read_from_helms_folder_and_without_its_uninstaller(render, tmp_path):
    write(tmp_path, "config/out/store/templates/all.yaml",
          (ROOT / "tests/cases/addon-runs-delete-hook/rendered.yaml").read_text())
    write(tmp_path, "config/out/store/charts/db/templates/a.yaml", config_map("db", {"a": "$${word} is ${word}"}))
    write(tmp_path, "config/out/.git/a.yaml", "no object")
    (tmp_path / "config/out/store/again").symlink_to("..")
    result = render("- {name: store, path: out, values: {word: '$X{{$${y}'}}")
    objects = {key[2]: item for key, item in inside(result).items()
               if key[1] == "default" and item["metadata"]["annotations"].get("flowrun/bundle") == "addon-store"}
    assert objects.keys() == {"store", "db"} and objects["db"]["data"] == {"a": "${word} is $X{{${y}"}
    assert "add-on store: Job store-uninstall is left out, as it is a hook for pre-delete" in result.stderr


def test_apply_fills_the_shoots_placeholders(flowrun, tmp_path):
    write(tmp_path, "shoot.yaml", SHOOT)
    write(tmp_path, "a.yaml", config_map("a", {"a": "${FLOWRUN_SHOOT_NAME} $${FLOWRUN_SHOOT_NAME} ${HOME}"}))
    write(tmp_path, "a.graph", "task a: Apply\n  target = seed\n  file = a.yaml\n")
    [item] = [item for item in flowrun("render", "a.graph", "--output", "json").json["items"]
              if item["metadata"]["name"] == "a"]
    assert item["data"] == {"a": "demo ${FLOWRUN_SHOOT_NAME} ${HOME}"}


def test_flannel_gets_the_pod_range_and_restarts_for_a_change(render):
    def rendered(entries, shoot=SHOOT):
        objects = inside(render(entries, shoot=shoot))
        pod = objects["DaemonSet", "kube-system", "flannel"]["spec"]["template"]["spec"]
        name, = [volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume]
        return pod, json.loads(objects["ConfigMap", "kube-system", name]["data"]["net-conf.json"])

    pod, network = rendered("- {name: flannel}", SHOOT.replace("services:", "pods: 10.64.0.0/14, services:"))
    assert network == {"EnableIPv4": True, "EnableIPv6": False, "Network": "10.64.0.0/14",
                       "Backend": {"Type": "vxlan", "Port": 8472}}
    assert pod["hostNetwork"] and pod["tolerations"] == [{"operator": "Exists"}] and "privileged" not in str(pod)

    changed, network = rendered(
        "- {name: flannel, values: {port: 4789}}\nimages: [{name: flannel-cni-plugin, ref: example.test/plugin:1}]",
        SHOOT.replace("services: 10.32.0.0/16", "ipFamilies: [IPv6], pods: 'fd00:1::/56', services: 'fd00:2::/112'"))
    assert network == {"EnableIPv4": False, "EnableIPv6": True, "IPv6Network": "fd00:1::/56",
                       "Backend": {"Type": "vxlan", "Port": 4789}}
    assert changed["volumes"] != pod["volumes"] and changed["initContainers"][0]["image"] == "example.test/plugin:1"


def test_a_workerless_shoot_gets_what_it_can_hold(render, tmp_path):
    write(tmp_path, "config/web.yaml", WEB, config_map("kept"))
    result = render("- {name: coredns}\n- {name: web, path: web.yaml, values: {replicas: 1, tag: a}}",
                    shoot=SHOOT.replace("[{name: a}]", "[]"))
    assert ("ConfigMap", "default", "kept") in inside(result) and "Deployment" not in {key[0] for key in inside(result)}
    assert "coredns is left out: the shoot is workerless" in result.stderr and "web is left out" in result.stderr


@pytest.mark.parametrize("entries, cause", [
    ("- {name: cordns}", 'settings.yaml:2:3: add-on cordns is not built in, so it needs a path; did you mean "cored'),
    ("- {name: coredns, values: {replica: 1}}", 'did you mean "replicas"'),
    ("- {name: a, path: missing}", "settings.yaml:2:19: add-on a: "),
    ("- {name: a, path: empty.yaml}", "holds no object"),
    ("- {name: a, path: bad.yaml}", "bad.yaml:2:"),
    ("- {name: a, path: overlay}", "kustomization.yaml:1:1: this is input for kustomize; build it first"),
    ("- {name: a, path: chart}", "Chart.yaml:1:1: this is a Helm chart; render it first"),
    pytest.param("- {name: coredns, values: {" + ", ".join(f"v{n}: a" for n in range(1001)) + "}}",
                 "values: past the limit of 1000", id="many values"),
    ("- {name: a, content: " + "0" * 32 + "}", "content: unknown field"),
    ("- {name: a, path: one.yaml}\n- {name: b, path: one.yaml, selector: x}", "ConfigMap one is in the add-on a too"),
])
def test_a_bad_add_on_is_refused_at_its_line(render, tmp_path, entries, cause):
    write(tmp_path, "config/empty.yaml", "# nothing")
    write(tmp_path, "config/overlay/a-patch.yaml", "- {op: remove, path: /spec}")
    write(tmp_path, "config/overlay/kustomization.yaml", "resources: [../base]")
    write(tmp_path, "config/chart/Chart.yaml", "apiVersion: v2\nname: chart")
    write(tmp_path, "config/bad.yaml", "# mine\n{apiVersion: v1, kind: ConfigMap}")
    write(tmp_path, "config/one.yaml", config_map("one"))
    assert cause in render(entries, code=2).stderr


def test_an_object_that_another_bundle_holds_is_refused(render, tmp_path):
    write(tmp_path, "config/one.yaml", config_map("one"))
    write(tmp_path, "config/proxy.yaml", {"apiVersion": "v1", "kind": "ServiceAccount",
                                          "metadata": {"name": "kube-proxy", "namespace": "kube-system"}})
    stderr = render("- {name: a, path: one.yaml, selector: tier}\n- {name: b, path: one.yaml, selector: tier=prod}\n"
                    "- {name: c, path: proxy.yaml}", code=1).stderr
    assert "addon-b cannot take ConfigMap default/one, which addon-a still holds" in stderr
    assert "kube-system/kube-proxy, which shoot-core-kube-proxy still holds" in stderr
