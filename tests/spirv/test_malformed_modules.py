import random
import re
import struct
from contextlib import suppress

import msgspec
import pytest

from shader_assets import limits
from shader_assets.errors import ShaderError
from shader_assets.layout import manifest
from shader_assets.layout.api import reflect
from shader_assets.layout.diff import compare
from shader_assets.layout.link import check_bindings, link
from shader_assets.layout.model import Layout
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module, ModuleError
from tests.layout.shaders import compute_module, layout_of, spirv_of
from tests.support.tools import CASES, compile_file, compile_glsl

SAMPLES = {
    name: lambda name=name: compile_file(CASES / name, "vulkan1.0" if "taps" in name else "vulkan1.3")
    for name in (
        "buffer-reference-cycle/walk.comp",
        "runtime-arrays/sim.comp",
        "spec-constant-array/taps.comp",
        "std140-padding/scene.frag",
    )
} | {
    "varyings": lambda: spirv_of(
        """
        layout(vertices=3) out;
        layout(constant_id=0) const int N = 2;
        layout(constant_id=1) const float K = 0.5;
        const vec2 PAIR = vec2(K, 1.0);
        struct S { dvec3 a; mat2 b; };
        layout(location=0) in S given[][2];
        layout(location=0) patch out Block { float c[ivec2(N, 1).yx.y]; } block;
        void set() { gl_TessLevelInner[0] = PAIR.x; }
        void main() { set(); }
        """,
        "tesc",
    )
}
DECLARING = [
    op for op, entry in grammar.INSTRUCTIONS.items() if re.search("Type|Constant|Variable|Decor", entry.name)
]


def mutated(spirv, rng):
    """Most changes keep the word counts, so that they get past the parser."""
    module = Module.parse(spirv)
    for _ in range(rng.choice([1, 1, 2, 5])):
        section = rng.choice([part for part in module.sections() if part] + [module.globals] * 8)
        instruction = rng.choice(section)
        words, kind = instruction.words, rng.random()
        if kind < 0.7 and words:
            choices = [rng.randrange(module.bound)] * 4 + [0, 1, 2**31, 2**32 - 1, rng.getrandbits(32)]
            words[rng.randrange(len(words))] = rng.choice(choices)
        elif kind < 0.8:
            instruction.op = rng.choice(DECLARING[:45] if rng.random() < 0.7 else DECLARING)
        elif kind < 0.9:
            del words[-1:]
        elif len(section) > 1:
            section.remove(instruction)
    data = bytearray(module.to_bytes())
    if rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.getrandbits(8)
    return bytes(data)


def survives(data, original):
    """Whether a module reflects. If it does, everything downstream must cope with its layout."""
    try:
        found = reflect(data)
    except ModuleError as error:
        assert re.search(r"at word \d+", str(error))
        return False
    layout = found.layout
    assert manifest.decode(manifest.encode(found.manifest), "a.json").layout == layout
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(layout), type=Layout) == layout
    check_bindings(layout)
    with suppress(ShaderError):
        link([("a", layout), ("b", original.layout)])
    # The other way round does not hold: a body can start to use push constants or a device feature.
    if compare(original, found).change in ("none", "code"):
        assert original.layout_fingerprint == found.layout_fingerprint
    return True


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_module_reflects_or_gets_an_error_with_a_word_offset(name):
    spirv, rng = SAMPLES[name](), random.Random(name)
    original = reflect(spirv)
    assert {survives(mutated(spirv, rng), original) for _ in range(300)} == {True, False}


def test_a_module_that_is_cut_off_anywhere_is_refused():
    spirv = SAMPLES["varyings"]()
    for length in [*range(24), *range(24, len(spirv), 4)]:
        with pytest.raises(ModuleError, match=r"at word \d+"):
            reflect(spirv[:length])


def test_the_offset_is_that_of_the_faulty_instruction():
    module = Module.parse(SAMPLES["std140-padding/scene.frag"]())
    next(i for i in module.globals if i.op == Op.TypeArray).words[2] = 9999
    data = module.to_bytes()
    with pytest.raises(ModuleError, match="OpTypeArray refers to id 9999, which is not declared") as caught:
        reflect(data)
    offset = int(re.search(r"at word (\d+)", str(caught.value))[1])
    assert struct.unpack_from("<H2x8xI", data, 4 * offset) == (Op.TypeArray, 9999)


def test_a_library_that_lost_its_last_function_is_refused():
    module = Module.parse(compile_glsl("#version 460\nint twice(int x) { return 2 * x; }", library=True))
    assert len(layout_of(module.to_bytes()).exports) == 1
    module.functions.pop()
    with pytest.raises(ModuleError, match=r"OpDecorate links id \d+, which is not in the module"):
        layout_of(module.to_bytes())


def test_a_misplaced_decoration_is_not_skipped():
    with pytest.raises(ModuleError, match="OpDecorate stands after a declaration"):
        layout_of(compute_module("%n = OpSpecConstant %int 1 OpDecorate %n SpecId 0"))


def nested(depth, width=1):
    levels = range(1, depth + 1)
    types = "\n".join(f"%t{i} = OpTypeStruct" + f" %t{i - 1}" * width for i in levels)
    offsets = "\n".join(f"OpMemberDecorate %t{i} {m} Offset 0" for i in levels for m in range(width))
    variable = f"%p = OpTypePointer PushConstant %t{depth} %v = OpVariable %p PushConstant"
    return compute_module(f"%t0 = OpTypeInt 8 0 {types} {variable}", offsets)


def test_nesting_is_accepted_up_to_the_limit():
    deepest = reflect(nested(limits.TYPE_NESTING))
    assert manifest.decode(manifest.encode(deepest.manifest), "a.json").push_constants[0].size == 1
    with pytest.raises(ModuleError, match="nest deeper than the limit of 64"):
        layout_of(nested(limits.TYPE_NESTING + 1))


def test_a_few_types_that_stand_for_billions_of_members_are_refused():
    with pytest.raises(ModuleError, match="more than 100,000 members"):
        layout_of(nested(40, width=2))
