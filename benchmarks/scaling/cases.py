"""The table of scaling cases, for every command and each setting that takes a list or a table."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from benchmarks.scaling import projects
from benchmarks.scaling.projects import (
    Files,
    at,
    config,
    fragment,
    functions,
    headers,
    kernels,
    layouts,
    members,
    numbered,
    paths,
    repeat,
    resources,
    shaders,
    variants,
)
from shader_assets.toolchain import install

# With one worker, every size pays for the same number of processes.
_BUILD = "shader-assets build -j1"
_EXPLAIN = "shader-assets explain -j1"
_EDITOR = "shader-assets editor --workspace ."
_CONFIGURE = "shader-assets cmake configure ../library . -j1"
_START_WATCH = (
    ": > ../log; shader-assets cmake watch ../library 2> ../log & "
    "while kill -0 $! && ! grep -q watching ../log; do sleep 0.1; done; kill $! && wait"
)
_OUT = "build/vulkan1.3"
_MODULE = f"{_OUT}/shaders/a.frag.spv"
_EDIT_ALL = "sed -i 's/vec4 tint;/vec4 added, tint;/' d*/*.frag"
_COMMIT = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
_DEFINITIONS = (
    'python -c "from shader_assets.defs import build_definitions; '
    "build_definitions('.').resolve_job_def('build_shaders')\""
)
_WORKSPACE = (
    'python -c "import os, sys; sys.path.insert(0, os.getcwd()); '
    "from shader_assets.defs.workspace import defs; defs.resolve_job_def('build_shaders')\""
)
"""Loads what `dev` has Dagster load."""
_HOST = ["cpp-layout", "rust"]
_RELOAD = ["cpp-reload", "rust-reload"]


class Case(Struct, frozen=True):
    """One command, on a project in which one thing grows."""

    name: str
    """The command or setting that is measured. If it has several cases, a slash and a word follow."""
    grows: str
    """What the size counts."""
    usual: int
    files: Callable[[int], Files]
    command: str = _BUILD
    """The line of shell that is measured. It runs in the project's folder."""
    before: str = ""
    """A line of shell that runs first, and is not measured."""


def _include(count: int) -> Files:
    files = at(numbered("i@/h@.h", count), lambda _: "\n") | config(include=numbered("i@", count))
    return files | at(paths(10), lambda number: fragment(number, f'#include "h{count - 1}.h"\n'))


def _sets(count: int) -> Files:
    return shaders(count, sets={f"s{n}": {"sources": [path]} for n, path in enumerate(paths(count))})


def _rules(count: int, prefix: str = "") -> Files:
    rules = [{"match": prefix + path, "defines": {"K": n}} for n, path in enumerate(paths(count))]
    return shaders(count, rules=rules)


def _profiles(count: int) -> Files:
    return shaders(10, profiles={f"p{n}": {"defines": {"K": n}, "strip": True} for n in range(count)})


def _similar_globs(count: int, spell: Callable[[str], str]) -> Files:
    """Returns a rule for each shader, with a glob in which `spell` has replaced the shader's number."""
    globs = (f"d*/s{spell(str(number))}.frag" for number in range(count))
    return shaders(count, rules=[{"match": glob, "defines": {"K": n}} for n, glob in enumerate(globs)])


def _equal_sets(count: int) -> Files:
    return shaders(10, sets={f"s{n}": {"sources": ["d0"], "defines": {"K": n}} for n in range(count)})


def _equal_headers(count: int) -> Files:
    files = at(numbered("d@/src/a.frag", count), lambda number: fragment("K", '#include "common.h"\n'))
    return files | at(numbered("d@/include/common.h", count), lambda number: f"#define K {number}\n")


def _pipelines(count: int, emit: list[str] = _HOST) -> Files:
    pipelines = {f"p{n}": ["a.vert", path] for n, path in enumerate(paths(count))}
    return shaders(count, emit=emit, sets={"all": {"pipelines": pipelines}}) | {"a.vert": projects.VERTEX}


def _named_variants(count: int) -> Files:
    named = [{"name": f"v{number}", "defines": {"N": number}} for number in range(count)]
    return {"a.frag": fragment("N")} | config(variants=named)


