"""The seed's own control plane: etcd, kube-apiserver and kube-controller-manager."""
import asyncio
import contextlib
import json
import ssl
import time
from pathlib import Path

from . import SandboxError, pki
from .addresses import Addresses
from .api import OUTAGES, Api
from .process import background, spawn

START_SECONDS = 180
# EndpointSlices cannot hold loopback addresses, the Node sends no heartbeats, and there are no metrics to scale by.
IDLE_CONTROLLERS = ("endpoint", "endpointslice", "endpointslicemirroring", "nodelifecycle", "horizontalpodautoscaling",
                    "attachdetach")
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver", "sandbox"]}, {"level": "Metadata"}],
}


class Seed:
    def __init__(self, folder: Path, addresses: Addresses) -> None:
        self.folder = folder
        self.addresses = addresses
        self.state = folder / "seed"
        self.state.mkdir(0o700)
        self.ca = pki.authority("sandbox-ca")
        self.ca_file = self.state / "ca.crt"
        self.ca_file.write_bytes(self.ca.certificate)
        identity = self.ca.issue("sandbox", "system:masters", [addresses.node, str(addresses.services[1])])
        self.identity_file = identity.save(self.state / "sandbox.pem")
        self.api = Api(f"https://{addresses.node}:6443", self.tls(ssl.Purpose.SERVER_AUTH))
        self._kubeconfig(self.state / "kubeconfig", identity)
        self._kubeconfig(folder / "kubeconfig", self.ca.issue("admin", "system:masters"))
        pki.write_private(self.state / "service-account.key", pki.authority("service-accounts").key)
        (self.state / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self._keepers: dict[str, asyncio.Task[object]] = {}
        self._serving = False

    def tls(self, purpose: ssl.Purpose) -> ssl.SSLContext:
        context = ssl.create_default_context(purpose, cafile=self.ca_file)
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_cert_chain(self.identity_file)
        return context

    async def start(self) -> None:
        self._keep("etcd", self._etcd_flags())
        self._keep("kube-apiserver", self._apiserver_flags())
        await self._await("/readyz")
        self._keep("kube-controller-manager", self._controller_flags())
        await self._await("/api/v1/namespaces/default/serviceaccounts/default")
        self._serving = True

    def _kubeconfig(self, path: Path, user: pki.Identity) -> None:
        pki.write_kubeconfig(path, self.api.server, self.ca.certificate, user.as_user())

    def _keep(self, name: str, flags: dict[str, object]) -> None:
        """Once the seed serves, a program that ends is started again: tests restart one through its pid file."""
        async def keep() -> None:
            argv = [str(self.folder / "bin" / name), *(f"--{flag}={value}" for flag, value in flags.items())]
            while True:
                process = await spawn(argv, {}, self.state, self.folder / "logs" / f"{name}.log")
                (self.folder / f"{name}.pid").write_text(f"{process.pid}\n")
                await process.wait()
                if not self._serving:
                    return
                await asyncio.sleep(0.5)
        self._keepers[name] = background(keep())

    async def _await(self, path: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            for name, keeper in self._keepers.items():
                if keeper.done():
                    log = (self.folder / "logs" / f"{name}.log").read_text(errors="replace")
                    raise SandboxError(f"{name} ended:\n" + "\n".join(log.splitlines()[-10:]))
            with contextlib.suppress(*OUTAGES):
                async with self.api.session.get(path, timeout=5) as reply:
                    if reply.status == 200:
                        return
            await asyncio.sleep(0.1)
        raise SandboxError(f"the seed did not answer {path} within {START_SECONDS} s; see {self.folder}/logs")

    def _etcd_flags(self) -> dict[str, object]:
        client, peer = (f"https://{self.addresses.node}:{port}" for port in (22379, 22380))
        tls = {"cert-file": self.identity_file, "key-file": self.identity_file, "trusted-ca-file": self.ca_file,
               "client-cert-auth": "true"}
        return {
            "data-dir": self.state / "etcd", "quota-backend-bytes": 8 << 30,
            "listen-client-urls": client, "advertise-client-urls": client,
            "listen-peer-urls": peer, "initial-advertise-peer-urls": peer, "initial-cluster": f"default={peer}",
            **tls, **{f"peer-{flag}": value for flag, value in tls.items()},
        }

    def _apiserver_flags(self) -> dict[str, object]:
        node, identity = self.addresses.node, self.identity_file
        return {
            "bind-address": node, "advertise-address": node, "secure-port": 6443, "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": self.addresses.services,
            "etcd-servers": f"https://{node}:22379", "etcd-cafile": self.ca_file,
            "etcd-certfile": identity, "etcd-keyfile": identity,
            "tls-cert-file": identity, "tls-private-key-file": identity, "client-ca-file": self.ca_file,
            "kubelet-client-certificate": identity, "kubelet-client-key": identity,
            "kubelet-certificate-authority": self.ca_file, "kubelet-preferred-address-types": "InternalIP",
            "authorization-mode": "RBAC", "allow-privileged": "true",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "service-account.key",
            "service-account-signing-key-file": "service-account.key",
            "audit-policy-file": "audit.json", "audit-log-path": self.folder / "audit.log",
            "audit-log-maxsize": 1 << 20,
        }

    def _controller_flags(self) -> dict[str, object]:
        return {
            "kubeconfig": "kubeconfig", "leader-elect": "false", "secure-port": 0,
            "controllers": ",".join(["*", *(f"-{name}" for name in IDLE_CONTROLLERS)]),
            "kube-api-qps": 2000, "kube-api-burst": 4000, "concurrent-namespace-syncs": 20,
            "root-ca-file": self.ca_file, "service-account-private-key-file": "service-account.key",
            "flex-volume-plugin-dir": self.state / "flex",
        }
