"""The features and extensions that a set asks of a device."""

import subprocess

import pytest

from shader_assets.layout.device import device_needs
from shader_assets.toolchain import install
from tests.outputs.hosts import built, cpp_errors, reflected, run_on_vulkan, run_rust
from tests.outputs.test_random_blocks import RandomBlock
from tests.support.projects import compute, fragment
from tests.support.tools import compile_glsl

TYPES = "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
SCALAR = "#extension GL_EXT_scalar_block_layout : require\n"
NUMBER = "layout(binding = 0) buffer B { float x; };"
VERTEX = "#version 450\nvoid main() { gl_Position = vec4(0); }"
ADDRESS = """#extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer R { float x; }; layout(push_constant) uniform P { R r; };"""
HALF = {"a.comp": compute(head=TYPES + NUMBER, body="x = float(float16_t(x) * float16_t(x));")}
ZEROED = f"#extension GL_EXT_null_initializer : require\n{NUMBER} shared float sum = {{}};"
TIGHT = {
    "a.comp": compute(head=SCALAR + "layout(binding = 0, scalar) buffer B { vec3 v[2]; };", body="v[0].x++;")
}
POINTER = {"a.comp": compute(head=ADDRESS, body="r.x = 1;")}


def _drawn(head, body, colour="1.0"):
    text = fragment(colour, head).replace("main() {", f"main() {{ {body}")
    return {"a.vert": VERTEX, "a.frag": text}


# A set's target, its shaders, and its features followed by its extensions.
CASES = {
    "plain": (3, {"a.comp": compute(head=NUMBER, body="x = 1;")}, ""),
    "wide": (3, {"a.comp": compute(head=NUMBER, body="x = float(double(x) / 3.0lf);")}, "shaderFloat64"),
    "half": (3, HALF, "shaderFloat16"),
    "half_old": (1, HALF, "shaderFloat16 VK_KHR_shader_float16_int8"),
    "tight": (3, TIGHT, "scalarBlockLayout"),
    "tight_old": (1, TIGHT, "scalarBlockLayout VK_EXT_scalar_block_layout"),
    "pointer": (3, POINTER, "bufferDeviceAddress"),
    "pointer_old": (1, POINTER, "bufferDeviceAddress VK_KHR_buffer_device_address"),
    "standard": (
        3,
        {"a.comp": compute(head=SCALAR + "layout(binding = 0, std430) uniform U { float a[2]; };")},
        "uniformBufferStandardLayout",
    ),
    "sized": (3, {"a.comp": "#version 450\nlayout(local_size_x_id = 0) in; void main() {}"}, "maintenance4"),
    "subgroup": (
        3,
        {
            "a.comp": compute(
                head=f"""{TYPES}#extension GL_KHR_shader_subgroup_arithmetic : require
                #extension GL_EXT_shader_subgroup_extended_types_int64 : require\n{NUMBER}""",
                body="x = float(subgroupAdd(int64_t(x)));",
            )
        },
        "shaderInt64 shaderSubgroupExtendedTypes",
    ),
    "zeroed": (3, {"a.comp": compute(head=ZEROED, body="x = sum;")}, "shaderZeroInitializeWorkgroupMemory"),
    "stores": (3, _drawn(NUMBER, "x = 1;"), "fragmentStoresAndAtomics"),
    "discards": (3, _drawn("", "if (gl_FragCoord.x > 1) discard;"), "shaderDemoteToHelperInvocation"),
    "samples": (3, _drawn("", "", "gl_SampleID"), "sampleRateShading"),
    "draw_index": (
        3,
        {"a.vert": "#version 460\nvoid main() { gl_Position = vec4(gl_DrawID); }"},
        "shaderDrawParameters",
    ),
}