def _excluded_variants(count: int) -> Files:
    return variants(count, exclude_variants=[{"N": number} for number in range(1, count, 10)])


def _listed_variants(count: int) -> Files:
    return variants(count, only_variants=[{"N": number} for number in range(0, count, 10)])


def _entries(count: int) -> Files:
    entries = dict.fromkeys(numbered("k@", count), "compute")
    return {"a.hlsl": kernels(count, "")} | config(entries=entries, hlsl={"compiler": "slang"})


def _entry_variants(count: int) -> Files:
    return {"a.slang": kernels(count)} | config(
        entry_variants={k: {"N": [0, 1]} for k in numbered("k@", count)}
    )


def _hlsl(count: int, **settings: object) -> Files:
    files = at(numbered("s@.hlsl", count), lambda number: f"// {number}\n{kernels(1)}")
    return files | config(hlsl={"compiler": "slang", "shifts": {"u": 8}}, **settings)


def _remapped(count: int) -> Files:
    bindings = {name: [2, number] for number, name in enumerate(numbered("block@", count))}
    return resources(count, edits=[{"pass": "remap-bindings", "bindings": bindings}])


def _decorated(count: int) -> Files:
    passes = [
        {"pass": "decorate", "target": name, "set": {"Restrict": True}} for name in numbered("big.m@", count)
    ]
    return members(count, edits=passes)


def _selected(count: int) -> Files:
    return shaders(count) | {"arguments": " ".join(f"--select {path}" for path in paths(count))}


def _macros(count: int) -> dict[str, int]:
    return dict.fromkeys(numbered("MACRO_@", count), 1)


