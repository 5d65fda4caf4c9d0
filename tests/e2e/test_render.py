"""`render`: the objects of a Shoot, offline and without key material."""
import base64
import json
import os

import pytest
import yaml

from harness import pool

SHOOT = {
    "apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot",
    "metadata": {"name": "demo", "namespace": "garden-dev"},
    "spec": {"kubernetes": {"version": "1.34.3"}, "provider": {"workers": [pool("a"), pool("b")]}},
}
EVERYTHING = {"vpa": True, "vpn": True, "exposure": "sni", "delivery": "managed-resource",
              "domains": {"internal": "internal.example.com", "external": "example.com"}}
KEY_MATERIAL = ("-----BEGIN", "LS0tLS1CRUdJTi", "Bearer ")


@pytest.fixture
def render(flowrun, tmp_path):
    (tmp_path / "shoot.yaml").write_text(yaml.safe_dump(SHOOT))

    def run(*args, settings=None, **options):
        (tmp_path / "settings.yaml").write_text(yaml.safe_dump(settings or {}))
        return flowrun("render", *args, "--config", "settings.yaml", **options)
    return run


def cluster_of(item):
    return item["metadata"].get("annotations", {}).get("flowrun/cluster", "seed")


def bundled(items):
    return [document for item in items if item["metadata"]["name"].startswith("managedresource-")
            for value in item["data"].values() for document in yaml.safe_load_all(base64.b64decode(value))]


def test_yaml_and_json_hold_the_same_objects(render):
    listing = render("--output", "json").json
    assert (listing["apiVersion"], listing["kind"]) == ("v1", "List")
    assert list(yaml.safe_load_all(render().stdout)) == listing["items"]
    assert listing["items"][0]["kind"] == "Namespace"


def test_the_shoots_objects_are_told_from_the_seeds(render):
    items = render("--output", "json").json["items"]
    places = {(item["kind"], cluster_of(item)) for item in items}
    assert {("Deployment", "seed"), ("StatefulSet", "seed"), ("DaemonSet", "shoot")} <= places
    assert {item["metadata"].get("namespace") for item in items if cluster_of(item) == "seed"} == {
        None, "shoot--dev--demo"}
    assert {item["metadata"]["annotations"]["flowrun/shoot"] for item in items if cluster_of(item) == "shoot"} == {
        "garden-dev/demo"}


@pytest.mark.parametrize("settings", [{}, {"exposure": "node-port"}, EVERYTHING], ids=["plain", "node-port", "all"])
def test_the_output_repeats_and_holds_no_key_material(render, settings):
    first, second = (render("--output", "json", settings=settings) for _ in range(2))
    assert first.stdout == second.stdout

    objects = first.json["items"] + bundled(first.json["items"])
    assert not [text for text in KEY_MATERIAL if text in json.dumps(objects)]
    secrets = [item for item in objects
               if item["kind"] == "Secret" and not item["metadata"]["name"].startswith("managedresource-")]
    assert {value for secret in secrets for value in secret["data"].values()} == {""}


def test_masked_names_still_refer_to_each_other(render):
    items = render("--output", "json", settings=EVERYTHING).json["items"]
    names = {item["metadata"]["name"] for item in items if item["kind"] == "Secret"}
    mounted = {volume["secret"]["secretName"] for item in items if item["kind"] == "Deployment"
               for volume in item["spec"]["template"]["spec"]["volumes"] if "secret" in volume}
    referenced = {ref["name"] for item in items if item["kind"] == "ManagedResource"
                  for ref in item["spec"]["secretRefs"]}
    assert any(name.endswith("-xxxxxxxx") for name in mounted)
    assert referenced and mounted | referenced <= names


def test_a_custom_graph_adds_its_objects_and_runs_no_command(render, tmp_path):
    (tmp_path / "extra.yaml").write_text(
        "{apiVersion: v1, kind: Secret, metadata: {name: extra, namespace: default}, stringData: {password: hunter2}}")
    (tmp_path / "my.graph").write_text("include <shoot.graph>\n"
                                       "task extra: Apply\n  after = control-plane\n  file = extra.yaml\n"
                                       "task command: Exec\n  command = touch ran\n")
    output = render("my.graph").stdout
    assert "name: extra" in output
    assert "hunter2" not in output and base64.b64encode(b"hunter2").decode() not in output
    assert not (tmp_path / "ran").exists()


def test_a_fleets_objects_are_not_all_held_at_once(flowrun, tmp_path):
    """The bound is for ASan, under which the shoots that are rendered at once take 150 MiB."""
    data = {f"key-{number}": "" for number in range(500)}
    (tmp_path / "large.json").write_text(json.dumps(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large", "namespace": "default"}, "data": data}))
    (tmp_path / "my.graph").write_text("task large: Apply\n  file = large.json\n  target = seed\n")
    (tmp_path / "shoot.yaml").write_text(
        "\n---\n".join(json.dumps({**SHOOT, "metadata": {"name": f"s{number}"}}) for number in range(600)))
    env = {"ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:quarantine_size_mb=0"}
    running = flowrun.start("render", "my.graph", "--output", "json", env=env)
    assert running.peak_memory() < 230
    assert [item.get("data") for item in running.finish().json["items"]].count(data) == 600


def test_a_bad_shoot_hides_no_other(render, tmp_path):
    bad = {**SHOOT, "metadata": {"name": "bad"}, "spec": {"kubernetes": {"version": "new"}}}
    (tmp_path / "shoot.yaml").write_text(yaml.safe_dump_all([bad, SHOOT]))
    result = render(code=2)
    assert "shoot.yaml:" in result.stderr and "shoot--dev--demo" in result.stdout


@pytest.mark.parametrize("graph", ["hibernate.graph", "wake-up.graph", "delete.graph"])
def test_the_graph_of_another_command_is_refused(render, graph):
    assert "another command" in render(graph, code=2).stderr
