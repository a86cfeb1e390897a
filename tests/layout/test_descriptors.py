import pytest

from shader_assets.layout.link import check_bindings
from shader_assets.layout.model import Image
from shader_assets.spirv.module import Module
from tests.layout.shaders import case, compute_module, glsl, layout_of, named, spirv_of
from tests.support.tools import assemble, run_tool

EVERY_KIND = """
    layout(binding=0) uniform sampler a;
    layout(binding=1) uniform sampler2DArrayShadow b;
    layout(binding=2) uniform utexture2DMS c[2][3];
    layout(binding=3, rgba16f) uniform writeonly image3D d;
    layout(binding=4) uniform samplerBuffer e;
    layout(binding=5, r32ui) uniform readonly uimageBuffer f;
    layout(binding=6) uniform G { int g; };
    layout(binding=7) readonly buffer H { int h; } hs[4];
    layout(binding=8, input_attachment_index=2) uniform subpassInput i;
"""


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_every_kind_of_descriptor(target):
    descriptors = glsl(EVERY_KIND, "frag", target=target).descriptors
    assert [(d.name, d.type, d.count, d.access) for d in descriptors] == [
        ("a", "sampler", 1, None),
        ("b", "combined_image_sampler", 1, None),
        ("c", "sampled_image", 6, None),
        ("d", "storage_image", 1, "write_only"),
        ("e", "uniform_texel_buffer", 1, None),
        ("f", "storage_texel_buffer", 1, "read_only"),
        ("G", "uniform_buffer", 1, None),
        ("hs", "storage_buffer", 4, "read_only"),
        ("i", "input_attachment", 1, None),
    ]
    assert [d.image for d in descriptors[1:4]] == [
        Image(dim="2D", sampled_type="float32", arrayed=True, depth=True),
        Image(dim="2D", sampled_type="uint32", multisampled=True),
        Image(dim="3D", sampled_type="float32", format="Rgba16f"),
    ]
    assert descriptors[-1].input_attachment_index == 2


def test_an_acceleration_structure():
    layout = glsl("layout(binding=0) uniform accelerationStructureEXT scene;", "rgen", "EXT_ray_tracing")
    assert (layout.descriptors[0].type, layout.entry_points[0].stage) == ("acceleration_structure", "raygen")
    assert (layout.capabilities, layout.extensions) == (("RayTracingKHR",), ("SPV_KHR_ray_tracing",))


def test_either_byte_order_gives_one_layout():
    spirv = spirv_of(EVERY_KIND, "frag")
    module = Module.parse(spirv)
    module.byte_order = ">"
    assert module.to_bytes() != spirv
    assert layout_of(module.to_bytes()) == layout_of(spirv)


def test_two_views_of_one_buffer_are_legal():
    layout = case("aliased-bindings/views.comp")
    assert [(d.name, d.binding, d.type, d.count, d.members[0].array_stride) for d in layout.descriptors] == [
        ("AsQuads", 3, "storage_buffer", 1, 16),
        ("AsWords", 3, "storage_buffer", 1, 4),
    ]
    assert layout.entry_points[0].uses == ((0, 3),)
    assert check_bindings(layout) == []


def test_a_buffer_and_an_image_cannot_share_a_slot():
    assert [problem.text for problem in check_bindings(case("aliased-bindings/clash.comp"))] == [
        "(set 0, binding 3) is used both as storage buffer `Result` and as combined image sampler `source`"
    ]


def test_an_image_and_a_sampler_or_an_unused_variable_can_share_a_slot():
    layout = glsl("""
        layout(binding=0) uniform texture2D image;
        layout(binding=0) uniform sampler nearest;
        layout(binding=0) buffer Idle { int idle; };
        void main() { textureLod(sampler2D(image, nearest), vec2(0), 0); }
    """)
    assert [d.used for d in layout.descriptors] == [False, True, True]
    assert check_bindings(layout) == []


