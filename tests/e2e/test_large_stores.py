"""What it costs to read a store with many files, in memory and in requests."""
import os
import threading
from datetime import datetime, timezone

import pytest

from harness import ROOT, invented
from harness.store import AgeKey

FIXTURES = ROOT / "tests/fixtures"
KEY = FIXTURES / "backup-identity.txt"
OVERLAP = 8


@pytest.mark.parametrize("args", [[], ["--output", "json"]])
def test_a_listed_backup_takes_little_memory(flowrun, tmp_path, args):
    def peak(shoots):
        keys = invented.fleet_backups(shoots)
        invented.save(tmp_path / "store", dict.fromkeys(keys, b""))
        env = {"ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:quarantine_size_mb=0"}
        running = flowrun.start("backups", "--from", "store", *args, env=env)
        memory = running.peak_memory()
        assert running.finish().stdout.count(".tar.zst.age") == len(keys)
        return memory

    few, many = peak(50), peak(300)
    assert many - few < 15  # MiB for 10,000 more, of which ASan's own are 4


@pytest.fixture
def with_changes(flowrun, bucket, store_proxy):
    """Two backups, each followed by as many change files as are asked for at once."""
    [backup] = (FIXTURES / "changes-format-1").rglob("*.tar.zst.age")
    end = datetime(2026, 1, 2, tzinfo=timezone.utc)
    for key, content in invented.past(backup.read_bytes(), AgeKey(KEY), end, 2 * OVERLAP, OVERLAP).items():
        bucket.put(key, content)
    flowrun.env.update(bucket.env, AWS_ENDPOINT_URL=store_proxy.endpoint)
    return bucket


def answer_only_together(store_proxy, method):
    """The barrier breaks unless the first requests for change files are all under way at once."""
    barrier = threading.Barrier(OVERLAP, timeout=60)

    def wait_for_others(exchange):
        barrier.wait()
        exchange.forward()
    store_proxy.on(wait_for_others, "/_changes/", method=method, times=OVERLAP)


def test_change_files_are_fetched_side_by_side_and_once(flowrun, with_changes, store_proxy):
    answer_only_together(store_proxy, "GET")
    [row] = flowrun("backups", "--from", with_changes.url, "--verify", "--identity", KEY, "--output", "json").events
    assert row["changesUntil"] == "2026-01-02T00:00:00.000Z"
    assert [request.status for request in store_proxy.requests] == [200] * (2 + 1 + OVERLAP)


def test_change_files_are_removed_side_by_side(flowrun, with_changes, store_proxy):
    answer_only_together(store_proxy, "DELETE")
    with_changes.put(with_changes.keys()[-1].replace("-scheduled.tar.zst.age", ".deleted-20260103T000000.000Z"), b"")
    flowrun("backups", "changed", "--from", with_changes.url, "--prune", "--yes")
    assert with_changes.keys() == [] and {request.status for request in store_proxy.writes} == {204}


def test_the_places_of_a_fleet_come_from_one_list(shoots, proxy, age_key, tmp_path):
    for name in "ab":
        invented.save(tmp_path / name, {f"{shoots.namespace}/{name}/x/20260101T000000.000Z-manual.tar.zst.age": b""})
        backup = {"to": str(tmp_path / name), "recipients": [age_key.recipient]}
        shoot = shoots(asleep=True, settings={"backup": backup})
        shoot.reconcile()
    rows = shoot.flowrun("backups", "--namespace", shoots.namespace, "--output", "json",
                         env={"KUBECONFIG": proxy.kubeconfig}).events
    assert [row["shoot"] for row in rows] == [f"{shoots.namespace}/{name}" for name in "ab"]
    assert not [request for request in proxy.requests if "/secrets/" in request.path]
