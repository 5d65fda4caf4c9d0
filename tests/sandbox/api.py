"""The runner's client for the seed. It waits out an API server that is away."""
import asyncio
import datetime
import json
import ssl
from typing import Callable

import aiohttp

from . import Object, SandboxError

Handler = Callable[[Object], None]
OUTAGES = (aiohttp.ClientError, asyncio.TimeoutError)


def now() -> str:
    return datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def path_of(resource: str, item: Object) -> str:
    return f"/api/v1/namespaces/{item['metadata']['namespace']}/{resource}/{item['metadata']['name']}"


class Api:
    def __init__(self, server: str, tls: ssl.SSLContext) -> None:
        self.server = server
        self.session = aiohttp.ClientSession(
            server, connector=aiohttp.TCPConnector(ssl=tls, limit=32), read_bufsize=4 << 20,
            timeout=aiohttp.ClientTimeout(total=None), headers={"User-Agent": "sandbox", "Accept-Encoding": "identity"})

    async def call(self, method: str, path: str, body: Object | None = None) -> Object | None:
        """None if the object is missing, or was replaced or created by somebody else."""
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        while True:
            try:
                async with self.session.request(method, path, json=body, headers={"Content-Type": kind}) as reply:
                    text = await reply.text()
                if reply.status < 300:
                    return dict(json.loads(text))
                if reply.status in (404, 409) or "metadata.uid" in text or "NamespaceTerminating" in text:
                    return None
                if reply.status < 500 and reply.status != 429:
                    raise SandboxError(f"{method} {path}: {text}")
            except OUTAGES:
                pass
            await asyncio.sleep(0.2)

    async def set_status(self, resource: str, item: Object, status: Object) -> None:
        await self.call("PATCH", path_of(resource, item) + "/status",
                        {"metadata": {"uid": item["metadata"]["uid"]}, "status": status})

    async def follow(self, resource: str, changed: Handler, deleted: Handler) -> None:
        """Reports every object of a core resource, and then each change, for ever."""
        known: dict[str, Object] = {}

        def report(kind: str, item: Object) -> None:
            if kind == "DELETED":
                known.pop(item["metadata"]["uid"], None)
                deleted(item)
            else:
                known[item["metadata"]["uid"]] = item
                changed(item)

        while True:
            listing = await self.call("GET", f"/api/v1/{resource}")
            assert listing
            for uid in known.keys() - {item["metadata"]["uid"] for item in listing["items"]}:
                report("DELETED", known[uid])
            for item in listing["items"]:
                report("ADDED", item)
            await self._watch(resource, listing["metadata"]["resourceVersion"], report)

    async def _watch(self, resource: str, version: str, report: Callable[[str, Object], None]) -> None:
        try:
            async with self.session.get(f"/api/v1/{resource}?watch=true&resourceVersion={version}") as reply:
                async for line in reply.content:
                    event = json.loads(line)
                    if event.get("type", "ERROR") == "ERROR":
                        break
                    report(event["type"], event["object"])
        except (*OUTAGES, json.JSONDecodeError):
            await asyncio.sleep(0.2)
