"""What a release shows to its users, found only through what its manual describes.

`python -m tools.pin_release` runs these on a release and stores the answers. The tests run them again.
A `release` is a folder here that is named for a commit. It holds those answers, a project in `game/`, and
in `programs/` some programs that use the names which that release added.
"""

import hashlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module, resources
from pathlib import Path
from unittest import mock

import dagster as dg

import shader_assets
from shader_assets.defs import build_definitions
from tests.support.projects import COMMAND, compute, visible_files

HERE = Path(__file__).parent
_COMMANDS = """build, dev, init, reflect, edit, cross, diff, explain, report, cache, cmake, schema,
    compat faset, compat spvedit, compat generate-spirv"""
_PYTHON = {
    "build": "project targets select out cache jobs check scheduler defines gpus",
    "reflect": "",
    "BuildResult": "ok compiled written removed failed diagnostics",
    "Diagnostic": "path line level text included_from",
    "Module": "capabilities names annotations globals functions new_id",
    "ConfigError": "",
    "ShaderError": "",
    "ShaderAssetsError": "",
    "builder.Builder": "plan session",
    "errors.ShaderError": "",
    "edits.index.Index": "definitions names exports decoration users label",
    "spirv.module.Module": "capabilities names annotations globals functions new_id",
    "spirv.module.Instruction": "op words result_id type_id",
    "spirv.enums.Op": "*",
    "spirv.enums.Decoration": "*",
    "spirv.enums.StorageClass": "*",
    "spirv.type_names.parse_type": "",
    "report.table.table": "",
    "report.summaries.totals": "",
    "report.summaries.by_set": "",
    "report.summaries.largest": "",
    "report.summaries.slowest": "",
    "report.summaries.variants": "",
    "report.summaries.duplicates": "",
    "report.summaries.capabilities": "",
    "report.summaries.capabilities_by_target": "",
    "report.summaries.reach": "",
    "report.summaries.failures": "",
    "report.summaries.unchecked": "",
    "report.summaries.gpus": "",
    "report.summaries.drivers": "",
    "report.formats.to_text": "",
    "report.formats.to_csv": "",
    "report.formats.to_json": "",
    "report.page.to_html": "",
    "defs.build_definitions": "prefix out cache jobs automation translator survive_errors",
    "defs.ShaderAsset": "name stage set source key group",
    "defs.ShaderTranslator": "get_asset_key get_group_name get_owners get_tags",
    "defs.ShaderProject": "files",
    "defs.ShaderProjectComponent": "get_translator",
    "defs.storage.PooledEventLogStorage": "",
}
"""The documented names under `shader_assets`, each with the parameters or attributes that the manual shows.

`*` stands for all the constants of an enum.
"""
_CMAKE_NAMES = """shader_assets_add_library SHADER_ASSETS_EXECUTABLE SHADER_ASSETS_OUT
    ${name}.shaders ${name}_build"""


def run(*command, cwd=None, env=None):
    """Runs a command that has to succeed, and returns its standard output."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commands():
    """Returns each command's flags, and the words that they take."""
    found = {}
    for name in re.split(r",\s+", _COMMANDS):
        options = re.findall(r"^  -.*?(?=  |$)", run(*COMMAND, *name.split(), "--help"), re.MULTILINE)
        flags = re.findall(r"(?<= )--?[a-z][\w-]*|(?<=[\[|])[\w.-]+(?=[|\]])", "\n".join(options))
        found[name] = dict.fromkeys(flags, True)
    return found


def python_names():
    """Returns each documented Python name that exists, with those of its documented members that do."""
    found = {}
    for path, members in _PYTHON.items():
        module, _, name = f"shader_assets.{path}".rpartition(".")
        if item := getattr(import_module(module), name, None):
            found[f"{module}.{name}"] = _members(item, members.split())
    return found


