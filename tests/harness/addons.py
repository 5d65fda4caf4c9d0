"""The files of add-ons."""
from pathlib import Path

import yaml

from sandbox import Object

WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: ${replicas}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: example.test/web:${tag}
          args: ["${FLOWRUN_SHOOT_NAME}", "${FLOWRUN_SHOOT_DNS_ADDRESS}", "${HOME}"]
"""


def config_map(name: str, data: Object | None = None, **metadata: object) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": data or {"a": "b"}}


def write(folder: Path, path: str, *objects: str | Object) -> None:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text("\n---\n".join(item if isinstance(item, str) else yaml.safe_dump(item)
                                              for item in objects))
