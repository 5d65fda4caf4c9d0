"""Fills the cache of programs: from conda-forge if micromamba is there, else from the upstream releases."""
import argparse
import hashlib
import io
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from pathlib import Path

from . import SandboxError
from .programs import CACHE, CONTROL_PLANE, PREVIOUS_VERSION, VERSION, cached, find_all

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
KUBERNETES_RELEASES = "https://dl.k8s.io/release"
ETCD_RELEASES = "https://github.com/etcd-io/etcd/releases/download"
ETCD_VERSION = "3.5.21"


def _read(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=60) as reply:
        return bytes(reply.read())


def _verified(url: str, checksums_url: str) -> bytes:
    content = _read(url)
    if hashlib.sha256(content).hexdigest() not in _read(checksums_url).decode().split():
        raise SandboxError(f"{url} does not have its published checksum")
    return content


def from_upstream(folder: Path, version: str, with_tools: bool) -> None:
    programs = {}
    for name in (*CONTROL_PLANE, "kubectl") if with_tools else CONTROL_PLANE:
        url = f"{KUBERNETES_RELEASES}/v{version}/bin/linux/{ARCHITECTURE}/{name}"
        programs[name] = _verified(url, f"{url}.sha256")
    if with_tools:
        release, stem = f"{ETCD_RELEASES}/v{ETCD_VERSION}", f"etcd-v{ETCD_VERSION}-linux-{ARCHITECTURE}"
        with tarfile.open(fileobj=io.BytesIO(_verified(f"{release}/{stem}.tar.gz", f"{release}/SHA256SUMS"))) as tar:
            for name in ("etcd", "etcdctl"):
                member = tar.extractfile(f"{stem}/{name}")
                assert member
                programs[name] = member.read()
    (folder / "bin").mkdir(parents=True)
    for name, content in programs.items():
        (folder / "bin" / name).write_bytes(content)
        (folder / "bin" / name).chmod(0o755)


def from_conda_forge(folder: Path, version: str, with_tools: bool) -> None:
    packages = [f"kubernetes-server={version}", *([f"kubernetes-client={version}", "etcd"] if with_tools else [])]
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder), "--override-channels",
                    "--channel", "conda-forge", *packages], check=True)


def _install(version: str, with_tools: bool) -> None:
    """The folder appears whole or not at all."""
    source, name = ((from_conda_forge, "conda-forge") if shutil.which("micromamba")
                    else (from_upstream, "the upstream releases"))
    tools = ", kubectl and etcd" if with_tools else ""
    print(f"Installing the control plane of Kubernetes {version}{tools} from {name} into {cached(version)}", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        source(Path(scratch, "new"), version, with_tools)
        shutil.rmtree(cached(version), ignore_errors=True)
        Path(scratch, "new").rename(cached(version))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--previous", action="store_true", help=f"also {PREVIOUS_VERSION}, which tests upgrade from")
    previous = parser.parse_args().previous
    try:
        if not find_all():
            _install(VERSION, with_tools=True)
        if previous and not all((cached(PREVIOUS_VERSION) / "bin" / name).exists() for name in CONTROL_PLANE):
            _install(PREVIOUS_VERSION, with_tools=False)
    except (SandboxError, OSError, subprocess.CalledProcessError) as error:
        print(f"sandbox: {error}", file=sys.stderr)
        return 1
    return 0
