"""A backup, beside the same steps by hand."""
import os
import random
import shutil
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Iterator

from harness import FLOWRUN, Shoot, etcd
from harness.store import AgeKey, Bucket, Store

from .figures import Figure
from .stage import Stage, earlier_release
from .usage import Usage, measure, medians, side_by_side

MEGABYTE = 1_000_000

BY_HAND = """set -euo pipefail
cd "$1"
exec 3< <(exec kubectl --namespace "$2" port-forward pod/etcd-main-0 :2379)
trap "kill $!" EXIT
read -r _ _ address _ <&3
etcdctl --endpoints "https://localhost:${address##*:}" --cacert ../ca.pem --cert ../client.pem --key ../client.pem \\
    snapshot save snapshot
zstd -1 <snapshot | age --recipient "$3" >backup
sync backup
"""


@contextmanager
def filled(stage: Stage, megabytes: int, program: Path = FLOWRUN) -> Iterator[Shoot]:
    """An awake shoot with that much more data in etcd: lines of text and random bytes, which zstd shrinks to about a
    quarter, as it does Kubernetes' objects."""
    lines = [f"  key-{number}: {os.urandom(4).hex()} is a value of a field in some object\n".encode()
             for number in range(200)]
    with stage.shoots() as shoots:
        shoot = shoots()
        shoot.flowrun.program = program
        shoot.reconcile()
        for number in range(megabytes):
            value = os.urandom(MEGABYTE // 5) + b"".join(random.choices(lines, k=MEGABYTE // 50))
            etcd.write(shoot, f"filler/{number}", value[:MEGABYTE])
        yield shoot


def take_over(shoot: Shoot) -> None:
    """From release 0.2.0, which refuses the shoot from then on."""
    shoot.flowrun.program = FLOWRUN
    shoot.flowrun("reconcile", shoot.id)


def _at_size(stage: Stage, megabytes: int, key: AgeKey) -> Iterator[Figure]:
    output = stage.folder / "output"

    def into_output(*argv: object) -> Usage:
        output.mkdir()
        usage = measure(argv)
        shutil.rmtree(output)
        return usage

    def backing_up(program: Path) -> Usage:
        return into_output(program, "backup", shoot.id, "--to", output, "--recipient", key.recipient)

    release, rounds = earlier_release(), stage.rounds or 5
    with filled(stage, megabytes, release) as shoot:
        earlier = medians(backing_up(release) for _ in range(rounds))
        take_over(shoot)
        authority = shoot.authority("ca-etcd")
        (stage.folder / "ca.pem").write_bytes(authority.certificate)
        authority.issue("bench").save(stage.folder / "client.pem")
        ours, peer = side_by_side(
            rounds, lambda: backing_up(FLOWRUN),
            lambda: into_output("bash", "-c", BY_HAND, "bash", output, shoot.technical_id, key.recipient))
        yield Figure(f"{megabytes:,} MB to a folder: wall time", "s", ours.wall / 1000, peer.wall / 1000, 0.8)
        yield Figure("  beside 0.2.0", "s", ours.wall / 1000, earlier.wall / 1000)
        yield Figure("  CPU, beside 0.2.0", "s", ours.cpu / 1000, earlier.cpu / 1000)
        yield Figure("  memory", "MiB", ours.memory, limit=64)

        with closing(Store(Path(tempfile.mkdtemp(dir=stage.folder)))) as store:
            bucket = Bucket(store)
            variables = [f"{name}={value}" for name, value in bucket.env.items()]
            usage = measure(["env", "-u", "AWS_ENDPOINT_URL_S3", "-u", "AWS_SESSION_TOKEN", *variables,
                             FLOWRUN, "backup", shoot.id, "--to", bucket.url, "--recipient", key.recipient])
        yield Figure("  once to a bucket: wall time", "s", usage.wall / 1000)
        yield Figure("  memory", "MiB", usage.memory, limit=64)


def backup(stage: Stage) -> Iterator[Figure]:
    """Backup; beside kubectl port-forward, etcdctl snapshot save, zstd -1 and age"""
    key = AgeKey(stage.folder / "identity.txt")
    for megabytes in (stage.megabytes // 10, stage.megabytes):
        yield from _at_size(stage, megabytes, key)
