"""Measures flowrun ($FLOWRUN, else build/flowrun) beside its peers, and prints medians and ratios."""
import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from harness import ROOT

from . import apply, backup, changes, engine, fleet, plan, reconcile, restore, rewrite, stores, wake, workers
from .figures import HEADING, Figure
from .stage import Stage

Row = Callable[[Stage], Iterator[Figure]]
OFFLINE: dict[str, Row] = {"engine": engine.engine, "listing": stores.listing, "render": plan.render}
IN_SANDBOX: dict[str, Row] = {"unchanged": reconcile.unchanged, "first": reconcile.first, "wake": wake.wake,
                              "reaction": wake.reaction, "fleet": fleet.fleet, "backup": backup.backup,
                              "restore": restore.restore, "rewrite": rewrite.rewrite, "plan": plan.plan,
                              "apply": apply.apply, "addons": apply.addons,
                              "pools": workers.pools, "nodes": workers.nodes,
                              "collect": changes.collect, "collect-fleet": changes.collect_fleet,
                              "backlog": changes.backlog, "replay": changes.replay, "undelete": changes.undelete,
                              "days": stores.days, "awake-fleet": fleet.awake_fleet}
ROWS = OFFLINE | IN_SANDBOX


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; the default is all")
    parser.add_argument("--rounds", type=int, help="instead of each row's own number")
    parser.add_argument("--fleet", type=int, default=1000, help="the size of the larger fleet")
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the larger etcd")
    parser.add_argument("--events", type=int, default=100_000, help="how many of etcd's events are replayed")
    parser.add_argument("--attached", action="store_true", help="use the running sandbox in $FLOWRUN_SANDBOX")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    return arguments


def _report(name: str, stage: Stage) -> None:
    os.environ["HOME"] = str(stage.folder)
    os.environ["KUBECONFIG"] = str(stage.sandbox / "kubeconfig") if name in IN_SANDBOX else os.devnull
    print(f"\n{name}: {ROWS[name].__doc__}\n{HEADING}", flush=True)
    for figure in ROWS[name](stage):
        print(figure, flush=True)


def _machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else os.uname().machine}"


def main() -> int:
    arguments = _arguments()
    inherited = dict(os.environ)
    if not arguments.attached:
        print(f"On {_machine()}; load {os.getloadavg()[0]:.1f}", flush=True)
    for name in arguments.rows or ROWS:
        with tempfile.TemporaryDirectory(prefix="flowrun-bench-") as folder:
            if name in OFFLINE or arguments.attached:
                _report(name, Stage(Path(folder), arguments.rounds, arguments.fleet, arguments.megabytes,
                                    arguments.events))
                continue
            # Each row gets a new seed, so that none pays for what another left behind.
            options = [f"--fleet={arguments.fleet}", f"--megabytes={arguments.megabytes}",
                       f"--events={arguments.events}", *([f"--rounds={arguments.rounds}"] if arguments.rounds else [])]
            if code := subprocess.call([ROOT / "tests/sandbox/run", folder, sys.executable, ROOT / "tests/bench/run",
                                        "--attached", *options, name], env=inherited):
                return code
    return 0
