"""`symbols_to`: stripped modules, their debug twins, and the host code that names those."""

import re
import shutil
import struct

import pytest

from tests.outputs import hosts
from tests.support.debug_info import DebugInfo, run_tool
from tests.support.gpu import run_compute
from tests.support.projects import compute, visible_files

SETTINGS = 'debug = "source"\nsymbols_to = "symbols"\n'
GLSL = compute(head="layout(binding = 0) buffer B { int o; };", body="int secret = o; o = secret * N;")
SLANG = """RWStructuredBuffer<int> o;
[shader("compute")] [numthreads(1, 1, 1)] void main() { int secret = o[0]; o[0] = secret * N; }
"""


def twins(workspace):
    return visible_files(workspace.root / "symbols")


def listing(spirv):
    return run_tool("spirv-dis", spirv, "--raw-id", "--no-indent").decode().splitlines()


def without_dead_constants(lines):
    """A disassembly without the constants and types whose id is in no other line."""
    ids = re.findall(r"%\d+", "\n".join(lines))
    declared = (re.match(r"(%\d+) = Op(Constant|Type|Undef)", line) for line in lines)
    kept = [line for line, found in zip(lines, declared, strict=True) if not found or ids.count(found[1]) > 1]
    return lines if kept == lines else without_dead_constants(kept)


@pytest.mark.parametrize("optimize", ["none", "performance", "size"])
def test_stripping_the_twin_and_removing_dead_constants_gives_the_shipped_module(workspace, optimize):
    settings = f'{SETTINGS}optimize = "{optimize}"\ntargets = ["vulkan1.1", "vulkan1.3"]\ndefines.N = 3'
    workspace.write({"fx/a.comp": GLSL, "b.slang": SLANG}).configure(settings).build_well()
    found = twins(workspace)
    assert len(found) == 4
    for path, twin in found.items():
        shipped = (workspace.out / f"{path.rpartition('/')[0]}.spv").read_bytes()
        stripped = run_tool("spirv-opt", twin, "--strip-nonsemantic", "--strip-debug", "-o", "-")
        assert without_dead_constants(listing(stripped)) == listing(shipped)
        assert len(shipped) < len(stripped)
        assert b"secret" not in shipped
        assert any(text.endswith("int secret") for text in DebugInfo(twin).declared("DebugLocalVariable"))


def test_the_shipped_module_keeps_its_specialization_constants_and_computes_as_its_twin(workspace):
    source = """#version 450
        layout(local_size_x = 2) in;
        layout(constant_id = 3) const int UNUSED = 4;
        layout(constant_id = 5) const int FACTOR = 2;
        layout(binding = 0) buffer B { int o[]; };
        void main() { uint at = gl_LocalInvocationIndex; o[at] *= FACTOR; }"""
    workspace.write({"a.comp": source}).configure(f'{SETTINGS}targets = ["vulkan1.1"]').build_well()
    shipped = workspace.module("a.comp", "vulkan1.1")
    assert {"SpecId 3", "BuiltIn WorkgroupSize"} <= {line.split(" ", 2)[-1] for line in listing(shipped)}
    for module in (shipped, *twins(workspace).values()):
        buffers, factor = {(0, 0): struct.pack("3i", 1, 2, 3)}, {5: struct.pack("i", 7)}
        assert run_compute(module, buffers, specialization=factor)[0, 0] == struct.pack("3i", 7, 14, 3)


def test_debug_information_does_not_enlarge_the_shipped_module(workspace):
    head = "layout(binding = 0) buffer B { int o[]; }; int f(int x) { int a = x; int b = a; return b + 1; }"
    body = "o[0] = f(f(f(o[1])));"  # Inlining shrinks the code, and enlarges the twin.
    workspace.write({"a.comp": compute(head=head, body=body), "b.slang": SLANG})

    def built(settings):
        workspace.configure(f'optimize = "size"\ndefines.N = 3\n{settings}').build_well()
        return [workspace.module(name) for name in ("a.comp", "b.slang.main")]

    plain = built("strip = true")
    assert built('strip = true\ndebug = "source"') == plain
    assert list(map(len, built(SETTINGS))) == list(map(len, plain))


@pytest.mark.parametrize("setting", ["strip = true", 'symbols_to = "s"', 'edits = [{ pass = "strip" }]'])
def test_a_stripped_module_needs_no_extension_for_debug_information(workspace, setting):
    source = """struct Node { Node* next; int value; };
        ConstantBuffer<Node> head;
        [shader("compute")] [numthreads(1, 1, 1)] void main() { head.next->value = 1; }"""
    debugging = {"SPV_KHR_non_semantic_info", "SPV_KHR_relaxed_extended_instruction"}

    def extensions(more):
        workspace.configure(f'debug = true\ntargets = ["vulkan1.2"]\n{more}').build_well()
        return set(workspace.manifest("a.slang.main", "vulkan1.2")["extensions"])

    workspace.write({"a.slang": source})
    assert extensions("") - extensions(setting) == debugging


