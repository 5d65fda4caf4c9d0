"""Throw-away certificates, and kubeconfigs that hold them."""
from __future__ import annotations

import base64
import datetime
import ipaddress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from . import Object


@dataclass
class Identity:
    certificate: bytes
    key: bytes

    def issue(self, name: str, group: str | None = None, hosts: Sequence[str] = ()) -> Identity:
        return _create(name, group, hosts, self)

    def save(self, path: Path) -> Path:
        """One PEM file, good for both a certificate's and a key's flag."""
        write_private(path, self.certificate + self.key)
        return path

    def as_user(self) -> Object:
        return {"client-certificate-data": _base64(self.certificate), "client-key-data": _base64(self.key)}


def authority(name: str) -> Identity:
    return _create(name, None, (), None)


def write_private(path: Path, content: bytes) -> None:
    path.touch(0o600)
    path.write_bytes(content)


def write_kubeconfig(path: Path, server: str, ca: bytes, user: Object, server_name: str | None = None) -> Path:
    cluster = {"server": server, "certificate-authority-data": _base64(ca)}
    if server_name:
        cluster["tls-server-name"] = server_name
    write_private(path, yaml.safe_dump({
        "apiVersion": "v1", "kind": "Config", "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": user}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    }).encode())
    return path


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _create(name: str, group: str | None, hosts: Sequence[str], ca: Identity | None) -> Identity:
    key: Any = ec.generate_private_key(ec.SECP256R1())
    signer: Any = serialization.load_pem_private_key(ca.key, None) if ca else key
    attributes = ((NameOID.ORGANIZATION_NAME, group), (NameOID.COMMON_NAME, name))
    subject = x509.Name([x509.NameAttribute(oid, value) for oid, value in attributes if value])
    now = datetime.datetime.now(datetime.timezone.utc)
    builder = x509.CertificateBuilder(
        issuer_name=x509.load_pem_x509_certificate(ca.certificate).subject if ca else subject,
        subject_name=subject, public_key=key.public_key(), serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(hours=1), not_valid_after=now + datetime.timedelta(days=365))
    usage = x509.KeyUsage(digital_signature=True, key_cert_sign=not ca, crl_sign=False, content_commitment=False,
                          key_encipherment=False, data_encipherment=False, key_agreement=False, encipher_only=False,
                          decipher_only=False)
    builder = (builder.add_extension(x509.BasicConstraints(ca=not ca, path_length=None), True)
               .add_extension(usage, True)
               .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
               .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False))
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(list(map(_alternative_name, hosts))), False)
    pem = serialization.Encoding.PEM
    return Identity(builder.sign(signer, hashes.SHA256()).public_bytes(pem),
                    key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL,
                                      serialization.NoEncryption()))
