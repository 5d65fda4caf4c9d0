"""etcd's quota fits its data and its volume, also while every Secret is stored again."""
import base64
import json
import math
import os
from contextlib import closing, suppress
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import etcd, faults, until
from harness.members import ETCD_ALONE, Writer, start_alone

MIB = 1 << 20
OPERATION = "gardener.cloud/operation"


@pytest.mark.slow
def test_a_quota_is_lowered_only_once_etcd_confirms_that_its_data_fits(shoots, proxy):
    shoot = shoots(settings={"etcd": {"quota": "64Mi"}})
    start_alone(shoot)
    for number in range(10):
        etcd.write(shoot, f"kept/{number}", os.urandom(MIB))
    until(lambda: etcd.size(shoot) > 10 * MIB)

    shoot.settings["etcd"] = {"quota": "8Mi"}
    said = shoot.reconcile(ETCD_ALONE).stdout
    assert etcd.quota(shoot) == 64 * MIB and "keeps its quota of 64.0 MiB in place of 8.0 MiB" in said
    etcd.write(shoot, "later", b"1")

    shoot.settings["etcd"] = {"quota": "32Mi"}
    assert f"--quota-backend-bytes={32 * MIB}" in shoot.run("plan", ETCD_ALONE).stdout
    proxy.intercept(shoot)
    proxy.on(faults.status(500), "/portforward", times=math.inf)
    assert "its size is unknown" in shoot.reconcile(ETCD_ALONE).stdout and etcd.quota(shoot) == 64 * MIB
    proxy.clear()

    shoot.settings["etcd"] = {"quota": "8Mi"}
    etcd.drop(shoot, "kept/")
    until(lambda: etcd.write(shoot, "commit", b"1") or "defragmented" in shoot.reconcile(ETCD_ALONE).stdout)
    shoot.reconcile(ETCD_ALONE)
    assert etcd.quota(shoot) == 8 * MIB
    etcd.write(shoot, "later", b"2")


def test_a_quota_is_cut_to_the_volume_and_a_sleeping_shoot_keeps_a_larger_one(shoots):
    shoot = shoots(asleep=True, settings={"etcd": {"quota": "8Gi"}})
    assert "etcd.quota: 8Gi is cut to 4.8 GiB" in shoot.reconcile().stdout and etcd.quota(shoot) == 4864 * MIB
    shoot.settings["etcd"] = {"quota": "4Gi"}
    shoot.reconcile()
    assert etcd.quota(shoot) == 4096 * MIB, "an etcd that never ran has no data to fit"

    shoot.seed.patch("configmaps", "etcd-main-bootstrap", {"data": {"INITIAL_CLUSTER_STATE": "existing"}})
    del shoot.settings["etcd"]
    assert "unknown until all its members run" in shoot.reconcile().stdout and etcd.quota(shoot) == 4096 * MIB


def encryption_keys(shoot):
    return {value.split(b":")[4] for value in etcd.read(shoot, "secrets/")}


def compacted_between_pages(exchange):
    """As the API server answers then: with a token for the rest of the list at the newest version, which is -1."""
    [given] = parse_qs(urlsplit(exchange.asked.path).query)["continue"]
    token = json.loads(base64.urlsafe_b64decode(given + "=="))
    if token["rv"] == -1:
        return exchange.forward()
    rest = base64.urlsafe_b64encode(json.dumps({**token, "rv": -1}).encode()).decode().rstrip("=")
    exchange.reply(410, {"kind": "Status", "reason": "Expired", "message": "too old", "metadata": {"continue": rest}})


def defragmented_size(shoot):
    etcd.call(shoot, "maintenance/defragment")
    return etcd.size(shoot)


def fill_to_91_percent(shoot):
    """With old values between the large ones, as Leases leave them, so that a compaction must copy the large ones."""
    etcd.write(shoot, "filler/first", b"1")
    defragmented_size(shoot)
    etcd.drop(shoot, "filler/")
    # Each write copies a page with several of the newest values, so large fillers would reach the quota themselves.
    while (lack := 0.91 * 32 * MIB - defragmented_size(shoot)) > 0:
        for _ in range(4):
            etcd.write(shoot, f"filler/{os.urandom(8).hex()}", bytes(min(max(int(lack / 8), 20_000), 128_000)))
            etcd.write(shoot, "filler/renewed", b"1")


def too_much_data_fails_the_rewrite_and_leaves_etcd_writable(shoot, proxy):
    def write_first(exchange):
        with suppress(etcd.Refusal):
            etcd.write(shoot, "meanwhile", b"1")
        exchange.forward()

    fill_to_91_percent(shoot)
    proxy.on(write_first, "/persistentvolumeclaims", times=math.inf)  # which flowrun reads before it defragments
    failed = shoot.reconcile(shoot.folder / "rewrite.graph", code=1)
    proxy.clear()
    etcd.write(shoot, "later", b"1")
    assert "raise the setting etcd.quota" in failed.stderr and "disarmed etcd's alarm NOSPACE" in failed.stdout
    etcd.drop(shoot, "filler/")


def an_alarm_of_an_earlier_try_is_disarmed(shoot):
    member = etcd.call(shoot, "maintenance/status")["header"]["member_id"]
    etcd.call(shoot, "maintenance/alarm", {"memberID": member, "alarm": "NOSPACE", "action": "ACTIVATE"})
    assert "disarmed etcd's alarm NOSPACE" in shoot.reconcile(shoot.folder / "rewrite.graph").stdout
    assert {value[:8] for value in etcd.read(shoot, "configmaps/")} == {b"k8s:enc:"}


@pytest.mark.slow
def test_secrets_at_60_percent_of_the_quota_are_rotated_and_restored(shoots, age_key, tmp_path, proxy):
    shoot = shoots({"provider": None}, settings={"etcd": {"quota": "32Mi"}})
    proxy.intercept(shoot, inside=True)
    proxy.on(compacted_between_pages, "/secrets.*continue=", cluster="shoot", times=math.inf)
    shoot.reconcile()
    for number in range(300):
        shoot.api.apply({"kind": "Secret", "metadata": {"name": f"large-{number}"}, "stringData": {"x": "x" * 64_000}})
    assert etcd.size(shoot) > 0.6 * 32 * MIB
    shoot.run("backup", "--to", tmp_path / "backups", "--recipient", age_key.recipient)

    with closing(Writer(shoot)) as writer:
        shoot.annotate(OPERATION, "rotate-etcd-encryption-key")
        rotation = shoot.reconcile()
        assert encryption_keys(shoot) == {b"key2"}
        restore = shoot.run("restore", "--from", tmp_path / "backups", "--identity", age_key.identity)
    assert encryption_keys(shoot) == {b"key2"} and shoot.api.secret("large-299") == {"x": b"x" * 64_000}
    assert writer.acknowledged and not writer.refused_as_full
    assert "NOSPACE" not in rotation.stdout + restore.stdout
    assert etcd.size(shoot) < 0.9 * 32 * MIB

    (shoot.folder / "rewrite.graph").write_text("task rewrite: RewriteEncryptedObjects\n  retries = 0\n")
    shoot.change({"kubernetes": {"kubeAPIServer": {"encryptionConfig": {"resources": ["configmaps"]}}}})
    too_much_data_fails_the_rewrite_and_leaves_etcd_writable(shoot, proxy)
    an_alarm_of_an_earlier_try_is_disarmed(shoot)
