"""Taking and listing backups. tests/campaigns/test_store_campaign.py breaks the store under them."""
import base64
import json
import math
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import etcd, faults, once_served
from harness.backups import listed, unpack
from harness.shoot import STATE_NAMESPACE
from harness.state import keys
from harness.store import AgeKey
from sandbox.programs import VERSION

RECIPIENT = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
PRIVATE = "AGE-SECRET-KEY-1" + "Q" * 58
EARLIER_VERSION = f"{VERSION.rpartition('.')[0]}.0"
DENIED = faults.s3_error(403, "AccessDenied")


def write(shoot, name):
    shoot.api.apply({"kind": "ConfigMap", "metadata": {"name": name}})


def holds(files, name):
    return f"/registry/configmaps/default/{name}".encode() in files["etcd.snapshot"]


def annotations(shoot):
    return shoot.seed.get("namespaces", shoot.technical_id)["metadata"]["annotations"]


def backdate(shoot, **age):
    last = json.loads(annotations(shoot)["flowrun/last-backup"])
    last["time"] = f"{datetime.now(timezone.utc) - timedelta(**age):%FT%T}Z"
    shoot.seed.patch("namespaces", shoot.technical_id,
                     {"metadata": {"annotations": {"flowrun/last-backup": json.dumps(last)}}})


@pytest.mark.parametrize("backup, cause", [
    ({"recipients": [RECIPIENT]}, "to"),
    ({"to": "/backups"}, "recipients"),
    ({"to": "/backups", "recipients": []}, "recipients"),
    ({"to": "/backups", "recipients": [RECIPIENT[:-1] + "q"]}, "mistyped"),
    ({"to": "/backups", "recipients": [PRIVATE]}, "this is a private key"),
    ({"to": "/backups", "recipients": PRIVATE}, "recipients"),
    ({"to": "backups", "recipients": [RECIPIENT]}, "path from /"),
    ({"to": "~/backups", "recipients": [RECIPIENT]}, "only a shell"),
    ({"to": "gs://bucket", "recipients": [RECIPIENT]}, "s3://BUCKET/PREFIX or a folder"),
    ({"to": "s3://host:9000/bucket", "recipients": [RECIPIENT]}, "belongs in the endpoint"),
    ({"to": "s3://bucket", "recipients": [RECIPIENT], "endpoint": "minio:9000"}, "a URL such as"),
    ({"to": "/backups", "recipients": [RECIPIENT], "secretName": "s3"}, "is for a bucket"),
    ({"to": "/backups", "recipients": [RECIPIENT], "every": "0s"}, "at least 1s"),
    ({"to": "/backups", "recipients": [RECIPIENT], "keep": {"monthly": 1}}, "monthly"),
    ({"to": "/backups", "recipients": [RECIPIENT], "keep": {"within": "a day"}}, "within"),
])
def test_bad_settings_are_refused_with_their_place(flowrun, tmp_path, backup, cause):
    (tmp_path / "settings.yaml").write_text(json.dumps({"backup": backup}))
    error = flowrun("backups", "--config", "settings.yaml", code=2).stderr
    assert "settings.yaml:1:" in error and cause in error
    assert backup.get("recipients") != [PRIVATE] or PRIVATE[16:] not in error


