"""Running `init` as a user would."""

import tomllib

from tests.support.projects import visible_files


def adopt(workspace, *options):
    """Runs init, which must add its five files and change no other, and a build, which must say nothing."""
    before, paths = visible_files(workspace.root), set(workspace.root.rglob("*"))
    done = workspace.cli("init", "-j1", *options)
    assert done.returncode == 0, done.stderr
    added = {path.name for path in set(workspace.root.rglob("*")) - paths}
    assert added == {"shaders.toml", "shaders.schema.json", "workspace.yaml", "dagster.yaml", ".gitignore"}
    assert before.items() <= visible_files(workspace.root).items()
    result = workspace.build_well()
    assert not [each for each in result.diagnostics if each.path == "shaders.toml"]
    return done.stdout


def settings(workspace):
    return tomllib.loads((workspace.root / "shaders.toml").read_text(encoding="utf-8"))


def modules(workspace, out="build"):
    return sorted(
        name.removesuffix(".spv") for name in visible_files(workspace.root / out) if name.endswith(".spv")
    )
