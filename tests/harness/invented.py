"""Stores as days of running would leave them, written in seconds and with no help from flowrun."""
import base64
import hmac
import io
import json
import os
import subprocess
import tarfile
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sandbox import Object

from .backups import unpack
from .store import AgeKey

Files = dict[str, bytes]  # by their keys in a store
MINUTE = timedelta(minutes=1)
CHUNK = 1 << 16


def _in_name(time: datetime) -> str:
    return f"{time:%Y%m%dT%H%M%S}.{time.microsecond // 1000:03}Z"


def _in_index(time: datetime) -> str:
    return f"{time:%FT%T}.{time.microsecond // 1000:03}Z"


def fleet_backups(shoots: int, each: int = 40) -> list[str]:
    """The keys of hourly backups, with ten shoots in a namespace."""
    times = [_in_name(datetime(2026, 1, 2) + timedelta(hours=hour)) for hour in range(each)]
    return [f"garden-{shoot // 10}/shoot-{shoot}/20260101t000000000-{shoot:06}/{time}-scheduled.tar.zst.age"
            for shoot in range(shoots) for time in times]


def save(folder: Path, files: Files) -> None:
    for parent in {key.rpartition("/")[0] for key in files}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for key, content in files.items():
        (folder / key).write_bytes(content)


def _encrypt(plain: bytes, key: AgeKey) -> bytes:
    """As `age` does, which would take a minute to start once for each file of ten days."""
    def derive(secret: bytes, salt: bytes, label: bytes) -> bytes:
        return hmac.digest(hmac.digest(salt, secret, "sha256"), label + b"\1", "sha256")

    def line(value: bytes) -> bytes:
        return base64.b64encode(value).rstrip(b"=") + b"\n"

    bits = "".join(f"{'qpzry9x8gf2tvdw0s3jn54khce6mua7l'.index(letter):05b}" for letter in key.recipient[4:-6])
    recipient = int(bits[:256], 2).to_bytes(32, "big")
    ephemeral, file_key, nonce = X25519PrivateKey.generate(), os.urandom(16), os.urandom(16)
    share = ephemeral.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
    shared = ephemeral.exchange(X25519PublicKey.from_public_bytes(recipient))
    wrapper = ChaCha20Poly1305(derive(shared, share + recipient, b"age-encryption.org/v1/X25519"))
    wrapped = wrapper.encrypt(bytes(12), file_key, b"")
    header = b"age-encryption.org/v1\n-> X25519 %b%b---" % (line(share), line(wrapped))
    mac = hmac.digest(derive(file_key, b"", b"header"), header, "sha256")
    payload = ChaCha20Poly1305(derive(file_key, nonce, b"payload"))
    chunks = (payload.encrypt((at // CHUNK << 8 | (at + CHUNK >= len(plain))).to_bytes(12, "big"),
                              plain[at:at + CHUNK], b"") for at in range(0, len(plain), CHUNK))
    return b"".join([header, b" ", line(mac), nonce, *chunks])


def _pack(files: Files, key: AgeKey) -> Files:
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder), files)
        subprocess.run(["zstd", "-1", "--quiet", "-r", folder], check=True)
        return {name: _encrypt(Path(folder, f"{name}.zst").read_bytes(), key) for name in files}


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + _number(value >> 7)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _number(number << 3) + _number(value)
    return _number(number << 3 | 2) + _number(len(value)) + value


def _renewals(start: datetime, revision: int, count: int) -> bytes:
    """A minute of the controller manager's Lease, which dates the changes."""
    name = b"kube-controller-manager"
    kind = b"k8s\0" + _field(1, _field(1, b"coordination.k8s.io/v1") + _field(2, b"Lease"))
    annotation = _field(12, _field(1, b"filler") + _field(2, b"x" * 250))
    metadata = _field(1, _field(1, name) + _field(3, b"kube-system") + _field(5, b"1" * 36) + annotation)
    key, first = _field(1, b"/registry/leases/kube-system/" + name), int(start.timestamp()) + 1
    values = (kind + _field(2, metadata + _field(2, _field(4, _field(1, first + number * 60 // count))))
              for number in range(count))
    return b"".join(_field(2, _field(2, key + _field(3, revision + number) + _field(5, value)))
                    for number, value in enumerate(values, 1))


def _tar(parts: Files) -> bytes:
    with io.BytesIO() as content:
        with tarfile.open(fileobj=content, mode="w", format=tarfile.USTAR_FORMAT) as tar:
            for name, part in parts.items():
                member = tarfile.TarInfo(name)
                member.size = len(part)
                tar.addfile(member, io.BytesIO(part))
        return content.getvalue()


def past(backup: bytes, key: AgeKey, end: datetime, minutes: int, every: int, events: int = 30) -> Files:
    """What an idle shoot has stored in the minutes up to `end`: a change file for each, with that many events, and at
    `every` so many a backup with the data of a real one."""
    parts = unpack(backup, key)
    index: Object = json.loads(parts["index.json"])
    folder = f"{index['shoot']['namespace']}/{index['shoot']['name']}/{index['id']}"
    start = base = end - minutes * MINUTE
    files = {}
    for minute in range(minutes):
        after, time = start + minute * MINUTE, start + (minute + 1) * MINUTE
        revision = index["etcd"]["revision"] + (minute + 100) * events
        if minute % every == 0:
            base = after
            own = {**index, "time": _in_index(base), "reason": "scheduled",
                   "etcd": {**index["etcd"], "revision": revision}}
            files[f"{folder}/{_in_name(base)}-scheduled.tar.zst.age"] = _tar(
                {**parts, "index.json": json.dumps(own).encode()})
        label = {"format": 1, "shoot": index["shoot"], "id": index["id"], "time": _in_index(time),
                 "after": _in_index(after), "base": _in_index(base), "first": revision + 1, "last": revision + events}
        name = f"{_in_name(time)}-after-{_in_name(after)}-on-{_in_name(base)}-{revision + 1}-{revision + events}"
        files[f"_changes/{folder}/{name}.zst.age"] = (
            _field(1, json.dumps(label).encode()) + _renewals(after, revision, events))
    return _pack(files, key)
