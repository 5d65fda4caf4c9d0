"""The sandbox's share of loopback: one 127.N.0.0/16, so that several sandboxes keep apart."""
import errno
import itertools
import socket
from ipaddress import IPv4Address, IPv4Network

from . import SandboxError

KUBELET_PORT = 20250


def unprivileged(port: int) -> int:
    """Where a port that only root could bind is moved to: 443 becomes 10443."""
    return port + 10000 if 0 < port < 1024 else port


class Addresses:
    def __init__(self) -> None:
        block, self.kubelet_socket = _claim_block()
        self.node = str(block[1])
        _, pods, self._load_balancers, self.services = block.subnets(2)
        self._pods = itertools.cycle(pods.hosts())

    def next_pod(self) -> str:
        return str(next(self._pods))

    def load_balancer(self, cluster_ip: str) -> str:
        return str(self._load_balancers[int(IPv4Address(cluster_ip)) - int(self.services[0])])


def _claim_block() -> tuple[IPv4Network, socket.socket]:
    """Whoever listens on a block's kubelet port owns the block."""
    for number in range(25, 125):
        block = IPv4Network(f"127.{number}.0.0/16")
        try:
            return block, socket.create_server((str(block[1]), KUBELET_PORT))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise SandboxError(f"port {KUBELET_PORT} is in use on every loopback address that was tried")
