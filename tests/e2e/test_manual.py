"""Keeps the manual true: its reference tables, example graphs and example commands. No cluster."""
import functools
import re

import pytest

from harness import ROOT
from harness.outputs import metrics

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCKS = [(page.name, text) for page in PAGES
          for text in re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S)]
EXAMPLES = sorted(ROOT.glob("graphs/examples/*.graph"))
OWN_FUNCTIONS = {path.read_text() for path in ROOT.glob("docs/examples/*/*.graph")}  # test_package.py builds these


def rows(page, *headings):
    """The cells of the tables under these headings, without their heading rows."""
    sections = dict(re.findall(r"^#+ (.*)\n((?s:.*?))(?=^#+ [A-Z]|\Z)", (ROOT / "docs" / page).read_text(), re.M))
    tables = re.findall(r"^\|---.*\n((?:\|.*\n)+)", "".join(sections[heading] for heading in headings), re.M)
    return [tuple(cell.strip() for cell in line[1:-1].split("|")) for table in tables for line in table.splitlines()]


def sentence(text):
    return text.removesuffix(".") + "."


@pytest.fixture
def helps(flowrun):
    names = re.findall(r"^  ([a-z]+)  ", flowrun("help").stdout, re.M)
    return {name: flowrun("help", name).stdout for name in names}


def test_the_task_reference_is_the_catalog(flowrun):
    catalog = flowrun("tasks", "--output", "json").json
    functions = {(f"`{function['name']}`", function["resume"], sentence(function["help"]))
                 for function in catalog["functions"]}
    assert set(rows("tasks.md", "General functions", "Functions for shoots")) == functions
    assert set(rows("tasks.md", "Parameters")) == {
        (f"`{function['name']}`", f"`{item['name']}`", item["type"],
         "required" if item["required"] else f"`{item['default']}`" if "default" in item else "",
         sentence(item["help"]))
        for function in catalog["functions"] for item in function["parameters"]}
    assert set(rows("tasks.md", "Facts")) == {(f"`{fact['name']}`", fact["help"]) for fact in catalog["facts"]}
    assert {row[0] for row in rows("tasks.md", "Built-in graphs")} == {f"`{name}`" for name in catalog["graphs"]}


def test_the_command_reference_is_the_help(helps):
    usages = {re.match(r"Usage: flowrun (.*?)( \[FLAG...\])?\n", text)[1] for text in helps.values()}
    assert {row[0].strip("`") for row in rows("commands.md", "Commands")} == usages

    documented = {row[0].replace("`", ""): row[2] for row in rows("commands.md", "Which shoots", "Flags")}
    flags = [flag for text in helps.values()
             for flag in re.findall(r"^ {2,6}(-\S.*?)  +(.*(?:\n {7,}.*)*)", text, re.M)]
    assert set(documented) == {label for label, _ in flags}
    for label, explanation in flags:
        if documented[label].startswith("`"):
            assert f"The default is {documented[label].strip('`')}." in " ".join(explanation.split())


def test_metrics_and_events_are_documented(flowrun, tmp_path):
    (tmp_path / "a.graph").write_text("task a: Exec\n  command = echo a; exit 1\n  retries = 1\n  backoff = 1ms")
    events = flowrun("run", "a.graph", "--metrics-file", "m.prom", "-o", "json", code=1).events
    events += flowrun("reconcile", "-f", "a.yaml", "-f", "b.yaml", "-o", "json", code=2).events
    assert metrics(tmp_path / "m.prom")
    declared = re.findall(r"# TYPE (\w+)", (tmp_path / "m.prom").read_text())
    assert [row[0].strip("`") for row in rows("commands.md", "Metrics")] == declared

    members = {row[0].strip("`"): row[2] for row in rows("commands.md", "JSON events") if len(row) == 3}
    assert {event["event"] for event in events} == {"task", "note", "run", "fleet"}
    for event in events:
        names = functools.partial(re.findall, string=members[event["event"]])
        assert set(names(r"(?<!\[)`(\w+)`")) <= set(event) - {"event", "time", "shoot"} <= set(names(r"`(\w+)`"))


def test_every_example_graph_is_valid(flowrun):
    graphs = [text for _, text in BLOCKS if re.search(r"^(task \S+: \w+|include \S+)$", text, re.M)]
    assert graphs and EXAMPLES
    for text in graphs:
        if not any(text in whole for whole in OWN_FUNCTIONS):
            flowrun("check", "-", input=text, cwd=ROOT / "graphs/examples")
    for path in EXAMPLES:
        flowrun("check", path)


def test_every_example_command_has_its_flags(helps):
    lines = [(page, *line) for page, text in BLOCKS
             for line in re.findall(r"^(?:\$ )?(?:build/)?flowrun ([a-z]+)([^|#>\n]*)", text, re.M)]
    assert len(lines) > 10
    for page, command, rest in lines:
        assert command in helps, page
        for flag in re.findall(r" (--?[a-z-]+)", rest):
            assert flag in ("-", "--help") or re.search(rf" {flag}[ ,]", helps[command]), (page, command, flag)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
