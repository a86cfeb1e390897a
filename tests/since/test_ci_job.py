"""The manual's GitHub job, run by bash and GitHub's own `gh` against a small server with GitHub's routes."""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

MANUAL = Path(__file__).parents[2] / "docs" / "guides/pull-requests.md"
BOT = {"login": "github-actions[bot]"}


@pytest.fixture
def github():
    """The address of a repository's issues, and the comments on its pull request 7, one to a page."""
    comments = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self, value, link=None):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            if link:
                self.send_header("Link", f'<{link}>; rel="next"')
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def sent(self):
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def do_GET(self):
            page = int(found[1]) if (found := re.search(r"[?&]page=(\d+)", self.path)) else 0
            further = f"{address}/7/comments?page={page + 1}" if comments[page + 1 :] else None
            self.answer(comments[page : page + 1], further)

        def do_POST(self):
            assert self.path == "/issues/7/comments"
            comments.append({"id": len(comments), "user": BOT} | self.sent())
            self.answer({})

        def do_PATCH(self):
            comments[int(self.path.removeprefix("/issues/comments/"))] |= self.sent()
            self.answer({})

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/issues"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield address, comments
        server.shutdown()


def test_the_job_keeps_its_own_comment_and_touches_no_other(github, tmp_path):
    address, comments = github
    workflow = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", MANUAL.read_text())[1])
    step = workflow["jobs"]["shaders"]["steps"][-1]
    marker = step["env"]["MARKER"]
    variables = step["env"] | {
        "ISSUES": address,
        "NUMBER": "7",
        "GH_TOKEN": "none",
        "PATH": os.environ["PATH"],
    }
    variables |= {"HOME": tmp_path, "RUNNER_TEMP": tmp_path, "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    variables |= {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}

    def run(text):
        (tmp_path / "shaders.md").write_text(text)
        done = subprocess.run(["bash", "-ec", step["run"]], env=variables, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr

    comments.append({"id": 0, "user": {"login": "reviewer"}, "body": f"{marker} is a quotation"})
    run("First")
    comments.append({"id": 2, "user": BOT, "body": "Coverage rose"})
    run("@second `$HOME` {owner}\n")
    assert [comment["body"] for comment in comments] == [
        f"{marker} is a quotation",
        f"{marker}\n@second `$HOME` {{owner}}",
        "Coverage rose",
    ]
