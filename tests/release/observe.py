"""What a release shows to its users, found only through what its manual describes.

`python -m tools.pin_release` runs these on a release and stores the answers. The tests run them again.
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

import dagster as dg

import shader_assets
from shader_assets.defs import build_definitions
from tests.support.projects import COMMAND, compute, visible_files

HERE = Path(__file__).parent
_COMMANDS = """build, dev, init, reflect, edit, cross, diff, explain, report, cache, cmake,
    compat faset, compat spvedit, compat generate-spirv"""
_PYTHON = {
    "": "build reflect BuildResult Diagnostic Module ConfigError ShaderError ShaderAssetsError",
    ".builder": "Builder",
    ".errors": "ShaderError ConfigError ShaderAssetsError Diagnostic",
    ".edits.index": "Index",
    ".spirv.module": "Module Instruction Function",
    ".spirv.enums": "Op Decoration StorageClass",
    ".spirv.type_names": "parse_type",
    ".report.table": "table",
    ".report.summaries": "totals largest slowest by_set variants duplicates capabilities reach failures",
    ".report.formats": "to_text to_csv to_json",
    ".report.page": "to_html",
    ".defs": "build_definitions",
    ".defs.storage": "PooledEventLogStorage",
}


def run(*command, cwd=None, env=None):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commands():
    """Each command's flags, and the words that they take."""
    found = {}
    for name in re.split(r",\s+", _COMMANDS):
        options = re.findall(r"^  -.*?(?=  |$)", run(*COMMAND, *name.split(), "--help"), re.MULTILINE)
        flags = re.findall(r"(?<= )--?[a-z][\w-]*|(?<=[\[|])[\w.-]+(?=[|\]])", "\n".join(options))
        found[name] = dict.fromkeys(flags, True)
    return found


def python_names():
    def describe(item):
        if inspect.isfunction(inspect.unwrap(item)):
            parameters = inspect.signature(item).parameters.values()
            ordered = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
            optional = [each for each in parameters if each.default != each.empty]
            defaults = {each.name: callable(each.default) or repr(each.default) for each in optional}
            return dict(enumerate(ordered)) | defaults
        own = {name: value for name, value in vars(item).items() if name[0] != "_" or name == "__init__"}
        return {
            name: describe(value) if inspect.isfunction(value) else value if isinstance(value, int) else True
            for name, value in own.items()
        }

    modules = {path: import_module(f"shader_assets{path}") for path in _PYTHON}
    return {
        f"shader_assets{path}.{name}": describe(getattr(modules[path], name))
        for path, names in _PYTHON.items()
        for name in names.split()
    }


def choices(folder):
    """The names that shaders.toml takes in each place, as its refusal of a wrong one lists them."""
    places = ["?", "sets.a.?", "rules = [{ ? }]", "variants = [{ ? }]", "budgets.descriptors.?"]
    places += [f"{table}.?" for table in ("tools", "dagster", "budgets", "cross")]
    places += [f"cross.{language}.?" for language in ("glsl", "essl", "hlsl", "msl", "wgsl")]
    places += [f"{name} = '!'" for name in ("targets", "emit", "skip", "language", "stage", "optimize")]
    places += [f"cross.{name} = '!'" for name in ("glsl.version", "hlsl.shader_model", "msl.version")]
    places += ["edits = '!'", "optimize = ['!']", "dagster.assets = '!'"]
    passes = """keep-capabilities unwrap-exports by-value specialize-length set-constants remap-bindings
        decorate rename-entry robust-access strip spirv-opt"""
    places += [f"edits = {{ pass = '{name}', ? }}" for name in passes.split()]
    found = {}
    for place in places:
        (folder / "shaders.toml").write_text(place.replace("?", "wrong = 1"))
        try:
            shader_assets.build(folder)
        except shader_assets.ConfigError as error:
            listed = re.split(r"allowed: |one of (?:spirv-opt's flags )?| are ", str(error))[1]
            found[place] = dict.fromkeys(re.findall(r"(?:^|, )([\w.-]+)(?=,|$)", listed), True)
    return found


