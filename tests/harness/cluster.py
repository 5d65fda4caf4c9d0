"""A light Kubernetes client, and kubectl, for a seed or a shoot."""
from __future__ import annotations

import base64
import copy
import json
import os
import ssl
import subprocess
import tempfile
import time
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, Callable, TypeVar
from urllib.parse import urlencode, urlsplit

import yaml

from sandbox import Object

T = TypeVar("T")
Objects = list[Object]
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


def until(check: Callable[[], T | None], timeout: float = 60, what: str = "the condition") -> T:
    """The first true result of `check`."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up on {what} after {timeout} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


def once_served(call: Callable[[], T]) -> T:
    """A probe that failed while a lone etcd restarted can close the API server's Service just after the run."""
    def attempt() -> list[T] | None:
        with suppress(OSError, HTTPException):
            return [call()]
        return None
    return until(attempt, what="the API server")[0]


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


class Cluster:
    """A `kind` is a Kind or its plural. Without a namespace, lists span all of them and the rest use `default`."""

    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self.namespace: str | None = None
        config = yaml.safe_load(kubeconfig.read_text())
        cluster, self.user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.server: str = cluster["server"]
        self.ca = base64.b64decode(cluster["certificate-authority-data"])
        self._server_name = cluster.get("tls-server-name")
        self._tls, self._anonymous_tls = (ssl.create_default_context(cadata=self.ca.decode()) for _ in range(2))
        if "client-key-data" in self.user:
            with tempfile.NamedTemporaryFile(buffering=0) as pem:
                for part in ("certificate", "key"):
                    pem.write(base64.b64decode(self.user[f"client-{part}-data"]))
                self._tls.load_cert_chain(pem.name)
        self._idle: dict[bool, list[tuple[float, HTTPSConnection]]] = {False: [], True: []}
        self._resources: dict[str, tuple[str, Object]] = {}

    @property
    def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.user['token']}"} if "token" in self.user else {}

    def within(self, namespace: str) -> Cluster:
        view = copy.copy(self)
        view.namespace = namespace
        return view

    def connect(self, anonymous: bool = False, timeout: float | None = 60) -> HTTPSConnection:
        address = urlsplit(self.server)
        connection = HTTPSConnection(address.netloc, timeout=timeout, context=self._tls)
        super(HTTPSConnection, connection).connect()
        connection.sock = (self._anonymous_tls if anonymous else self._tls).wrap_socket(
            connection.sock, server_hostname=self._server_name or address.hostname)
        return connection

    def _reuse(self, anonymous: bool) -> HTTPSConnection | None:
        """Only a connection that was used a moment ago: its server has not been replaced meanwhile."""
        with suppress(IndexError):
            while True:
                used, connection = self._idle[anonymous].pop()
                if time.monotonic() - used < 0.1:
                    return connection
                connection.close()
        return None

    def request(self, method: str, path: str, body: object = None, content_type: str = "application/json",
                accept: str = "application/json", anonymous: bool = False) -> Any:
        headers = {"Content-Type": content_type, "Accept": accept, "User-Agent": "harness",
                   **({} if anonymous else self.authorization)}
        connection = self._reuse(anonymous) or self.connect(anonymous)
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        if not reply.will_close:
            self._idle[anonymous].append((time.monotonic(), connection))
        if reply.status == 429 and "storage is (re)initializing" in text:  # A new kind's cache is still filling.
            time.sleep(0.1)
            return self.request(method, path, body, content_type, accept, anonymous)
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}: {text}")
        return json.loads(text) if "json" in reply.getheader("Content-Type", "") else text

    def path(self, kind: str, name: str = "", namespace: str | None = None) -> str:
        if kind not in self._resources:
            self._discover()
        version, resource = self._resources[kind]
        namespace = namespace or self.namespace or ("default" if name else None)
        scope = f"/namespaces/{namespace}" if namespace and resource["scope"] == "Namespaced" else ""
        return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{resource['resource']}/{name}".rstrip("/")

    def _discover(self) -> None:
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=DISCOVERY)["items"]:
                for version in group["versions"]:
                    group_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for resource in version.get("resources", []):
                        for name in (resource["resource"], resource["responseKind"]["kind"]):
                            self._resources.setdefault(name, (group_version, resource))

    def _unless_missing(self, method: str, path: str, body: object = None) -> Any:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def get(self, kind: str, name: str) -> Any:
        """None if it does not exist."""
        return self._unless_missing("GET", self.path(kind, name))

    def list(self, kind: str, selector: str = "") -> Objects:
        listing = self.request("GET", f"{self.path(kind)}?{urlencode({'labelSelector': selector})}")
        return [{"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List"), **item}
                for item in listing["items"]]

    def names(self, kind: str, selector: str = "") -> set[str]:
        return {item["metadata"]["name"] for item in self.list(kind, selector)}

    def secret(self, name: str) -> dict[str, bytes]:
        return {key: base64.b64decode(value) for key, value in self.get("secrets", name).get("data", {}).items()}

    def apply(self, item: Object) -> Any:
        path = self.path(item["kind"], item["metadata"]["name"], item["metadata"].get("namespace"))
        return self.request("PATCH", f"{path}?fieldManager=test&force=true",
                            {"apiVersion": self._resources[item["kind"]][0], **item}, "application/apply-patch+yaml")

    def patch(self, kind: str, name: str, patch: object) -> Any:
        """A merge patch, or a JSON patch if it is a list. The name may end in a subresource, as in NAME/status."""
        style = "merge" if isinstance(patch, dict) else "json"
        return self.request("PATCH", self.path(kind, name), patch, f"application/{style}-patch+json")

    def delete(self, kind: str, name: str, **options: object) -> None:
        self._unless_missing("DELETE", self.path(kind, name), options)

    def token(self, account: str) -> str:
        return str(self.request("POST", self.path("serviceaccounts", f"{account}/token"), {})["status"]["token"])

    def await_right(self, account: str, verb: str, resource: str, group: str = "") -> None:
        """A new binding holds only once the API server's cache has it."""
        review = {"spec": {"user": f"system:serviceaccount:{self.namespace}:{account}", "resourceAttributes": {
            "namespace": self.namespace, "verb": verb, "group": group, "resource": resource}}}
        until(lambda: bool(self.request("POST", self.path("subjectaccessreviews"), review)["status"]["allowed"]),
              what=f"the right of {account} to {verb} {resource}")

    def kubectl(self, *args: object, input: str = "", code: int = 0) -> str:
        """Its stdout, or its stderr where it is meant to fail."""
        scope = [f"--namespace={self.namespace}"] if self.namespace else []
        kubectl = Path(os.environ["FLOWRUN_SANDBOX"], "bin", "kubectl")
        done = subprocess.run([str(kubectl), f"--kubeconfig={self.kubeconfig}", *scope, *map(str, args)],
                              input=input, capture_output=True, text=True, timeout=120)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout


class Impatient(Cluster):
    """An API server that has lost its etcd takes a minute to say so."""

    def connect(self, anonymous: bool = False, timeout: float | None = 3) -> HTTPSConnection:
        return super().connect(anonymous, timeout)
