"""Debug information comes from glslang's library, with the bytes and messages of its program."""

import pytest

from benchmarks.bench import Bench
from benchmarks.scenarios import SCENARIOS
from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.compilers.glslang import cpp_api
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.toolchain import install, native
from tests.compilers.test_same_bytes_as_the_programs import EVERY_STAGE, INCLUDES, by_glslang
from tests.support.projects import compute
from tests.support.tools import CASES

NESTED = {
    "top.comp": compute("N", f'{INCLUDES}#include "lib/./n.h"\n#include <far.h>', "near(); far();"),
    "fx/é a.comp": compute("N", f'{INCLUDES}#include "../lib/n.h"\n#include "far.h"', "near(); far();"),
    "fx/slash.comp": compute("N", f'{INCLUDES}#include "..\\lib\\n.h"\n#include "../lib/n.h"', "near();"),
    "fx/line.comp": compute(1, f'{INCLUDES}#line 7 "else/where.glsl"\n#include "own.h"', "own();"),
    "fx/long.comp": compute(1, f"// {'long ' * 60_000}"),
    "fx/clock.comp": compute(
        1, "#extension GL_EXT_shader_realtime_clock : require", "uvec2 t = clockRealtime2x32EXT();"
    ),
    "fx/own.h": "void own() {}",
    "lib/n.h": '#ifndef N\n#define N 4\n#include "empty.h"\n#include "deep/near.h"\n#endif\n',
    "lib/empty.h": "",
    "lib/deep/near.h": '#include "beside_n.h"\nvoid near() { beside(); }\n',
    "lib/beside_n.h": "void beside() {}\n",
    "first/far.h": '#include "only_second.h"\nvoid far() {}\n',
    "second/far.h": "#error the first folder wins\n",
    "second/only_second.h": "const int line = __LINE__;\n",
}


def by_the_program(workspace, settings):
    workspace.configure(f"{settings}\n[tools]\nglslang = '{install.program('glslang')}'")
    return workspace.build()


def test_every_stage(workspace):
    workspace.write(EVERY_STAGE).copy(CASES / "include-graph").configure("debug = true").build_well()
    for name in [*EVERY_STAGE, "lit.frag"]:
        assert workspace.module(name) == by_glslang(workspace, name, "-g"), name


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_includes_have_the_names_that_the_program_gives_them(workspace, target):
    settings = f"debug = true\ninclude = ['first', 'second']\ntargets = ['{target}']"
    workspace.write(NESTED).configure(settings).build_well()
    for name in (name for name in NESTED if name.endswith(".comp")):
        expected = by_glslang(workspace, name, "-g", "-Ifirst", "-Isecond", target=target)
        assert workspace.module(name, target) == expected, name


def test_defines_variants_line_ends_and_an_implied_extension(workspace):
    source = compute("N * V", '#include "n.h"', "bool same = TEST; EMPTY")
    windows = b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode() + b"// caf\xe9"
    workspace.write({"a.comp": windows, "-b.comp": source, "n.h": b"\xef\xbb\xbf#define N 2\r\n"})
    settings = (
        "debug = true\ntargets = ['vulkan1.0', 'vulkan1.3']\n"
        "defines = { TEST = 'N == 2', EMPTY = '' }\nvariants = { V = [1, 2] }"
    )
    workspace.configure(settings).build_well()
    by_library = workspace.outputs()
    assert b"define-macro TEST=N == 2" in workspace.module("a.comp.V-2")
    assert len(by_the_program(workspace, settings).compiled) == 8
    assert workspace.outputs() == by_library


def test_messages(workspace):
    files = {
        "fx/error.comp": compute(1, '#include "../lib/bad.h"'),
        "fx/missing.comp": compute(1, '#include "gone.h"'),
        "fx/no_main.comp": "#version 450\n",
        "fx/warns.comp": compute(1, "#extension GL_EXT_none_such : warn"),
        "lib/bad.h": "\nint bad = unknown;\n",
    }
    found = workspace.write(files).configure("debug = true").build().diagnostics
    assert {each.path for each in found} == files.keys() - {"fx/error.comp"}
    assert found == by_the_program(workspace, "debug = true").diagnostics


def test_the_program_runs_only_where_the_library_lacks_its_methods(monkeypatch):
    def run(*arguments):
        runs.append(arguments)
        return really_run(*arguments)

    runs, really_run = [], native.run
    monkeypatch.setattr(native, "run", run)
    unit = Unit("a.comp", "compute", "vulkan1.3", CompileOptions(debug=True))
    source = compute("N", '#include "n.h"').encode()
    files = {"n.h": b"#define N 2\n"}
    by_library = glslang.compile_unit(unit, source, files.get)
    assert not runs
    monkeypatch.setattr(cpp_api, "is_available", lambda: False)
    assert glslang.compile_unit(unit, source, files.get) == by_library
    assert len(runs) == 1


def test_the_benchmark_compares_modules_with_debug_information(tmp_path):
    (row,) = SCENARIOS["debug"](Bench(tmp_path, None, runs=1, jobs=1, count=2, axes=1))
    assert row.differing == []
    assert any(b"#version 450" in path.read_bytes() for path in tmp_path.glob("*/out/**/*.spv"))