def package_files():
    files = resources.files("shader_assets")
    names = ("spirv/manifest.schema.json", "defs/workspace.py", "toolchain/lock.toml", "py.typed")
    cmake = Path(run(*COMMAND, "cmake", "--module").strip())
    arguments = re.search(r"cmake_parse_arguments\((.*)\)", cmake.read_text())[1]
    words = re.findall(r"\b[A-Z]+\b", arguments)
    words += re.findall(r"\bSHADER_ASSETS_\w+|\bshader_assets_\w+|\$\{name\}[\w.]+", cmake.read_text())
    return {name: files.joinpath(name).is_file() for name in names} | {cmake.name: dict.fromkeys(words, True)}


def variables(folder):
    """Whether each environment variable is heeded."""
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
    return heeded


def definitions(project, **options):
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
    """Every path. A module from GLSL has its hash, since the other compilers' faults may be mended."""
    assert shader_assets.build(project).ok
    files = visible_files(project / "build")
    return {
        path: hashlib.sha256(files[path]).hexdigest() if is_glsl_module(path) else True
        for path in sorted(files)
    }


def is_glsl_module(path):
    return path.endswith(".spv") and not re.search(r"\.(slang|hlsl|fx)\.", path)


def sample(project):
    found = {"outputs": outputs(project), "dagster": definitions(project)}
    found["dagster with a prefix"] = definitions(project, prefix="game/gpu")["names"]
    with (project / "shaders.toml").open("a") as settings:
        settings.write("\n[dagster]\nassets = 'set'\n")
    return found | {"dagster by set": definitions(project)}


def printed_json(game):
    """The keys that commands print. `game` has not been built."""

    def keys(*arguments):
        return _keys(json.loads(run(*COMMAND, *arguments, "--json", cwd=game)))

    found = {"explain": keys("explain"), "build": keys("build"), "check": keys("build", "--check")}
    found |= {"diff": keys("diff", "build", "build"), "report": keys("report")}
    columns = run(*COMMAND, "report", "--format", "csv", cwd=game).partition("\n")[0]
    return found | {"csv": dict(enumerate(columns.split(",")))}


def _keys(value):
    if isinstance(value, list):
        return _keys(value[0]) if value else {}
    return {key: _keys(each) for key, each in value.items()} if isinstance(value, dict) else {}


def python_program(game):
    return run(sys.executable, HERE / "programs" / "tool.py", game).splitlines()


def cpp_host(game, scratch):
    folder = game / "build" / "vulkan1.3"
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{folder}"]
    run("g++", *flags, HERE / "programs" / "host.cpp", *folder.glob("*.cpp"), "-o", scratch / "from_cpp")
    return run(scratch / "from_cpp").splitlines()


def rust_host(game, scratch):
    flags = ["--edition", "2021", "-D", "warnings", "-o", scratch / "from_rust"]
    run("rustc", *flags, HERE / "programs" / "host.rs", env={"OUT_DIR": str(game / "build")})
    return run(scratch / "from_rust").splitlines()


def history(instance):
    """Every run, and what its events say."""
    found = {}
    for each in instance.get_runs():
        events = [entry.dagster_event for entry in instance.all_logs(each.run_id) if entry.dagster_event]
        kinds = [event.event_type_value for event in events]
        found[each.run_id] = {"status": each.status.value, **{k: kinds.count(k) for k in sorted(set(kinds))}}
    return found


def materializations(instance):
    """The data version and the metadata names of each asset's latest."""
    found = {}
    for key in sorted(instance.get_asset_keys()):
        (record,) = instance.fetch_materializations(dg.AssetRecordsFilter(key), limit=1).records
        last = record.asset_materialization
        found[key.to_user_string()] = {
            "version": last.tags["dagster/data_version"],
            "metadata": dict.fromkeys(last.metadata, True),
        }
    return found


def new_game(folder):
    return shutil.copytree(HERE / "game", folder / "project", ignore=shutil.ignore_patterns("__pycache__"))
