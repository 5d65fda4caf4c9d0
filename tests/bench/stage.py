"""What the benchmarks that need a cluster share."""
import os
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import Cluster, Shoot, Shoots, pool, release


@dataclass
class Stage:
    folder: Path
    rounds: int | None  # None for each benchmark's own number
    fleet: int
    megabytes: int
    events: int

    @property
    def sandbox(self) -> Path:
        return Path(os.environ["FLOWRUN_SANDBOX"])

    @contextmanager
    def shoots(self) -> Iterator[Shoots]:
        with closing(Shoots(Cluster(self.sandbox / "kubeconfig"), self.folder)) as factory:
            yield factory


def earlier_release() -> Path:
    if program := release.build("0.2.0", optimised=True):
        return program
    raise SystemExit("this checkout's history lacks release 0.2.0; git fetch --unshallow")


def three_pools(shoots: Shoots) -> Shoot:
    return shoots({"provider": {"workers": [pool(name) for name in "abc"]}})
