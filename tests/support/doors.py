"""The ways to start a build of a test scene ("doors"), each with its checks.

All run the real command line.
"""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import psutil

from tests.support import faults
from tests.support.projects import wait_for

PATIENCE = 60
"""Seconds until a build that has not got there counts as one that never will."""


def _refuse_crashes(messages):
    """Fails if a build's messages show a traceback or an internal error."""
    assert "Traceback" not in messages and "internal error" not in messages, messages


def _finish(process):
    """Waits for a build's process to end, and returns its exit status and its messages."""
    try:
        messages = process.communicate(timeout=PATIENCE)[1]
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        raise AssertionError("the build never ended") from None
    _refuse_crashes(messages)
    return process.returncode, messages


def reported_build(scene, *options):
    """Runs `build`, and asserts that it lists exactly the files that it wrote and removed.

    Returns its exit status and its messages.
    """
    before = scene.outputs()
    done = scene.cli("build", "-j1", "--json", *options)
    _refuse_crashes(done.stderr)
    after, result = scene.outputs(), json.loads(done.stdout)
    written = [path for path, data in after.items() if before.get(path) != data]
    for key, really in (("written", written), ("removed", before.keys() - after.keys())):
        listed, real = ({scene.place(path).resolve() for path in paths} for paths in (result[key], really))
        assert listed == real, f"{key}: only listed {listed - real}, only done {real - listed}\n{done.stderr}"
    return done.returncode, done.stderr


def _eventually(complaint):
    """Calls `complaint` until it returns nothing, and after `PATIENCE` seconds fails with its last text."""
    deadline = time.monotonic() + PATIENCE
    while text := complaint():
        assert time.monotonic() < deadline, text
        time.sleep(0.01)


def _kill(process):
    """Kills a `psutil.Process`, and waits for its end."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
    wait_for(lambda: not faults.is_running(process.pid))


class Build:
    """Builds with `shader-assets build`. The other doors derive from this one."""

    def __init__(self, scene):
        self.scene = scene

    def close(self):
        """Ends any process that the door keeps running."""

    def _start(self):
        return self.scene.start("build", "-j1")

    def judge(self, expected):
        """Builds, and asserts that the exit status, the messages and the outputs are as expected."""
        self._compare(expected, expected.status, *reported_build(self.scene))

    def judge_accident(self, expected):
        """Builds and checks like `judge`, for the first build after an accident."""
        self.judge(expected)

    def _compare(self, expected, right_status, status, messages):
        """Asserts that a finished build has the right exit status, and the expected error and files."""
        assert status == right_status, f"exit status {status}, not {right_status}\n{messages}"
        assert expected.error in messages, f"no error names {expected.error}\n{messages}"
        wrong = expected.differences(self.scene.outputs())
        assert not wrong, "\n".join([*wrong, messages])

    def excuse(self):
        """Tells the door that the last accident left no sign in the times of the build's inputs."""

    @contextlib.contextmanager
    def held(self, right_status=None):
        """Starts a build, and yields its process while that is paused.

        Without a `right_status` to exit with, the build may end in an error.
        """
        process = None
        try:
            with self._gate_closed() as reached:
                process = self._start()
                _eventually(lambda: process.poll() is None and not reached() and "no build reached the gate")
                assert reached(), "the build ended before the gate"
                yield process
        finally:
            status, messages = _finish(process) if process else (0, "")
        may_fail = right_status is None and status > 0 and "error" in messages
        assert may_fail or status == (right_status or 0), f"exit status {status}\n{messages}"

    @contextlib.contextmanager
    def _gate_closed(self):
        """Makes the next build pause in a pass until the block ends.

        Yields a function that tells whether a build has got there.
        """
        scene, reached = self.scene, Path(f"{self.scene.gate}.reached")
        reached.unlink(missing_ok=True)
        scene.gate.unlink()
        try:
            scene.edit(scene.held)
            scene.note("[a build waits")
            yield reached.exists
            scene.note("it goes on]")
        finally:
            scene.gate.touch()


class Check(Build):
    """Runs `build --check` after each accident, and then `build`."""

    def judge_accident(self, expected):
        """Asserts that `--check` is right before the build, and sometimes after it too."""
        self._check(expected)
        self.judge(expected)
        if self.scene.chance.randrange(8) == 0:
            self._check(expected)

    def _check(self, expected):
        """Runs `build --check`, and asserts that its exit status is right and that it writes nothing."""
        before, wrong = self._everything(), expected.differences(self.scene.outputs())
        status, messages = _finish(self.scene.start("build", "-j1", "--check"))
        right = expected.status or int(bool(wrong))
        assert status == right, "\n".join([f"--check exits with {status}, not {right}", *wrong, messages])
        assert self._everything() == before, "--check wrote to the output folder"

    def _everything(self):
        inside = {path: path.is_file() and path.read_bytes() for path in self.scene.out.rglob("*")}
        return inside | self.scene.outputs()