def test_uses_follow_calls_and_skip_functions_that_nothing_calls():
    layout = glsl("""
        layout(binding=0) buffer A { int a; };
        layout(binding=1) buffer B { int b; };
        layout(set=2, binding=2) uniform sampler2D c;
        layout(push_constant) uniform P { int p; };
        void never() { b = p; }
        void deep(sampler2D passed) { a = textureSize(passed, 0).x; }
        void shallow() { deep(c); }
        void main() { shallow(); }
    """)
    (entry,) = layout.entry_points
    assert (entry.uses, entry.push_constant_range) == (((0, 0), (2, 2)), None)
    assert [d.used for d in layout.descriptors] == [True, False, True]


def test_each_entry_point_has_its_own_uses(tmp_path):
    texts = {
        "comp": "layout(binding=0) buffer A { int a; }; void main() { a = 1; }",
        "vert": "layout(binding=0) uniform B { vec4 b; }; void main() { gl_Position = b; }",
    }
    for stage, text in texts.items():
        (tmp_path / stage).write_bytes(spirv_of(text, stage))
    run_tool("spirv-link", *texts, "-o", "both.spv", cwd=tmp_path)
    layout = layout_of((tmp_path / "both.spv").read_bytes())
    assert {d.name: d.used_by for d in layout.descriptors} == {"A": (0,), "B": (1,)}
    assert check_bindings(layout) == []


def test_a_literal_that_equals_a_variables_id_is_no_use():
    spirv = compute_module(
        """%sampler = OpTypeSampler
        %pointer = OpTypePointer UniformConstant %sampler
        %1 = OpVariable %pointer UniformConstant
        %pair = OpTypeVector %int 2
        %zeros = OpConstantNull %pair""",
        "OpDecorate %1 Binding 0",
        "%part = OpCompositeExtract %int %zeros 1",
    )
    module = Module.parse(spirv)
    variable = module.annotations[0].words[0]
    module.functions[0].instructions[2].words[-1] = variable
    assert not layout_of(module.to_bytes()).descriptors[0].used


def test_decoration_groups_and_repeated_names():
    layout = layout_of(
        compute_module(
            """%block = OpTypeStruct %int %int %int
            %pointer = OpTypePointer StorageBuffer %block
            %a = OpVariable %pointer StorageBuffer
            %b = OpVariable %pointer StorageBuffer""",
            """OpName %a "same"
            OpName %b "same"
            OpMemberName %block 0 "x"
            OpMemberName %block 1 "x"
            OpMemberName %block 2 "x_2"
            OpDecorate %in_set DescriptorSet 3
            %in_set = OpDecorationGroup
            OpGroupDecorate %in_set %a %b
            OpDecorate %late Offset 8
            %late = OpDecorationGroup
            OpGroupMemberDecorate %late %block 2
            OpDecorate %a Binding 1
            OpDecorate %b Binding 0
            OpMemberDecorate %block 0 Offset 0
            OpMemberDecorate %block 1 Offset 4""",
        )
    )
    assert [(d.name, d.set, d.binding) for d in layout.descriptors] == [("same", 3, 0), ("same_2", 3, 1)]
    members = named(layout.descriptors[0].members)
    assert {name: member.offset for name, member in members.items()} == {"x": 0, "x_3": 4, "x_2": 8}


def test_exports_give_the_word_offsets_of_their_functions():
    spirv = assemble("""
        OpCapability Shader
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpDecorate %theirs LinkageAttributes "theirs" Import
        OpDecorate %ours LinkageAttributes "ours" Export
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %theirs = OpFunction %void None %signature
        OpFunctionEnd
        %ours = OpFunction %void None %signature
        %start = OpLabel
        OpReturn
        OpFunctionEnd
    """)
    layout = layout_of(spirv)
    # The last function takes 5 + 2 + 1 + 1 words.
    assert [(export.name, export.offset) for export in layout.exports] == [("ours", len(spirv) // 4 - 9)]
    assert layout.entry_points == ()