def test_a_backup_to_a_folder_opens_by_hand_and_needs_no_seed_to_be_read(shoots, sandbox, age_key, tmp_path):
    shoot, other_key, folder = shoots(asleep=True), AgeKey(tmp_path / "other.txt"), tmp_path / "new" / "folder"
    flags = ["--to", folder, "--recipient", age_key.recipient]
    shoot.reconcile()
    assert "has never run" in shoot.run("backup", *flags, code=2).stderr
    shoot.run("wake")
    write(shoot, "first")
    assert "--to PLACE and --recipient KEY" in shoot.run("backup", "--to", folder, code=2).stderr
    assert "this is a private key" in shoot.run("backup", "--to", folder, "--recipient", PRIVATE, code=2).stderr
    assert "cannot serve a Job" in shoot.run("backup", *flags, env={"FLOWRUN_JOB": "true"}, code=1).stderr
    shoot.run("backup", *flags)

    [backup] = listed(shoot, "--from", folder)
    path = Path(backup["file"])
    assert (backup["shoot"], backup["reason"], backup["size"]) == (shoot.id, "manual", path.stat().st_size)
    files = unpack(path.read_bytes(), age_key)
    assert holds(files, "first") and json.loads(files["index.json"])["kubernetesVersion"] == VERSION
    assert files["state.json"] == shoot.seed.within(STATE_NAMESPACE).secret(shoot.technical_id)["state.json"]
    saved = {item["metadata"]["name"]: item["data"] for item in json.loads(files["secrets.json"])["items"]}
    assert keys(shoot).items() <= saved.items()
    assert json.loads(files["annotations.json"]) == {
        key: value for key, value in annotations(shoot).items()
        if key not in ("flowrun/last-backup", "flowrun/etcd-had-room", "flowrun/intent", "flowrun/checksum")}
    (tmp_path / "snapshot").write_bytes(files["etcd.snapshot"])
    subprocess.run([sandbox / "bin" / "etcdutl", "snapshot", "restore", "snapshot", "--data-dir", "data"],
                   cwd=tmp_path, check=True, capture_output=True)
    assert shoot.run("status").json["lastBackup"]["time"] == backup["time"]

    def offline(*args, **options):
        return shoot.flowrun("backups", *args, env={"KUBECONFIG": tmp_path / "none"}, **options)

    verify = ["--verify", "--identity", age_key.identity]
    assert str(path) in offline("--from", folder).stdout and not offline("other", "--from", folder).stdout
    assert VERSION in offline(shoot.name, "--from", folder, *verify).stdout
    assert VERSION in offline("--from", path, "--verify", "--identity", "-", input=age_key.identity.read_text()).stdout
    assert "not encrypted for" in offline("--from", folder, "--verify", "--identity", other_key.identity, code=2).stderr
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in offline("--from", folder, *verify, code=2).stderr

    # An emptied cluster makes a new namespace kube-system.
    [namespace] = etcd.read(shoot, "namespaces/kube-system")
    uid = annotations(shoot)["flowrun/cluster-id"].encode()
    etcd.write(shoot, "namespaces/kube-system", namespace.replace(uid, uid[::-1]))
    assert "an emptied cluster is never backed up" in shoot.run("backup", *flags, code=1).stderr
    assert [file for file in folder.rglob("*") if file.is_file()] == [path]

    shoot.settings["backup"] = {"to": str(folder), "recipients": [age_key.recipient]}
    assert "emptied cluster" in shoot.run("delete", "--force", *shoot.files()[2:], code=1).stderr
    shoot.run("delete", "--no-backup")
    [backup] = listed(shoot, "--from", folder)
    assert "shootDeleted" in backup