_COMMANDS = (
    Case("build", "shaders", 100, shaders),
    Case("build/idle", "shaders", 200, shaders, f"{_BUILD} --depfile ../d --stamp ../s", _BUILD),
    Case("build/check", "shaders", 200, shaders, f"{_BUILD} --check", _BUILD),
    Case(
        "build/removed",
        "shaders",
        200,
        shaders,
        before=f"{_BUILD} && rm -r d* && echo '#version 450\nvoid main() {{}}' > a.comp",
    ),
    Case(
        "build/errors",
        "shaders",
        100,
        lambda n: at(paths(n), lambda _: fragment("unknown")),
        f"{_BUILD}; test $? = 1",
    ),
    Case("build/select", "shaders, each selected", 100, _selected, f"{_BUILD} $(cat arguments)"),
    Case(
        "build/guards",
        "headers",
        300,
        partial(headers, template="#ifndef H@\n#define H@\nfloat f@() { return @.0; }\n#endif\n"),
    ),
    Case(
        "build/pragma-once",
        "headers",
        300,
        partial(headers, template="#pragma once\nfloat f@() { return @.0; }\n"),
    ),
    Case("build/resources", "blocks", 500, resources),
    Case("build/functions", "functions", 500, functions),
    Case("init", "shaders", 100, lambda n: at(paths(n)), "shader-assets init -j1"),
    Case(
        "init/equal-names",
        "folders with a built main.frag",
        50,
        lambda n: at(numbered("d@/main.frag", n)),
        "shader-assets init -j1",
        f"{_BUILD} --out ../out --cache ../other && cp -r ../out/*/shaders/d* . && rm d*/*.json",
    ),
    Case("init/equal-headers", "folders with a common.h", 50, _equal_headers, "shader-assets init -j1"),
    Case("dev", "shaders in the definitions", 200, shaders, _WORKSPACE),
    Case("explain", "edited shaders", 200, shaders, _EXPLAIN, f"{_BUILD} && {_EDIT_ALL}"),
    Case("flags", "shaders", 500, shaders, f"shader-assets flags {paths(1)[0]}"),
    Case("flags/variants", "variants", 1000, variants, "shader-assets flags a.frag --json"),
    Case("flags/header", "include folders", 200, _include, "shader-assets flags $(ls -v i*/*.h | tail -1)"),
    Case("editor", "shaders with a rule each", 500, _rules, _EDITOR),
    Case("editor/macros", "macros", 1000, lambda n: shaders(10, defines=_macros(n)), _EDITOR, _EDITOR),
    Case(
        "diff",
        "edited shaders",
        200,
        shaders,
        "shader-assets diff ../old build; test $? = 1",
        f"{_BUILD} --out ../old && {_EDIT_ALL} && {_BUILD}",
    ),
    Case(
        "diff/members",
        "renamed members",
        500,
        members,
        "shader-assets diff ../old build; test $? = 1",
        f"{_BUILD} --out ../old && sed -i -E 's/m([0-9]+);/n\\1;/' a.frag && {_BUILD}",
    ),
    Case(
        "diff/since",
        "edited shaders",
        50,
        shaders,
        "shader-assets diff -j1 --since HEAD; test $? = 1",
        f"{_COMMIT} && {_EDIT_ALL}",
    ),
    Case("report", "shaders", 200, shaders, "shader-assets report -j1 -o ../report.html", _BUILD),
    Case("reflect", "blocks", 500, resources, f"shader-assets reflect {_MODULE}", _BUILD),
    Case("cross/hlsl", "blocks", 500, resources, f"shader-assets cross {_MODULE} --to hlsl", _BUILD),
    Case("cross/wgsl", "functions", 200, functions, f"shader-assets cross {_MODULE} --to wgsl", _BUILD),
    Case(
        "edit",
        "blocks",
        500,
        resources,
        f"shader-assets edit {_MODULE} -o ../b.spv --pass robust-access strip",
        _BUILD,
    ),
    Case(
        "cache", "cached shaders", 200, shaders, "shader-assets cache && shader-assets cache --clear", _BUILD
    ),
    Case("cmake/configure", "shaders", 500, shaders, _CONFIGURE),
    Case("cmake/build", "shaders", 100, shaders, "shader-assets cmake build ../library", _CONFIGURE),
    Case("cmake/watch", "shaders", 100, shaders, _START_WATCH, _CONFIGURE),
    Case("stop", "shaders", 100, shaders, "TMPDIR=$PWD/.. shader-assets stop"),
    Case("schema", "shaders", 100, shaders, "shader-assets schema"),
    Case(
        "compat/faset",
        "buffers",
        200,
        lambda n: {"a.slang": repeat("RWStructuredBuffer<uint> b@;", n) + kernels(1)},
        "shader-assets compat faset --source a.slang --entry k0 --output out",
    ),
    Case(
        "compat/generate-spirv",
        "shaders",
        100,
        lambda n: at(numbered("layers/gpuav/shaders/setup/s@.frag", n)),
        "shader-assets compat generate-spirv --single-thread",
    ),
    Case(
        "compat/spvedit",
        "wrappers",
        200,
        projects.wrapped_library,
        f"shader-assets compat spvedit {_OUT}/shaders/a.comp.spv b.spv wrappers.tsv capacity.tsv",
        _BUILD,
    ),
)

