import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from shader_assets.cli.app import cli
from tests.support.projects import Workspace


class Checkout(Workspace):
    """A repository, `top/repository`, with the project in its folder `shaders`."""

    def __init__(self, top):
        super().__init__(top)
        self.repository = top / "repository"
        self.root = self.repository / "shaders"
        self.out = self.root / "build"
        self.root.mkdir(parents=True)
        self.git("init", "-b", "main")

    def git(self, *words, cwd=None):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@b", "-c", "protocol.file.allow=always"]
        done = subprocess.run([*command, *words], cwd=cwd or self.repository, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")

    def diff(self, *words, since="HEAD", project=None):
        words = [f"--since={since}", project or self.root, "--cache", self.cache, "-j1", *words]
        return CliRunner().invoke(cli, ["diff", *map(str, words)], catch_exceptions=False)

    def found(self, *words, status=0, **options):
        done = self.diff("--json", *words, **options)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    return Checkout(tmp_path)