def _members(item, names):
    """Returns an enum's numbers, the named attributes of a class, or the named parameters' defaults."""
    if names == ["*"]:
        return {
            name: value for name, value in vars(item).items() if name[0] != "_" and isinstance(value, int)
        }
    if inspect.isclass(item):
        return {name: True for name in names if hasattr(item, name) or name in inspect.get_annotations(item)}
    parameters = inspect.signature(item).parameters
    return {name: repr(parameters[name].default) for name in names if name in parameters}


@mock.patch("shader_assets.base.suggestions.LONGEST_LIST", 10_000)
def choices(folder):
    """Returns the names that shaders.toml takes in each place, as its refusal of a wrong one lists them."""
    places = ["?", "sets.a.?", "rules = [{ ? }]", "variants = [{ ? }]", "budgets.descriptors.?"]
    places += [f"{table}.?" for table in ("tools", "dagster", "budgets", "cross")]
    places += [f"cross.{language}.?" for language in ("glsl", "essl", "hlsl", "msl", "wgsl")]
    places += [f"{name} = '!'" for name in ("targets", "emit", "skip", "language", "stage", "optimize")]
    places += [f"cross.{name} = '!'" for name in ("glsl.version", "hlsl.shader_model", "msl.version")]
    places += ["edits = '!'", "optimize = ['!']", "dagster.assets = '!'"]
    places += ["hlsl.?", "hlsl.shifts.?", "compiler_args.?"]
    places += ["host_types.?", "host_types.cpp.?", "host_types.rust.?", "host_types.cpp.vec3.?"]
    places += [f"{name} = '!'" for name in ("warnings", "entry_name", "host_types", "host_types.cpp")]
    places += [f"hlsl.{name} = '!'" for name in ("matrices", "packing", "shader_model", "version")]
    passes = """keep-capabilities unwrap-exports by-value specialize-length set-constants remap-bindings
        decorate rename-entry robust-access strip spirv-opt"""
    places += [f"edits = {{ pass = '{name}', ? }}" for name in passes.split()]
    found = {}
    for place in places:
        (folder / "shaders.toml").write_text(place.replace("?", "wrong = 1"))
        try:
            shader_assets.build(folder)
        except shader_assets.ConfigError as error:
            listed = re.split("allowed: |one of ", str(error))[1]
            found[place] = dict.fromkeys(re.findall(r"(?:^|, )([\w.-]+)(?=,|$)", listed), True)
    return found


def package_files():
    """Returns whether each documented file of the package exists, and the words of the CMake package."""
    files = resources.files("shader_assets")
    names = ("spirv/manifest.schema.json", "defs/workspace.py", "toolchain/lock.toml", "py.typed")
    cmake = Path(run(*COMMAND, "cmake", "--module").strip())
    arguments = re.search(r"cmake_parse_arguments\((.*)\)", cmake.read_text())[1]
    words = re.findall(r"\w+", arguments[arguments.index('"') :])
    names_used = re.findall(r"\$\{name\}[\w.]+|\w+", cmake.read_text())
    words += [name for name in _CMAKE_NAMES.split() if name in names_used]
    return {name: files.joinpath(name).is_file() for name in names} | {cmake.name: dict.fromkeys(words, True)}


def variables(folder):
    """Returns whether each environment variable is heeded."""
    (folder / "a.comp").write_text(compute())
    (folder / "shaders.toml").write_text("emit = ['msl']")
    heeded = {}
    for name, command in {
        "CACHE": "cache",
        "HOME": "cache",
        "TOOLCHAIN": "build",
        "SPIRV_CROSS": "build",
    }.items():
        named = str(folder / f".named-by-{name}")
        env = os.environ | {"SHADER_ASSETS_CACHE": "" if name == "HOME" else str(folder / ".cache")}
        env[f"SHADER_ASSETS_{name}"] = named
        done = subprocess.run([*COMMAND, command], cwd=folder, env=env, capture_output=True, text=True)
        heeded[f"SHADER_ASSETS_{name}"] = named in done.stdout + done.stderr
    completion = run(*COMMAND, env={"_SHADER_ASSETS_COMPLETE": "zsh_source"})
    return heeded | {"_SHADER_ASSETS_COMPLETE": "compdef" in completion}


