import struct
from functools import reduce

import pytest

from shader_assets.edits.passes import decorate
from shader_assets.spirv.module import Module
from tests.edits.support import edit, refusal, run, sample, shader

FRAGMENT = """
layout(constant_id = 1) const float GAIN = 1;
struct Light { vec4 color; };
layout(binding = 0) buffer Scene { mat4 view; float taps[4]; float spare[4]; Light sun; } scene;
layout(binding = 1) uniform Frame { float time; };
layout(location = 0) in float fade;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 color;
void main() { float level = fade * GAIN + time; color = scene.view * tint * level * scene.taps[1]; }
"""
DATA = (
    "layout(binding = 0) buffer Data { mat2 m; float a[2]; float b[2]; float x; float y; float result; } d;\n"
)
NUMBERS = [float(n) for n in range(16)]


def get(spirv, target):
    return decorate.get(Module.parse(spirv), target)


def setting(target, **decorations):
    return {"pass": "decorate", "target": target, "set": decorations}


def test_successive_edits_see_each_other_and_parse_the_module_once(monkeypatch):
    edits = [
        setting("0.0", Binding=5),
        setting("0.5", Restrict=True),
        setting("scene.taps", ArrayStride=8),
        setting("scene.spare", ArrayStride=12),
        setting("0.5", Aliased=True),
        {"pass": "decorate", "target": "scene", "remove": ["Aliased"]},
        setting("scene.1", NonWritable=True),
    ]
    spirv = shader(FRAGMENT, "fragment")
    one_by_one = reduce(edit, edits, spirv)
    parsed, parse = [], Module.parse
    monkeypatch.setattr(Module, "parse", lambda data: parsed.append(data) or parse(data))
    assert edit(spirv, *edits) == one_by_one
    assert parsed == [spirv]


@pytest.mark.parametrize(
    ("target", "name", "value"),
    [
        ("GAIN", "SpecId", 7),
        ("scene", "Block", True),
        ("scene.view", "RowMajor", True),
        ("scene.view", "ColMajor", True),
        ("scene.taps", "ArrayStride", 8),
        ("Scene.view", "MatrixStride", 32),
        ("tint", "BuiltIn", "FragCoord"),
        ("fade", "NoPerspective", True),
        ("fade", "Flat", True),
        ("fade", "Centroid", True),
        ("scene", "Restrict", True),
        ("0.0", "Aliased", True),
        ("scene.taps", "NonWritable", True),
        ("scene.1", "NonReadable", True),
        ("main.level", "Uniform", True),
        ("tint", "Location", 5),
        ("fade", "Component", 2),
        ("color", "Index", 1),
        ("Frame", "Binding", 4),
        ("scene", "DescriptorSet", 3),
        ("time", "Offset", 16),
        ("scene.sun.color", "Offset", 16),
        ("main", "NoContraction", True),
        ("tint", "UserSemantic", "COLOR0"),
        ("main.level", "FPFastMathMode", "NotNaN|NSZ"),
        ("main", "LinkageAttributes", ("shade", "Export")),
    ],
)
def test_a_decoration_is_set_read_and_removed(target, name, value):
    # Alone, some of these break a rule of Vulkan. The other tests here validate.
    decorated = edit(shader(FRAGMENT, "frag"), setting(target, **{name: value}), validate=False)
    assert get(decorated, target)[name] == value
    removed = edit(decorated, f"decorate:target={target}:remove={name}", validate=False)
    assert get(removed, target) == {key: v for key, v in get(decorated, target).items() if key != name}


@pytest.mark.full
def test_the_other_matrix_order_replaces_the_first():
    before = shader(DATA + "void main() { d.result = d.m[0][1]; }")
    after = edit(before, setting("d.m", RowMajor=True), env="vulkan1.3")
    assert get(after, "d.m") == {"RowMajor": True, "MatrixStride": 8, "Offset": 0}
    assert (run(before, NUMBERS)[10], run(after, NUMBERS)[10]) == (1, 2)


@pytest.mark.full
def test_two_offsets_can_be_swapped():
    before = shader(DATA + "void main() { d.result = d.x - d.y; }")
    after = edit(before, setting("d.x", Offset=36), setting("d.y", Offset=32), env="vulkan1.3")
    assert (run(before, NUMBERS)[10], run(after, NUMBERS)[10]) == (-1, 1)


@pytest.mark.full
def test_a_stride_changes_only_the_named_member():
    before = shader(DATA + "void main() { d.result = d.a[1] * 100 + d.b[1]; }")
    after = edit(before, setting("d.b", Offset=48, ArrayStride=8), env="vulkan1.3")
    assert (run(before, NUMBERS)[10], run(after, NUMBERS)[10]) == (507, 514)


@pytest.mark.full
def test_a_constant_answers_to_its_new_id():
    before = shader(DATA + "layout(constant_id = 1) const float K = 1; void main() { d.result = K * d.x; }")
    after, value = edit(before, setting("K", SpecId=4), env="vulkan1.3"), struct.pack("<f", 3)
    assert run(after, specialization={4: value}) == run(before, specialization={1: value}) != run(before)


def test_a_decoration_brings_its_extension():
    before = shader(FRAGMENT, "frag", target="vulkan1.0")
    assert b"SPV_GOOGLE_hlsl_functionality1" in edit(
        before, setting("tint", UserSemantic="A"), env="vulkan1.0"
    )


def test_a_name_with_dots_is_found():
    after = edit(sample(), setting("w000_ramp.param.var.x", RelaxedPrecision=True))
    assert get(after, "w000_ramp.param.var.x") == {"RelaxedPrecision": True}


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ("target=nope:set.Flat=true", "decorate: the module has nothing named `nope`"),
        ("target=scene.nope:set.Offset=0", "decorate: the module has nothing named `scene.nope`"),
        ("target=fade:remove=Flat", "decorate: `fade` has no Flat to remove"),
        ("target=fade:set.ArrayStride=4", "decorate: `fade` has nothing that ArrayStride applies to"),
        ("target=fade:set.Location=1", "the pass decorate broke the module: not valid for vulkan1.3"),
    ],
)
def test_a_decoration_that_cannot_apply_is_refused(item, reason):
    assert refusal(shader(FRAGMENT, "frag"), f"decorate:{item}", env="vulkan1.3").startswith(reason)


def test_an_ambiguous_name_is_refused():
    spirv = edit(sample(), "unwrap-exports:wrappers.w001_ramp=ramp")
    assert "`ramp.x` names more than one thing" in refusal(spirv, setting("ramp.x", RelaxedPrecision=True))
