"""Reading what flowrun writes to metrics files and terminals."""
import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
import time
import unicodedata
from pathlib import Path

from .command import FLOWRUN, Flowrun

LABEL = r'[a-z]+="((?:[^"\\\x00-\x1f]|\\["\\n])*)"'
CONTROL = re.compile(r"\x1b\[(\d*)([AJm])|(.)", re.S)


def metrics(path: Path) -> dict[str, dict[tuple[str, ...], float]]:
    """By name, then by the values of the labels. Asserts Prometheus' rules."""
    found: dict[str, dict[tuple[str, ...], float]] = {}
    declared = []
    for line in path.read_text().split("\n")[:-1]:
        if comment := re.fullmatch(r"# (?:HELP \w+ .+|TYPE (\w+) gauge)", line):
            declared += [comment[1]] if comment[1] else []
            continue
        assert re.fullmatch(rf"{declared[-1]}\{{{LABEL}(,{LABEL})*\}} [0-9.]+", line), line
        labels = tuple(json.loads(f'"{value}"') for value in re.findall(LABEL, line))
        assert labels not in found.setdefault(declared[-1], {}), line
        found[declared[-1]][labels] = float(line.rpartition(" ")[2])
    assert len(declared) == len(set(declared))
    return found


class Terminal:
    """Runs flowrun on a pseudo-terminal. Any control sequence but colour, cursor-up and erase-below fails."""

    def __init__(self, flowrun: Flowrun, *args: object, columns: int = 100, rows: int = 24, **env: str) -> None:
        self.columns, self.rows, self.raw = columns, rows, b""
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        variables = {**os.environ, **flowrun.env, "TERM": "xterm", "LC_ALL": "C.UTF-8", **env}
        self.process = subprocess.Popen([FLOWRUN, *map(str, args)], stdin=slave, stdout=slave, stderr=slave,
                                        cwd=flowrun.folder, env={name: str(text) for name, text in variables.items()})
        os.close(slave)

    @property
    def screen(self) -> str:
        """With what has scrolled off it."""
        lines, used = [""], 0
        for count, command, character in CONTROL.findall(self.raw.decode(errors="ignore")):
            if command == "A":
                assert int(count) < self.rows, "the cursor cannot go above the screen"
                lines[-1 - int(count):], used = [""], 0
            elif character == "\n":
                lines, used = [*lines, ""], 0
            elif character not in ("", "\r"):
                assert character.isprintable(), self.raw
                width = 2 if unicodedata.east_asian_width(character) == "W" else 1
                if used + width > self.columns:
                    lines, used = [*lines, ""], 0
                lines[-1] += character
                used += width
        return "\n".join(lines)

    def _read(self, deadline: float) -> bool:
        """False once flowrun has closed the terminal."""
        assert time.monotonic() < deadline, self.raw[-3000:]
        try:
            while select.select([self._master], [], [], 0.02)[0]:
                self.raw += os.read(self._master, 1 << 16)
        except OSError:
            return False
        return True

    def wait_for(self, pattern: str) -> str:
        deadline = time.monotonic() + 120
        while not re.search(pattern, self.screen, re.M):
            assert self._read(deadline) or re.search(pattern, self.screen, re.M), self.screen
        return self.screen

    def type(self, text: str) -> None:
        os.write(self._master, text.encode())

    def finish(self, code: int = 0) -> str:
        deadline = time.monotonic() + 120
        while self._read(deadline):
            pass
        assert self.process.wait(60) == code, self.screen
        return self.screen

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)