def definitions(project, **options):
    """Returns the keys of a project's assets and checks, and the names of its jobs, schedules and sensors."""
    defs = build_definitions(project, **options)
    graph, repository = defs.resolve_asset_graph(), defs.get_repository_def()
    named = [*repository.get_all_jobs(), *repository.schedule_defs, *repository.sensor_defs]
    return {
        "assets": {
            node.key.to_user_string(): f"{node.tags['stage']} in {node.group_name} as {min(node.kinds)}"
            for node in sorted(graph.asset_nodes, key=lambda node: node.key)
        },
        "checks": dict.fromkeys(sorted(key.to_user_string() for key in graph.asset_check_keys), True),
        "names": dict.fromkeys(sorted(each.name for each in named), True),
    }


def outputs(project):
    """Builds a project, and returns the path of each output.

    Only a module from GLSL has its hash, since the other compilers' faults may be mended.
    """
    assert shader_assets.build(project).ok
    files = visible_files(project / "build")
    return {
        path: hashlib.sha256(files[path]).hexdigest() if is_glsl_module(path) else True
        for path in sorted(files)
    }


def is_glsl_module(path):
    """Returns whether an output is a SPIR-V module that did not come from HLSL or Slang."""
    return path.endswith(".spv") and not re.search(r"\.(slang|hlsl|fx)\.", path)


def sample(project):
    """Returns the sample's outputs and Dagster definitions. It changes the sample's settings."""
    found = {"outputs": outputs(project), "dagster": definitions(project)}
    found["dagster with a prefix"] = definitions(project, prefix="game/gpu")["names"]
    with (project / "shaders.toml").open("a") as settings:
        settings.write("\n[dagster]\nassets = 'set'\n")
    return found | {"dagster by set": definitions(project)}


def printed_json(game):
    """Returns the JSON keys and CSV columns that commands print. `game` has not been built."""

    def keys(*arguments):
        return _keys(json.loads(run(*COMMAND, *arguments, "--json", cwd=game)))

    found = {"explain": keys("explain"), "build": keys("build"), "check": keys("build", "--check")}
    found |= {"diff": keys("diff", "build", "build"), "report": keys("report")}
    columns = run(*COMMAND, "report", "--format", "csv", cwd=game).partition("\n")[0]
    # The manual gives the GPUs' columns no fixed place.
    placed = [name for name in columns.split(",") if "navi21_" not in name]
    return found | {"csv": dict(enumerate(placed)), "csv names": dict.fromkeys(columns.split(","), True)}


def edit_game(game):
    """Changes the set `post`: one variant gets costlier on a GPU, a layout breaks, and a shader goes."""
    for path, old, new in (
        ("lists/smooth.json", '"TAPS": 3', '"TAPS": 28'),
        ("post/smooth.comp", "uint rounds;", "float gain; uint rounds;"),
    ):
        text = (game / path).read_text()
        assert old in text
        (game / path).write_text(text.replace(old, new))
    (game / "post/retired.comp").unlink()


