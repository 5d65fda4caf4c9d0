"""Adapts a program's flags to a pod that has a loopback address in place of a network of its own."""
import re

from .addresses import unprivileged
from .network import Network
from .programs import CONTROL_PLANE

# etcd resolves these itself and stores them, so they become lasting addresses that its certificates also list.
PEER_FLAGS = ("--initial-advertise-peer-urls=", "--initial-cluster=")


def _defaults(program: str, ip: str) -> list[str]:
    """They come first, so that the pod's own flags win."""
    return [flag for programs, flag in (
        (CONTROL_PLANE, f"--bind-address={ip}"),
        (("kube-apiserver",), f"--advertise-address={ip}"),
        (("kube-apiserver",), "--cert-dir=certificates"),
        (("kube-controller-manager",), "--flex-volume-plugin-dir=flex"),
    ) if program in programs]


async def adapt(program: str, arguments: list[str], ip: str, namespace: str, network: Network) -> list[str]:
    adapted = _defaults(program, ip)
    for argument in arguments:
        argument = re.sub(r"(?<=[=/])0\.0\.0\.0(?=:|$)", ip, argument)
        argument = re.sub(r"(?<=^--secure-port=)\d+$", lambda port: str(unprivileged(int(port[0]))), argument)
        if argument.startswith(PEER_FLAGS):
            for host, port in re.findall(r"//([a-z][^:,]*):(\d+)", argument):
                argument = argument.replace(f"//{host}:{port}", "//" + await network.alias(namespace, host, int(port)))
        adapted.append(argument)
    return adapted
