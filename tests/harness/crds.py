"""Definitions of the custom objects that flowrun can write."""
import yaml

from sandbox import Object

from .cluster import Cluster, until
from .command import TEST_DATA

KINDS = {
    "ManagedResource": ("resources.gardener.cloud", ["v1alpha1"]),
    "VerticalPodAutoscaler": ("autoscaling.k8s.io", ["v1"]),
    "Hvpa": ("autoscaling.k8s.io", ["v1alpha1"]),
    "EnvoyFilter": ("networking.istio.io", ["v1alpha3"]),
    **{kind: ("networking.istio.io", ["v1alpha3", "v1beta1"])
       for kind in ("DestinationRule", "Gateway", "VirtualService")},
}


def _schemaless(kind: str) -> Object:
    group, versions = KINDS[kind]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}",
                     "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                 "versions": [{"name": name, "served": True, "storage": name == versions[0], "schema": schema,
                               "subresources": {"status": {}}} for name in versions]},
    }


def install(cluster: Cluster, *kinds: str) -> None:
    """The real schemas if $FLOWRUN_TEST_DATA has them. Without `kinds`, all of them."""
    real = {definition["spec"]["names"]["kind"]: definition
            for path in (TEST_DATA.glob("crds/*.yaml") if TEST_DATA else [])
            for definition in yaml.load_all(path.read_text(), yaml.CSafeLoader) if definition}
    for kind in kinds or KINDS:
        definition = real.get(kind) or _schemaless(kind)
        if not cluster.get("CustomResourceDefinition", definition["metadata"]["name"]):
            cluster.apply({key: value for key, value in definition.items() if key != "status"})
        until(lambda: _served(cluster, kind), what=f"the definition of {kind}")


def _served(cluster: Cluster, kind: str) -> bool:
    try:
        return bool(cluster.path(kind))
    except KeyError:
        return False
