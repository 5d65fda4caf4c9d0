"""Running flowrun."""
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from sandbox import Object

ROOT = Path(__file__).resolve().parents[2]
FLOWRUN = Path(os.environ.get("FLOWRUN", ROOT / "build" / "flowrun")).resolve()
TEST_DATA = Path(os.environ["FLOWRUN_TEST_DATA"]).resolve() if os.environ.get("FLOWRUN_TEST_DATA") else None
SANITIZER_EXIT = 99


@dataclass(repr=False)
class Result:
    argv: list[str]
    code: int | None  # None while it runs; negative after a signal that it did not handle
    stdout: str
    stderr: str

    def __repr__(self) -> str:
        return f"{' '.join(self.argv)}: exit {self.code}\n{self.stdout[-3000:]}\n{self.stderr[-6000:]}"

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    @property
    def events(self) -> list[Object]:
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    @property
    def states(self) -> dict[str, str]:
        """Each task's last state."""
        return {event["task"]: event["state"] for event in self.events if event["event"] == "task"}

    def tasks(self, state: str) -> set[str]:
        return {task for task, last in self.states.items() if last == state}


class Running:
    def __init__(self, argv: list[str], env: dict[str, str], cwd: Path, input: str) -> None:
        self.argv = argv
        self._files = [tempfile.TemporaryFile("a+b", buffering=0) for _ in range(3)]
        stdin, stdout, stderr = self._files
        stdin.write(input.encode())
        stdin.seek(0)
        self.process = subprocess.Popen(argv, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)

    def so_far(self) -> Result:
        code = self.process.poll()
        stdout, stderr = (os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")
                          for file in self._files[1:])
        return Result(self.argv, code, stdout, stderr)

    def finish(self, code: int | None = 0, timeout: float = 240) -> Result:
        """Asserts the exit code, unless that is None."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s: {self.kill()}") from None
        result = self.so_far()
        assert result.code != SANITIZER_EXIT and code in (None, result.code), result
        return result

    def kill(self, number: int = signal.SIGKILL) -> Result:
        self.process.send_signal(number)
        return self.finish(code=None)

    def peak_memory(self) -> float:
        """Waits for success, and returns the peak resident size in MiB. What wait4 reports would include Python's."""
        peak = 0
        while self.process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.005)
        self.finish()
        return peak / 1024

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in self._files:
            file.close()


class Flowrun:
    """Runs flowrun in `folder`, with a HOME and a KUBECONFIG of its own. A None in `env` unsets a variable."""

    def __init__(self, folder: Path, kubeconfig: Path) -> None:
        self.folder = folder
        self.program = FLOWRUN
        self.env: dict[str, Any] = {"HOME": folder / "home", "KUBECONFIG": kubeconfig}
        self.env["HOME"].mkdir(exist_ok=True)
        self._started: list[Running] = []
        self._lock = threading.Lock()

    def __call__(self, *args: object, code: int | None = 0, timeout: float = 240, **options: Any) -> Result:
        return self.start(*args, **options).finish(code, timeout)

    def start(self, *args: object, env: Object | None = None, cwd: Path | None = None, input: str = "") -> Running:
        variables = {name: str(value) for name, value in {**os.environ, **self.env, **(env or {})}.items()
                     if value is not None}
        with self._lock:
            self._started.append(Running([str(self.program), *map(str, args)], variables, cwd or self.folder, input))
            return self._started[-1]

    @contextmanager
    def using(self, program: Path) -> Iterator[None]:
        """Runs another binary meanwhile, such as an earlier release."""
        before, self.program = self.program, program
        try:
            yield
        finally:
            self.program = before

    @property
    def has_failed(self) -> bool:
        """Whether any run since `close` failed, or has not ended."""
        return any(running.process.poll() != 0 for running in self._started)

    def kill(self) -> None:
        """SIGKILL for the latest run, from any thread."""
        with self._lock:
            process = self._started[-1].process
        process.kill()
        process.wait()

    def close(self) -> None:
        while self._started:
            self._started.pop().close()
