"""Installing the sandbox's programs from upstream, against releases laid out in a folder."""
import hashlib
import os
import shutil
from pathlib import Path

import pytest

from sandbox import SandboxError, download
from sandbox.programs import NAMES


def checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def releases(tmp_path, monkeypatch):
    kubernetes = tmp_path / f"v1.0.0/bin/linux/{download.ARCHITECTURE}"
    etcd = tmp_path / f"v{download.ETCD_VERSION}/etcd-v{download.ETCD_VERSION}-linux-{download.ARCHITECTURE}"
    for name in NAMES:
        program = (etcd if name.startswith("etcd") else kubernetes) / name
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(name)
        program.with_suffix(".sha256").write_text(checksum(program))
    archive = Path(shutil.make_archive(str(etcd), "gztar", etcd.parent, etcd.name))
    (etcd.parent / "SHA256SUMS").write_text(f"{checksum(archive)}  {archive.name}\n")
    monkeypatch.setattr(download, "KUBERNETES_RELEASES", tmp_path.as_uri())
    monkeypatch.setattr(download, "ETCD_RELEASES", tmp_path.as_uri())
    return kubernetes


def test_every_program_is_installed(releases, tmp_path):
    download.from_upstream(tmp_path / "cache", "1.0.0", with_tools=True)
    for name in NAMES:
        program = tmp_path / "cache/bin" / name
        assert program.read_text() == name and os.access(program, os.X_OK)


def test_a_wrong_checksum_installs_nothing(releases, tmp_path):
    (releases / "kubectl").write_text("damaged")
    with pytest.raises(SandboxError, match="kubectl does not have its published checksum"):
        download.from_upstream(tmp_path / "cache", "1.0.0", with_tools=True)
    assert not (tmp_path / "cache").exists()
