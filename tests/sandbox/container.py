"""One container: its process, probes, restarts and status."""
import asyncio
import time
from asyncio.subprocess import Process
from pathlib import Path
from typing import AsyncIterator, Callable

from . import Object, flags, programs
from .api import now
from .inputs import Inputs, Missing, expand
from .probes import verdicts
from .process import background, spawn, terminate

LONGEST_BACKOFF = 30


class Container:
    def __init__(self, spec: Object, inputs: Inputs, logs: Path, changed: Callable[[], None]) -> None:
        self.spec = spec
        self.inputs = inputs
        self.host = inputs.host
        self.ip = inputs.pod["status"]["podIP"]
        self.process: Process | None = None
        self._previous_run = -1
        self.status: Object = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": 0,
                               "ready": False, "started": False, "state": {"waiting": {"reason": "ContainerCreating"}}}
        self._logs = logs
        self._last_words = inputs.folder / f"{spec['name']}.termination-log"
        self._changed = changed

    @property
    def exit_code(self) -> int | None:
        code: int | None = self.status["state"].get("terminated", {}).get("exitCode")
        return code

    def log(self, previous: bool = False) -> Path:
        """While it waits for a restart, the previous run is also the latest."""
        run = self._previous_run if previous else self.status["restartCount"]
        return self._logs / f"{self.spec['name']}.{run}.log"

    async def run(self, restart_policy: str) -> None:
        """Returns when the policy allows no further restart."""
        while True:
            await self._run_once(*await self._prepare())
            if restart_policy == "Never" or (restart_policy == "OnFailure" and self.exit_code == 0):
                return
            pause = min(2 ** self.status["restartCount"], LONGEST_BACKOFF)
            self._previous_run = self.status["restartCount"]
            self._update(lastState=self.status["state"])
            self._wait("CrashLoopBackOff", f"back-off {pause}s restarting failed container={self.spec['name']}")
            await asyncio.sleep(pause)
            self.status["restartCount"] += 1

    async def stop(self, grace: float) -> None:
        if self.process and "running" in self.status["state"]:
            await terminate(self.process, grace)
            self._ended(await self.process.wait())

    def _update(self, **fields: object) -> None:
        if any(self.status.get(name) != value for name, value in fields.items()):
            self.status.update(fields)
            self._changed()

    def _wait(self, reason: str, message: str) -> None:
        self._update(state={"waiting": {"reason": reason, "message": message}})

    async def _prepare(self) -> tuple[list[str], dict[str, str]]:
        while True:
            program = programs.for_image(self.host.folder / "bin", self.spec["image"])
            try:
                if program:
                    return await self._command(program)
                self._wait("ErrImagePull", f'failed to pull image "{self.spec["image"]}": no program has its name')
            except Missing as missing:
                self._wait("CreateContainerConfigError", str(missing))
            await asyncio.sleep(1)

    async def _command(self, program: Path) -> tuple[list[str], dict[str, str]]:
        env = await self.inputs.environment(self.spec)
        name, *arguments = self.spec.get("command", [program.name]) + self.spec.get("args", [])
        arguments = [self.inputs.relocate(expand(argument, env), self.spec) for argument in arguments]
        arguments = [argument.replace(self.spec["terminationMessagePath"], str(self._last_words))
                     for argument in arguments]
        arguments = await flags.adapt(program.name, arguments, self.ip, self.inputs.namespace, self.host.network)
        env = {key: self.inputs.relocate(value, self.spec) for key, value in env.items()}
        env = {**self.inputs.seed_access(), **env}
        env["HTTPS_PROXY"] = env["HTTP_PROXY"] = self.host.network.proxy_url(self.inputs.namespace)
        env["NO_PROXY"] = self.host.addresses.node
        return [str(program.with_name(Path(name).name)), *arguments], env

    async def _run_once(self, argv: list[str], env: dict[str, str]) -> None:
        self._last_words.write_bytes(b"")
        self.process = await spawn(argv, env, self.inputs.folder, self.log())
        self._update(state={"running": {"startedAt": now()}}, containerID=f"process://{self.process.pid}")
        probing = background(self._probe(self.process))
        try:
            self._ended(await self.process.wait())
        finally:
            probing.cancel()

    def _ended(self, code: int) -> None:
        ended = {"exitCode": code if code >= 0 else 128 - code, "reason": "Error" if code else "Completed",
                 "startedAt": self.status["state"]["running"]["startedAt"], "finishedAt": now()}
        message = self._last_words.read_bytes()[-4096:]
        if not message and code and self.spec["terminationMessagePolicy"] == "FallbackToLogsOnError":
            message = self.log().read_bytes()[-2048:]
        ended["message"] = message.decode(errors="replace")
        self._update(state={"terminated": ended}, ready=False, started=False)

    async def _probe(self, process: Process) -> None:
        started = time.monotonic()
        grace = self.inputs.pod["spec"]["terminationGracePeriodSeconds"]

        async def results(kind: str) -> AsyncIterator[bool]:
            if kind not in self.spec:
                yield True
                return
            async for passed in verdicts(self.host.prober, self.spec[kind], self.inputs.pod, self.ip, started):
                yield passed

        async def readiness() -> None:
            async for passed in results("readinessProbe"):
                self._update(ready=passed)

        async def liveness() -> None:
            async for passed in results("livenessProbe"):
                if not passed:
                    await terminate(process, grace)

        if await anext(results("startupProbe")):
            self._update(started=True)
            await asyncio.gather(readiness(), liveness())
        else:
            await terminate(process, grace)
