"""`python -m tools.pin_release COMMIT FOLDER` records a release for the tests in tests/release/.

It makes FOLDER, works there and removes it. Dagster's history holds that path, so choose a neutral one.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def record(destination: Path) -> None:
    """Runs in a checkout of the release, whose package is then the one that is imported."""
    import dagster as dg

    from shader_assets.cli import dagster_home
    from tests.release import observe
    from tests.support.deployment import Deployment
    from tests.support.projects import Workspace

    def folder(name: str) -> Path:
        Path(name).mkdir()
        return Path(name).absolute()

    game = Workspace(folder("stored")).copy(observe.HERE / "game")
    shutil.copytree("shaders", "stored/sample")
    dagster_home.prepare(home := game.root / ".shader-assets" / "dagster")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        deployment = Deployment(game, instance)
        assert deployment.run().success
        deployment.settle()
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
        "printed_json": observe.printed_json(observe.new_game(folder("printed"))),
        "python_program": observe.python_program(observe.new_game(folder("program"))),
        "cpp_host": observe.cpp_host(game.root, folder("cpp")),
        "rust_host": observe.rust_host(game.root, folder("rust")),
        "history": stored | {"cursor": deployment.cursor},
    }
    destination.mkdir(parents=True, exist_ok=True)
    (destination / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with tarfile.open(destination / "stored.tar.xz", "w:xz") as archive:
        for name in ("project", "sample"):
            archive.add(f"stored/{name}", name)


def pin(commit: str, checkout: str) -> None:
    os.mkdir(checkout)
    try:
        archive = subprocess.check_output(["git", "archive", commit, "shader_assets", "shaders"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", checkout], input=archive, check=True)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([checkout, str(ROOT)]),
            "SHADER_ASSETS_CACHE": f"{checkout}/cache",
            "DAGSTER_DISABLE_TELEMETRY": "1",
        }
        destination = ROOT / "tests" / "release" / commit
        command = [sys.executable, "-m", "tools.pin_release", "--record", destination]
        subprocess.run(command, cwd=checkout, env=environment, check=True)
    finally:
        shutil.rmtree(checkout)


if __name__ == "__main__":
    if sys.argv[1] == "--record":
        record(Path(sys.argv[2]))
    else:
        pin(sys.argv[1], os.path.abspath(sys.argv[2]))