def printed_changes(game):
    """Returns the JSON keys that `diff --since` and `build --watch` print about the edits of `edit_game`."""
    git = ["git", "-c", "user.name=Studio", "-c", "user.email=studio@example.com", "-c", "commit.gpgsign=0"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add the shaders"]):
        run(*git, *arguments, cwd=game)
    run(*COMMAND, "build", cwd=game)
    edit_game(game)
    (game / "post/new.comp").write_text(compute())
    since = subprocess.run([*COMMAND, "diff", "--since", "HEAD", "--json"], cwd=game, capture_output=True)
    assert since.returncode == 1, since.stderr
    with subprocess.Popen(
        [*COMMAND, "build", "--watch", "--json"], cwd=game, stdout=subprocess.PIPE
    ) as watch:
        try:
            first_build = watch.stdout.readline()
        finally:
            watch.terminate()
    return {"since": _keys(json.loads(since.stdout)), "watch": _keys(json.loads(first_build))}


def _keys(value):
    """Returns the tree of a JSON value's keys. A list's first item stands for all."""
    if isinstance(value, list):
        return _keys(value[0]) if value else {}
    return {key: _keys(each) for key, each in value.items()} if isinstance(value, dict) else {}


def python_program(release, scratch):
    """Returns the lines that the release's Python tool prints about a new copy of its game."""
    return run(sys.executable, release / "programs" / "tool.py", new_game(release, scratch)).splitlines()


def dagster_program(release, scratch):
    """Returns the lines that the release's own Dagster definitions print."""
    text = (release / "programs" / "definitions.py").read_text()
    # The changelog's upgrade step.
    (program := scratch / "upgraded.py").write_text(text.replace("emit = ['dxil']", "targets = ['d3d12']"))
    return run(sys.executable, program, scratch).splitlines()


def cpp_host(release, game, scratch):
    """Compiles the release's C++ program with a built game's generated code, and returns its lines."""
    folder = game / "build" / "vulkan1.3"
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{folder}"]
    run("g++", *flags, release / "programs" / "host.cpp", *folder.glob("*.cpp"), "-o", scratch / "from_cpp")
    return run(scratch / "from_cpp").splitlines()


def rust_host(release, game, scratch):
    """Compiles the release's Rust program with a built game's generated code, and returns its lines."""
    flags = ["--edition", "2021", "-D", "warnings", "-o", scratch / "from_rust"]
    run("rustc", *flags, release / "programs" / "host.rs", env={"OUT_DIR": str(game / "build")})
    return run(scratch / "from_rust").splitlines()


def history(instance):
    """Returns the status of each Dagster run, and how many events of each type it has."""
    found = {}
    for each in instance.get_runs():
        events = [entry.dagster_event for entry in instance.all_logs(each.run_id) if entry.dagster_event]
        kinds = [event.event_type_value for event in events]
        found[each.run_id] = {"status": each.status.value, **{k: kinds.count(k) for k in sorted(set(kinds))}}
    return found


def materializations(instance):
    """Returns the data version and the metadata names of each asset's latest materialization."""
    found = {}
    for key in sorted(instance.get_asset_keys()):
        (record,) = instance.fetch_materializations(dg.AssetRecordsFilter(key), limit=1).records
        last = record.asset_materialization
        found[key.to_user_string()] = {
            "version": last.tags["dagster/data_version"],
            "metadata": dict.fromkeys(last.metadata, True),
        }
    return found


def failed_checks(*runs):
    """Returns the description of each check that failed when these Dagster runs last evaluated it."""
    checks = {
        check.asset_check_key.to_user_string(): check
        for result in runs
        for check in result.get_asset_check_evaluations()
    }
    return {name: check.description for name, check in sorted(checks.items()) if not check.passed}


def new_game(release, folder):
    """Copies the release's game into a folder, and returns the copy's path."""
    game = shutil.copytree(release / "game", folder / "project", ignore=shutil.ignore_patterns("__pycache__"))
    upgrade(game)
    return game


def upgrade(game):
    """Takes the one step from the changelog that a game of an earlier release needs.

    Its blur is `precise`, for which those releases wrote WGSL that was not valid.
    """
    settings = game / "shaders.toml"
    if b"cross.wgsl.allow" not in (text := settings.read_bytes()):
        settings.write_bytes(
            text.replace(b"\n\n[sets.fx]\n", b'\n[sets.fx]\ncross.wgsl.allow = ["precise"]\n')
        )
