"""Listing and reading stores that a fleet, or days of changes, have filled."""
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from typing import Callable, Iterator

from harness import FLOWRUN, Shoot, invented
from harness.store import Bucket

from .changes import age_key, backup_settings, own_bucket
from .figures import Figure
from .stage import Stage, earlier_release
from .usage import Usage, measure, medians, side_by_side

DAY = 24 * 60  # minutes


def _timed(work: Callable[[], object]) -> Usage:
    start = time.perf_counter()
    work()
    return Usage((time.perf_counter() - start) * 1000, 0, 0)


def _count_keys(bucket: Bucket, prefix: str = "") -> int:
    """A plain listing, which parses nothing but the next page's token."""
    count, query = 0, {"list-type": "2", "prefix": prefix}
    while True:
        page = bucket.store.request("GET", f"/{bucket.name}", query)
        count += page.count(b"<Key>")
        if not (token := re.search(b"<NextContinuationToken>(.+?)<", page)):
            return count
        query["continuation-token"] = token[1].decode()


def _add_empty_objects(stage: Stage, bucket: Bucket, keys: list[str]) -> None:
    """To put them would take minutes. MinIO keeps each in a folder of its name, so they are copies of one."""
    bucket.put(keys[0], b"")
    [folder] = stage.folder.glob(f"minio-*/data/{bucket.name}")
    stored = (folder / keys[0] / "xl.meta").read_bytes()
    invented.save(folder, {f"{key}/xl.meta": stored for key in keys})


def _listings(stage: Stage, what: str, place: object, plainly: Callable[[], Usage], rounds: int) -> Iterator[Figure]:
    ours, earlier, plain = side_by_side(
        stage.rounds or rounds, lambda: measure([FLOWRUN, "backups", "--from", place]),
        lambda: measure([earlier_release(), "backups", "--from", place]), plainly)
    yield Figure(f"{what}, beside a plain list", "ms", ours.wall, plain.wall)
    yield Figure("  CPU, beside 0.2.0", "ms", ours.cpu, earlier.cpu)
    yield Figure("  memory, beside 0.2.0", "MiB", ours.memory, earlier.memory)


def listing(stage: Stage) -> Iterator[Figure]:
    """`backups`, with 40 of each shoot; beside `find` or the bare pages of the bucket, and beside release 0.2.0"""
    earlier_release()
    with own_bucket(stage) as bucket:
        for shoots in (stage.fleet // 4, stage.fleet * 10 // 4):
            keys, folder = invented.fleet_backups(shoots), stage.folder / "store"
            invented.save(folder, dict.fromkeys(keys, b""))
            yield from _listings(stage, f"{len(keys):,} in a folder", folder,
                                 lambda: measure(["find", folder, "-type", "f", "-printf", "%p %s\\n"]), 3)
            _add_empty_objects(stage, bucket, keys)
            counts: list[int] = []
            yield from _listings(stage, f"{len(keys):,} in a bucket", bucket.url,
                                 lambda: _timed(lambda: counts.append(_count_keys(bucket))), 1)
            if set(counts) != {len(keys)}:
                raise SystemExit(f"the bucket lists {counts[0]} of {len(keys)} objects")


def _ending_with(words: str, *argv: object) -> list[object]:
    """For a command that must fail, and say these words."""
    return ["sh", "-c", '"$@" 2>&1 | grep -F -e "$0"', words, *argv]


def _with_days(stage: Stage, shoot: Shoot, bucket: Bucket, files: invented.Files, at: datetime) -> Iterator[Figure]:
    identity = ["--identity", age_key(stage).identity]
    restore = [FLOWRUN, "restore", shoot.id, "--at", at.isoformat(), *identity]
    undelete = [FLOWRUN, "undelete", shoot.id, "secret/typo", *identity]
    changes = [key for key in files if key.startswith("_changes/")]
    listed = _timed(lambda: _count_keys(bucket, "_changes/"))
    fetched = _timed(lambda: sum(len(bucket.get(key)) for key in changes[:len(changes) // 10]))
    collection = medians(measure([FLOWRUN, "backup", shoot.id, "--changes"]) for _ in range(stage.rounds or 3))
    yield Figure(f"{len(changes):,} files: a collection's CPU", "ms", collection.cpu)
    for what, argv, peer in (
            ("backups", [FLOWRUN, "backups", shoot.id], listed.wall),
            ("backup, with retention", [FLOWRUN, "backup", shoot.id], listed.wall),
            ("restore --at, until it asks", _ending_with("no terminal to ask on", *restore), listed.wall),
            ("undelete of a mistyped name", _ending_with("no backup or change", *undelete),
             listed.wall + 10 * fetched.wall)):
        usage = measure(argv)
        yield Figure(f"  {what}", "ms", usage.wall, peer)
        yield Figure("    CPU", "ms", usage.cpu)
        yield Figure("    memory", "MiB", usage.memory)


def days(stage: Stage) -> Iterator[Figure]:
    """One day and ten of hourly backups and their changes, in a bucket; beside listing the changes, or fetching each"""
    with own_bucket(stage) as bucket, stage.shoots() as shoots, ThreadPoolExecutor(4) as threads:
        for count in (1, 10):
            own = Bucket(bucket.store)
            settings = backup_settings(stage, own.url)
            settings["backup"]["keep"] = {"within": "720h"}
            shoot = shoots({"provider": None}, settings=settings)
            shoot.reconcile()
            [backup] = [key for key in own.keys() if key.endswith(".tar.zst.age")]
            end = datetime.now(timezone.utc).replace(microsecond=0) - timedelta(hours=1)
            files = invented.past(own.get(backup), age_key(stage), end, count * DAY, 60)
            list(threads.map(own.put, files, files.values()))
            yield from _with_days(stage, shoot, own, files, end - timedelta(seconds=30))
            shoot.discard()
