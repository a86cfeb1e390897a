"""`flags`, judged by giving what it prints to the real compilers."""

import json
import shlex
import subprocess

import pytest

from shader_assets.toolchain import install
from tests.editors.support import run
from tests.support import dxc, stand_ins
from tests.support.projects import compute, fragment

CONFIG = """
include = ["lib", "../engine's code"]
targets = ["vulkan1.3", "vulkan1.1"]
defines = { QUALITY = 2, TINT = "vec4(0.5, 1, 1, 1)", GONE = 1 }
[[rules]]
match = "fx/*"
include = ["fx/near"]
defines = { GONE = { defined = false } }
variants = { FOG = [0, 1], LIGHTS = [1, 4] }
compiler_args.glslang = ["-DEXTRA=3"]
"""
LIT = '#include "scale.h"\n#include <far.h>\n#if FOG\n#include "fog.h"\n#endif'


@pytest.fixture
def game(workspace):
    return workspace.configure(CONFIG).write(
        {
            "fx/lit[1].frag": fragment("TINT * SCALE * FAR * QUALITY * EXTRA * (LIGHTS + FOG * 9)", LIT),
            "fx/near/scale.h": "#define SCALE 5\n",
            "fx/beside.h": "\n",
            "lib/scale.h": "#define SCALE 7\n",
            "lib/fog.h": '#include "beside.h"\n',
            "lib/unused.h": "\n",
            "../engine's code/far.h": "#define FAR 11\n",
            "plain.comp": compute("FAR", "#include <far.h>"),
        }
    )


def flags(folder, *arguments):
    return json.loads(run(folder, "flags", *arguments, "--json").stdout)


def test_a_shader_has_its_merged_settings_and_its_first_variant(game):
    found = flags(game.top, "project/fx/lit[1].frag")
    assert (found["language"], found["stage"], found["target"]) == ("glsl", "fragment", "vulkan1.3")
    assert found["include"] == [
        str(game.root / "fx/near"),
        str(game.root / "lib"),
        str(game.top / "engine's code"),
    ]
    assert found["defines"] == {
        "QUALITY": "2",
        "TINT": "vec4(0.5, 1, 1, 1)",
        "FOG": "0",
        "LIGHTS": "1",
        "EXTRA": "3",
    }
    assert found["variants"][3] == {"name": "FOG-1.LIGHTS-4", "defines": {"FOG": "1", "LIGHTS": "4"}}
    assert not game.out.exists()


def test_glslang_gives_the_builds_modules_from_the_printed_arguments_in_any_folder(game):
    game.build_well()
    source, output = game.root / "fx/lit[1].frag", game.top / "out.spv"
    for options, variant, target in [
        ("", "FOG-0.LIGHTS-1", "vulkan1.3"),
        ("--variant LIGHTS=4 --target vulkan1.1", "FOG-0.LIGHTS-4", "vulkan1.1"),
        ("--variant LIGHTS-4 --variant FOG=1", "FOG-1.LIGHTS-4", "vulkan1.3"),
        ("--variant FOG-1.LIGHTS-1", "FOG-1.LIGHTS-1", "vulkan1.3"),
    ]:
        done = run(game.root / "lib", "flags", source, *options.split())
        assert f"--variant {variant} (or " in done.stderr
        words = [install.program("glslang"), *shlex.split(done.stdout), source, "-o", output]
        subprocess.run(words, cwd=game.top, check=True, capture_output=True)
        assert output.read_bytes() == game.module(f"fx/lit[1].frag.{variant}", target)


@pytest.mark.full
def test_dxc_gives_the_builds_module_for_each_entry_point(workspace):
    code = '#include "size.hlsli"\nRWStructuredBuffer<uint> data : register(u1);\n'
    code += "".join(
        f"[numthreads(SIZE, 1, 1)] void {name}() {{ data[{n}] = MODE; }}\n" for n, name in enumerate("AB")
    )
    workspace.write({"a.hlsl": code, "lib/size.hlsli": "#define SIZE 8\n"})
    workspace.configure(
        'include = ["lib"]\nentry_variants.B.MODE = [5, 6]\ndefines.MODE = 1\nhlsl.shifts.u = 10\n'
        f"tools.dxc = {json.dumps(str(dxc.program()))}\n"
    ).build_well()
    for options, module in [([], "a.hlsl.A"), (["--entry", "B", "--variant", "MODE=6"], "a.hlsl.B.MODE-6")]:
        words = [*flags(workspace.root, "a.hlsl", *options)["arguments"], "project/a.hlsl", "-Fo", "out.spv"]
        subprocess.run([dxc.program(), *words], cwd=workspace.top, check=True)
        assert (workspace.top / "out.spv").read_bytes() == workspace.module(module)


def test_a_header_has_the_flags_of_a_module_that_includes_it(game):
    found = flags(game.top, "project/lib/fog.h")
    assert (found["shader"], found["variant"]) == (str(game.root / "fx/lit[1].frag"), "FOG-1.LIGHTS-1")
    assert found["include"][0] == str(game.root / "fx"), "where its own include is"
    assert flags(game.root, "fx/near/scale.h")["include"][0] == str(game.root / "fx/near")