_SETTINGS = (
    Case(
        "targets",
        "shaders for three targets",
        30,
        partial(shaders, targets=["vulkan1.1", "opengl4.5", "webgpu"]),
    ),
    Case("include", "folders", 300, _include),
    Case("defines", "macros", 1000, lambda n: shaders(10, defines=_macros(n))),
    Case("optimize", "passes", 200, lambda n: shaders(10, optimize=["--eliminate-dead-code-aggressive"] * n)),
    Case("emit/layouts", "layouts", 100, partial(layouts, emit=_HOST)),
    Case("emit/members", "members", 500, partial(members, emit=_HOST)),
    Case("emit/reload-pipelines", "pipelines", 100, partial(_pipelines, emit=_RELOAD)),
    Case("emit/reload-resources", "blocks", 500, partial(resources, emit=_RELOAD)),
    Case("emit/resources", "blocks", 500, partial(resources, emit=_HOST)),
    Case("emit/variants", "variants", 100, partial(variants, emit=_HOST)),
    Case("emit/packs", "variants", 100, partial(variants, emit=["cpp-pack", "rust-pack"])),
    Case("sets", "sets of one shader", 100, _sets),
    Case("sets/same-files", "sets of the same ten shaders", 50, _equal_sets, _EXPLAIN),
    Case(
        "sources",
        "shaders, each listed",
        500,
        lambda n: shaders(n, sets={"all": {"sources": paths(n)}}),
        _EXPLAIN,
    ),
    Case("exclude", "shaders, half listed", 500, lambda n: shaders(n, exclude=paths(n)[1::2]), _EXPLAIN),
    Case("profiles", "profiles", 50, _profiles, f"{_BUILD} --profile p0"),
    Case("rules", "shaders with a rule each", 500, _rules, _EXPLAIN),
    Case("rules/globs", "shaders with a glob each", 500, partial(_rules, prefix="**/"), _EXPLAIN),
    Case(
        "rules/braces",
        "globs that differ in their braces",
        300,
        partial(_similar_globs, spell=lambda digits: f"{{{digits},{digits}_old}}"),
        _EXPLAIN,
    ),
    Case(
        "rules/ranges",
        "globs that differ in their brackets",
        300,
        partial(_similar_globs, spell=lambda digits: "".join(f"[{digit}_]" for digit in digits)),
        _EXPLAIN,
    ),
    Case(
        "match",
        "shaders, each listed",
        500,
        lambda n: shaders(n, rules=[{"match": paths(n), "strip": True}]),
        _EXPLAIN,
    ),
    Case("pipelines", "pipelines", 100, _pipelines),
    Case("entries", "entry points", 20, _entries),
    Case("one_module", "entry points", 20, lambda n: {"a.slang": kernels(n)} | config(one_module=True)),
    Case("variants", "variants", 200, variants),
    Case("variants/named", "variants", 200, _named_variants),
    Case("only_variants", "variants, a tenth listed", 1000, _listed_variants, _EXPLAIN),
    Case("exclude_variants", "variants, a tenth listed", 1000, _excluded_variants, _EXPLAIN),
    Case("entry_variants", "entry points", 20, _entry_variants),
    Case("host_types", "members", 500, partial(members, emit=_HOST, host_types=["glm", "glam"])),
    Case("symbols_to", "shaders", 100, partial(shaders, debug="source", symbols_to="symbols")),
    Case("copy_to", "shaders", 100, partial(shaders, copy_to="{dir}/{stem}.spv")),
    Case("header_to", "shaders", 100, partial(shaders, header_to="{stem}.h", header_variable="g_{stem}")),
    Case(
        "ignore_warnings",
        "phrases",
        1000,
        lambda n: (
            at(paths(10), lambda k: fragment(k, "#extension GL_unknown : warn\n"))
            | config(ignore_warnings=numbered("phrase @", n))
        ),
    ),
    Case("hlsl", "shaders", 20, _hlsl),
    Case("compiler_args", "shaders", 5, partial(shaders, compiler_args={"glslang": ["--nan-clamp"]})),
    Case("dxil_defines", "macros", 1000, lambda n: _hlsl(10, dxil_defines=_macros(n)), _EXPLAIN),
    Case("edits/bindings", "moved blocks", 500, _remapped),
    Case("edits/passes", "members with a pass each", 50, _decorated),
    Case("budgets", "shaders", 100, partial(shaders, budgets={"size": "24 KB", "descriptors": 8})),
    Case("gpus", "shaders", 100, partial(shaders, gpus=["navi21"])),
    Case(
        "cross",
        "shaders in three languages",
        30,
        partial(shaders, emit=["glsl", "hlsl", "msl"], cross={"msl": {"embed": True}}),
    ),
    Case("skip", "shaders", 100, partial(shaders, emit=["msl"], skip=["msl"])),
    Case(
        "tools",
        "shaders",
        5,
        lambda n: shaders(n, tools={"glslang": str(install.program("glslang"))}),
    ),
    Case(
        "dagster",
        "shaders in the definitions",
        500,
        partial(shaders, dagster={"assets": "set"}),
        _DEFINITIONS,
    ),
)

_GENERATED_CODE = (
    Case("g++", "variants", 1000, variants, f"g++ -std=c++17 -c {_OUT}/*.cpp", _BUILD),
    Case(
        "g++/layouts",
        "layouts",
        100,
        partial(layouts, emit=_HOST),
        f"g++ -std=c++17 -fsyntax-only {_OUT}/*.h",
        _BUILD,
    ),
)

CASES = {case.name: case for case in (*_COMMANDS, *_SETTINGS, *_GENERATED_CODE)}
