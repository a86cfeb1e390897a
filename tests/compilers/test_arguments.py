"""What reaches DXC and glslang from the settings. tests/with_dxc shows what a real DXC makes of it."""

import pytest

from shader_assets.errors import ConfigError
from tests.support import dxc, stand_ins
from tests.support.projects import compute
from tests.support.tools import disassemble

MAIN = "[numthreads(1, 1, 1)] void main() {}"
EVERYTHING = """
defines = { N = 2, API = 1 }
dxil_defines = { API = 12 }
targets = ["vulkan1.3", "d3d12"]
compiler_args.dxc = ["-fvk-bind-globals", "1", "2", "-Gis", "-fspv-reflect"]
compiler_args.dxil = ["-Qstrip_reflect"]
compiler_args.spirv = ["-Ges"]
[hlsl]
shifts = { s = 16, u = 32 }
matrices = "row-major"
packing = "gl"
shader_model = "6.5"
version = 2018
types_16bit = true
"""


def with_dxc(workspace, settings=""):
    program = dxc.wrapper(workspace.top)
    workspace.write({"a.comp.hlsl": MAIN}).configure(f"tools.dxc = '{program}'\n{settings}")
    return program


@pytest.mark.full
def test_dxc_runs_once_for_spirv_and_once_for_dxil_each_with_its_own_arguments(workspace):
    program = with_dxc(workspace, EVERYTHING)
    workspace.build_well()
    shared = "-T cs_6_5 -HV 2018 -E main -Zpr -enable-16bit-types"
    assert sorted(" ".join(words[:-2]) for words in stand_ins.runs(program)) == [
        f"-Wno-ignored-attributes {shared} -Gis -Qstrip_reflect -DAPI=12 -DN=2 a.comp.hlsl -Fre .reflection",
        "-spirv -fspv-target-env=vulkan1.3 -fvk-use-gl-layout -fvk-s-shift 16 all -fvk-u-shift 32 all "
        f"{shared} -fvk-bind-globals 1 2 -Gis -fspv-reflect -Ges -DAPI=1 -DN=2 a.comp.hlsl "
        "-fspv-preserve-bindings -fspv-preserve-interface -Vd",
    ]


@pytest.mark.full
def test_dxcs_messages_get_their_place_and_include_chain(workspace):
    with_dxc(workspace)
    workspace.write({"a.comp.hlsl": f'#define X "x.h"\n#include X\n{MAIN}', "x.h": "\n\n#warning careful"})
    (warning,) = workspace.build_well().diagnostics
    assert str(warning) == "x.h:3: warning: careful [-W#warnings]\na.comp.hlsl:2: note: included from here"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "hlsl = { types_16bit = true, shader_model = '6.1' }",
            "`hlsl.types_16bit` needs `shader_model` 6.2",
        ),
        ("hlsl = { types_16bit = true, version = 2017 }", "and `version` 2018"),
        ("stage = 'miss'\nhlsl.shader_model = '6.2'", "miss shaders need `hlsl.shader_model` 6.3"),
        ("stage = 'mesh'\nhlsl.shader_model = '6.4'", "mesh shaders need `hlsl.shader_model` 6.5"),
        ("variants.N = [1]\ncompiler_args.dxc = ['-D', 'N=2']", "sets the macro N, and so does `defines`"),
    ],
)
def test_what_dxc_cannot_honour_is_an_error(workspace, settings, message):
    with_dxc(workspace, settings)
    (error,) = workspace.errors()
    assert error.startswith("a.comp.hlsl:1: error: ")
    assert message in error


@pytest.mark.parametrize(
    ("compiler", "words", "advice"),
    [
        ("slang", ["-target", "hlsl"], "`targets`"),
        ("slang", ["-spirv-opt-path", "elsewhere"], "which files the compiler reads"),
        ("slang", ["-spirv-core-grammar", "x.json"], "which files the compiler reads"),
        ("dxc", ["-Fo", "x.spv"], "`out`"),
        ("dxc", ["/Tps_6_0"], "`hlsl.shader_model`"),
        ("dxc", ["-E", "other"], "`entries`"),
        ("dxc", ["-fspv-target-env=vulkan1.0"], "`targets`"),
        ("dxc", ["-fspv-entrypoint-name=x"], "`entry_name`"),
        ("dxc", ["-fvk-use-dx-layout"], "`hlsl.packing`"),
        ("dxc", ["-fvk-t-shift", "4", "all"], "`hlsl.shifts`"),
        ("dxc", ["-Ilib"], "`include`"),
        ("dxc", ["@flags.txt"], "which files the compiler reads"),
        ("dxil", ["-Zpr"], "`hlsl.matrices`"),
        ("spirv", ["-Zpr"], "`hlsl.matrices`"),
        ("glslang", ["-o", "x.spv"], "`out`"),
        ("glslang", ["--target-env", "vulkan1.0"], "`targets`"),
        ("glslang", ["-e", "other"], "`rename-entry`"),
        ("glslang", ["-S", "vert"], "`stage`"),
    ],
)
def test_an_argument_that_fights_the_builds_own_names_the_setting(workspace, compiler, words, advice):
    workspace.configure(f"\ncompiler_args.{compiler} = {['-w', *words]}")
    with pytest.raises(ConfigError) as caught:
        workspace.build()
    assert str(caught.value).startswith(f"shaders.toml:2: error: compiler_args.{compiler}[1]: {words[0]} ")
    assert advice in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "name"), [("defines.N = 2", "a.comp"), ("variants.N = [1, 2]", "a.comp.N-2")]
)
@pytest.mark.parametrize(
    ("argument", "shown"),
    [("--nan-clamp", "NMax"), ("-gVS", "as it was written"), ("-DMORE", "%uint_5")],
)
def test_glslang_gets_its_arguments(workspace, settings, name, argument, shown):
    head = '// as it was written\n#ifdef MORE\n#include "more.h"\n#else\n#define SIZE 1\n#endif\n'
    source = compute("SIZE", f"{head}shared float x;", "x = max(x, N);")
    workspace.write({"a.comp": source, "more.h": "#define SIZE 5\n"}).configure(settings).build_well()
    before = disassemble(workspace.module(name))
    workspace.configure(f"{settings}\ncompiler_args.glslang = ['{argument}']").build_well()
    after = disassemble(workspace.module(name))
    assert (shown in before, shown in after) == (False, True)
