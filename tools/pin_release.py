"""`python -m tools.pin_release COMMIT FOLDER` records a release for the tests in tests/release/.

Run it when the release is made, in a checkout of COMMIT. This script and tests/support/ import modules that
the manual does not show, which may move later, so it refuses a package that differs from COMMIT's.

First write tests/release/COMMIT/game/ and programs/, with the last release's as the model. They may use
only names from the manual, since they are never updated. The script adds facts.json and stored.tar.xz.

It makes FOLDER, works there and removes it. Dagster's history holds that path, so choose a neutral one,
such as /srv/studio.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def record(release: Path) -> None:
    """Writes facts.json and stored.tar.xz into the release's folder under tests/release/.

    It runs in FOLDER, so the package that it imports is the copy there.
    """
    import dagster as dg

    from shader_assets.cli.dev import dagster_home
    from tests.release import observe
    from tests.support.deployment import Deployment
    from tests.support.projects import Workspace

    def folder(name: str) -> Path:
        Path(name).mkdir()
        return Path(name).absolute()

    game = Workspace(folder("stored")).copy(release / "game")
    shutil.copytree("shaders", "stored/sample")
    dagster_home.prepare(home := game.root / ".shader-assets" / "dagster")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        deployment = Deployment(game, instance)
        assert deployment.run().success
        deployment.settle()
        # The history then holds accepted layouts and earlier GPU figures that no output has.
        observe.edit_game(game.root)
        deployment.reload()
        failed_checks = observe.failed_checks(*deployment.settle())
        stored = {"runs": observe.history(instance), "assets": observe.materializations(instance)}
    game.build_well(targets=["vulkan1.1"], select=["scene/sparks.comp"])
    shutil.rmtree(game.cache)
    facts = {
        "commands": observe.commands(),
        "python_names": observe.python_names(),
        "choices": observe.choices(folder("choices")),
        "package_files": observe.package_files(),
        "variables": observe.variables(folder("variables")),
        "sample": observe.sample(Path("shaders").absolute()),
        "game": observe.definitions(game.root),
        "printed_json": observe.printed_json(observe.new_game(release, folder("printed"))),
        "printed_changes": observe.printed_changes(observe.new_game(release, folder("changes"))),
        "python_program": observe.python_program(release, folder("program")),
        "dagster_program": observe.dagster_program(release, folder("definitions")),
        "cpp_host": observe.cpp_host(release, game.root, folder("cpp")),
        "rust_host": observe.rust_host(release, game.root, folder("rust")),
        "history": stored | {"cursor": deployment.cursor, "failed_checks": failed_checks},
    }
    (release / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with tarfile.open(release / "stored.tar.xz", "w:xz") as archive:
        for name in ("project", "sample"):
            archive.add(f"stored/{name}", name)


def pin(commit: str, checkout: str) -> None:
    """Copies the commit's package and sample into a new folder, and runs `record` there."""
    if subprocess.run(["git", "diff", "--quiet", commit, "--", "shader_assets"], cwd=ROOT).returncode:
        sys.exit(f"shader_assets/ is not as in {commit}; run this in a checkout of the release")
    os.mkdir(checkout)
    try:
        archive = subprocess.check_output(["git", "archive", commit, "shader_assets", "shaders"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([checkout, str(ROOT)]),
            "SHADER_ASSETS_CACHE": f"{checkout}/cache",
            "DAGSTER_DISABLE_TELEMETRY": "1",
        }
        release = ROOT / "tests" / "release" / commit
        command = [sys.executable, "-m", "tools.pin_release", "--record", release]
        subprocess.run(command, cwd=checkout, env=environment, check=True)
    finally:
        shutil.rmtree(checkout)


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        record(Path(sys.argv[2]))
    else:
        pin(sys.argv[1], os.path.abspath(sys.argv[2]))