def test_backups_follow_a_shoot_through_its_life(shoots, seed, bucket, store_proxy, age_key, tmp_path):
    shoot = shoots({"kubernetes": {"version": EARLIER_VERSION}})
    shoot.settings["backup"] = {
        "to": f"{bucket.url}/a b+c/", "endpoint": store_proxy.endpoint, "secretName": bucket.name,
        "recipients": [age_key.recipient], "keep": {"hourly": 2, "daily": 0, "weekly": 0}}

    def taken(*args, **options):
        """Runs a command, and gives the reason and the files of the last backup that it took, if any."""
        before = set(bucket.keys())
        shoot.run(*args, **options)
        new = [key for key in bucket.keys() if key not in before and key.endswith(".tar.zst.age")]
        files = unpack(bucket.get(max(new)), age_key) if new else None
        return files and (json.loads(files["index.json"])["reason"], files)

    def problems():
        return " ".join(shoot.run("status", "--check", code=1).json["problems"])

    # A backup that fails fails the run, but the shoot is there.
    assert "does not exist; create it" in shoot.reconcile("--new", code=1).stderr
    assert "it has no backup" in problems()
    seed.within(STATE_NAMESPACE).apply({"kind": "Secret", "metadata": {"name": bucket.name}, "data": {
        key: base64.b64encode(f"{value}\n".encode()).decode() for key, value in bucket.env.items() if "KEY" in key}})
    assert taken("reconcile")[0] == "scheduled"
    shoot.run("status", "--check")
    store_proxy.clear()
    assert not taken("reconcile", "--metrics-file", tmp_path / "metrics")
    assert all(request.method == "PUT" and "/_changes/" in request.path for request in store_proxy.requests)
    assert "flowrun_last_backup_timestamp_seconds{" in (tmp_path / "metrics").read_text()

    # Retention takes only this id's backups, and only after a new one is confirmed.
    [folder] = [key.rpartition("/")[0] for key in bucket.keys() if "/_changes/" not in key]
    expired = [f"{folder}/2020010{day}T000000.000Z-scheduled.tar.zst.age" for day in (1, 2)]
    spared = [f"{folder}x/20200101T000000.000Z-scheduled.tar.zst.age", f"{folder}/notes.txt"]
    for key in [*expired, *spared, f"{folder}/20200103T000000.000Z-scheduled.tar.zst.age"]:
        bucket.put(key, b"old")
    backdate(shoot, hours=3)
    assert "overdue" in problems()
    store_proxy.on(DENIED, write=True, times=math.inf)
    assert "AccessDenied" in shoot.reconcile(code=1).stderr and set(expired) <= set(bucket.keys())
    store_proxy.clear()
    shoot.run("pause")
    before = set(bucket.keys())
    shoot.flowrun("reconcile", "--all", "--namespace", shoot.namespace)
    shoot.run("unpause")
    after = set(bucket.keys())
    assert len(after - before) == 1 and set(spared) <= after and not set(expired) & after

    # A copy for another place changes nothing else.
    last = annotations(shoot)["flowrun/last-backup"]
    assert not taken("backup", "--to", "copy") and len(listed(shoot, "--from", "copy")) == 1
    assert annotations(shoot)["flowrun/last-backup"] == last

    shoot.change({"kubernetes": {"version": VERSION}})
    store_proxy.on(DENIED, write=True, times=math.inf)
    assert "the upgrade needs a backup" in shoot.reconcile(code=1).stderr
    assert shoot.seed.get("deployments", "kube-apiserver")["metadata"]["annotations"][
        "flowrun/kubernetes-version"] == EARLIER_VERSION
    store_proxy.clear()
    reason, files = taken("reconcile")
    assert (reason, json.loads(files["index.json"])["kubernetesVersion"]) == ("upgrade", EARLIER_VERSION)

    # A broken store does not keep the shoot awake, and does not make later runs start etcd.
    write(shoot, "last-words")
    store_proxy.on(DENIED, times=math.inf)
    backdate(shoot, hours=1)
    assert shoot.reconcile(code=1).tasks("failed") == {"backup.take"}
    assert "AccessDenied" in shoot.run("hibernate", code=1).stderr and not shoot.running_pods()
    assert "no backup from when it went to sleep" in problems()
    generation = shoot.seed.get("statefulsets", "etcd-main")["metadata"]["generation"]
    shoot.reconcile(code=1)
    assert shoot.seed.get("statefulsets", "etcd-main")["metadata"]["generation"] == generation
    store_proxy.clear()
    api_server = shoot.seed.get("deployments", "kube-apiserver")["metadata"]["generation"]
    reason, files = taken("reconcile")
    assert reason == "hibernation" and holds(files, "last-words") and not shoot.running_pods()
    assert shoot.seed.get("deployments", "kube-apiserver")["metadata"]["generation"] == api_server

    # A sleeping shoot's last backup never grows old, until it is asked for or its keys change.
    backdate(shoot, days=30)
    assert not taken("reconcile")
    shoot.run("status", "--check")
    assert taken("backup")[0] == "manual" and not shoot.running_pods()
    shoot.settings["backup"]["recipients"].append(RECIPIENT)
    assert taken("reconcile")[0] == "hibernation" and not taken("reconcile")
    backdate(shoot, days=30)
    assert not taken("wake")
    shoot.run("status", "--check")

    write(shoot, "very-last-words")
    store_proxy.on(DENIED, write=True, times=math.inf)
    assert "--no-backup" in shoot.run("delete", code=1).stderr
    assert shoot.run("status").json["state"] == "awake"
    store_proxy.clear()
    reason, files = taken("delete")
    assert reason == "deletion" and holds(files, "very-last-words")
    seed.within(STATE_NAMESPACE).delete("secrets", bucket.name)
    shoot.flowrun.env.update(bucket.env)
    *earlier, newest = listed(shoot, "--from", f"{bucket.url}/a b+c")
    assert "shootDeleted" in newest and "upgrade" in [backup["reason"] for backup in earlier]
    assert listed(shoot, "--from", newest["file"], "--verify", "--identity", age_key.identity)[0]["verified"]


