"""`flowrun graph` on graphs that have subgraphs."""
import json
import subprocess

import pytest

PAIR = "task one: Noop\n  lock = disk\ntask two: Noop\n  after = one\n  when = not workerless\n"
MAIN = """
task first: Noop
task asleep: pair.graph
  after = first
  when = hibernated
task work: pair.graph
  after = asleep, first
task hook: Noop
  after = work.one
  before = work.two
task alert: Noop
  after = work
  on = failure
task last: Noop
  after = alert, work
"""
SHOOT = """
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {name: NAME, namespace: garden-dev}
spec: {kubernetes: {version: 1.34.3}}
"""


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "pair.graph").write_text(PAIR)
    (tmp_path / "main.graph").write_text(MAIN)
    (tmp_path / "dev.yaml").write_text(SHOOT.replace("NAME", "dev"))


def test_subgraphs_are_folded_and_implied_edges_left_out(flowrun):
    assert flowrun("graph", "main.graph").stdout.splitlines() == [
        "    TASK              AFTER                   WHEN",
        " 1  first",
        " 2  asleep (2 tasks)  first                   hibernated",
        " 3  work (2 tasks)    asleep, hook (in part)",
        " 4  hook              work.one",
        " 5  alert             work; on failure",
        " 6  last              alert, work"]


def test_expand_opens_them(flowrun):
    assert flowrun("graph", "main.graph", "--expand").stdout.splitlines()[:8] == [
        "    TASK    FUNCTION  AFTER             LOCK  WHEN",
        " 1  first   Noop",
        " 2  asleep            first                   hibernated",
        "      .one  Noop                        disk",
        "      .two  Noop      .one                    not workerless",
        " 3  work              asleep",
        "      .one  Noop                        disk",
        "      .two  Noop      hook                    not workerless"]


def test_a_shoot_leaves_out_what_it_skips_and_keeps_the_order(flowrun):
    assert flowrun("graph", "main.graph", "--shoot", "dev.yaml").stdout.splitlines()[:4] == [
        "    TASK           AFTER",
        " 1  first",
        " 2  work (1 task)  first",
        " 3  hook           work.one"]
    nothing = flowrun("graph", "-", "--shoot", "dev.yaml", input="task a: Noop\n  when = hibernated")
    assert nothing.stdout == "No task would run for this shoot.\n"


@pytest.mark.parametrize("text, cause", [
    (SHOOT.replace("NAME", "a") + "---" + SHOOT.replace("NAME", "b"), "a picture is of one shoot, and --shoot has 2"),
    (SHOOT.replace("NAME", "Not_A_Name"), "metadata.name")])
def test_a_picture_needs_one_good_shoot(flowrun, text, cause):
    result = flowrun("graph", "main.graph", "--shoot", "-", input=text, code=2)
    assert cause in result.stderr and not result.stdout


def test_a_picture_with_the_square_of_its_edges_is_refused(flowrun):
    def draw(width, **options):
        graph = "task waist: Noop\n  when = hibernated\n" + "".join(
            f"task a{number}: Noop\n  before = waist\ntask z{number}: Noop\n  after = waist\n"
            for number in range(width))
        return flowrun("graph", "-", "--shoot", "dev.yaml", "-o", "dot", input=graph, **options)

    assert draw(30).stdout.count(" -> ") == 30 * 30
    assert "leave out --shoot" in draw(2000, code=2).stderr


def test_the_built_in_graph_fits_a_screen(flowrun):
    lines = flowrun("graph", "shoot.graph").stdout.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 110


def test_graphviz_draws_an_opened_subgraph_as_a_cluster(flowrun):
    picture = flowrun("graph", "main.graph", "--expand", "-o", "dot").stdout
    result = subprocess.run(["dot", "-Tjson"], input=picture, text=True, capture_output=True, check=True)
    assert not result.stderr
    drawn = json.loads(result.stdout)
    names = [node["name"] for node in drawn["objects"]]
    assert {node["name"]: [names[i] for i in node["nodes"]] for node in drawn["objects"] if "nodes" in node} == {
        "cluster asleep": ["asleep.one", "asleep.two"], "cluster work": ["work.one", "work.two"]}
    assert ("cluster asleep", "cluster work") in {(edge.get("ltail"), edge.get("lhead")) for edge in drawn["edges"]}


def test_mermaid_folds_and_opens(flowrun):
    graph = "task a: Noop\ntask s: pair.graph\n  after = a\ntask z: Noop\n  after = s.one\n"
    assert flowrun("graph", "-", "-o", "mermaid", input=graph).stdout.splitlines()[2:] == [
        '  t4[["<b>s</b><br/>2 tasks"]]', "  t0 --> t4", '  t3("<b>z</b><br/>Noop")', "  t4 -->|partly| t3"]
    assert flowrun("graph", "-", "-o", "mermaid", "--expand", input=graph).stdout.splitlines()[2:8] == [
        '  subgraph t4 ["<b>s</b>"]', '    t1("<b>s.one</b><br/>Noop")',
        '    t2("<b>s.two</b><br/>Noop<br/><i>when not workerless</i>")', "  end", "  t0 --> t4", "  t1 --> t2"]
