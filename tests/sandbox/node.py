"""The only Node: it takes every pod, and serves their logs to the API server."""
import ssl

from aiohttp import web

from . import Object
from .addresses import KUBELET_PORT
from .api import now
from .host import NODE_NAME, Host
from .pod import Pod
from .process import background


class Node:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._pods: dict[tuple[str, str], Pod] = {}

    async def start(self, tls: ssl.SSLContext) -> None:
        application = web.Application()
        application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._log)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        await web.SockSite(runner, self.host.addresses.kubelet_socket, ssl_context=tls).start()
        await self._register()
        background(self.host.api.follow("pods", self._pod_changed, self._pod_deleted))

    async def _register(self) -> None:
        await self.host.api.call("POST", "/api/v1/nodes", {
            "metadata": {"name": NODE_NAME,
                         "labels": {"kubernetes.io/hostname": NODE_NAME, "kubernetes.io/os": "linux"}},
            "status": {"addresses": [{"type": "InternalIP", "address": self.host.addresses.node}],
                       "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
                       "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now()}]}})
        await self.host.api.call("PATCH", f"/api/v1/nodes/{NODE_NAME}", {"spec": {"taints": None}})

    def _pod_changed(self, manifest: Object) -> None:
        key = (manifest["metadata"]["namespace"], manifest["metadata"]["name"])
        if key not in self._pods:
            self._pods[key] = Pod(self.host, manifest)
        self._pods[key].update(manifest)

    def _pod_deleted(self, manifest: Object) -> None:
        self._pods.pop((manifest["metadata"]["namespace"], manifest["metadata"]["name"])).removed()

    async def _log(self, request: web.Request) -> web.Response:
        names = request.match_info
        try:
            container = self._pods[names["namespace"], names["pod"]].containers[names["container"]]
            lines = container.log(request.query.get("previous") == "true").read_bytes().splitlines(keepends=True)
        except (KeyError, FileNotFoundError):
            raise web.HTTPBadRequest(text=f'container "{names["container"]}" has no such log') from None
        text = b"".join(lines[max(0, len(lines) - int(request.query.get("tailLines", len(lines)))):])
        return web.Response(body=text[:int(request.query.get("limitBytes", len(text)))], content_type="text/plain")