@pytest.mark.slow
def test_a_shoot_without_data_needs_no_backup_and_dropped_settings_are_named(shoots, age_key, tmp_path):
    backup = {"to": str(tmp_path / "backups"), "recipients": [age_key.recipient]}
    shoot = shoots(asleep=True, settings={"backup": backup})
    assert "cannot serve a Job" in shoot.reconcile().stdout
    shoot.run("status", "--check")
    del shoot.settings["backup"]
    shoot.reconcile(code=2)
    shoot.settings["backup"] = "none"
    assert "no longer backed up" in shoot.run("plan").stderr
    assert "no longer backed up" in shoot.reconcile().stderr
    shoot.settings["backup"] = backup
    shoot.reconcile()
    shoot.run("delete")
    assert not (tmp_path / "backups").exists()


@pytest.mark.slow
def test_etcd_gets_another_version_only_after_a_backup(shoots, bucket, store_proxy, age_key):
    shoot = shoots({"provider": None}, settings={
        "backup": {"to": bucket.url, "endpoint": store_proxy.endpoint, "recipients": [age_key.recipient]}})
    shoot.flowrun.env.update(bucket.env)
    shoot.reconcile()

    def image():
        return shoot.seed.get("statefulsets", "etcd-main")["spec"]["template"]["spec"]["containers"][0]["image"]

    def upgrade_backups():
        return [unpack(bucket.get(key), age_key) for key in bucket.keys() if "-upgrade." in key]

    def upgrade(version):
        old_image, earlier = image(), len(upgrade_backups())
        shoot.settings["images"] = [{"name": "etcd", "ref": f"registry.k8s.io/etcd:{version}-0"}]
        store_proxy.on(DENIED, write=True, times=math.inf)
        assert "the upgrade needs a backup" in shoot.reconcile(code=1).stderr and image() == old_image
        store_proxy.clear()
        shoot.reconcile()
        [files] = upgrade_backups()[earlier:]
        assert version in image() and json.loads(files["annotations.json"])["flowrun/etcd-version"] in old_image
        return files

    write(shoot, "awake")
    assert holds(upgrade("3.6.30"), "awake")
    once_served(lambda: write(shoot, "asleep"))
    shoot.run("hibernate")
    assert holds(upgrade("3.6.31"), "asleep") and not shoot.running_pods()
    shoot.run("wake")
    assert len(upgrade_backups()) == 2


@pytest.mark.slow
def test_no_deletion_drops_its_backup_or_its_mark_in_silence(shoots, age_key, tmp_path):
    folder = tmp_path / "backups"
    shoot = shoots({"provider": None}, settings={"backup": {"to": str(folder), "recipients": [age_key.recipient]}})
    source = ["--from", folder, "--identity", age_key.identity]
    shoot.reconcile()
    shoot.run("hibernate")

    def is_left_out():
        said = shoot.flowrun("restore", "--all", *source, "--yes", code=None).stderr
        return f"{shoot.id} is left out: it was deleted" in said

    shoot.seed.within(STATE_NAMESPACE).delete("secrets", shoot.technical_id)
    refusal = shoot.run("delete", "--force", *shoot.files()[2:], code=2).stderr
    assert "stored state is gone" in refusal and "--no-backup" in refusal
    assert shoot.seed.get("statefulsets", "etcd-main")

    shoot.lose()
    shoot.run("restore", *source)
    shoot.seed.within(STATE_NAMESPACE).delete("secrets", shoot.technical_id)
    shoot.run("delete", "--force", *shoot.files()[2:], "--no-backup")
    assert is_left_out()


def test_no_backup_for_other_recipients_goes_among_the_regular_ones(shoots, tmp_path, age_key):
    (tmp_path / "store").mkdir()
    shoot = shoots(asleep=True, settings={"backup": {"to": str(tmp_path / "store"), "recipients": [age_key.recipient]}})
    shoot.reconcile()
    other = "--recipient", AgeKey(tmp_path / "other.txt").recipient
    assert "would take this backup for a regular one" in shoot.run("backup", *other, code=2).stderr
    for flags in (["--to", tmp_path / "copies"], ["--recipient", age_key.recipient]):
        assert "has never run" in shoot.run("backup", *other, *flags, code=2).stderr
