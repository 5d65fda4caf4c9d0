"""Where the Kubernetes programs are, and which of them stands for a container image."""
import os
import re
import shutil
from pathlib import Path

from . import SandboxError

VERSION = "1.34.3"
PREVIOUS_VERSION = "1.33.4"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
NAMES = (*CONTROL_PLANE, "kubectl", "etcd", "etcdctl")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flowrun"


def cached(version: str) -> Path:
    return CACHE / f"kubernetes-{version}"


def find_all() -> dict[str, Path] | None:
    """The programs from the first place that has all of them, so that their versions agree."""
    for place in (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), str(cached(VERSION) / "bin")):
        found = {name: Path(path).absolute() for name in NAMES if (path := shutil.which(name, path=place or ""))}
        if len(found) == len(NAMES):
            return found
    return None


def link_all(folder: Path) -> None:
    programs = find_all()
    if not programs:
        raise SandboxError(f"neither $KUBEBUILDER_ASSETS, PATH nor {cached(VERSION)}/bin has all of "
                           f"{', '.join(NAMES)}; `make programs` installs them")
    folder.mkdir()
    for name, path in programs.items():
        (folder / name).symlink_to(path)


def for_image(folder: Path, image: str) -> Path | None:
    """The program that the image is named after, in the tag's minor version where that is installed."""
    name, _, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    minor = re.match(r"v?(\d+\.\d+)\.", tag)
    versioned = sorted(CACHE.glob(f"kubernetes-{minor[1]}.*/bin/{name}")) if minor and name in CONTROL_PLANE else []
    return next((path for path in (*versioned, folder / name) if path.is_file()), None)