class Make(Build):
    """Builds through Make with `--depfile` and `--stamp`, so only when Make thinks that it has to."""

    def __init__(self, scene):
        super().__init__(scene)
        self._folder = scene.outside / "make"
        command = shlex.join([*scene.command, "build", str(scene.root), "-j1"]).replace("$", "$$")
        rule = f"stamp:\n\t{command} --stamp $@ --depfile rule.d\n-include rule.d\n"
        (self._folder / "Makefile").write_text(rule)
        self.excuse()

    def excuse(self):
        """Deletes the stamp, so that Make builds although no input's time has changed."""
        (self._folder / "stamp").unlink(missing_ok=True)

    def _start(self, *options):
        return subprocess.Popen(
            ["make", "--no-builtin-rules", *options],
            cwd=self._folder,
            env=os.environ | self.scene.environment() | {"MAKEFLAGS": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def judge(self, expected):
        """Runs Make, asserts that the result is as expected, and that Make then finds nothing to do."""
        # A rule that always ran would never be stale. It may doubt files that are as new as its build.
        for _ in range(3):
            self._compare(expected, 2 if expected.status else 0, *_finish(self._start()))
            if expected.status:
                return
            if _finish(self._start("--question"))[0] == 0:
                wait_for(self._clock_is_past_the_stamp)
                return
        raise AssertionError("Make runs the build every time")

    def _clock_is_past_the_stamp(self):
        """Returns whether a file that is saved from here on will be newer than the stamp."""
        (probe := self._folder / "now").touch()
        return probe.stat().st_mtime_ns > (self._folder / "stamp").stat().st_mtime_ns


class Watch(Build):
    """Keeps `build --watch` running, which must reach the right outputs with no further touch."""

    def __init__(self, scene):
        super().__init__(scene)
        self._log, self._judged = scene.outside / "logs/watch", 0
        with self._log.open("wb") as log:
            self._process = scene.start("build", "-j2", "--watch", stdout=subprocess.DEVNULL, stderr=log)
        try:
            _eventually(lambda: "watching" not in self._messages() and "--watch never began to watch")
        except BaseException:
            self._process.kill()
            raise

    def close(self):
        """Interrupts the watcher, and fails if it has ever crashed."""
        self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
        _refuse_crashes(self._log.read_text(errors="replace"))

    def _messages(self):
        """Returns what the watcher has printed since the last `judge`. Fails if it has ended."""
        ended = self._process.poll() is not None
        messages = self._log.read_bytes()[self._judged :].decode(errors="replace")
        assert not ended, f"--watch has ended\n{messages}"
        return messages

    def judge(self, expected):
        """Waits until the watcher's messages and outputs are as expected."""
        _eventually(lambda: self._complaint(expected))
        self._judged = self._log.stat().st_size

    def _complaint(self, expected):
        """Returns what still differs from the expected messages and outputs, or nothing."""
        messages = self._messages()
        _refuse_crashes(messages)
        if expected.error not in messages:
            return f"no error names {expected.error}\n{messages}"
        try:
            wrong = expected.differences(self.scene.outputs())
        except FileNotFoundError as error:
            wrong = [f"{error.filename} went while it was read"]
        return wrong and "\n".join([*wrong, messages])

    @contextlib.contextmanager
    def held(self):
        """Makes the watcher start a build, and runs the block while that is paused."""
        with self._gate_closed() as reached:
            _eventually(lambda: not reached() and f"no build reached the gate\n{self._messages()}")
            yield


class Served(Build):
    """Builds with `shader-assets build` through the scene's build server."""

    def kill_server(self):
        """Kills the server, if there is one, and waits for its end."""
        for server in self.scene.servers.ids():
            _kill(psutil.Process(server))

    def kill_workers(self):
        """Kills the server's workers, and returns whether it had any."""
        workers = [worker for pid in self.scene.servers.ids() for worker in psutil.Process(pid).children()]
        for worker in workers:
            _kill(worker)
        return bool(workers)

    def signal_client(self, number):
        """Sends a signal to the client of a paused build, and asserts that the build ends with it."""
        with self.held(self._status_after(number)) as process:
            worker, _ = wait_for(lambda: faults.paused(self.scene.gate))
            self._client(process).send_signal(number)
            process.wait(PATIENCE)
            assert number == signal.SIGKILL or not faults.is_running(worker), "the build outlives its command"
            _eventually(lambda: faults.is_running(worker) and "the build outlives its killed client")

    def _client(self, process):
        return process

    def _status_after(self, number):
        return -number if number == signal.SIGKILL else 128 + number

    def judge_crowd(self, expected, size):
        """Starts several builds at once, and asserts that each ends as expected."""
        processes = [self.scene.start("build", "-j1") for _ in range(size)]
        for ending in list(map(_finish, processes)):
            self._compare(expected, expected.status, *ending)


class ServedMake(Make, Served):
    """Builds through Make, whose command hands its work to the scene's build server."""

    def _client(self, process):
        return psutil.Process(process.pid).children()[0]

    def _status_after(self, number):
        return 2


DOORS = {
    "build": Build,
    "check": Check,
    "make": Make,
    "watch": Watch,
    "served": Served,
    "served-make": ServedMake,
}
SERVED_DOORS = tuple(name for name, door in DOORS.items() if issubclass(door, Served))
