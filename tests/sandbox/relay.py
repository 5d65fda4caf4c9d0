"""Copies TCP connections."""
import asyncio
import contextlib
from typing import Callable

from .process import background

Address = tuple[str, int]


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, target: Address | None,
                greeting: bytes = b"") -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        if target:
            target_reader, target_writer = await asyncio.open_connection(*target)
            writer.write(greeting)
            await asyncio.gather(_copy(reader, target_writer), _copy(target_reader, writer))


async def forward(address: Address, choose: Callable[[], Address | None]) -> asyncio.Server:
    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        background(relay(reader, writer, choose()))
    return await asyncio.start_server(accept, *address)
