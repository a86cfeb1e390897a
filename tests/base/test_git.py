"""The one wrapper around git."""

import contextlib

import pytest

from shader_assets.base import git


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "a.glsl").write_bytes(b"float a;\n")
    (tmp_path / "large.bin").write_bytes(bytes(2000))
    git.run(tmp_path, "init")
    git.run(tmp_path, "add", ".")
    git.run(tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "First")
    with contextlib.closing(git.Repository(str(tmp_path), max_bytes=1000)) as opened:
        yield opened


def blobs(repository):
    return {name: blob for name, _, blob in repository.list_tree(repository.find_commit("HEAD"))}


def test_a_commits_files_are_read_also_after_one_that_is_too_large(repository):
    files = blobs(repository)
    with pytest.raises(git.GitError, match="larger than the limit"):
        repository.read_object(files["large.bin"])
    assert repository.read_object(files["a.glsl"]) == b"float a;\n"


@pytest.mark.parametrize("name", ["absent", "--all", "^HEAD"])
def test_a_name_that_means_no_commit_finds_none(repository, name):
    assert repository.find_commit(name) == ""


def test_a_hooks_variables_do_not_lead_to_another_repository(repository, monkeypatch):
    commit = repository.find_commit("HEAD")
    monkeypatch.setenv("GIT_DIR", f"{repository.top}/elsewhere")
    assert commit and repository.find_commit("HEAD") == commit
