"""The report's revision is git's, and is marked whenever the commit alone would not give its sources."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from tests.support.projects import compute

SOURCES = {
    "a.comp": compute("N", '#include "n.h"'),
    "b.comp": compute(),
    "shaders.toml": "include = ['../shared']",
    "../shared/n.h": "#define N 1\n",
    "../engine.cpp": "",
    "../.gitignore": "cache\nignored*\n",
}


@pytest.fixture(autouse=True)
def _no_repository_above(workspace, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(workspace.top.parent))


def git(workspace, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=workspace.top, text=True).strip()


def commit(workspace):
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        git(workspace, *command)
    return git(workspace, "rev-parse", "HEAD")


def revision(workspace, **options):
    return json.loads(workspace.cli("report", "--json", **options).stdout)["revision"]


@pytest.mark.parametrize(
    ("files", "uncommitted"),
    [
        ({"report.html": "", "../engine.cpp": "int x;"}, False),
        ({"b.comp": compute(2)}, True),
        ({"../shared/n.h": "#define N 2\n"}, True),
        ({"new.comp": compute()}, True),
        ({"ignored.comp": compute()}, True),
        ({"n.h": "#define N 1\n"}, True),
    ],
    ids=["not read", "a shader", "an include outside", "a new shader", "an ignored one", "a nearer include"],
)
def test_a_change_marks_the_revision_if_it_concerns_the_project(workspace, files, uncommitted):
    head = commit(workspace.write(SOURCES))
    assert revision(workspace.write(files)) == {"commit": head, "uncommitted": uncommitted}


def test_a_deleted_shader_marks_it_and_rebuilt_outputs_do_not(workspace):
    workspace.write(SOURCES).build_well()
    commit(workspace.write({"b.comp": compute(2)}))
    workspace.build_well()
    assert not revision(workspace)["uncommitted"]
    assert "b.comp.spv" in git(workspace, "status", "--porcelain")
    (workspace.root / "b.comp").unlink()
    assert revision(workspace)["uncommitted"]


def test_there_is_none_outside_git_before_a_commit_or_without_the_program(workspace):
    assert revision(workspace.write(SOURCES)) is None
    assert "revision" not in workspace.cli("report", "--format", "html").stdout
    git(workspace, "init", "-q")
    assert revision(workspace) is None
    commit(workspace)
    assert revision(workspace, env={"PATH": ""}) is None


def test_a_git_hooks_variables_do_not_hide_the_revision(workspace):
    head = commit(workspace.write(SOURCES))
    assert revision(workspace, env={"GIT_DIR": ".git"}) == {"commit": head, "uncommitted": False}


def test_the_page_shows_the_date_and_the_revision(workspace):
    head, before = commit(workspace.write(SOURCES)), datetime.now(UTC).replace(microsecond=0)
    html = workspace.cli("report", "--format", "html").stdout
    made = datetime.fromisoformat(html.partition('<time datetime="')[2].partition('"')[0])
    assert before <= made <= datetime.now(UTC)
    assert f">{head[:12]}<" in html
    assert "uncommitted" not in html
    assert "uncommitted" in workspace.write({"b.comp": compute(2)}).cli("report", "--format", "html").stdout
