"""The default StorageClass: each claim gets a folder, which lives as long as the claim."""
import shutil
from pathlib import Path

from . import Object
from .api import Api
from .process import background

CLASS = "sandbox"


class Storage:
    def __init__(self, api: Api, folder: Path) -> None:
        self.api = api
        self.folder = folder

    async def start(self) -> None:
        await self.api.call("POST", "/apis/storage.k8s.io/v1/storageclasses", {
            "metadata": {"name": CLASS, "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            "provisioner": "sandbox.flowrun.test/folder"})
        background(self.api.follow("persistentvolumeclaims", self._provision, self._release))

    def folder_of(self, claim: Object) -> Path:
        return self.folder / f"pvc-{claim['metadata']['uid']}"

    def _provision(self, claim: Object) -> None:
        folder, spec = self.folder_of(claim), claim["spec"]
        if spec.get("storageClassName") != CLASS or folder.exists():
            return
        folder.mkdir(parents=True)
        background(self.api.call("POST", "/api/v1/persistentvolumes", {
            "metadata": {"name": folder.name},
            "spec": {"storageClassName": CLASS, "accessModes": spec["accessModes"], "hostPath": {"path": str(folder)},
                     "capacity": spec["resources"]["requests"],
                     "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}}}))

    def _release(self, claim: Object) -> None:
        folder = self.folder_of(claim)
        shutil.rmtree(folder, ignore_errors=True)
        background(self.api.call("DELETE", f"/api/v1/persistentvolumes/{folder.name}"))
