"""Dagster's web server, started by one of the commands that users have for it."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.request

import psutil

from tests.support.projects import wait_for

PATIENCE = 300


def free_port():
    """Returns a port of the loopback address on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def selected(run):
    """Returns the names of the assets that one of `Server.runs` selects. A whole job's run has none."""
    return {"/".join(each["path"]) for each in run["assetSelection"] or ()}


class Server:
    """A server process on a free port, with its output in the file `log`.

    At the end of a `with` block it is killed, with all the processes that it started.
    """

    def __init__(self, command, cwd, log, env=None, port=None):
        self.port, self.log = port or free_port(), log
        self.url = f"http://127.0.0.1:{self.port}"
        self._seen = set()
        environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"} | (
            env or {}
        )
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "--port", str(self.port)], cwd=cwd, env=environment, stdout=output, stderr=output
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.descendants(), self.process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def descendants(self):
        """Returns the server's live descendants, including orphans that an earlier call saw."""
        if self.process.poll() is None:
            self._seen.update(psutil.Process(self.process.pid).children(recursive=True))
        alive = []
        for process in self._seen:
            with contextlib.suppress(psutil.NoSuchProcess):
                alive += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
        return alive

    def until_gone(self):
        """Waits for the end of all descendants that were seen. An orphan may stay a zombie."""
        wait_for(lambda: not self.descendants(), PATIENCE)

    def query(self, text):
        """Returns the data that the server gives for a GraphQL query."""
        body = json.dumps({"query": text}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"content-type": "application/json"})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as response:
            return json.load(response)["data"]

    def until(self, condition):
        """Waits for `condition` to return something true, and returns that. Fails if the server ends."""
        deadline = time.monotonic() + PATIENCE
        while True:
            with contextlib.suppress(OSError):
                if value := condition():
                    return value
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()[-5000:]
            time.sleep(0.5)

    def assets(self):
        """Returns the names of the assets that the server has loaded."""
        return {
            "/".join(n["assetKey"]["path"])
            for n in self.query("{assetNodes {assetKey {path}}}")["assetNodes"]
        }

    def runs(self):
        """Returns all runs, the newest first."""
        fields = "id status jobName assetSelection {path} tags {key value}"
        return self.query(f"{{runsOrError {{... on Runs {{results {{{fields}}}}}}}}}")["runsOrError"][
            "results"
        ]

    def ended(self, known=(), target=None, asset=None, statuses=("SUCCESS", "FAILURE")):
        """Waits for the end of a run that is not among `known`, and returns the first such run.

        A run counts only if it ends with one of `statuses`, is for `target` and selects `asset`, if given.
        """
        ids = {run["id"] for run in known}

        def counts(run):
            return (
                run["id"] not in ids
                and run["status"] in statuses
                and (not target or {"key": "dagster/partition", "value": target} in run["tags"])
                and (not asset or asset in selected(run))
            )

        return self.until(lambda: list(filter(counts, self.runs())))[-1]
