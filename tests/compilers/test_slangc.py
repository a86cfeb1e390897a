"""A slangc that the user names."""

import pytest

from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.slang import messages, slangc
from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError
from shader_assets.toolchain.install import find_program
from tests.support import stand_ins
from tests.support.tools import WITH_DXC

ENTRY = '[shader("compute")] [numthreads(N, 1, 1)] void run() {}\n'


def with_slangc(workspace, settings="", **options):
    return workspace.configure(f"tools.slangc = '{stand_ins.slangc(workspace.top, **options)}'\n{settings}")


def test_an_include_through_a_macro_is_found_and_tracked(workspace):
    workspace.write({name: (WITH_DXC / name).read_bytes() for name in ("macro.frag.hlsl", "common.hlsli")})
    with_slangc(workspace).build_well()
    written = workspace.write({"common.hlsli": "#define K 2"}).build_well().written
    assert "vulkan1.3/shaders/macro.frag.hlsl.main.spv" in written


def test_what_it_read_or_missed_recompiles_and_nothing_else_does(workspace):
    head = '#define ON(x) x\n#if ON(1)\n#include "n.h"\n#else\n#include "off.h"\n#endif\nimport my_tone;\n'
    files = {"a.slang": head + ENTRY, "lib/n.h": "#define N 2", "off.h": "", "lib/my-tone.slang": ""}
    with_slangc(workspace.write(files), 'include = ["lib"]').build_well()
    assert workspace.write({"off.h": "x".encode("utf-16-le")}).build_well().compiled == []
    assert workspace.write({"my_tone.slang": ""}).build_well().compiled == ["a.slang"]
    workspace.write({"n.h": "#define N 3"}).build_well()
    assert workspace.workgroup("a.slang.run") == 3


def test_an_older_one_leaves_out_entry_points_and_places_its_errors(workspace):
    workspace.write({"a.slang": f'#include "b.h"\n#if N\n{ENTRY}#endif', "b.h": ""})
    with_slangc(workspace, "variants.N = [0, 2]", older=True).build_well()
    assert [path for path in workspace.outputs() if path.endswith(".spv")] == [
        "vulkan1.3/shaders/a.slang.run.N-2.spv"
    ]
    assert workspace.write({"b.h": "\nint x = nope;"}).errors()[0].splitlines() == [
        "b.h:2: error: E30015: undefined identifier 'nope'.",
        "a.slang:1: note: included from here",
    ]


def test_the_older_form_of_messages():
    """As slangc 2025.23 prints them."""
    log = (
        "c (1).slang(2): warning 30081: implicit conversion from 'float' to 'int' is not recommended\r\n"
        "int x = 1.5; f(2): \r\n        ^~~\r\n"
        "b.slang(1): error 1: cannot open file 'a_b/c.slang'.\nimport a_b.c;\n       ^~~\n"
        "(0): error 30015: undefined identifier 'run'.\n"
    )
    assert list(map(str, messages.diagnostics(log))) == [
        "c (1).slang:2: warning: E30081: implicit conversion from 'float' to 'int' is not recommended",
        "b.slang:1: error: E00001: cannot open file 'a_b/c.slang'.",
        "shader-assets: error: E30015: undefined identifier 'run'.",
    ]


@pytest.mark.parametrize("older", [False, True])
def test_preprocessing_starts_from_a_file_that_is_not_on_disk(tmp_path, older):
    unit = Unit(
        "a.hlsl", None, "vulkan1.3", program=find_program(stand_ins.slangc(tmp_path, older=older), tmp_path)
    )
    files = {"prelude": b'#define N 7\n#include "a.hlsl"', "a.hlsl": b"#warning mind\nint x = N;"}
    arguments = ["-lang", "hlsl", "prelude", "-target", "spirv", messages.MACHINE_READABLE]
    text, log = slangc.preprocess(unit, arguments, files.get)
    assert text.split() == b"int x = 7 ;".split()
    assert [(each.path, each.line, each.level) for each in messages.diagnostics(log)] == [
        ("a.hlsl", 1, "warning")
    ]
    with pytest.raises(ShaderError, match=r"gone\.h"):
        slang.preprocessed(unit, arguments, (files | {"a.hlsl": b'#include "gone.h"'}).get)
