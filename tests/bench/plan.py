"""The plan of a shoot that does not exist yet, and the objects of many."""
from typing import Iterator

import yaml

from harness import FLOWRUN, pool

from .figures import Figure
from .stage import Stage, earlier_release, three_pools
from .usage import measure, medians, side_by_side


def plan(stage: Stage) -> Iterator[Figure]:
    """Plan of a new shoot, 3 pools"""
    with stage.shoots() as shoots:
        files = three_pools(shoots).files()
        ours = medians(measure([FLOWRUN, "plan", *files]) for _ in range(stage.rounds or 21))
    yield Figure("CPU", "ms", ours.cpu, limit=50)
    yield Figure("wall time", "ms", ours.wall)


def render(stage: Stage) -> Iterator[Figure]:
    """Manifests with 3 pools, offline; beside release 0.2.0, whose shoots have fewer objects"""
    file, spec = stage.folder / "fleet.yaml", {"provider": {"workers": [pool(name) for name in "abc"]}}
    for count in (stage.fleet // 10, stage.fleet):
        file.write_text(yaml.safe_dump_all([
            {"apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot", "spec": spec,
             "metadata": {"name": f"shoot-{number}", "namespace": "garden-bench"}} for number in range(count)]))
        ours, earlier = side_by_side(stage.rounds or 3, lambda: measure([FLOWRUN, "render", "--shoot", file]),
                                     lambda: measure([earlier_release(), "render", "--shoot", file]))
        yield Figure(f"{count:,} manifests: wall time", "s", ours.wall / 1000, earlier.wall / 1000)
        yield Figure("  CPU", "s", ours.cpu / 1000, earlier.cpu / 1000)
        yield Figure("  memory", "MiB", ours.memory, earlier.memory)
