"""The lines that `init` adds to .gitignore, as git itself understands them."""

import pytest

from shader_assets.adopt.gitignore import with_output_folders
from shader_assets.base import git
from shader_assets.errors import ShaderAssetsError

LINES = b"/build/\n/build-debug/\n/build-release/\n"


def with_output_folder(project, out):
    return (with_output_folders(project, out) or [None])[0]


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"", LINES),
        (b"*.o\n", LINES),
        (b"*.o", b"\n" + LINES),
        (b"# caf\xe9\r\n\r\n*.o\r\n", LINES.replace(b"\n", b"\r\n")),
        (b"*.a\r\n*.o", (b"\n" + LINES).replace(b"\n", b"\r\n")),
        (b"# build/\nbuild-debug/\nrebuild\n", b"/build/\n/build-release/\n"),
    ],
)
def test_the_file_keeps_all_that_it_has(workspace, before, added):
    git.run(workspace.root, "init")
    workspace.write({".gitignore": before, "build/a.spv": "", "fx/build/a.comp": ""})
    workspace.write({"build-release/a.spv": "", "build-scripts/a.py": ""})
    assert with_output_folder(workspace.root, "build") == before + added
    workspace.write({".gitignore": before + added})
    visible = git.run(workspace.root, "ls-files", "--others", "--exclude-standard")
    assert visible.split() == [b".gitignore", b"build-scripts/a.py", b"fx/build/a.comp"]


@pytest.mark.parametrize("text", ["build", "/build/\n", "a\r\nbuild/\r\n", "\ufeffbuild/*\n", "!/build/\n"])
def test_a_line_about_the_folder_is_enough(workspace, text):
    workspace.write({".gitignore": text.encode()})
    assert with_output_folder(workspace.root, "build") is None


def test_a_pattern_higher_up_is_enough_but_the_users_own_list_is_not(workspace):
    git.run(workspace.root, "init")
    workspace.write({"mine": "build/\n", ".git/info/exclude": "build/\n", "shaders/a.comp": ""})
    git.run(workspace.root, "config", "core.excludesFile", str(workspace.root / "mine"))
    assert with_output_folder(workspace.root / "shaders", "build") == LINES
    workspace.write({".gitignore": "[Bb]uild*/\n"})
    assert with_output_folder(workspace.root / "shaders", "build") is None


def test_committed_outputs_stay_visible_even_if_git_is_missing(workspace, monkeypatch):
    git.run(workspace.root, "init")
    workspace.write({"shaders/build/a.spv": ""})
    git.run(workspace.root, "add", ".")
    assert with_output_folder(workspace.root / "shaders", "build") is None
    monkeypatch.setenv("PATH", "")
    assert with_output_folder(workspace.root / "shaders", "build") is None
    assert with_output_folder(workspace.root, "build") == LINES


def test_a_file_that_cannot_be_read_is_an_error(workspace):
    (workspace.root / ".gitignore").mkdir()
    with pytest.raises(ShaderAssetsError, match="cannot read it"):
        with_output_folder(workspace.root, "build")
