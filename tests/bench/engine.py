"""The cost of the engine alone: graphs of tasks that do nothing."""
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Iterator

from harness import FLOWRUN
from sandbox.programs import CACHE

from .figures import Figure
from .stage import Stage, earlier_release
from .usage import Usage, measure, medians, side_by_side

TASKFLOW_VERSION = "4.0.0"
TASKS = 100_000
WIDTH = 100  # of a layer, as in taskflow.cpp


def _earlier(shape: str, task: int) -> list[int]:
    if shape == "chain" and task > 0:
        return [task - 1]
    if shape == "layered" and task >= WIDTH:
        return [task // WIDTH * WIDTH - WIDTH + (task + k) % WIDTH for k in range(3)]
    return []


def _write_graph(path: Path, shape: str, count: int) -> Path:
    with path.open("w") as file:
        for task in range(count):
            after = ", ".join(f"t{other}" for other in _earlier(shape, task))
            file.write(f"task t{task}: Noop\n" + (f"  after = {after}\n" if after else ""))
    return path


def _build_peer(folder: Path) -> Path:
    prefix = CACHE / f"taskflow-{TASKFLOW_VERSION}"
    if not (prefix / "include").exists() and shutil.which("micromamba"):
        print(f"Installing Taskflow {TASKFLOW_VERSION} from conda-forge into {prefix}", flush=True)
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--no-deps", "--prefix", prefix,
                        "--override-channels", "--channel", "conda-forge", f"taskflow={TASKFLOW_VERSION}"], check=True)
    if subprocess.call(["g++", "-O2", "-DNDEBUG", "-std=c++20", "-pthread", "-I", prefix / "include",
                        Path(__file__).with_name("taskflow.cpp"), "-o", folder / "taskflow"]):
        raise SystemExit(f"The peer needs Taskflow's headers: install micromamba, or put them in {prefix}/include")
    return folder / "taskflow"


def _run(program: Path, graph: Path) -> Usage:
    """With the default output, and a new record on the disk."""
    with tempfile.TemporaryDirectory(dir=graph.parent) as state:
        return measure([program, "run", graph, "--state-dir", state])


def engine(stage: Stage) -> Iterator[Figure]:
    """Noop tasks, whole process with parsing and the file store; beside Taskflow and 0.2.0, then tenfold"""
    peer, release = _build_peer(stage.folder), earlier_release()
    for shape in ("wide", "chain", "layered"):
        small = _write_graph(stage.folder / "small.graph", shape, TASKS)
        large = _write_graph(stage.folder / "large.graph", shape, 10 * TASKS)
        ours, earlier, theirs = side_by_side(stage.rounds or 41, partial(_run, FLOWRUN, small),
                                             partial(_run, release, small),
                                             partial(measure, [peer, shape, TASKS]))
        tenfold = medians(_run(FLOWRUN, large) for _ in range(stage.rounds or 5))
        yield Figure(f"{shape}, {TASKS:,}: wall time", "ms", ours.wall, theirs.wall, 2.6)
        yield Figure("  beside 0.2.0", "ms", ours.wall, earlier.wall)
        yield Figure(f"{shape}, {TASKS:,}: memory", "MiB", ours.memory, limit=64)
        yield Figure(f"{shape}, {10 * TASKS:,}: wall time", "ms", tenfold.wall, ours.wall, 12)
        yield Figure(f"{shape}, {10 * TASKS:,}: memory", "MiB", tenfold.memory, ours.memory, 12)
