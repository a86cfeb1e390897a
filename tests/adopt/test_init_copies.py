"""`init` on trees whose modules are committed."""

import struct

import pytest

from shader_assets.adopt.committed import oldest_vulkan
from shader_assets.adopt.tree import Tree
from shader_assets.spirv.module import encode_string
from tests.adopt.adopting import adopt, settings
from tests.support.projects import compute, fragment, visible_files

HLSL = "[numthreads({}, 1, 1)] void {}() {{}}\n"


def committed(entry="main", model=5, spirv=0):
    """The start of a module, which is a compute shader unless `model` says otherwise."""
    point = [model, 1, *encode_string(entry)]
    words = [0x07230203, 0x10000 | spirv << 8, 0, 2, 0, (len(point) + 1) << 16 | 15, *point]
    return struct.pack(f"<{len(words)}I", *words)


def copies(workspace):
    """For each .spv outside the output folder, the module whose bytes it has, or None."""
    built = {
        data: name.split("/", 2)[2][:-4]
        for name, data in workspace.outputs().items()
        if name.endswith(".spv")
    }
    files = visible_files(workspace.root).items()
    return {name: built.get(data) for name, data in files if name.endswith(".spv") and name[:6] != "build/"}


def test_modules_beside_their_sources_are_renewed_and_no_path_gets_two(workspace):
    sources = {f"glsl/{name}.comp": compute(size) for size, name in enumerate(["a", "b", "c", "d", "new"], 1)}
    sources |= {
        "hlsl/a.comp.hlsl": HLSL.format(6, "main"),
        "hlsl/pair.hlsl": HLSL.format(7, "one") + HLSL.format(8, "two"),
        "both/x.comp": compute(9),
        "both/x.comp.hlsl": HLSL.format(10, "main"),
        "broken/b.comp": compute("?"),
        "hlsl/e.comp.hlsl": HLSL.format(11, "main"),
    }
    expected = {f"glsl/{name}.comp.spv": f"glsl/{name}.comp" for name in "abcd"}
    expected |= {f"hlsl/{name}.comp.spv": f"hlsl/{name}.comp.hlsl.main" for name in "ae"}
    expected |= dict.fromkeys(["both/x.comp.spv", "broken/b.comp.spv", "old/c.comp.spv"])
    report = adopt(workspace.write(sources | dict.fromkeys(expected, committed())))
    assert settings(workspace)["copy_to"] == "{dir}/{stem}.spv"
    assert copies(workspace) == expected | {"glsl/new.comp.spv": "glsl/new.comp"}
    assert "replaces 6 of the 9 .spv files" in report
    assert "a build will not replace both/x.comp.spv, broken/b.comp.spv, old/c.comp.spv" in report
    assert "set no copy_to for both/x.comp, both/x.comp.hlsl, hlsl/pair.hlsl" in report


def test_folders_and_languages_get_their_own_patterns_and_entry_names(workspace):
    places = {
        "one/a.comp": "one/spv/a.comp.spv",
        "one/b.comp": "one/spv/b.comp.spv",
        "two/src/a.comp": "two/bin/a.comp.spv",
        "two/src/b.comp": "two/bin/b.comp.spv",
        "three/blur.comp": "three/blur_comp.spv",
    }
    files = {source: compute(size) for size, source in enumerate(places, 1)}
    files |= dict.fromkeys(places.values(), committed())
    files["dx/pair.hlsl"] = HLSL.format(7, "one") + HLSL.format(8, "two")
    files |= {f"dx/pair_{entry}.spv": committed(entry) for entry in ("one", "two")}
    adopt(workspace.write(files))
    expected = {copy: source for source, copy in places.items()}
    assert copies(workspace) == expected | {f"dx/pair_{e}.spv": f"dx/pair.hlsl.{e}" for e in ("one", "two")}
    assert workspace.manifest("dx/pair.hlsl.two", "vulkan1.1")["entry_points"][0]["name"] == "two"


@pytest.mark.parametrize(
    ("versions", "vulkan"), [([], None), ([0], 0), ([2], 0), ([3], 1), ([4], 1), ([6, 5], 2), ([6], 3)]
)
def test_the_oldest_module_shows_the_engines_vulkan(workspace, versions, vulkan):
    workspace.write({"a.comp": compute()} | {f"{spirv}.spv": committed(spirv=spirv) for spirv in versions})
    assert oldest_vulkan(Tree(workspace.root)) == vulkan


def test_modules_are_replaced_by_ones_of_the_same_version(workspace):
    report = adopt(workspace.write({"a.comp": compute(), "a.comp.spv": committed(spirv=5)}))
    assert "the target is vulkan1.2" in report
    assert (workspace.root / "a.comp.spv").read_bytes()[:8] == committed(spirv=5)[:8]


def test_a_namesake_that_may_be_something_else_is_left_alone(workspace):
    others = {
        "a.comp.spv": committed(model=4),
        "tests/expected/b.comp.spv": committed(),
        "c.frag.spv": b"version https://git-lfs.github.com/spec/v1\n",
    }
    report = adopt(
        workspace.write({"a.comp": compute(), "b.comp": compute(2), "c.frag": fragment()} | others)
    )
    assert copies(workspace) == dict.fromkeys(others)
    assert "copy_to" not in report


def test_a_committed_module_with_other_bindings_is_named(workspace):
    source = compute(
        1, "#ifndef AT\n#define AT 0\n#endif\nlayout(binding = AT) buffer B { int b; };", "b = 1;"
    )
    workspace.write({"a.comp": source, "shaders.toml": "defines.AT = 7"}).build_well()
    workspace.write({"a.comp.spv": workspace.module("a.comp")})
    assert "a.comp.spv uses (set 0, binding 7)" in workspace.cli("init", "--force").stdout
    report = workspace.cli("init", "--force", "-DAT=7").stdout
    assert "replaces 1 of the 1 .spv files" in report and "binding" not in report
