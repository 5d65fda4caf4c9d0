"""A shoot's state in a form that can be compared with another shoot's."""
import difflib
import json
import re
from typing import Any

from sandbox import Object

from .shoot import Shoot

# What is random, or allocated by the seed.
VARYING = [(re.compile(pattern), mask) for pattern, mask in (
    (r"Bearer [\w+/=-]+", "TOKEN"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    (r"LS0tLS1CRUdJT[\w+/=]+|-----BEGIN.*?-----END", "PEM"),
    (r"\b127(\.\d+){3}(:\d+)?", "ADDRESS"),
    (r'"(nodePort|port)": [3-6]\d{4}\b', r'"\1": "PORT"'),
    (r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "UID"),
    (r"\b[0-9a-f]{8,}\b", "HASH"),
    (r"(?<=-key-)\d+\b", "GENERATION"),
)]


def mask(shoot: Shoot, text: str) -> str:
    text = text.replace(shoot.name, "NAME").replace(shoot.namespace.removeprefix("garden-"), "PROJECT")
    for pattern, replacement in VARYING:
        text = pattern.sub(replacement, text)
    return text


def _with_references_by_name(value: Any) -> Any:
    """Gardener's reference annotations have random keys, and their values end in a hash. Neither may sort them."""
    if not isinstance(value, dict):
        return value
    return {f"reference to {each.rpartition('-')[0]}" if key.startswith("reference.") else key:
            _with_references_by_name(each) for key, each in value.items()}


def _essence(item: Object) -> Object:
    item = _with_references_by_name(item)
    metadata = item["metadata"]
    # These count changes, or tell a key that was once rotated in from the first one, or a restore from its repetition.
    telling = r"(deployment|deprecated\.daemonset)\.|flowrun/(rotation-phase|populated|changes-replayed|etcd-had-room)"
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if not re.match(telling, key)}
    essence: Object = {**item, "metadata": {"labels": metadata.get("labels"), "annotations": annotations}}
    essence.pop("status", None)
    for random in {"flowrun/backup-id", "flowrun/last-backup", "flowrun/stored-changes"} & set(annotations):
        annotations[random] = "RANDOM"
    if item["kind"] == "Secret":
        essence["data"] = sorted(item.get("data", {}))
    return essence


def describe(shoot: Shoot, inside: bool) -> list[str]:
    """A line for every object that flowrun manages: in the seed and, if asked, inside the shoot."""
    objects = {f"seed {name}": item for name, item in shoot.objects().items()}
    objects["namespace"] = shoot.seed.get("namespaces", shoot.technical_id)
    if inside:
        objects.update({f"shoot {name}": item for name, item in shoot.objects(inside=True).items()})
    return sorted(mask(shoot, f"{name} {json.dumps(_essence(item), sort_keys=True)}") for name, item in objects.items())


def assert_same(found: list[str], expected: list[str]) -> None:
    def differing(lines: list[str], others: list[str]) -> list[str]:
        return [part for line in lines if line not in others for part in (f"# {line[:60]}", *line.split(", "))]

    assert found == expected, "\n".join(difflib.unified_diff(
        differing(expected, found), differing(found, expected), "undisturbed", "found", lineterm=""))


def keys(shoot: Shoot) -> dict[str, Object]:
    """The CAs and keys that exist, by their Secrets' names."""
    return {secret["metadata"]["name"]: secret["data"] for secret in shoot.seed.list("secrets")
            if re.fullmatch(r"ca(-.*)?(?<!-bundle)|.*-key-\d+", secret["metadata"]["name"])}
