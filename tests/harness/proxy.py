"""A proxy between flowrun and a real API server. It records requests, and hands chosen ones to a fault."""
from __future__ import annotations

import contextlib
import functools
import json
import re
import select
import socket
import ssl
import struct
import threading
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Callable

from sandbox import Object, pki

from .cluster import ApiError, Cluster, until
from .shoot import Shoot

EMPTY_PAGE_TOKEN = "after-an-empty-page"


@dataclass
class Request:
    cluster: str  # "seed" or "shoot"
    method: str
    path: str  # with its query
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    status: int | None = None
    done: bool = False

    @property
    def write(self) -> bool:
        return self.method != "GET"

    @property
    def watch(self) -> bool:
        return bool(re.search(r"[?&]watch=(true|1)", self.path))


@dataclass
class Rule:
    fault: Fault
    matches: Callable[[Request], object]
    skip: int
    times: float
    hits: list[Request] = field(default_factory=list)

    def takes(self, request: Request) -> bool:
        if len(self.hits) >= self.times or not self.matches(request):
            return False
        self.skip -= 1
        if self.skip < 0:
            self.hits.append(request)
        return self.skip < 0


class Exchange(BaseHTTPRequestHandler):
    """One connection from flowrun. A fault answers its current request, `asked`, with these methods."""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Front

    def setup(self) -> None:
        self.upstream: HTTPSConnection | None = None
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self) -> None:
        super().finish()
        self.request.close()
        if self.upstream:
            self.upstream.close()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:  # The client has gone, and the API server would wait for the rest.
            return self.reset()
        self.asked = Request(self.server.name, self.command, self.path, dict(self.headers), body)
        try:
            self.server.proxy.admit(self.asked)(self)
        except (OSError, HTTPException):
            self.reset()
        finally:
            self.asked.done = True

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def send_upstream(self) -> HTTPResponse:
        """A request with a token keeps its identity; any other becomes an administrator's."""
        self.upstream = self.upstream or self.server.target().connect("Authorization" in self.headers, timeout=None)
        headers = {name: value for name, value in self.asked.headers.items()
                   if name.lower() not in ("host", "expect", "accept-encoding")}
        path = re.sub(rf"(?<=continue=){EMPTY_PAGE_TOKEN}", "", self.asked.path)
        self.upstream.request(self.command, path, self.asked.body or None, headers)
        return self.upstream.getresponse()

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.asked.status = status
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status: int, body: bytes | Object, headers: dict[str, str] | None = None) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode() + b"\n"
        self.begin(status, {"Content-Length": str(len(data)), **(headers or {})})
        self.wfile.write(data)

    def forward(self) -> None:
        reply = self.send_upstream()
        headers = {name: value for name, value in reply.getheaders() if name in ("Content-Type", "Retry-After")}
        if not self.asked.watch:
            return self.reply(reply.status, reply.read(), headers)
        self.begin(reply.status, {"Transfer-Encoding": "chunked", "Connection": "close", **headers})
        threading.Thread(target=self._end_watch_with_client, daemon=True).start()
        while chunk := reply.read1():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def await_hangup(self) -> None:
        self.close_connection = True
        poller = select.poll()
        poller.register(self.request, select.POLLRDHUP)
        while self.request.fileno() >= 0 and not poller.poll(500):
            pass

    def _end_watch_with_client(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            self.await_hangup()
            if self.upstream and (upstream := self.upstream.sock):
                socket.socket.shutdown(upstream, socket.SHUT_RDWR)

    def reset(self) -> None:
        self.close_connection = True
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


Fault = Callable[[Exchange], None]


class _Front(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, proxy: Proxy, name: str, target: Callable[[], Cluster], ca: Callable[[], pki.Identity]) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.proxy, self.name, self.target, self._ca = proxy, name, target, ca
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.sni_callback = self._choose_certificate
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def _choose_certificate(self, connection: Any, name: str | None, _: Any) -> int | None:
        """Issued late, as a shoot has no CA before its first run."""
        host = name or "127.0.0.1"
        with self._lock:
            if host not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self._ca().issue("proxy", hosts=[host]).save(self.proxy.folder / "proxy.pem"))
                self._contexts[host] = context
        connection.context = self._contexts[host]
        return None

    def handle_error(self, request: Any, client_address: Any) -> None:
        with contextlib.suppress(OSError, ApiError):  # Broken connections are the point.
            raise


class Proxy:
    def __init__(self, seed: Cluster, folder: Path) -> None:
        self.folder = folder
        self.requests: list[Request] = []
        self._rules: list[Rule] = []
        self._lock = threading.Lock()
        self._ca = pki.authority("proxy-ca")
        self._fronts = [_Front(self, "seed", lambda: seed, lambda: self._ca)]
        self.kubeconfig = self.write_kubeconfig(folder / "proxy.kubeconfig", seed.user)

    def write_kubeconfig(self, path: Path, user: Object) -> Path:
        return pki.write_kubeconfig(path, f"https://{self._fronts[0].address}", self._ca.certificate, user)

    def intercept(self, shoot: Shoot, inside: bool = False) -> None:
        """Sends the shoot's commands through the proxy. With `inside` also what they ask of its own API server, by
        making the proxy the shoot's `address` from its next reconcile on."""
        shoot.flowrun.env["KUBECONFIG"] = self.kubeconfig
        if inside:
            self._fronts.append(_Front(self, "shoot", functools.cache(lambda: shoot.api),
                                       lambda: shoot.authority("ca")))
            shoot.settings["address"] = self._fronts[-1].address

    def on(self, fault: Fault, path: str = "", *, skip: int = 0, times: float = 1,
           where: Callable[[Request], object] = lambda _: True, **fields: object) -> Rule:
        """After `skip` matches, the fault gets the next `times` (math.inf for all). `path` is a regular expression,
        and `fields` are a Request's: cluster, method, write, watch."""
        def matches(request: Request) -> object:
            return (re.search(path, request.path) and where(request)
                    and all(getattr(request, name) == value for name, value in fields.items()))
        rule = Rule(fault, matches, skip, times)
        self._rules.append(rule)
        return rule

    def admit(self, request: Request) -> Fault:
        with self._lock:
            self.requests.append(request)
            return next((rule.fault for rule in self._rules if rule.takes(request)), Exchange.forward)

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.write]

    def clear(self) -> None:
        """Lets the writes under way land, then forgets the rules and the requests."""
        until(lambda: all(request.done for request in self.writes), what="the writes under way")
        self._rules, self.requests = [], []

    def close(self) -> None:
        for front in self._fronts:
            front.shutdown()
            front.server_close()