def test_a_header_outside_the_project_is_found_from_the_current_folder_or_the_option(game):
    far = game.top / "engine's code/far.h"
    assert len(flags(game.root / "lib", far)["shaders"]) == 2
    found = flags(game.top, far, "--project", "project", "--shader", "project/plain.comp")
    assert (found["stage"], found["defines"]["GONE"]) == ("compute", "1")


def test_entry_points_sets_and_imports_of_slang(workspace):
    code = 'import util;\n[shader("vertex")] float4 vs() : SV_Position { return 0; }\n'
    code += '[shader("fragment")] float4 ps() : SV_Target { return 0; }\n'
    workspace.write({"a.slang": code, "util.slang": "float one() { return 1; }\n"})
    workspace.configure("[sets.one]\n[sets.two]\ndefines.TWO = 2\n")
    found = flags(workspace.root, "util.slang", "--entry", "ps", "--set", "two", "-D", "MORE")
    assert (found["language"], found["stage"], found["defines"]) == (
        "slang",
        "fragment",
        {"MORE": "1", "TWO": "2"},
    )
    assert (sorted(found["entries"]), found["sets"]) == (["ps", "vs"], ["one", "two"])
    assert "-entry ps -stage fragment" in " ".join(found["arguments"])


def test_slang_gives_the_builds_module(workspace):
    code = (
        "import util;\nRWStructuredBuffer<uint> data;\n[numthreads(1, 1, 1)] void go() { data[0] = n(); }\n"
    )
    workspace.write({"a.slang": code, "lib/util.slang": "uint n() { return N; }\n"})
    workspace.configure('include = ["lib"]\nvariants.N = [3, 4]').build_well()
    words = [*flags(workspace.root, "a.slang", "--variant", "N=4")["arguments"], "project/a.slang"]
    subprocess.run([stand_ins.slangc(workspace.top), *words, "-o", "out.spv"], cwd=workspace.top, check=True)
    assert (workspace.top / "out.spv").read_bytes() == workspace.module("a.slang.go.N-4")


def test_a_project_in_a_folder_whose_name_is_not_utf_8(workspace):
    workspace.write({"caf\udce9/a.comp": compute(), "caf\udce9/shaders.toml": ""})
    assert flags(workspace.root, "caf\udce9/a.comp")["project"] == str(workspace.root / "caf\udce9")


def test_a_profile_changes_the_macros_and_the_arguments(game):
    game.configure(CONFIG + "[profiles.debug]\ndebug = true\ndefines.QUALITY = 0\n")
    found = flags(game.root, "plain.comp", "--profile", "debug")
    assert found["defines"]["QUALITY"] == "0" and "-g" in found["arguments"]


def test_a_folder_without_settings_and_a_shader_that_does_not_compile(workspace):
    workspace.write({"fx/a.vert": "#version 450\nnonsense"})
    assert flags(workspace.root, "fx/a.vert")["project"] == str(workspace.root)
    assert flags(workspace.root, "fx/a.vert")["stage"] == "vertex"


def test_a_link_to_the_project_or_to_the_file_leads_to_the_same_shader(game):
    (game.top / "link").symlink_to(game.root)
    assert flags(game.top, "link/plain.comp", "--project", "project")["shader"] == str(
        game.root / "plain.comp"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lib/unused.h", "lib/unused.h: error: the project in "),
        ("fx/lit[1].frag --variant FOG=2", "has no variant FOG=2 (did you mean FOG=0 or FOG=1?)"),
        ("fx/lit[1].frag --variant FOG=0 --variant FOG=1", "has no module with FOG=0 and FOG=1"),
        ("plain.comp --entry main", "plain.comp has no entry point main"),
        ("plain.comp --set other", "has no set other; allowed: shaders"),
        ("lib/fog.h --shader plain.comp", "lib/fog.h has no shader plain.comp"),
    ],
)
def test_a_wrong_choice_is_an_error(game, arguments, message):
    done = run(game.root, "flags", *arguments.split(), status=2)
    assert message in done.stderr and not done.stdout


def test_a_shader_of_which_no_variant_is_in_use_has_flags_for_its_declared_ones(workspace):
    files = dict.fromkeys(["a.frag", "b.frag"], fragment("N"))
    used = "only_variants = { 'a.frag' = [], 'b.frag' = [{ N = 4 }] }"
    root = workspace.write(files).configure(f"variants.N = [1, 4]\n{used}").root
    for arguments, value in (("a.frag", "1"), ("a.frag --variant N=4", "4"), ("b.frag", "4")):
        assert json.loads(run(root, "flags", "--json", *arguments.split()).stdout)["defines"] == {"N": value}
    assert "`only_variants` keeps" in run(root, "flags", "b.frag", "--variant", "N=1", status=2).stderr