def test_the_layers_accept_each_set_with_its_needs_and_refuse_it_without(workspace):
    config, body = ['emit = ["cpp", "cpp-layout"]\nscalar_layout = true'], []
    for name, (minor, shaders, _) in CASES.items():
        workspace.write({f"{name}/{file}": text for file, text in shaders.items()})
        members = [f"{name}/{file}" for file in shaders]
        config.append(
            f'[sets.{name}]\nsources = "{name}"\ntargets = "vulkan1.{minor}"\npipelines.p = {members}'
        )
        body.append(f"""{{
            namespace set = {name}::vulkan1_{minor};
            using namespace set::device_needs;
            Instance instance(VK_API_VERSION_1_{minor});
            Features with(VK_API_VERSION_1_{minor}), without(VK_API_VERSION_1_{minor});
            ENABLE(set, with);
            for (const Features* f : {{&with, &without}}) {{
                Gpu gpu(instance, f->all, extensions.data(), extensions.size());
                std::printf("%d ", is_legal(instance, [&] {{ PIPELINE(gpu, set, p, p, nullptr); }}));
                const char* off = missing(f->all.features, f->v11, f->v12, f->v13);
                assert(f == &with || features.empty() ? !off : off == std::string(*features.begin()));
            }}
            for (auto name : features) std::printf("%s ", name);
            for (auto name : extensions) std::printf("%s ", name);
            std::puts("");
        }}""")
    workspace.configure("\n".join(config)).build_well()
    lines = run_on_vulkan(workspace.out, "\n".join(body)).splitlines()
    expected = {name: f"1 {int(not needs)} {needs}".split() for name, (_, _, needs) in CASES.items()}
    assert dict(zip(CASES, map(str.split, lines), strict=True)) == expected


def test_needs_follow_the_shipped_module_and_a_forgotten_struct_does_not_compile(workspace):
    dead = compute(head=NUMBER, body="double unused = double(x) / 3.0lf; x = 1;")
    passes = ["--eliminate-dead-code-aggressive", "--trim-capabilities"]
    folder = built(workspace, f"optimize = {passes}", {"dead.comp": dead, **HALF})
    assert run_rust(folder, 'print!("{:?}", demo::device_needs::features);') == b'["shaderFloat16"]'
    program = """#include <vulkan/vulkan.h>
        #include "demo_layout.h"
        void f(VkPhysicalDeviceFeatures& core) { demo::vulkan1_3::device_needs::enable(core); }"""
    errors = cpp_errors(folder, program)
    assert "no struct given has this feature" in errors and "shaderFloat16" in errors


def test_a_target_that_is_not_vulkan_has_no_needs(workspace):
    workspace.write({"a.frag": fragment()}).configure(
        'targets = "opengl4.5"\nemit = "cpp-layout"'
    ).build_well()
    assert b"device_needs" not in workspace.outputs()["opengl4.5/shaders_layout.h"]


def test_only_the_kinds_of_atomics_that_the_declarations_allow_are_asked_for():
    head = f"#extension GL_EXT_shader_atomic_float : require\n{NUMBER}"
    spirv = compile_glsl(fragment("atomicAdd(x, 1.0)", head), "frag")
    needs = device_needs(reflected("a", spirv).layout, "vulkan1.3")
    assert needs.features == {"fragmentStoresAndAtomics", "shaderBufferFloat32AtomicAdd"}
    assert needs.extensions == {"VK_EXT_shader_atomic_float"}


@pytest.mark.parametrize("storage", ["buffer", "uniform"])
def test_a_block_asks_for_the_strictest_layout_rule_under_which_spirv_val_takes_it(storage):
    flags = {"": [], "uniformBufferStandardLayout": ["--uniform-buffer-standard-layout"]}
    seen = set()
    for rule in ("std140", "std430", "scalar"):
        for seed in range(15):
            spirv = compile_glsl(RandomBlock(seed, rule).source.replace("buffer Data", f"{storage} Data"))
            command = [install.program("spirv-val"), "--target-env", "vulkan1.3", "-"]
            passing = (
                name
                for name, more in flags.items()
                if subprocess.run(command + more, input=spirv, capture_output=True).returncode == 0
            )
            # spirv-val 2026.4 overlooks that here `S0 m0[1][2]` has a stride of 12 and an alignment of 8.
            wanted = next(iter(()) if (rule, seed) == ("scalar", 11) else passing, "scalarBlockLayout")
            features = device_needs(reflected("a", spirv).layout, "vulkan1.3").features
            assert {name for name in features if name.endswith("Layout")} == {wanted} - {""}, (rule, seed)
            seen.add(wanted)
    assert len(seen) == (3 if storage == "uniform" else 2)
