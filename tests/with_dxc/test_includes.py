"""A module depends on the files that a real DXC looked for, and on no others."""

import pytest

from tests.support import stand_ins
from tests.support.tools import WITH_DXC

MAIN = "[numthreads(N, 1, 1)] void main() {}\n"
MACROS = "#define QUOTED(name) #name\n#define ON(x) x\n"


def test_an_include_through_a_macro_builds_in_one_run(project, counted):
    workspace = project(
        {name: (WITH_DXC / name).read_bytes() for name in ("macro.frag.hlsl", "common.hlsli")}
    )
    workspace.build_well()
    assert len(stand_ins.runs(counted)) == 1
    assert workspace.write({"common.hlsli": "#define K 2"}).build_well().compiled == ["macro.frag.hlsl"]


@pytest.mark.parametrize(
    "head",
    [
        '#include "n.h"',
        "#include QUOTED(n.h)",
        "#include FROM_SETTINGS",
        '#if ON(1)\n#include "n.h"\n#else\n#include "off.h"\n#endif',
        '#ifdef __spirv__\n#include "n.h"\n#else\n#include "off.h"\n#endif',
        '#if __SHADER_TARGET_STAGE == __SHADER_STAGE_PIXEL\n#include "off.h"\n#endif\n#include "n.h"',
        '#include "inner/outer.h"',
        '#include <n.h>\n#if ON(1)\n#undef N\n#include "n.h"\n#endif',
    ],
)
def test_edits_and_nearer_files_recompile_and_unread_files_do_not(project, head):
    files = {"fx/a.comp.hlsl": f"{MACROS}{head}\n{MAIN}", "fx/off.h": "", "lib/n.h": "#define N 2"}
    files["fx/inner/outer.h"] = '#include "n.h"'
    workspace = project(files, """include = ["lib"]\ndefines.FROM_SETTINGS = '"n.h"'""")
    workspace.build_well()
    assert workspace.write({"fx/off.h": "x".encode("utf-16-le")}).build_well().compiled == []
    for size, path in ((3, "lib/n.h"), (4, "fx/n.h")):
        workspace.write({path: f"#define N {size}"}).build_well()
        assert workspace.workgroup("fx/a.comp.hlsl.main") == size


def test_a_file_that_has_include_missed_is_noticed(project):
    head = '#if __has_include("local.h")\n#define N 2\n#else\n#define N 1\n#endif\n'
    workspace = project({"a.comp.hlsl": head + MAIN})
    workspace.build_well()
    workspace.write({"local.h": ""}).build_well()
    assert workspace.workgroup("a.comp.hlsl.main") == 2


def test_a_missing_include_is_an_error_with_its_chain_until_it_is_there(project):
    workspace = project({"a.comp.hlsl": f'#include "lib/b.h"\n{MAIN}', "lib/b.h": '\n#include "n.h"'})
    assert workspace.errors() == [
        "lib/b.h:2: error: 'n.h' file not found; check its spelling and letter case, "
        "or add its folder to `include` in shaders.toml\na.comp.hlsl:1: note: included from here"
    ]
    assert workspace.write({"n.h": "#define N 2"}).errors() == []


@pytest.mark.parametrize("settings", ["", "debug = true", "variants.V = [0, 1]"])
def test_awkward_files_give_the_same_as_clean_ones(project, settings):
    def built(files):
        workspace = project(
            files, f"include = ['../shared stuff']\ntargets = ['vulkan1.3', 'd3d12']\n{settings}"
        )
        workspace.build_well()
        return workspace.outputs()

    clean = {
        "-my fx/größe.comp.hlsl": f'#include "sub dir/ü.h"\n{MAIN}',
        "-my fx/sub dir/ü.h": f"{MACROS}#if ON(1)\n#include <outside.h>\n#endif\n",
        "../shared stuff/outside.h": "#define N 6\n",
    }
    awkward = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in clean.items()}
    if "debug" not in settings:  # That keeps the text as it was written.
        awkward = {name: text.replace("dir/", "dir\\") for name, text in awkward.items()}
    assert built(awkward) == built(clean)