def test_no_later_build_loses_a_twin(workspace):
    workspace.write({"a.comp": GLSL, "b.comp": compute()}).configure(f"{SETTINGS}defines.N = 3").build_well()
    shipped = twins(workspace)
    assert not workspace.build_well().written
    assert not workspace.build_well(defines={"N": 4}).removed
    (workspace.root / "b.comp").unlink()
    workspace.build_well(defines={"N": 5})
    shutil.rmtree(workspace.out)
    workspace.build_well(defines={"N": 6})
    assert not workspace.configure("defines.N = 7").build_well().diagnostics
    assert twins(workspace).items() > shipped.items()
    assert len(twins(workspace)) == 5
    assert b"secret" in workspace.module("a.comp")
    assert not list(workspace.out.rglob("*_symbols.*"))


def test_a_missing_or_damaged_twin_is_written_again(workspace):
    workspace.write({"a.comp": GLSL}).configure(f"{SETTINGS}defines.N = 3").build_well()
    ((path, twin),) = twins(workspace).items()
    shutil.rmtree(workspace.root / "symbols")
    assert workspace.build(check=True).written == [f"../symbols/{path}"]
    assert not (workspace.root / "symbols").exists()
    assert not workspace.build_well().compiled
    (workspace.root / "symbols" / path).write_bytes(twin[:40])
    workspace.build_well()
    assert twins(workspace) == {path: twin}


def test_another_output_folder_shares_the_twins(workspace):
    workspace.write({"a.comp": f"{GLSL}// one"}).configure(f"{SETTINGS}defines.N = 3").build_well()
    workspace.write({"a.comp": f"{GLSL}// two"}).build_well(out=workspace.top / "other")
    (twin,) = twins(workspace).values()
    assert b"// two" in twin


def test_a_rule_turns_it_off_and_opengl_gets_no_twin(workspace):
    rule = 'rules = [{ match = "b.comp", symbols_to = false }]\ntargets = ["vulkan1.3", "opengl4.5"]'
    workspace.write({"a.comp": GLSL, "b.comp": GLSL}).configure(
        f"{SETTINGS}defines.N = 3\n{rule}"
    ).build_well()
    assert [path.rpartition("/")[0] for path in twins(workspace)] == ["vulkan1.3/shaders/a.comp"]
    assert b"secret" in workspace.module("b.comp")
    assert b"secret" not in workspace.module("a.comp", "opengl4.5")


def test_mistakes_are_named(workspace):
    workspace.write({"a.comp": compute()})
    (note,) = workspace.configure('symbols_to = "symbols"').build_well().diagnostics
    assert "the SPIR-V twins of a.comp have names only" in note.text
    shutil.rmtree(workspace.root / "symbols")
    (error,) = workspace.configure(f'{SETTINGS}sets.all.sources = ["*.comp", "**/*.spv"]').errors()
    assert "its debug twin would become a source; add symbols to `exclude`" in error
    (error,) = workspace.configure('debug = true\nsymbols_to = "a.comp"').errors()
    assert "cannot write" in error


@pytest.mark.full
def test_host_code_tags_each_module_with_the_path_of_its_twin(workspace):
    settings = f'{SETTINGS}emit = ["cpp", "rust"]\nvariants.N = [2, 3]'
    workspace.write({"fx/é.comp": GLSL}).configure(settings).build_well()
    folder, paths = workspace.out / "vulkan1.3", sorted(twins(workspace))
    for header in folder.glob("*_symbols.h"):
        header.write_text(f"#include <vulkan/vulkan.h>\n{header.read_text()}")
    vulkan = """
        static VkResult print(VkDevice, const VkDebugUtilsObjectTagInfoEXT* info) {
            std::printf("%d %lx %.*s\\n", info->objectType, info->tagName,
                        int(info->tagSize), (const char*)info->pTag);
            return VK_SUCCESS;
        }
        PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance, const char*) {
            return PFN_vkVoidFunction(print);
        }"""
    body = """using namespace shaders::vulkan1_3;
        for (auto found = modules; *found; ++found)
            debug_symbols::tag(VkInstance{}, VkDevice{}, VkShaderModule{}, **found);"""
    printed = hosts.run_cpp(folder, body, vulkan).decode().splitlines()
    assert printed == [f"15 48656670eab25520 {path}" for path in paths]
    body = """mod symbols { include!("shaders_symbols.rs"); }
        for found in &demo::modules {
            println!("{:x} {}", symbols::TAG_NAME, symbols::path(found.name, found.words));
        }"""
    printed = hosts.run_rust(folder, body, "shaders.rs").decode().splitlines()
    assert printed == [f"48656670eab25520 {path}" for path in paths]
