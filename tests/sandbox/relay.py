"""Copies TCP connections.

All of a shoot's traffic passes here, so it uses protocols: streams wake a task for each read."""
import asyncio
import contextlib
from typing import Callable, cast

from .process import background

Address = tuple[str, int]


class _End(asyncio.Protocol):
    """Writes what arrives to its peer, and keeps it until there is one."""

    def __init__(self, peer: asyncio.Transport | None = None) -> None:
        self.peer = peer
        self.kept = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self.peer:
            self.kept += data
        elif not self.peer.is_closing():
            self.peer.write(data)

    def pause_writing(self) -> None:
        if self.peer:
            self.peer.pause_reading()

    def resume_writing(self) -> None:
        if self.peer:
            self.peer.resume_reading()

    def connection_lost(self, error: Exception | None) -> None:
        if self.peer:
            self.peer.close()

    async def join(self, target: Address | None, greeting: bytes = b"") -> None:
        with contextlib.suppress(OSError):
            if target:
                self.peer, _ = await asyncio.get_running_loop().create_connection(lambda: _End(self.transport), *target)
        if self.peer and not self.transport.is_closing():
            self.transport.write(greeting)
            self.peer.write(self.kept)
        else:
            self.transport.close()
            self.connection_lost(None)


async def forward(address: Address, choose: Callable[[], Address | None]) -> asyncio.Server:
    class Forwarded(_End):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            super().connection_made(transport)
            background(self.join(choose()))

    return await asyncio.get_running_loop().create_server(Forwarded, *address)


async def tunnel(address: Address, choose: Callable[[str], Address | None]) -> asyncio.Server:
    """A CONNECT proxy. `choose` gets the head of the request."""
    class Tunnelled(_End):
        asked = False

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if not self.asked and b"\r\n\r\n" in self.kept:
                head, _, self.kept = self.kept.partition(b"\r\n\r\n")
                self.asked, target = True, choose(head.decode(errors="replace"))
                if not target:
                    self.transport.write(b"HTTP/1.1 503 No ready pod has this name\r\nContent-Length: 0\r\n\r\n")
                background(self.join(target, b"HTTP/1.1 200 OK\r\n\r\n"))

    return await asyncio.get_running_loop().create_server(Tunnelled, *address)
