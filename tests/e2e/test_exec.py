"""Exec in a run for a shoot."""
from pathlib import Path

GRAPH = """
include <shoot.graph>

task mine: Exec
  after = apiserver-ready
  command = "$FLOWRUN_SANDBOX/bin/kubectl" --kubeconfig "$FLOWRUN_SHOOT_KUBECONFIG" get namespace default -o name

task describe: Exec
  after = mine
  command = echo "$FLOWRUN_SHOOT_NAMESPACE/$FLOWRUN_SHOOT_NAME"; stat -c '%a %n' "$FLOWRUN_SHOOT_KUBECONFIG"
"""


def test_a_command_reaches_the_shoot_through_a_private_file_that_is_removed(awake, tmp_path):
    (tmp_path / "mine.graph").write_text(GRAPH)
    result = awake.reconcile(tmp_path / "mine.graph")
    listed, name, file = (event["message"] for event in result.events
                          if event["event"] == "note" and event.get("task") in ("mine", "describe"))
    mode, path = file.split(" ", 1)
    assert (listed, name, mode) == ("namespace/default", awake.id, "600")
    assert not Path(path).exists()
