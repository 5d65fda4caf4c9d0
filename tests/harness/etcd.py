"""A shoot's etcd, behind its API server's back."""
import base64
import json
import os
import ssl
import subprocess
import tempfile
from contextlib import closing
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

from sandbox import Object

from .cluster import ApiError, until
from .shoot import Shoot


class Refusal(Exception):
    """With the last line that etcdctl printed."""


def _etcdctl(shoot: Shoot, *args: str, value: bytes = b"") -> bytes:
    address = shoot.seed.get("pods", "etcd-main-0")["status"]["podIP"]
    client = shoot.authority("ca-etcd").issue("test").save(shoot.folder / "etcd-client.pem")
    # The certificate does not list the pod's address, and the chain is not what is tested here.
    done = subprocess.run(
        [Path(os.environ["FLOWRUN_SANDBOX"], "bin", "etcdctl"), f"--endpoints=https://{address}:2379",
         f"--cert={client}", f"--key={client}", "--insecure-skip-tls-verify", "--write-out=json", *args],
        input=value, capture_output=True, check=False, timeout=60)
    if done.returncode:
        raise Refusal(done.stderr.decode().strip().rpartition("\n")[2])
    return done.stdout


def read(shoot: Shoot, prefix: str) -> list[bytes]:
    """The values of the keys that begin with /registry/PREFIX."""
    listing = json.loads(_etcdctl(shoot, "get", "--prefix", f"/registry/{prefix}"))
    return [base64.b64decode(entry["value"]) for entry in listing.get("kvs", [])]


def write(shoot: Shoot, key: str, value: bytes) -> None:
    _etcdctl(shoot, "put", f"/registry/{key}", value=value)


def drop(shoot: Shoot, prefix: str) -> None:
    """Deletes the keys that begin with /registry/PREFIX, and all history."""
    revision = json.loads(_etcdctl(shoot, "del", "--prefix", f"/registry/{prefix}"))["header"]["revision"]
    call(shoot, "kv/compaction", {"revision": revision, "physical": True})


def quota(shoot: Shoot) -> int:
    """The one with which etcd is deployed, in bytes."""
    [container] = shoot.seed.get("statefulsets", "etcd-main")["spec"]["template"]["spec"]["containers"]
    return int([flag for flag in container["command"] if flag.startswith("--quota-backend-bytes=")][-1].split("=")[1])


def size(shoot: Shoot) -> int:
    """Of the database, in bytes."""
    return int(json.loads(_etcdctl(shoot, "endpoint", "status"))[0]["Status"]["dbSize"])


def volume(shoot: Shoot, member: int = 0) -> Path:
    """The folder that stands for a member's volume."""
    claim = shoot.seed.get("persistentvolumeclaims", f"data-etcd-main-{member}")
    return Path(os.environ["FLOWRUN_SANDBOX"], "volumes", f"pvc-{claim['metadata']['uid']}")


def found_cluster(shoot: Shoot) -> None:
    """Leaves a sleeping shoot's volume as the first start of a lone member does."""
    until(volume(shoot).exists)
    peer = f"https://etcd-main-0.etcd-main-peer.{shoot.technical_id}.svc:2380"
    command = [str(Path(os.environ["FLOWRUN_SANDBOX"], "bin", "etcd")), "--name=etcd-main-0",
               f"--data-dir={volume(shoot) / 'etcd'}", f"--initial-cluster=etcd-main-0={peer}",
               f"--initial-advertise-peer-urls={peer}", "--listen-peer-urls=http://127.0.0.1:0",
               "--listen-client-urls=http://127.0.0.1:0", "--advertise-client-urls=http://127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        served = any("ready to serve client requests" in line for line in process.stderr or [])
        process.terminate()
        process.communicate()
    assert served, "etcd did not start"


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Gateway:
    """One connection to a member's JSON gateway. A refusal is an ApiError."""

    def __init__(self, shoot: Shoot, member: int = 0) -> None:
        address = shoot.seed.get("pods", f"etcd-main-{member}")["status"]["podIP"]
        authority = shoot.authority("ca-etcd")
        tls = ssl.create_default_context(cadata=authority.certificate.decode())
        tls.check_hostname = False
        with tempfile.TemporaryDirectory() as folder:
            tls.load_cert_chain(authority.issue("test").save(Path(folder, "client.pem")))
        self._connection = HTTPSConnection(address, 2379, timeout=60, context=tls)

    def open(self, method: str, request: Object | None = None) -> HTTPResponse:
        self._connection.request("POST", f"/v3/{method}", json.dumps(request or {}).encode())
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise ApiError(reply.status, f"{method}: {reply.read()!r}")
        return reply

    def call(self, method: str, request: Object | None = None) -> Any:
        return json.load(self.open(method, request))

    def put(self, key: bytes, value: bytes, lease: str = "0") -> None:
        self.call("kv/put", {"key": encode(key), "value": encode(value), "lease": lease})

    def close(self) -> None:
        self._connection.close()


def call(shoot: Shoot, method: str, request: Object | None = None, member: int = 0) -> Any:
    """A method of the JSON gateway, such as maintenance/status."""
    with closing(Gateway(shoot, member)) as gateway:
        return gateway.call(method, request)
