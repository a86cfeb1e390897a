"""Layouts that are read from DXIL. The judges are DXC's own reflection, and the same HLSL as SPIR-V."""

import json
import os
import random

import jsonschema
import pytest
from msgspec.structs import replace

from shader_assets.errors import ShaderError
from shader_assets.layout import manifest
from shader_assets.layout.dxil.reflect import instructions, reflect
from shader_assets.layout.fingerprint import fingerprint
from shader_assets.layout.model import Export, Payload, RawType
from shader_assets.spirv.type_names import parse_type
from tests.support.dxc import run_many
from tests.with_dxc import dxil_shaders as hlsl
from tools import compare_reflection

NATIVE = "-T cs_6_6 -enable-16bit-types"
RANDOM = {
    f"random{seed}": (hlsl.random_structs(seed, scalars), arguments)
    for seed in range(8 * int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", "1")))
    for scalars, arguments in [(hlsl.NATIVE_SCALARS, NATIVE) if seed % 2 else (hlsl.OLD_SCALARS, "-T cs_6_0")]
}
JUDGED = RANDOM | {
    **{
        stage: (hlsl.STAGES, f"-T {stage}_6_8 -E {stage}")
        for stage in ("vs", "hs", "ds", "gs", "as", "ms", "cs")
    },
    "blocks": (hlsl.BLOCKS, "-T cs_6_0"),
    "debug": (hlsl.BLOCKS, f"{NATIVE} -Od -Zi -Qembed_debug"),
    "resources": (hlsl.RESOURCES, "-T ps_6_6"),
    "root": (hlsl.STAGES, "-T vs_6_0 -E vs -rootsig-define ROOT"),
    "old_root": (hlsl.STAGES, "-T vs_6_0 -E vs -rootsig-define ROOT -force-rootsig-ver rootsig_1_0"),
    "flagged": (hlsl.STAGES, "-T vs_6_0 -E vs -rootsig-define FLAGGED"),
    "library": (hlsl.LIBRARY, "-T lib_6_3"),
    "new_library": (hlsl.LIBRARY, "-T lib_6_8 -disable-payload-qualifiers"),
    "one_export": (hlsl.LIBRARY, "-T lib_6_6 -exports closest"),
    "graph": (hlsl.WORK_GRAPH, "-T lib_6_8"),
}
STRIPPED = ("blocks", "resources", "ms", "library", "new_library")
SHADERS = JUDGED | {
    # DXC's reflection is wrong about these.
    "not_inlined": (hlsl.NOT_INLINED, "-T lib_6_6"),
    "hull_library": (hlsl.HULL_LIBRARY, "-T lib_6_6"),
    "odd_arrays": (hlsl.ODD_ARRAYS, NATIVE),
    **{
        f"{n}_stripped": (JUDGED[n][0], f"{JUDGED[n][1]} -Qstrip_reflect -Fre {n}.reflection")
        for n in STRIPPED
    },
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with the DXIL of each of `SHADERS`."""
    folder = tmp_path_factory.mktemp("dxil")
    for name, (text, _) in SHADERS.items():
        (folder / f"{name}.hlsl").write_text(text)
    commands = [
        [*words.split(), f"{name}.hlsl", "-Fo", f"{name}.dxil"] for name, (_, words) in SHADERS.items()
    ]
    assert [log for status, log in run_many(folder, commands) if status] == []
    return folder


@pytest.fixture
def layout(folder):
    """Returns the layout of one of `SHADERS`."""
    return lambda name: reflect((folder / f"{name}.dxil").read_bytes())


def by_name(items):
    return {item.name: item for item in items}


def modes(entry):
    return {mode.name: mode.operands for mode in entry.modes}


def test_dxcs_own_reflection_agrees(folder):
    differences, compared = compare_reflection.compare([folder / f"{name}.dxil" for name in JUDGED])
    assert differences == []
    assert compared["member"] > 1000 and compared["root signature"] == 3 and compared["signature"] > 50


def test_the_judge_sees_a_wrong_offset_and_a_wrong_root_parameter(folder, monkeypatch):
    def wrong(data):
        right = reflect(data)
        if root := right.root_signature:
            return replace(right, root_signature=replace(root, parameters=root.parameters[::-1]))
        placed = by_name(right.descriptors)["Placed"]
        moved = replace(placed, members=(placed.members[0], replace(placed.members[1], offset=32)))
        return replace(right, descriptors=tuple(moved if d is placed else d for d in right.descriptors))

    monkeypatch.setattr(compare_reflection, "reflect", wrong)
    differences, _ = compare_reflection.compare([folder / "blocks.dxil", folder / "root.dxil"])
    assert len(differences) == 3 and "'late', 36" in differences[1] and "root signature" in differences[2]


def last_byte(member):
    """The end of a member of a constant buffer, whose last element or vector has no padding."""
    type_ = parse_type(member.type)
    start = sum((length - 1) * stride for length, stride in zip(type_.lengths, member.strides, strict=True))
    if member.members is not None:
        return member.offset + start + max(map(last_byte, member.members))
    by_rows = member.matrix_layout == "row-major"
    vectors, length = (type_.rows, type_.columns) if by_rows else (type_.columns, type_.rows)
    return member.offset + start + (vectors - 1) * (member.matrix_stride or 0) + length * type_.bits // 8


def test_strides_lead_to_where_dxc_puts_the_next_member(layout):
    """DXC's reflection has no strides, so this checks ours by the offsets that it does have."""
    buffers = [d for name in RANDOM for d in layout(name).descriptors if d.register == "b"]
    for buffer in buffers:
        ends = [member.offset for member in buffer.members[1:]] + [buffer.size]
        gaps = [end - last_byte(member) for member, end in zip(buffer.members, ends, strict=True)]
        # Beside the rest of a row, DXC leaves up to 8 bytes after a matrix of 16-bit scalars.
        assert all(0 <= gap < 16 + 8 for gap in gaps), buffer
    assert len(buffers) == 16 * len(RANDOM)


def test_an_array_of_matrices_is_not_taken_for_one_matrix(layout):
    odd = by_name(layout("odd_arrays").descriptors)["Odd"]
    assert [(m.type, m.offset, m.strides, m.matrix_stride) for m in odd.members] == [
        ("float64x2x2[2][2]", 0, (64, 32), 16),
        ("float16[3][3]", 128, (48, 16), None),
        ("uint16x3", 260, (), None),
        ("float16", 266, (), None),
    ]


def test_resources_in_a_cbuffer_are_descriptors_and_no_members(layout):
    found = by_name(layout("odd_arrays").descriptors)
    first, inner = found["Mixed"].members
    assert (first.name, inner.name, [member.name for member in inner.members]) == (
        "first",
        "inner",
        ["scale"],
    )
    assert {"map", "map_2", "inner.values"} <= found.keys()


def test_blocks_have_the_names_and_shapes_that_they_have_in_spirv(project):
    workspace = project({"a.comp.hlsl": hlsl.BLOCKS}, 'targets = ["vulkan1.3", "d3d12"]\nhlsl.packing = "dx"')
    workspace.build_well()
    paths = [next(workspace.out.glob(f"{target}/*/a.*.json")) for target in ("vulkan1.3", "d3d12")]
    spirv, dxil = (manifest.decode(path.read_bytes(), "").layout for path in paths)

    def blocks(layout):
        return {d.name: (d.type, d.count, d.access, d.type_name, d.members) for d in layout.descriptors}

    assert blocks(dxil) == blocks(spirv) and len(dxil.descriptors) == 14
    written = json.loads(paths[1].read_bytes())
    jsonschema.validate(written, json.loads(manifest.schema()))
    assert (
        "spirv_sha256" not in written and {"dxil_sha256", "shader_model", "root_signature"} <= written.keys()
    )


def test_the_source_adds_what_dxil_does_not_state(project):
    workspace = project({"a.hlsl": hlsl.FROM_THE_SOURCE}, 'targets = ["d3d12"]\nhlsl.shader_model = "6.6"')
    workspace.build_well()
    found = manifest.decode(next(workspace.out.glob("d3d12/*/a.*.json")).read_bytes(), "")
    assert found.raw_types == (RawType("Light", (("at", "float3"),)), RawType("Wind", (("way", "half2"),)))
    assert [variable.name for variable in found.entry_points[0].inputs] == [
        "in.var.POSITION",
        "in.var.TEXCOORD0",
    ]
    assert [member.name for member in by_name(found.descriptors)["bound"].members] == ["Material"]


@pytest.mark.parametrize("name", STRIPPED)
def test_stripped_reflection_gives_the_same_layout(folder, layout, name):
    whole, stripped = ((folder / f"{name}{end}.dxil").read_bytes() for end in ("", "_stripped"))
    reflection = (folder / f"{name}.reflection").read_bytes()
    assert reflect(stripped, reflection) == layout(name)
    assert instructions(stripped, reflection) == instructions(whole) > 0

    def without_names(layout):
        resources = [(d.slot, d.type, d.count, d.image, d.counter) for d in layout.descriptors]
        return resources, layout.features, [replace(entry, payloads=()) for entry in layout.entry_points]

    assert without_names(reflect(stripped)) == without_names(layout(name))


def test_kinds_that_only_direct3d_tells_apart(layout):
    found = by_name(layout("resources").descriptors)
    names = ("ordered", "consumed", "regions", "shadow", "maps")
    assert [(found[name].hlsl_type, found[name].type, found[name].feedback) for name in names] == [
        ("RasterizerOrderedTexture2D", "storage_image", None),
        ("ConsumeStructuredBuffer", "storage_buffer", None),
        ("FeedbackTexture2DArray", "storage_image", "mip_region_used"),
        ("SamplerComparisonState", "sampler", None),
        ("Texture2D", "sampled_image", None),
    ]
    assert (found["plain"].where, found["plain"].slot) == ("(s3, space1)", (1, "s", 3))
    assert found["Blur"].unused_members == ("spare",), "DXC does not mark `weights[7 - i]` as read"


def test_interpolation_patches_and_primitives(layout):
    inputs = layout("resources").entry_points[0].inputs
    assert [v.interpolation for v in inputs] == [("flat",), ("noperspective", "centroid"), ("sample",)]
    (hull,), (mesh,), (compute,) = (layout(name).entry_points for name in ("hs", "ms", "cs"))
    assert [
        (v.type, v.arrayed, v.patch, v.per_primitive) for v in hull.inputs + hull.outputs + mesh.outputs
    ] == [
        ("float32x2[5][2]", True, False, False),
        ("float32x2[4][2]", True, False, False),
        ("float32x3", False, True, False),
        ("float32x2[6][2]", True, False, False),
        ("uint32[3]", True, False, True),
    ]
    assert modes(mesh) == {
        "LocalSize": (8, 2, 1),
        "OutputLinesEXT": (),
        "OutputPrimitivesEXT": (3,),
        "OutputVertices": (6,),
        "PayloadSize": (24,),
    }
    assert modes(compute)["WaveSize"] == (16, 64, 32)
    parts = (("first", "uint32[4]"), ("scale", "float32x2"))
    assert mesh.payloads == (Payload("task", "input", "Meshlets", parts),)
    assert layout("as").entry_points[0].payloads == (Payload("task", "output", "Meshlets", parts),)


@pytest.mark.parametrize("name", ["library", "new_library"])
def test_each_entry_point_of_a_library_has_its_own_payloads(layout, name):
    found = layout(name)
    assert {e.name: [(p.direction, p.type_name) for p in e.payloads] for e in found.entry_points} == {
        "called": [("input", "Call")],
        "closest": [("input", "Hit"), ("output", "Shadow")],
        "generate": [("output", "Call"), ("output", "Hit")],
    }
    closest = by_name(found.entry_points)["closest"]
    assert closest.payloads[0].parts == (("colour", "float32x3"), ("turns", "float32x2x3[2]"))
    assert closest.payloads == layout("one_export").entry_points[0].payloads
    assert modes(closest) == {"AttributeSize": (8,), "PayloadSize": (60,)}
    assert found.exports == (Export("helper", 0),)
    assert by_name(found.descriptors)["unplaced"].where == "(no register)"


def test_subobjects(layout):
    found = by_name(layout("library").subobjects)
    assert {name: (subobject.type, *subobject.values) for name, subobject in found.items()} == {
        "box": ("ProceduralPrimitiveHitGroup", "a", "b", "c"),
        "depth": ("RaytracingPipelineConfig", 2),
        "global": ("GlobalRootSignature",),
        "group": ("TriangleHitGroup", "", "closest"),
        "link": ("SubobjectToExportsAssociation", "local", "group", "box"),
        "local": ("LocalRootSignature",),
        "sizes": ("RaytracingShaderConfig", 60, 8),
    }
    local = found["local"].root_signature
    assert local.flags == ("LOCAL_ROOT_SIGNATURE",) and local.parameters[0].ranges[0].register == "b"


def test_use_is_followed_through_a_call_that_is_not_inlined(layout):
    found = layout("not_inlined")
    assert {d.name: d.used_by for d in found.descriptors} == {"values": (0,), "others": (0, 1)}
    assert found.exports == ()


def test_a_hull_shader_in_a_library_uses_what_its_patch_function_does(layout):
    found = layout("hull_library")
    assert (found.entry_points[0].slots, found.exports) == (((0, "b", 0),), ())


def test_the_fingerprint_has_the_root_signature_and_not_the_shader_model(layout):
    root = layout("root")
    assert fingerprint(root) != fingerprint(layout("flagged"))
    assert fingerprint(root) == fingerprint(replace(root, shader_model="6.6"))


def test_random_damage_gives_a_layout_or_a_plain_error(folder):
    rng, errors = random.Random(1), 0
    files = [
        (folder / f"{name}.dxil").read_bytes() for name in ("blocks", "resources", "root", "hs", "library")
    ]
    for _ in range(500 * int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", "1"))):
        data = bytearray(rng.choice(files))
        for _ in range(rng.choice([1, 1, 4])):
            data[rng.randrange(len(data))] ^= rng.choice([0xFF, 1 << rng.randrange(8)])
        try:
            written = manifest.make(reflect(bytes(data)), sha256="0")
            assert manifest.decode(manifest.encode(written), "") == written and instructions(bytes(data)) >= 0
        except ShaderError as error:
            assert "DXIL" in str(error)
            errors += 1
    assert errors > 50
